"""JSON values by their paths of keys.

A value stands at its path, such as ("items", 0, "price"). A number's digits stand at its path and
("digit", place). For a decoder to learn the paths, an object lists the names of its keys, at its
path and ("key", bucket, rank).
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any, TypeAlias

import attrs

from ctpr.kit import AddressedStructure, Position, StructureError, limits, quoted
from ctpr_plugins.buckets import ranked, ranks_after
from ctpr_plugins.json_values import digits
from ctpr_plugins.json_values.structure import ARRAY, OBJECT, JsonValues
from ctpr_plugins.paths import nothing_at

Path: TypeAlias = tuple[Any, ...]
LabelAt: TypeAlias = Callable[[Position], str | None]

_INTEGER, _FLOAT = "0", "0.0"  # to which the digits add
_FIXED = (OBJECT, ARRAY, "null", "true", "false", "-0.0", "NaN", "Infinity", "-Infinity")
_NOT_STRINGS = (*_FIXED, _INTEGER, _FLOAT)
_ESCAPE = '"'  # before a string that looks like one of those, or that itself begins so

# By an object's depth. A decoder tries every bucket, and deep objects are many and small.
_BUCKETS = (512, 64, 16)
_FIRST_ITEMS = 8  # tried in any list; each that is found then opens two more
_MAX_DEPTH = 100  # a level takes a decoder two rounds, and each round longer


def _buckets(path: Path) -> int:
    return _BUCKETS[min(len(path), len(_BUCKETS) - 1)]


def _step(step: Any) -> str | int:
    """Python's own string or integer, since a subclass's text would give another role."""
    if isinstance(step, str):
        return str.__str__(step)
    if isinstance(step, bool) or not isinstance(step, Integral) or step < 0:
        raise StructureError(f"a path holds keys, and indices from 0 up, not {quoted(step)}")
    return int(step)


def _plain(value: Any) -> Any:
    """Python's own number or list for numpy's. A date would become an integer, so it is left."""
    if hasattr(value, "to_dict") and hasattr(
        value, "index"
    ):  # pandas, whose keys a list would lose
        raise StructureError(
            f"a {type(value).__name__} may be a record or a list; pass its to_dict() or to_list()"
        )
    kind = getattr(getattr(value, "dtype", None), "kind", None)
    return value.tolist() if kind in ("b", "i", "u", "f", "U") else value


def _walk(value: Any, start: Path) -> Iterator[tuple[Path, Any, str]]:
    """Each part's path, its plain value, and its label in the structure `json`."""
    waiting = [(start, value)]
    while waiting:
        path, value = waiting.pop()
        limits.check("the depth of a record", len(path), _MAX_DEPTH)
        label, _ = JsonValues().split(value := _plain(value))  # which refuses what JSON cannot hold
        yield path, value, label
        if isinstance(value, dict):
            waiting += [((*path, _step(key)), item) for key, item in value.items()]
        elif isinstance(value, list):
            waiting += [((*path, index), item) for index, item in enumerate(value)]


def _bindings(whole: Any, start: Path) -> Iterator[tuple[Path, str]]:
    text = 0
    for path, value, label in _walk(whole, start):
        below: list[tuple[Any, str]] = []
        if isinstance(value, dict):
            below = [
                (("key", *at), key) for at, key in ranked(map(str.__str__, value), _buckets(path))
            ]
        elif isinstance(value, str):
            label = _ESCAPE * (value in _NOT_STRINGS or value[:1] == _ESCAPE) + str.__str__(value)
        elif label not in _FIXED:
            below = [(("digit", at), digit) for at, digit in digits.digits_of(label).items()]
            label = _FLOAT if isinstance(value, float) else _INTEGER
        text += len(ascii(path)) * (1 + len(below))
        limits.check("the length of all a record's paths", text, limits.MAX_POSITION_TEXT)
        yield path, label
        yield from (((*path, last), each) for last, each in below)


def _opened(position: Path, label: str) -> list[Path]:
    """The candidates that one binding leads to, besides a list's later items."""
    match position[-1:]:
        case [("key", bucket, rank)]:
            later = (("key", bucket, each) for each in ranks_after(rank))
            return [(*position[:-1], last) for last in (label, *later)]
        case [("digit", place)]:
            return [(*position[:-1], ("digit", each)) for each in digits.places_after(place)]
    if label in (_INTEGER, _FLOAT):
        places = (each for each in digits.FIRST_PLACES if each >= 0 or label == _FLOAT)
        return [(*position, ("digit", each)) for each in places]
    if label == OBJECT:
        return [(*position, ("key", bucket, 0)) for bucket in range(_buckets(position))]
    return [(*position, index) for index in range(_FIRST_ITEMS * (label == ARRAY))]


def _later_items(position: Path) -> list[Path]:
    if not (position and isinstance(index := position[-1], int)):
        return []
    return [(*position[:-1], 2 * index + _FIRST_ITEMS + more) for more in (0, 1)]


