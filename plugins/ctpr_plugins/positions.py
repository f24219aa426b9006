"""Checks a user's position, for the structures whose positions are made of indices."""

import sys
from collections.abc import Container
from numbers import Integral
from typing import Any

from ctpr.kit import Position, Structure, StructureError, quoted

BARE = -1
"""As a length: one index that is not in a tuple."""


def checked_indices(
    structure: Structure,
    position: Any,
    lengths: Container[int] = range(sys.maxsize),
    *,
    signed: bool = False,
    names: Container[str] = (),
) -> Position:
    """The position in Python's own integers, since numpy's may be given another role name."""
    is_tuple = isinstance(position, tuple)
    parts = [
        int(x) if isinstance(x, Integral) else x for x in (position if is_tuple else [position])
    ]
    fault = f"{quoted(position)} is not a position in the structure {structure.name}"
    if not signed and any(isinstance(x, int) and x < 0 for x in parts):
        raise StructureError(f"{fault}, which does not count from the end")
    well_typed = all(x in names if isinstance(x, str) else isinstance(x, int) for x in parts)
    if not well_typed or (len(parts) if is_tuple else BARE) not in lengths:
        raise StructureError(fault)
    return tuple(parts) if is_tuple else parts[0]
