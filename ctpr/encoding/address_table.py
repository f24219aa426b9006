"""Numbers the positions of an addressed structure, which no mark opens."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np

from ctpr.encoding.positions import PositionTable
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.spelling import Letter
from ctpr.errors import PluginError
from ctpr.interfaces import Array
from ctpr.structure import AddressedStructure, Position, in_order

_LEAST_WEIGHT = 0.1  # a missing binding then still leaves five times what verification allows
_NOWHERE = Letter(None, -1)  # takes the number of the root, which stands for "no position"


class AddressTable(PositionTable):
    """Its only mark is that of an open vocabulary, which opens the next letter of a spelling."""

    def __init__(self, scheme: Scheme) -> None:
        self._numbers: dict[Position, int] = {}
        self.kinds: list[str | None] = []
        """Of each position by number, or None for a letter."""
        super().__init__(scheme)

    def numbers(self, positions: Iterable[Position]) -> Array:
        """The number of each of the structure's positions."""
        known = self._numbers.get
        return np.array([known(each) or self._add(each) for each in positions], np.intp)

    def place(self, symbols: Sequence[tuple[object, Any]]) -> list[int]:
        return self.numbers(position for _, position in symbols).tolist()

    def spelling(self, number: int, count: int) -> list[int]:
        """A position and the letters after it: `count` in all."""
        found = [number]
        while len(found) < count:
            found.append(self._links[found[-1]] or self._open(found[-1], 0))
        return found

    def reachable(self, chosen: Mapping[int, int]) -> tuple[list[int], list[int]]:
        """In the order of `flatten`. Letters count only as far as the marks reach them."""
        numbers, symbols = [], []
        owners = (number for number in chosen if self.kinds[number] is not None)
        for number in sorted(owners, key=lambda each: in_order(self._positions[each])):
            while self._mark_count and chosen[number] & 1 and self._links[number] in chosen:
                numbers.append(number)
                symbols.append(chosen[number])
                number = self._links[number]
            numbers.append(number)
            symbols.append(chosen[number] & ~self._mark_count)
        return numbers, symbols

    def _add(self, position: Position) -> int:
        position = position if self.kinds else _NOWHERE
        structure = cast(AddressedStructure, self._scheme.structure)
        kind = None if isinstance(position, Letter) else structure.kind(position)
        number = self._numbers[position] = super()._add(position)
        self.kinds.append(kind)
        return number

    def _vectors(self, positions: Sequence[Position], keys: Sequence[bytes]) -> Array:
        vectors = super()._vectors(positions, keys)
        if self._scheme.has_weights:
            weight = cast(AddressedStructure, self._scheme.structure).role_weight
            asked = (
                (at.owner, True) if isinstance(at, Letter) else (at, False) for at in positions
            )
            weights = np.array([1 if at is None else weight(at, x) for at, x in asked], np.float32)
            if not ((weights >= _LEAST_WEIGHT) & (weights <= 1)).all():
                name = self._scheme.structure.name
                raise PluginError(f"{name} gave a weight that is not from {_LEAST_WEIGHT} to 1")
            vectors *= weights[:, None]
        return vectors

    def _key(self, position: Position) -> bytes:
        return b"" if position is _NOWHERE else super()._key(position)
