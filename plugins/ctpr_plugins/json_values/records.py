"""JSON values by their paths of keys.

A value stands at its path, such as ("items", 0, "price"). A number's first digit stands at its path
and ("digit", place), and the others, which are light, at ("later digit", place). For a decoder to
learn the paths, an object lists the names of its keys, at its path and ("key", bucket, rank).
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, ClassVar

import attrs

from ctpr.kit import AddressedStructure, Position, StructureError, limits, quoted, sizes
from ctpr_plugins.buckets import bucket_of, ranked, ranks_after
from ctpr_plugins.json_values import digits
from ctpr_plugins.json_values.keys import LabelAt, Path, checked_step, path_of
from ctpr_plugins.json_values.structure import ARRAY, OBJECT, JsonValues
from ctpr_plugins.paths import nothing_at

_INTEGER, _FLOAT = "0", "0.0"  # to which the digits add
_FIXED = (OBJECT, ARRAY, "null", "true", "false", "-0.0", "NaN", "Infinity", "-Infinity")
_NOT_STRINGS = (*_FIXED, _INTEGER, _FLOAT)
_ESCAPE = '"'  # before a string that looks like one of those, or that itself begins so

# By an object's depth. A decoder tries every bucket, and deep objects are many and small.
_BUCKETS = (512, 64, 16)
_KEY_KINDS = 16  # divides each of those, so a key has one kind at any depth, and fewer rivals
_FIRST_ITEMS = 8  # tried in any list
_LATER = "later digit"
_LATER_WEIGHT = 0.2  # the sixteen of a long float then count for less than its first
_LETTER_WEIGHT = 0.4  # a spelt word of six letters then counts as much as a known one
_UNREAD = ("", 0.0)
_FAINTEST_HOLDER = 0.2  # under this chance, half of it might be mere intrusion
_MAX_DEPTH = 100  # a level takes a decoder two rounds, and each round longer


def _buckets(path: Path) -> int:
    return _BUCKETS[min(len(path), len(_BUCKETS) - 1)]


def _plain(value: Any) -> Any:
    """Python's own number or list for numpy's. A date would become an integer, so it is left."""
    if hasattr(value, "to_dict") and hasattr(value, "index"):  # pandas: a list would lose its keys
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
            waiting += [((*path, checked_step(key)), item) for key, item in value.items()]
        elif isinstance(value, list):
            waiting += [((*path, index), item) for index, item in enumerate(value)]


def _digits(text: str, weighted: bool) -> list[tuple[Any, str]]:
    """The last step and the label of each of a number's digits."""
    later = digits.digits_of(text)
    heavy = sorted(later)[-1:] if weighted else list(later)
    first = digits.with_gates({place: later.pop(place) for place in heavy})
    return [
        ((tag, place), digit)
        for tag, placed in (("digit", first), (_LATER, later))
        for place, digit in placed.items()
    ]


def _bindings(whole: Any, start: Path, weighted: bool) -> Iterator[tuple[Path, str]]:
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
            below = _digits(label, weighted)
            label = _FLOAT if isinstance(value, float) else _INTEGER
        text += len(ascii(path)) * (1 + len(below))
        limits.check("the length of all a record's paths", text, limits.MAX_POSITION_TEXT)
        yield path, label
        yield from (((*path, last), each) for last, each in below)


def _opened(position: Path, label: str, placed: Mapping[Path, str], weighted: bool) -> list[Path]:
    """The candidates that one binding leads to."""
    holder = position[:-1]
    match position[-1:]:
        case [("key", bucket, rank)]:
            steps: list[Any] = [("key", bucket, each) for each in ranks_after(rank)]
            steps += [label] * (bucket_of(label, _buckets(holder)) == bucket)
            return [(*holder, step) for step in steps]
        case [("digit", place)]:
            steps = [("digit", each) for each in digits.places_after(place)]
            if weighted and label != "0":
                is_float = placed.get(holder) != _INTEGER
                steps += [(_LATER, each) for each in digits.places_below(place, is_float)]
            return [(*holder, step) for step in steps]
        case [(_, _)]:  # a later digit, whose label is no number's
            return []
    if label in (_INTEGER, _FLOAT):
        places = (each for each in digits.FIRST_PLACES if each >= 0 or label == _FLOAT)
        return [(*position, ("digit", each)) for each in places]
    if label == OBJECT:
        return [(*position, ("key", bucket, 0)) for bucket in range(_buckets(position))]
    return [(*position, index) for index in range(_FIRST_ITEMS * (label == ARRAY))]


