"""Reads values from files, and writes them back."""

import logging
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, TypeGuard, cast

from ctpr.errors import InputError, StoreError, StructureError, quoted
from ctpr.interfaces import Format, Record
from ctpr.io.atomic import staged
from ctpr.io.sources import PathLike, format_of, list_sources, named_records
from ctpr.io.text import STANDARD_STREAM, opener
from ctpr.plugin.registry import installed, resolve

_BINARY = "it is binary; open it in text mode, or wrap it in io.TextIOWrapper"


def read(
    path: PathLike | Iterable[PathLike] | TextIO,
    format: str | Format | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> Iterator[Any]:
    """Lazily read the values in files, folders or an open text stream; "-" is standard input.

    Args:
        path: One path, or several. Or a text stream, which needs a format and is left open.
        format: A format, or its name. By default, the suffix names it.
        encoding: The files' text encoding, if it is not UTF-8.
        skip_bad: Whether to log a bad record as a warning, and go on.

    Returns:
        An iterator over the values, in order.

    Raises:
        InputError: A file cannot be read or, as the iterator reaches it, a record is bad.
        PluginError: The format is unknown.
    """
    if not _is_stream(path):
        sources = list_sources(path, format, encoding).sources
        return _values(chain.from_iterable(source.records() for source in sources), skip_bad)
    if encoding is not None:
        cause = "an open stream has its encoding already; give encoding= where you open it"
        raise InputError(cause, path=_stream_name(path))
    return _values(_stream_records(path, _stream_format(path, format)), skip_bad)


def _values(records: Iterable[Record | InputError], skip_bad: bool) -> Iterator[Any]:
    for record in records:
        if not isinstance(record, InputError):
            yield record.value
        elif skip_bad:
            logging.getLogger("ctpr").warning("skipped %s", record)
        else:
            raise record


def write(
    values: Iterable[Any], path: PathLike | TextIO, format: str | Format | None = None
) -> None:
    """Write values as UTF-8, gzipped if the name ends in .gz; "-" is `sys.stdout`, as it is set up.

    Args:
        values: Any iterable.
        path: An existing file is replaced only once all the values are written. An open text
            stream needs a format, keeps its own encoding, and is left open.
        format: A format, or its name. By default, the suffix names it.

    Raises:
        StructureError: The format cannot hold a value, whose index the message gives.
        StoreError: The file cannot be written.
        PluginError: The format is unknown.
    """
    in_hand = ""  # which value the format took last, unless it has taken them all

    def numbered() -> Iterator[Any]:
        nonlocal in_hand
        for index, value in enumerate(values):
            in_hand = f"cannot write the value at index {index}: "
            yield value
            in_hand = ""

    try:
        if _is_stream(path):
            _write_stream(numbered(), path, _stream_format(path, format))
        else:
            _write_file(numbered(), Path(cast("PathLike", path)), format)
    except UnicodeEncodeError as error:
        culprit = quoted(error.object[error.start : error.end])
        raise StructureError(f"{in_hand}{culprit} cannot be written as {error.encoding}") from None
    except StructureError as error:
        error.args = (f"{in_hand}{error}",)
        raise


def _write_file(values: Iterable[Any], target: Path, format: str | Format | None) -> None:
    chosen = format_of(target) if format is None else resolve("format", format)
    if target == STANDARD_STREAM:
        chosen.write(values, sys.stdout)
        return
    with (
        staged(target) as stage,
        opener(target)(stage, "wt", encoding="utf-8", newline="\n") as out,
    ):
        chosen.write(values, out)


def _is_stream(given: object) -> TypeGuard[TextIO]:
    has_methods = hasattr(given, "read") or hasattr(given, "write")
    return has_methods and not isinstance(given, os.PathLike)


def _stream_name(stream: TextIO) -> str:
    name = getattr(stream, "name", None)
    return name if name and isinstance(name, str) else "the stream"


def _stream_format(stream: TextIO, format: str | Format | None) -> Format:
    if format is None:
        names = ", ".join(sorted({each.name for each in installed().components("format")}))
        cause = f"an open stream needs a format; choose one with format=: {names}"
        raise InputError(cause, path=_stream_name(stream))
    return cast("Format", resolve("format", format))


def _stream_records(stream: TextIO, format: Format) -> Iterator[Record | InputError]:
    name = _stream_name(stream)
    try:
        if getattr(stream, "closed", False):
            raise InputError("it is closed")
        if not isinstance(stream.read(0), str):
            raise InputError(_BINARY)
        yield from named_records(format.read, stream, name)
    except InputError as error:
        raise InputError(error.cause, error.line, error.path or name) from None
    except UnicodeDecodeError as error:
        cause = f"this is not {error.encoding} text; open it with its own encoding"
        raise InputError(cause, path=name) from None
    except (OSError, EOFError) as error:
        raise InputError(f"it cannot be read ({error})", path=name) from error


def _write_stream(values: Iterable[Any], stream: TextIO, format: Format) -> None:
    try:
        stream.write("")
    except TypeError:
        raise StoreError(f"{_stream_name(stream)}: {_BINARY}") from None
    except (OSError, ValueError) as error:
        raise StoreError(f"{_stream_name(stream)}: it cannot be written ({error})") from error
    format.write(values, stream)
