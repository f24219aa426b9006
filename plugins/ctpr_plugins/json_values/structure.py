"""A JSON value is a tree. An object's children are its keys and values by turns."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import attrs

from ctpr.kit import StructureError, labels, quoted
from ctpr_plugins.paths import NestedStructure, Path

OBJECT, ARRAY = "{}", "[]"

_ENCODER = json.JSONEncoder(ensure_ascii=False)
_SURROGATE_PAIR = re.compile("[\ud800-\udbff][\udc00-\udfff]")


def _label(value: Any) -> str:
    """A scalar's label is its JSON text, which keeps 1, 1.0, "1" and true apart."""
    if isinstance(value, dict | list):
        return OBJECT if isinstance(value, dict) else ARRAY
    if value is not None and not isinstance(value, str | int | float):
        raise StructureError(f"JSON cannot hold the {type(value).__name__} {quoted(value)}")
    if isinstance(value, str) and _SURROGATE_PAIR.search(value):
        raise StructureError(f"JSON would join two surrogates into one character: {quoted(value)}")
    try:
        return _ENCODER.encode(value)
    except ValueError:
        raise StructureError("an integer has too many digits") from None


@attrs.frozen
class JsonValues(NestedStructure):
    name = "json"
    format = "jsonl"
    own_labels = (OBJECT, ARRAY, "null", "true", "false")

    def split(self, value: Any) -> tuple[str, list[Any]]:
        if not isinstance(value, dict):
            return _label(value), value if isinstance(value, list) else []
        for key in value:
            if not isinstance(key, str):
                raise StructureError(f"a JSON key must be a string, not {quoted(key)}")
        return OBJECT, list(chain.from_iterable(value.items()))

    def assemble(self, label: str, children: list[Any]) -> Any:
        if label == ARRAY:
            return children
        if label == OBJECT:
            keys = [key if isinstance(key, str) else _label(key) for key in children[::2]]
            return dict(zip(keys, [*children[1::2], None], strict=False))
        try:
            return label if label.lstrip().startswith(("[", "{")) else json.loads(label)
        except ValueError:
            return label

    def scored_parts(self, value: Any) -> Iterator[tuple[tuple[Any, ...], str]]:
        """Each leaf's label, at its path of keys and indices. An empty container is a leaf."""
        waiting: list[tuple[tuple[Any, ...], Any]] = [((), value)]
        while waiting:
            path, node = waiting.pop()
            label, children = self.split(node)
            if not children:
                yield path, label
            elif label == OBJECT:
                items = zip(children[::2], children[1::2], strict=True)
                waiting += [((*path, key), item) for key, item in items]
            else:
                waiting += [((*path, index), item) for index, item in enumerate(children)]

    def join(self, label: str, parts: Sequence[Any]) -> Any:
        if label == OBJECT and not all(isinstance(key, str) for key in parts[::2]):
            raise StructureError("an object is joined from string keys and their values, by turns")
        return super().join(label, parts)

    def replace(self, value: Any, position: Path, part: Any) -> Any:
        self.part_at(value, position)  # refuses an empty position
        parent = self.part_at(value, position[:-1])
        is_key = position and isinstance(parent, dict) and position[-1] % 2 == 0
        if is_key and (not isinstance(part, str) or part in parent):
            raise StructureError(f"position {quoted(position)} is a key, and takes a new string")
        return super().replace(value, position, part)

    def remove(self, value: Any, position: Path) -> Any:
        """In an object, the key and its value go together."""
        self.part_at(value, position)  # refuses an empty position
        parent = self.part_at(value, position[:-1])
        if not (position and isinstance(parent, dict)):
            return super().remove(value, position)
        key = list(parent)[position[-1] // 2]
        smaller = {other: item for other, item in parent.items() if other != key}
        return super().replace(value, position[:-1], smaller)

    def examples(self) -> Any:
        from hypothesis import strategies as st

        scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False)
        return st.recursive(
            labels(also=scalars | st.sampled_from([1, 1.0, "1", True])),
            lambda inner: (
                st.lists(inner, max_size=4) | st.dictionaries(labels(), inner, max_size=3)
            ),
            max_leaves=10,
        )