def _candidates(placed: Mapping[Path, str], weighted: bool) -> Iterator[Path]:
    """Lists and objects get room for twice what they have, so one faint part hides no others."""
    items, keys = Counter[Path](), Counter[Path]()
    for position, label in placed.items():
        yield from _opened(position, label, placed, weighted)
        match position[-1:]:
            case [int()]:
                items[position[:-1]] += 1
            case [("key", _, _)]:
                keys[position[:-1]] += 1
    for path, count in items.items():
        yield from ((*path, index) for index in range(_FIRST_ITEMS + 2 * count))
    for path, count in keys.items():
        ranks = range(1, 2 * count // _buckets(path))
        yield from ((*path, ("key", *at)) for at in product(range(_buckets(path)), ranks))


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
            found = {k[1]: under[k] for k in under if isinstance(k, tuple) and k[0] != "key"}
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

    weighted: bool = True
    """Whether later digits and spelt letters are light, so that all fields count about the same."""

    settings_before: ClassVar[dict[str, Any]] = {"weighted": False}
    """What a codec that was saved without a setting had."""

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        object.__setattr__(self, "weighted", (self.settings_before | state)["weighted"])

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        return _bindings(value, (), self.weighted)

    def role_weight(self, position: Position, is_letter: bool) -> float:
        if is_letter:  # a key's stay heavy, since all that is under it hangs on every one
            return _LETTER_WEIGHT if self.weighted and self.kind(position) == "value" else 1.0
        return _LATER_WEIGHT if self.kind(position) == _LATER else 1.0

    def candidates(self, placed: Mapping[Position, str]) -> Iterator[Position]:
        yield ()
        yield from _candidates(placed, self.weighted)

    def assemble(self, placed: Mapping[Position, str]) -> Any:
        return _value(placed, ())

    def choose(self, readings: Mapping[Position, tuple[str, float]]) -> dict[Position, str]:
        """From the top down. A likely key gets its likeliest value, however much that is hedged."""
        chosen, waiting = dict[Path, str](), list[Path]([()])
        while waiting:
            if (position := waiting.pop()) not in readings or position in chosen:
                continue
            label = chosen[position] = readings[position][0]
            later = _opened(position, label, chosen, self.weighted)
            if position and isinstance(position[-1], int):
                later.append((*position[:-1], position[-1] + 1))
            for at in later:
                is_value_of_key = isinstance(at[-1], str)
                # A part can be no likelier than what holds it, so it need only be half as likely.
                least = max(readings.get(at[:-1], _UNREAD)[1], _FAINTEST_HOLDER) / 2
                waiting += [at] * (is_value_of_key or readings.get(at, _UNREAD)[1] > least)
        return chosen

    def kind(self, position: Position) -> str:
        match position[-1:]:
            case [("key", bucket, _)] if self.weighted:
                return f"key {bucket % _KEY_KINDS}"
            case [(tag, *_)]:
                return tag
        return "value"

    def may_hold(self, position: Position, label: str) -> bool:
        match position[-1:]:
            case [("key", bucket, _)]:
                return bool(bucket_of(label, _buckets(position[:-1])) == bucket)
        return True

    def locate(self, key: Any, label_at: LabelAt) -> Path:
        """From a path, one index, or text such as items.0.price, items[0].price or .env."""
        return path_of(key, self.parse_position(key) if isinstance(key, str) else key, label_at)

    def item_at(self, position: Path, label_at: LabelAt) -> Any:
        read: dict[Path, str | None] = {}
        placed, new = {}, [position]
        while new:
            read |= {at: label_at(at) for at in new}
            placed = {at: label for at, label in read.items() if label is not None}
            under = (at for at in _candidates(placed, self.weighted) if at not in read)
            new = [at for at in under if at[: len(position)] == position]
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
        return _value(_without(placed, path) | dict(_bindings(part, path, self.weighted)), ())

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
        from hypothesis import strategies as st

        one = JsonValues().examples()
        return sizes(0, 0).flatmap(lambda n: st.lists(one, min_size=n, max_size=n) if n else one)


def _without(placed: Mapping[Path, str], path: Path) -> dict[Path, str]:
    return {at: label for at, label in placed.items() if at[: len(path)] != path}


@attrs.frozen
class Ascii:
    """Like `repr`, whose text for a rare character changes with Python's version of Unicode."""

    name = "ascii"

    def label(self, position: Position) -> str:
        return ascii(position)
