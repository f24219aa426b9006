"""Checks what a user passes as values, positions and items."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import check_label
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.plugin.bugs import is_slip
from ctpr.structure import Position, Structure


def iterate(structure: Structure, values: Any) -> Iterator[Any]:
    """`iter(values)`, or a `StructureError` for what is plainly one thing.

    Python would go through a string's letters, a dict's keys, a table's columns or a tree's
    children, and each of those may pass for a value.
    """
    is_plainly_one = isinstance(values, str | bytes | Mapping) or hasattr(values, "columns")
    if isinstance(values, Iterable):
        is_node = isinstance(values, list) and type(values) is not list  # such as NLTK's
        is_one = is_node and is_value(structure, values) and not is_value(structure, list(values))
    else:
        is_one = not hasattr(values, "__getitem__") or is_value(structure, values)
    if is_plainly_one or is_one:
        raise StructureError(
            f"a list of values is needed, not {quoted(values)}. For one value, pass [value]; for a "
            'file, ctpr.read(path); for a table\'s rows, to_dict("records")'
        )
    return iter(values)


def is_value(structure: Structure, candidate: Any) -> bool:
    """Whether the structure accepts it."""
    if isinstance(candidate, Iterator):
        return False  # looking would use it up
    try:
        flatten(structure, candidate)
    except Exception as error:  # an outside structure may raise anything at what it does not expect
        if is_slip(error):
            raise
        return False
    return True


def checked_position(scheme: Scheme, position: Any) -> Position:
    """A position from itself or its text, or a key. A bad one raises a `StructureError`."""
    structure = scheme.structure
    if structure.defines("locate"):
        structure.locate(
            position, {}.get
        )  # refuses a bad key; where a good one stands, the value says
        return position
    if isinstance(position, str):
        position = _from_text(structure, position)
    position = structure.locate(position, {}.get)
    if not isinstance(position, Hashable):
        raise StructureError(f"{quoted(position)} is not a position in a {structure.name}")
    try:
        scheme.labeler.label(position)
    except CtprError:
        raise
    except Exception as error:
        if is_slip(error) or isinstance(position, type(structure.root)):
            raise  # the labeler's own fault
        raise StructureError(
            f"{quoted(position)} is not a position in a {structure.name}"
        ) from error
    return position


def _from_text(structure: Structure, text: str) -> Position:
    """Parse the text, unless it may itself be a position, as where those are strings."""
    nearest = [structure.root]
    with suppress(CtprError):
        nearest += (structure.step(structure.root, 1 << bit) for bit in range(len(structure.marks)))
    types = {type(position) for position in nearest}
    if not any(issubclass(each, str) for each in types):
        return structure.parse_position(text)
    with suppress(StructureError):
        parsed = structure.parse_position(text)
        if structure.defines("parse_position") or type(parsed) in types - {type(None)}:
            return parsed
    return text


def label_of(structure: Structure, item: Any) -> str:
    """The label of an item, such as an integer. Raises `StructureError` if it can have none."""
    check_label(label := structure.item_to_label(item))
    return str(label)
