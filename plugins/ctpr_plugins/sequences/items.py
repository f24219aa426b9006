"""The items of a sequence, strings and integers, and their labels."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias

from ctpr.kit import StructureError, quoted

Item: TypeAlias = str | int

# A string is its own label. An integer's begins with a noncharacter, which Unicode keeps out of
# text for such uses, and which JSON and UTF-8 carry unchanged.
_INTEGER_PREFIX = "\ufdd0#"
_MAX_DIGITS = 600  # Python can be set to convert no more than 640
_TOO_LARGE = 10**_MAX_DIGITS
_INTEGER_LABEL = re.compile(f"{_INTEGER_PREFIX}(0|-?[1-9][0-9]{{0,{_MAX_DIGITS - 1}}})")


def _plain(value: Any) -> Any:
    """Python's own list or number for one of numpy's, torch's or pandas'."""
    return value.tolist() if hasattr(value, "tolist") else value


def as_item(item: Any, whole: str = "sequence") -> Item:
    if isinstance(item, str):
        return item
    item = _plain(item)
    if isinstance(item, bool | float):
        raise StructureError(
            f"a {whole} holds strings and integers, not the {type(item).__name__} {item}; "
            "convert its items with int or str"
        )
    if not isinstance(item, int):
        raise StructureError(
            f"a {whole} must be a list of strings or integers, and {quoted(item)} is neither"
        )
    if abs(item) >= _TOO_LARGE:
        raise StructureError(f"an integer in a {whole} may have at most {_MAX_DIGITS} digits")
    return int(item)


def unchecked_items(value: Any, whole: str = "sequence") -> Sequence[Any]:
    """So that a huge value can be refused before each of its items is looked at."""
    items = _plain(value)
    if not isinstance(items, list | tuple | range):
        advice = "; split a text into its tokens first" if isinstance(items, str) else ""
        raise StructureError(
            f"a {whole} must be a list of strings or integers, not {quoted(items)}{advice}"
        )
    return items


def as_items(value: Any) -> list[Item]:
    return [as_item(item) for item in unchecked_items(value)]


def listed(value: Any) -> Any:
    """A set in the order that it is written: integers, then strings. Any other value as it is."""
    if not isinstance(value, set | frozenset):
        return value
    return sorted((as_item(item, "set") for item in value), key=lambda x: (isinstance(x, str), x))


def to_label(item: Item) -> str:
    if isinstance(item, int):
        return f"{_INTEGER_PREFIX}{item}"
    if _INTEGER_LABEL.fullmatch(item):
        raise StructureError(
            f"the string {quoted(item)} is kept as the label of the integer {from_label(item)}; "
            "pass the integer"
        )
    return item


def from_label(label: str) -> Item:
    found = _INTEGER_LABEL.fullmatch(label)
    return int(found[1]) if found else label
