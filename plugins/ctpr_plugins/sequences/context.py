"""Labelers that see a whole sequence, or all the words of a value. Their tensors do not decode."""

import json
from collections.abc import Sequence

import attrs

from ctpr.kit import Position, Structure, Symbol
from ctpr_plugins.sequences.structure import Sequences, chained
from ctpr_plugins.views import Words, with_words


class _SequenceLabeler:
    name: str

    def adapt(self, structure: Structure) -> Structure:
        if isinstance(structure, Sequences):
            return structure
        return Words(with_words(structure, self.name))


@attrs.frozen
class Bidirectional(_SequenceLabeler):
    """An item's distance from both ends, as one label: `0,2`, `1,1`, `2,0`."""

    name = "bidirectional"

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        return [f"{index},{len(placed) - 1 - index}" for index in range(len(placed))]

    def restore(self, named: Sequence[tuple[str, str]]) -> list[Symbol]:
        """The items of the length with the most roles filled, or the shortest of several such."""
        by_length: dict[int, dict[int, str]] = {}
        for role, label in named:
            before, after = map(int, role.split(","))
            by_length.setdefault(before + after, {})[before] = label
        return chained(max((by_length[n] for n in sorted(by_length)), key=len, default={}))


@attrs.frozen
class Wickel(_SequenceLabeler):
    """The items on either side, as in Wickelgren's code: `[null, "b"]` for the a of a b c."""

    name = "wickel"

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        items = [None, *(label for _, (label, _) in placed), None]
        return [json.dumps(sides) for sides in zip(items, items[2:], strict=False)]


@attrs.frozen
class WordBag(_SequenceLabeler):
    """One role for all the words, and none for anything else."""

    name = "word-bag"

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        return [""] * len(placed)
