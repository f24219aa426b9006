"""The one way down the positions: read a level, and follow the marks that were read there."""

from collections.abc import Iterator, Sequence

import numpy as np

from ctpr import limits
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import ROOT, PositionTable
from ctpr.interfaces import Array


class Frontier:
    """One level of a walk, which is false once the walk has ended or has gone too deep.

    >>> while frontier:
    ...     frontier.follow(marks_read_at(frontier.positions))
    """

    def __init__(self, table: PositionTable, positions: Array | None = None) -> None:
        self._table, self._text_limit = table, table.text_length + limits.MAX_POSITION_TEXT
        self.positions = np.array([ROOT]) if positions is None else positions
        self.openers = np.zeros(len(self.positions), np.intp)
        """For each position, the row of the level before that opened it."""
        self.bits = self.openers
        """And the index of the mark that did."""

    def follow(self, marks: Array) -> None:
        """Move to what these marks open: a combination for each position, or 0 to end there."""
        self.openers, self.bits, self.positions = self._table.followed(self.positions, marks)

    def __bool__(self) -> bool:
        return len(self.positions) > 0 and self._table.text_length <= self._text_limit


def factors(book: Codebook, positions: Array) -> tuple[Array | None, Array]:
    """For a binder of outer products: any signs that it gives each filler, and each role's axis."""
    binder = book.scheme.outer_binder
    assert binder is not None
    return binder.factors(book.positions.roles(positions), book.scheme.role_dim)


def by_owner(parts: Sequence[tuple[Array, ...]]) -> list[Array]:
    """In a walk of many tensors at once: join tables whose first column says whose each row is."""
    columns = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return [column[order] for column in columns]


def spans(owners: Array) -> Iterator[tuple[int, slice]]:
    """Each owner that has rows in such a table, and those rows."""
    starts = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist()]
    return zip(owners[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=True)
