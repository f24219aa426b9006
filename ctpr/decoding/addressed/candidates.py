"""What decoding needs to know of a position. It is kept for those that tensors share most."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ctpr.decoding.kinds import LETTER, OTHER, Kinds
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import PositionTable
from ctpr.interfaces import Array

_KEPT_NUMBERS = 2**21  # 8 MB: at 48×192, all the spans of a hundred words


class Described(NamedTuple):
    """A row for each of k positions."""

    kinds: Array
    weights: Array
    axes: Array
    """Of an outer binder, or else the roles."""
    signs: Array
    """(k, d), or (k, 0) if the binder has none."""


_kept: "WeakKeyDictionary[PositionTable, Described]" = WeakKeyDictionary()


def describe(book: Codebook, kinds: Kinds, numbers: Sequence[int]) -> Described:
    """The positions that a table numbered first are looked up, and any others worked out."""
    table, needed = book.positions, max(numbers) + 1
    if needed * book.scheme.vector_dims[1] > _KEPT_NUMBERS:
        return _worked_out(book, kinds, numbers)
    kept = _kept.get(table)
    if kept is None:
        kept = _kept[table] = _worked_out(book, kinds, range(needed))
    elif needed > len(kept.kinds):
        more = _worked_out(book, kinds, range(len(kept.kinds), needed))
        kept = _kept[table] = joined(kept, more)
    rows = np.array(numbers)
    return Described(*(column.take(rows, axis=0) for column in kept))


def joined(first: Described, second: Described) -> Described:
    return Described(*map(np.concatenate, zip(first, second, strict=True)))


def _worked_out(book: Codebook, kinds: Kinds, numbers: Sequence[int]) -> Described:
    names = book.positions.kinds(numbers)
    numbered = [LETTER if name is None else kinds.numbers.get(name, OTHER) for name in names]
    axes = book.positions.roles(numbers)
    weights, signs = book.weights(axes), None
    if binder := book.scheme.outer_binder:
        unit = axes / weights[:, None] if book.scheme.has_weights else axes
        signs, axes = binder.factors(unit, book.scheme.role_dim)
    return Described(np.array(numbered), weights, axes, axes[:, :0] if signs is None else signs)
