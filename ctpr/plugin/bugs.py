"""Tells a plugin's bug from a refusal or from bad input, so that its author sees the traceback."""

import logging
import traceback
from collections.abc import Sequence
from typing import Any

from ctpr.errors import CtprError, StoreError
from ctpr.structure import AssemblyError, Structure

_BUNDLED = ("ctpr", "ctpr_plugins")
_reported: set[tuple[str, str]] = set()


def is_slip(error: BaseException | None) -> bool:
    """Whether the code is at fault whatever its input. An odd input may leave a local unbound."""
    return type(error) is NameError or isinstance(error, ImportError)


def is_plugins_bug(error: BaseException) -> bool:
    """Whether an error that could pass for bad input came out of an outside component's method."""
    if isinstance(error, StoreError):  # any OSError becomes one while a file is being written
        error = error.__cause__ or error
    if isinstance(error, OSError) and error.errno and not error.filename:
        return False  # a full disk, say, under the stream that a format was given
    return not isinstance(error, CtprError | MemoryError) and any(
        isinstance(getattr(owner := type(frame.f_locals.get("self")), "name", None), str)
        and owner.__module__.partition(".")[0] not in _BUNDLED
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def rebuilt(structure: Structure, symbols: Sequence[Any], were_encoded: bool = True) -> Any:
    """`build`, which raises `assemble`'s own exception if the symbols are those of a real value.

    For a guess any exception is a refusal, since `assemble` may `eval` or import a wrong label.
    One that looks like a slip is logged, once.
    """
    try:
        return structure.build(symbols)
    except AssemblyError as error:
        cause = error.__cause__ or error
        if not were_encoded:
            if is_slip(cause) and (key := (structure.name, type(cause).__name__)) not in _reported:
                _reported.add(key)
                logging.getLogger("ctpr").warning(
                    "the `assemble` of %s seems to have a bug", structure.name, exc_info=cause
                )
            raise
    raise cause  # out here, so that the refusal is not chained to it
