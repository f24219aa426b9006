"""The second kind of structure, whose positions say what they are: a span, an arc, a key."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar

from ctpr import limits
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.interfaces import Position, Structure, Symbol


class AddressedStructure(Structure):
    """A structure with no marks. It lists the positions that may be filled; ctpr finds which are.

    A subclass gives `name`, `place`, `candidates` and `assemble`. The law: start from nothing, keep
    adding the candidates that a value fills, and all of its bindings are reached.

    Its symbols are (label, position) pairs, since no marks say where they stand. To be queried and
    edited by key, it adds the members of `ctpr.optional.Keys`.
    """

    marks = ()
    root = None
    binder: ClassVar[str] = "scrambled"  # or a common label would intrude at every empty candidate

    @abstractmethod
    def place(self, value: Any) -> Iterable[tuple[Position, str]]:
        """The value's (position, label) pairs, in any order. For a foreign value, a `CtprError`."""

    @abstractmethod
    def candidates(self, placed: Mapping[Position, str]) -> Iterable[Position]:
        """Where more labels may be, given those found so far: perhaps none, and perhaps wrong."""

    @abstractmethod
    def assemble(self, placed: Mapping[Position, str]) -> Any:
        """Invert `place`. Whatever it raises for bindings that make no value counts as none."""

    def weight(self, position: Position, is_letter: bool) -> float:
        """The length of a role, from 0.1 to 1. A light binding counts for less in a cosine.

        With `is_letter`, it is that of each letter with which an open vocabulary spells the label.
        """
        return 1.0

    # Optional, for decoding.

    def kind(self, position: Position) -> str:
        """What sort of position this is. `fit` counts the labels of each, which are tried first."""
        return ""

    def choose(self, readings: Mapping[Position, tuple[str, float]]) -> dict[Position, str]:
        """The bindings of the best well-formed value in a prediction. By default, the likely ones.

        Args:
            readings: For each candidate, its likeliest label and the chance that it is filled.
                Words that the user gave have a chance of 1, and no other word is offered.
        """
        return {position: label for position, (label, chance) in readings.items() if chance > 0.5}

    # Optional, for words and `Head`.

    def word_position(self, index: int) -> Position | None:
        """Where the word with this index stands, for `words=` and `Head`. None if it has none."""
        return None

    def anchors(self, position: Position) -> Sequence[int]:
        """The indices of the one or two words from which `Head` predicts a position, or none."""
        return ()

    def group(self, position: Position) -> Hashable:
        """A key shared by rivals, of which exactly one is filled: `Head` takes their softmax."""
        return None

    # The members of `Structure`, made from those above.

    def flatten(self, value: Any) -> Iterator[Symbol]:
        """The (label, position) pairs, in an order that depends on the positions alone."""
        pairs = list(islice(self.place(value), limits.MAX_NODES + 1))
        placed = dict(pairs)
        if len(placed) < len(pairs):
            raise StructureError(f"{self.name} placed two labels at one position")
        return iter(symbols_in_order(placed))

    def parse_position(self, text: str) -> Position:
        """Read a position as it is typed: a Python literal, or else the text itself."""
        try:
            return super().parse_position(text)
        except StructureError:
            return text

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        """Whether `word_position` gives this position."""
        return any(position == self.word_position(index) for index in range(limits.MAX_WORDS))

    def step(self, position: Position, mark: int) -> None:
        """No mark opens anything."""

    def build(self, symbols: Sequence[Symbol]) -> Any:
        """Invert `flatten`, or raise a `CtprError` if `assemble` fails."""
        try:
            return self.assemble({position: label for label, position in symbols})
        except CtprError:
            raise
        except Exception as error:
            raise StructureError(f"these make no {self.name}: {quoted(error)}") from error

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        """A row for each binding."""
        return ((0, f"{position!r}: {label}") for label, position in self.flatten(value))


def in_order(position: Position) -> tuple[int, str]:
    """A key that sorts positions of any types, and whole numbers by their size."""
    return len(text := repr(position)), text


def symbols_in_order(placed: Mapping[Position, str]) -> list[Symbol]:
    """Some bindings as (label, position) pairs, in the order that `flatten` gives."""
    return [(placed[position], position) for position in sorted(placed, key=in_order)]