def _value(placed: Mapping[Position, str], top: Path) -> Any:
    """What stands at and under a path. Strays are passed over, and gaps in a list close up."""
    parts: dict[Path, dict[Any, Any]] = defaultdict(dict)
    for position in sorted(placed, key=len, reverse=True):
        label, under = placed[position], parts.pop(position, {})
        if position and isinstance(position[-1], tuple):
            value: Any = label
        elif label == OBJECT:
            value = {key: under[key] for key in sorted(k for k in under if isinstance(k, str))}
        elif label == ARRAY:
            value = [under[index] for index in sorted(k for k in under if isinstance(k, int))]
        elif label in (_INTEGER, _FLOAT):
            found = {k[1]: under[k] for k in under if isinstance(k, tuple) and k[0] == "digit"}
            value = digits.number_from(found, label == _FLOAT)
        else:
            value = json.loads(label) if label in _FIXED else label.removeprefix(_ESCAPE)
        if position == top:
            return value
        if position:
            parts[position[:-1]][position[-1]] = value
    raise nothing_at(top)


@attrs.frozen
class Records(AddressedStructure):
    """Key order changes nothing, a missing key moves no value, and numbers need no vocabulary."""

    name = "record"
    format = "jsonl"
    labeler = "ascii"
    own_labels = (*_FIXED, _FLOAT, *digits.DIGITS)

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        return _bindings(value, ())

    def candidates(self, placed: Mapping[Position, str]) -> Iterator[Position]:
        yield ()
        for position, label in placed.items():
            yield from _opened(position, label) + _later_items(position)

    def assemble(self, placed: Mapping[Position, str]) -> Any:
        return _value(placed, ())

    def kind(self, position: Position) -> str:
        return position[-1][0] if position and isinstance(position[-1], tuple) else "value"

    def locate(self, key: Any, label_at: LabelAt) -> Path:
        """From a path, one index, or text such as items.0.price or items[0].price."""
        if isinstance(key, str) and isinstance(key := self.parse_position(key), str):
            path: Path = ()
            for step in re.sub(r"\[(-?[0-9]+)\]", r".\1", key).removeprefix(".").split("."):
                numeral = "-?[0-9]{1,9}" if (holder := label_at(path)) == ARRAY else "[0-9]{1,9}"
                is_index = holder != OBJECT and re.fullmatch(numeral, step)
                path += (_step(int(step)) if is_index else step,)
            return path
        return tuple(map(_step, key if isinstance(key, tuple | list) else [key]))

    def item_at(self, position: Path, label_at: LabelAt) -> Any:
        placed, waiting = {}, [position]
        while waiting:
            if (at := waiting.pop()) not in placed and (label := label_at(at)) is not None:
                placed[at] = label
                waiting += _opened(at, label) + _later_items(at) * (at != position)
        return _value(placed, position)

    def parse_position(self, text: str) -> Any:
        """A literal path, or the text itself, whose numerals may be keys or indices."""
        literal = () if text == "." else super().parse_position(text)
        return literal if isinstance(literal, tuple | list) else text

    def equal(self, first: Any, second: Any) -> bool:
        return dict(self.place(first)) == dict(self.place(second))

    def scored_parts(self, value: Any) -> Iterator[tuple[Path, str]]:
        """Each leaf's path and JSON text. An empty list or object is a leaf."""
        for path, item, label in _walk(value, ()):
            if not (isinstance(item, dict | list) and item):
                yield path, label

    def part_at(self, value: Any, position: Any) -> Any:
        placed = dict(self.place(value))
        return _value(placed, self.locate(position, placed.get))

    def replace(self, value: Any, position: Any, part: Any) -> Any:
        """An absent key is added to its object, and the index after a list's last appends."""
        placed = dict(self.place(value))
        path = self.locate(position, placed.get)
        if path not in placed:
            holder, last = placed.get(path[:-1]), path[-1]
            if isinstance(last, str) and holder != OBJECT:
                raise StructureError(f"there is no object to hold {quoted(path)}")
            if isinstance(last, int) and (holder != ARRAY or last > len(_value(placed, path[:-1]))):
                raise StructureError(f"there is no list that reaches {quoted(path)}")
        return _value(_without(placed, path) | dict(_bindings(part, path)), ())

    def remove(self, value: Any, position: Any) -> Any:
        placed = dict(self.place(value))
        if (path := self.locate(position, placed.get)) not in placed:
            raise nothing_at(path)
        if not path:
            raise StructureError("the whole record cannot be removed")
        return _value(_without(placed, path), ())

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        waiting = [(0, "", value)]
        while waiting:
            depth, name, value = waiting.pop()
            label, items = JsonValues().split(value := _plain(value))
            yield depth, name + label
            named = value.items() if isinstance(value, dict) else enumerate(items)
            waiting += [(depth + 1, f"{key}: ", item) for key, item in named][::-1]

    def examples(self) -> Any:
        return JsonValues().examples()


def _without(placed: Mapping[Path, str], path: Path) -> dict[Path, str]:
    return {at: label for at, label in placed.items() if at[: len(path)] != path}


@attrs.frozen
class Ascii:
    """Like `repr`, whose text for a rare character changes with Python's version of Unicode."""

    name = "ascii"

    def label(self, position: Position) -> str:
        return ascii(position)
