from collections.abc import Sequence

import attrs

from ctpr.structure import Position, Symbol


@attrs.frozen
class Repr:
    """Python's `repr` of the position: for any made of integers, strings and tuples."""

    name = "repr"

    def label(self, position: Position) -> str:
        return repr(position)


@attrs.frozen
class Bag:
    """One role for every position, so that only the counts of labels are kept."""

    name = "bag"

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        return [""] * len(placed)
