"""Finds what a structure loses, where its own `equal` cannot.

An `equal` that compares symbols calls two values the same if `flatten` drops their difference.
"""

from collections.abc import Mapping, Set
from contextlib import ExitStack, suppress
from enum import Enum
from functools import cached_property
from numbers import Number
from typing import Any
from unittest.mock import patch

from ctpr.errors import quoted
from ctpr.structure import Structure

_PLAIN = str | bytes | Number | Enum | None
_COLLECTION = (list, tuple, Mapping, Set)


def loss(structure: Structure, value: Any) -> str | None:
    """What the value loses when it is flattened and built, unless the structure owns up to it.

    It does so in `not_stored`, or with an `equal` that does not rest on its flattening.
    """
    built = structure.build(list(structure.flatten(value)))
    found = _difference(value, built)
    if found is None or any(structure.not_stored(value).values()):
        return None
    with ExitStack() as stack:
        spies = [
            stack.enter_context(patch.object(type(structure), name, wraps=getattr(structure, name)))
            for name in ("flatten", "split", "place")
            if hasattr(type(structure), name)
        ]
        structure.equal(built, value)
    is_blind = any(spy.called for spy in spies)
    return f"{quoted(found[0])} came back as {quoted(found[1])}" if is_blind else None


def _difference(value: Any, built: Any) -> tuple[Any, Any] | None:
    """The first parts that differ, in more than their spelling: a list may return as a tuple."""
    waiting, seen = [(value, built)], {}
    while waiting:
        given, back = (x.tolist() if hasattr(type(x), "tolist") else x for x in waiting.pop())
        if id(given) in seen:  # a shared part, or a link back to a parent
            continue
        if isinstance(back, Set) and isinstance(given, list | tuple):
            given = set(given)
        mine, theirs = _parts(given), _parts(back)
        if mine is not None:
            seen[id(given)] = given
        if mine is None and theirs is None:
            if given != back and (given == given or back == back):  # NaN equals nothing
                return given, back
        elif mine is None or theirs is None:
            # A node with no children may be written as its label alone.
            full = [part for part in (mine or theirs or {}).values() if part not in (None, [], ())]
            if len(full) != 1:
                return given, back
            waiting.append((given, full[0]) if mine is None else (full[0], back))
        elif isinstance(given, _COLLECTION) and isinstance(back, _COLLECTION):
            if mine.keys() != theirs.keys():
                return given, back
            waiting += [(mine[key], theirs[key]) for key in mine]
        elif type(given) is type(back):
            waiting += _attributes_to_compare(given, back, mine, theirs)
        elif type(given).__module__ == type(back).__module__:  # or else it was converted
            return given, back
    return None


def _parts(value: Any) -> dict[Any, Any] | None:
    """What a collection or an object holds, or None for something that can only be compared."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, _COLLECTION):
        return dict.fromkeys(value) if isinstance(value, Set) else dict(enumerate(value))
    state: Any = None if isinstance(value, _PLAIN) else object.__getstate__(value)
    if state is None:
        return None if isinstance(value, _PLAIN) or _has_equality(value) else {}
    return (state[0] or {}) | state[1] if isinstance(state, tuple) else state  # with any slots


def _has_equality(value: Any) -> bool:
    return any("__eq__" in vars(each) for each in type(value).__mro__[:-1])


def _attributes_to_compare(
    given: Any, back: Any, mine: dict[str, Any], theirs: dict[str, Any]
) -> list[tuple[Any, Any]]:
    cached = {name for name in mine if isinstance(getattr(type(given), name, 0), cached_property)}
    pairs = [(part, theirs.get(name)) for name, part in mine.items() if name not in cached]
    if not _has_equality(given):
        # Nothing says which attributes matter, so such things as line numbers may be left out.
        return [
            (one, other)
            for one, other in pairs
            if not isinstance(one, _PLAIN) or (type(one) is type(other) is str and other)
        ]
    with suppress(ValueError):  # from arrays among its fields
        if given == back:
            return []
    return pairs
