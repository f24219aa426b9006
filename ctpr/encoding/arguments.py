"""Checks what a user passes: values, positions and items.

A string or a list can be a fine value, so advice on a likely mistake (one value for many, many for
one, a path for values) is mostly added to what has already failed.
"""

import heapq
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import check_label
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.structure import AddressedStructure, Position, Structure, Symbol

_ALONE = object()
_MOST_STEPS = 5000  # of a search for a position, so that a bad one is refused at once


def iterate(structure: Structure, values: Any) -> Iterator[Any]:
    """`iter(values)`, or a `StructureError` if they are not a collection of values."""
    # Where a string is a value, so is each letter of a path, name of a column, and key of a dict.
    if isinstance(values, str | bytes):
        is_mistake = is_value(structure, "text")
    elif hasattr(values, "columns") or isinstance(values, Mapping):
        is_mistake = is_value(structure, {"key": 0}) or is_value(structure, values)
    elif isinstance(values, list) and type(values) is not list:  # perhaps a node over its parts
        is_mistake = is_value(structure, values) and not is_value(structure, list(values))
    elif isinstance(values, Iterable):
        is_mistake = False
    else:  # Python would also iterate over the parts of a value that can only be indexed
        is_mistake = not hasattr(values, "__getitem__") or is_value(structure, values)
    if is_mistake:
        advice = _advice_on_many(structure, values)
        raise StructureError(advice or f"the values must come in a list, not as {quoted(values)}")
    return iter(values)


def flatten_given(structure: Structure, value: Any, among: Any = _ALONE) -> list[Symbol]:
    """`flatten`, for a value that a user gave alone, or `among` some others."""
    try:
        return flatten(structure, value)
    except StructureError as error:
        if _is_result(value):
            raise StructureError("this is a Result, not a value; pass result.value") from None
        if among is _ALONE:
            advice = _advice_on_one(structure, value)
        else:
            advice = _advice_on_many(structure, among)
        if advice is None:
            raise
        raise StructureError(advice if isinstance(among, str) else f"{error}; {advice}") from None


def _advice_on_one(structure: Structure, value: Any) -> str | None:
    if isinstance(value, Iterator):
        return "for several values, use encode_batch"
    is_batch = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 1
    if is_batch and any(is_value(structure, first) for first in value[:1]):
        return "for several values, use encode_batch"
    return None


def _advice_on_many(structure: Structure, values: Any) -> str | None:
    if _is_result(values):
        return "this is a Result, not a list of values; pass [result.value]"
    if isinstance(values, str | os.PathLike):
        return (
            f"a list of values is needed, not {quoted(os.fspath(values))}; "
            "for those in a file, pass ctpr.read(path)"
        )
    if hasattr(values, "columns"):
        return 'a list of values is needed, not a table; for its rows, pass to_dict("records")'
    if is_value(structure, values):
        return f"a list of values is needed, so put a single {structure.name} in one: [value]"
    return None


def _is_result(value: Any) -> bool:
    """By its looks, since `Result` belongs to a later layer."""
    return all(hasattr(type(value), name) for name in ("value", "verified", "residual"))


def is_value(structure: Structure, candidate: Any) -> bool:
    """Whether the structure accepts it."""
    if isinstance(candidate, Iterator):
        return False  # looking would use it up
    try:
        flatten(structure, candidate)
    except Exception:  # an outside structure may raise anything at what it does not expect
        return False
    return True


def is_keyed(structure: Any) -> bool:
    """Whether users give it keys in place of positions: it has `locate` and `item_at`."""
    return isinstance(structure, AddressedStructure) and structure.defines("locate")


def located(structure: Any, key: Any, label_at: Callable[[Position], Any] = {}.get) -> Position:
    """Where a user's key or position stands among some labels, by default none."""
    if is_keyed(structure):
        return structure.locate(key, label_at)
    resolve = getattr(structure, "resolve_position", None)
    return resolve(key, label_at) if resolve else key


def checked_position(scheme: Scheme, position: Any) -> Position:
    """A position from itself or its text, once the labeler is known to accept it.

    Raises `StructureError` for a bad position. If the structure does have the position, then
    whatever the labeler raises is the labeler's fault, and passes through.
    """
    structure = scheme.structure
    if is_keyed(structure):
        located(structure, position)  # refuses a bad key; where a good one stands, the value says
        return position
    if isinstance(position, str):
        position = _from_text(structure, position)
    position = located(structure, position)
    try:
        hash(position)
        scheme.labeler.label(position)
    except CtprError:
        raise
    except Exception as error:
        if _is_reached(structure, position):
            raise
        raise StructureError(
            f"{quoted(position)} is not a position in a {structure.name}"
        ) from error
    return position


def _from_text(structure: Structure, text: str) -> Position:
    """Parse the text, unless the structure's positions are strings and it is one of them."""
    types = {type(each) for each in [structure.root, *_successors(structure, structure.root)]}
    if not any(issubclass(each, str) for each in types):
        return structure.parse_position(text)
    has_own_parser = type(structure).parse_position is not Structure.parse_position
    try:
        parsed = structure.parse_position(text)
    except StructureError:
        if has_own_parser and not _is_reached(structure, text):
            raise
        return text
    return parsed if has_own_parser or type(parsed) in types else text


def _successors(structure: Structure, position: Position) -> list[Position]:
    found = []
    for bit in range(len(structure.marks)):
        try:
            found.append(structure.step(position, 1 << bit))
        except CtprError:
            continue
    return [each for each in found if each is not None]


def _is_reached(structure: Structure, wanted: Any) -> bool:
    """Whether marks lead from the root to a position. Those spelt most like it go first."""
    spelling, count = repr(wanted), 0
    waiting = [(0, count, structure.root)]
    while waiting and count < _MOST_STEPS:
        *_, position = heapq.heappop(waiting)
        if type(position) is type(wanted) and position == wanted:
            return True
        for successor in _successors(structure, position):
            count += 1
            letters = zip(spelling, repr(successor), strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], letters))
            heapq.heappush(waiting, (-len(shared), count, successor))
    return False


def label_of(structure: Structure, item: Any) -> str:
    """The label of an item, such as an integer. Raises `StructureError` if it can have none.

    A structure whose items are not all strings has `item_to_label` and `label_to_item`.
    """
    label = structure.item_to_label(item) if hasattr(structure, "item_to_label") else item
    check_label(label)
    return str(label)


def item_of(structure: Structure, label: str) -> Any:
    """A label as the user wrote it."""
    return structure.label_to_item(label) if hasattr(structure, "label_to_item") else label
