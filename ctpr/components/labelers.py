import attrs

from ctpr.interfaces import Position


@attrs.frozen
class Repr:
    """Python's `repr` of the position: for any made of integers, strings and tuples."""

    name = "repr"

    def label(self, position: Position) -> str:
        return repr(position)
