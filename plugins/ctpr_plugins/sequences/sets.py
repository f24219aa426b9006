"""Sets of strings and integers. An element stands at (bucket, rank)."""

from collections.abc import Callable, Collection, Iterator, Mapping, Set
from typing import Any

import attrs

from ctpr.kit import (
    AddressedStructure,
    LimitError,
    Position,
    StructureError,
    labels,
    limits,
    quoted,
)
from ctpr_plugins.buckets import bucket_of, ranked, ranks_after
from ctpr_plugins.sequences.items import (
    Item,
    as_item,
    from_label,
    listed,
    to_label,
    unchecked_items,
)

_BUCKETS = 4096  # collisions then take under 0.02 from the cosine of two sets of 300
_KINDS = 64  # fewer would score more labels at each bucket, and more would loop longer in Python
_FIRST_RANKS = tuple((bucket, 0) for bucket in range(_BUCKETS))


def _given(value: Any) -> Collection[Any]:
    return value if isinstance(value, Set) else unchecked_items(value, "set")


def _elements(value: Any) -> set[Item]:
    elements = set()
    for item in _given(value):  # a long list may have few elements, so its length says nothing
        elements.add(as_item(item, "set"))
        if len(elements) > limits.MAX_NODES:
            raise LimitError(f"the set has more elements than the limit of {limits.MAX_NODES:,}")
    return elements


@attrs.frozen
class Sets(AddressedStructure):
    """A list will do for a set. The cosine of two tensors estimates how far the sets overlap."""

    name = "set"
    format = "jsonl"

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        return ranked(map(to_label, _elements(value)), _BUCKETS)

    def candidates(self, placed: Mapping[Position, str]) -> list[Position]:
        return [*_FIRST_RANKS, *((b, later) for b, rank in placed for later in ranks_after(rank))]

    def assemble(self, placed: Mapping[Position, str]) -> set[Item]:
        return set(map(from_label, placed.values()))

    def kind(self, position: Position) -> str:
        return str(position[0] % _KINDS)

    def may_hold(self, position: Position, label: str) -> bool:
        return bool(bucket_of(label, _BUCKETS) == position[0])

    def locate(self, key: Any, label_at: Callable[[Position], str | None]) -> Position:
        label = self.item_to_label(key)
        bucket, rank = bucket_of(label, _BUCKETS), 0
        while label_at((bucket, rank)) not in (label, None):
            rank += 1
        return bucket, rank

    def parse_position(self, text: str) -> Item:
        """An integer, a string in quotes, or else the text itself."""
        item = super().parse_position(text)
        return item if isinstance(item, str) or (type(item), str(item)) == (int, text) else text

    def item_to_label(self, item: Any) -> str:
        return to_label(as_item(item, "set"))

    def label_to_item(self, label: str) -> Item:
        return from_label(label)

    def equal(self, first: Any, second: Any) -> bool:
        return _elements(first) == _elements(second)

    def scored_parts(self, value: Any) -> set[Item]:
        return _elements(value)

    def not_stored(self, value: Any) -> dict[str, int]:
        return {"repeated elements": len(_given(value)) - len(_elements(value))}

    def replace(self, value: Any, position: Any, part: Any) -> set[Item]:
        """An element that is put at its own position is added."""
        new = as_item(part, "set")
        is_added = new == as_item(position, "set")
        return (_elements(value) if is_added else self.remove(value, position)) | {new}

    def remove(self, value: Any, position: Any) -> set[Item]:
        items, element = _elements(value), as_item(position, "set")
        if element not in items:
            raise StructureError(f"{quoted(element)} is not in the set")
        return items - {element}

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return ((0, str(item)) for item in listed(_elements(value)))

    def examples(self) -> Any:
        from hypothesis import strategies as st

        return st.sets(labels(also=st.integers() | st.sampled_from([5, "5"])), max_size=12)
