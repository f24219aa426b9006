"""Labelers that see a whole sequence. Their tensors are for comparing, and do not decode."""

import json
from collections.abc import Sequence

import attrs

from ctpr.kit import PluginError, Position, Structure, Symbol
from ctpr_plugins.sequences.structure import NEXT, Sequences


class _SequenceLabeler:
    name: str

    def adapt(self, structure: Structure) -> Structure:
        if not isinstance(structure, Sequences):
            raise PluginError(f"the labeler {self.name} is for sequences, not a {structure.name}")
        return structure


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
            by_length.setdefault(before + after, {}).setdefault(before, label)
        found = (by_length[length] for length in sorted(by_length))
        items = [label for _, label in sorted(max(found, key=len, default={0: ""}).items())]
        return [(label, NEXT * (n < len(items))) for n, label in enumerate(items, 1)]


@attrs.frozen
class Wickel(_SequenceLabeler):
    """The items on either side, as in Wickelgren's code: `[null, "b"]` for the a of a b c."""

    name = "wickel"

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        items = [None, *(label for _, (label, _) in placed), None]
        return [json.dumps(sides) for sides in zip(items, items[2:], strict=False)]
