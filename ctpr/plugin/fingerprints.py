"""Tells apart two components of one name that hold what a name cannot say, such as an array."""

import dataclasses
import functools
import hashlib
import inspect
from collections.abc import Iterator, Mapping, Set
from enum import Enum
from types import CodeType, FunctionType, ModuleType
from typing import Any

import attrs

from ctpr.plugin.settings import Scalar, arguments_of, plain

_PROBES = (b"", b"0", b"what does this hasher do?")
_PROBE_BYTES = 64
_PICKLE_PROTOCOL = 4  # fixed, so that the default's changing alters no fingerprint


def fingerprint(kind: str, component: Any, by_identity: bool = False) -> str | None:
    """A digest of the component's state, or None if its full name says it all.

    Something that cannot be looked into, such as a lock, counts by its type. With `by_identity`
    it equals only itself, and the digest holds in this process alone.
    """
    component = getattr(component, "view_of", component)
    state = _state(component)
    if not state and attrs.has(type(component)):
        return None
    if kind == "hasher":  # its output tells more than its state, and no cache disturbs it
        parts = [bytes(component.digest(probe, _PROBE_BYTES)) for probe in _PROBES]
    else:
        parts = [text.encode("utf-8", "surrogatepass") for text in _describe(state, by_identity)]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()


def _state(component: Any) -> dict[str, Any]:
    """What the component was made with, besides settings that are always of one simple type."""
    kind = type(component)
    if "__dataclass_fields__" in vars(kind):
        return {f.name: getattr(component, f.name) for f in dataclasses.fields(kind) if f.init}
    fields = attrs.fields(kind) if attrs.has(kind) else ()
    optional = {field.alias for field in fields if field.default is None}
    state = {
        key: value
        for key, value in arguments_of(component).items()
        if key in optional or isinstance(value, Enum) or not isinstance(plain(value), Scalar)
    }
    if "__attrs_attrs__" not in vars(kind):
        names = {field.name for field in fields}
        state |= {key: value for key, value in _attributes(component).items() if key not in names}
    return state


def _attributes(component: Any) -> dict[str, Any]:
    """A plain object's attributes, less those that look like caches."""
    kind = type(component)
    slots = [name for name, _ in inspect.getmembers(kind, inspect.ismemberdescriptor)]
    held = {
        name: getattr(component, name)
        for name in [*getattr(component, "__dict__", ()), *slots]
        if hasattr(component, name)
        and not isinstance(getattr(kind, name, None), functools.cached_property)
    }
    parameters = set(list(inspect.signature(kind.__init__).parameters)[1:])
    if kind.__init__ is object.__init__ or not parameters:
        return {k: v for k, v in held.items() if not isinstance(v, dict | set | list)}
    arguments = {name: value for name, value in held.items() if name.lstrip("_") in parameters}
    return arguments if {name.lstrip("_") for name in arguments} == parameters else held


def _describe(state: Any, by_identity: bool) -> Iterator[str]:
    """Text for a value and all that it holds. Unlike a pickle, it is the same in every process."""
    waiting = [state]
    seen: dict[int, tuple[int, Any]] = {}  # holds each object, so that its id is not used again
    while waiting:
        value = plain(waiting.pop())
        if isinstance(value, Scalar | bytes | complex | None):
            yield repr(value)
        elif id(value) in seen:
            yield f"object {seen[id(value)][0]} again"
        else:
            if not isinstance(value, tuple):
                seen[id(value)] = len(seen), value
            text, parts = _opened(value, by_identity)
            yield f"{text} of {len(parts)}"
            waiting += parts


def _opened(value: Any, by_identity: bool) -> tuple[str, list[Any]]:
    """What kind of thing a value is, and its parts."""
    name = type(value).__qualname__
    if isinstance(value, tuple | list):
        return name, list(value)
    if isinstance(value, Mapping):
        return "mapping", sorted(value.items(), key=lambda item: repr(item[0]))
    if isinstance(value, Set):
        return "set", sorted(value, key=repr)
    if isinstance(value, Enum):
        return name, [value.name, value.value]
    if hasattr(type(value), "tolist"):  # an array, of numpy or another library
        return "array", [value.tolist()]
    if isinstance(value, CodeType):
        return name, [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType) and "<" in value.__qualname__:  # a lambda or a closure
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        return name, [value.__code__, value.__defaults__, value.__kwdefaults__, captured]
    if isinstance(value, FunctionType | type):
        return name, [value.__module__, value.__qualname__]
    if isinstance(value, ModuleType):
        return name, [value.__name__]
    try:
        recipe = value.__reduce_ex__(_PICKLE_PROTOCOL)
    except Exception:  # each library refuses to pickle in its own way
        return name, [id(value)] if by_identity else []
    if isinstance(recipe, str):
        return name, [recipe]
    return name, [list(part) if isinstance(part, Iterator) else part for part in recipe[1:]]
