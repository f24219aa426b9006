"""The one way down the positions: read a level, and follow the marks that were read there."""

from collections.abc import Iterator

import numpy as np

from ctpr import limits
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


def spans(owners: Array) -> Iterator[tuple[int, slice]]:
    """In a walk of many tensors at once: each tensor that has rows, and those rows."""
    starts = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist()]
    return zip(owners[starts].tolist(), map(slice, starts, [*starts[1:], None]), strict=True)
