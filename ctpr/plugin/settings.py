"""Settings of a component, written after its name: `ptb:escapes`, `fixed-width:bits=4`.

The settings are those fields of an attrs class that can be written as short text: bools, numbers,
strings, enums, bytes, None, and tuples and lists of plain values. fingerprints.py covers the rest.
"""

import ast
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum
from typing import Any
from urllib.parse import quote, unquote

import attrs

from ctpr.errors import PluginError, quoted

Scalar = bool | int | float | str

_LONGEST_LITERAL = 400  # characters: a table would swamp every message that names its component
_NONE = "(None)"  # no string is written so, since its brackets would be escaped
_NOT_A_LITERAL = (ValueError, TypeError, SyntaxError, MemoryError, RecursionError)


def arguments_of(component: Any) -> dict[str, Any]:
    """The fields that an attrs class's constructor takes, besides its name."""
    component = getattr(component, "view_of", component)  # its labeler makes a view again
    if not attrs.has(type(component)):
        return {}
    fields = [field for field in attrs.fields(type(component)) if field.init]
    return {
        field.alias: getattr(component, field.name) for field in fields if field.alias != "name"
    }


def plain(value: Any) -> Any:
    """Python's own value for a numpy scalar, which is told without importing numpy."""
    is_numpy_scalar = type(value).__module__ == "numpy" and getattr(value, "shape", None) == ()
    return value.item() if is_numpy_scalar else value


def settings_of(component: Any) -> dict[str, Any]:
    values = {key: plain(value) for key, value in arguments_of(component).items()}
    return {key: value for key, value in values.items() if _written(value) is not None}


def full_name(component: Any) -> str:
    """The text that `registry.resolve` turns back into this component."""
    parts = [f"{key}={_written(value)}" for key, value in settings_of(component).items()]
    return ":".join([component.name, *parts])


def scalar_name(component: Any) -> str:
    """The name with only bool, number and string settings, as release 0.1 saved it."""
    scalars = {k: v for k, v in arguments_of(component).items() if isinstance(v, Scalar)}
    return ":".join([component.name, *(f"{k}={_scalar_text(v)}" for k, v in scalars.items())])


def _scalar_text(value: Scalar) -> str:
    return quote(str(value).lower() if isinstance(value, bool) else str(value), safe="+")


def _written(value: Any) -> str | None:
    """A setting's text, or None if it has none that reads back."""
    if value is None:
        return _NONE
    if isinstance(value, Enum):
        return _scalar_text(str(value.name))
    if isinstance(value, Scalar):
        return _scalar_text(value)
    if type(value) in (bytes, tuple, list) and len(value) <= _LONGEST_LITERAL:
        with suppress(*_NOT_A_LITERAL):
            text = repr(value if isinstance(value, bytes) else type(value)(map(plain, value)))
            # A set is written in another order by each process.
            has_set = not isinstance(value, bytes) and "{" in text
            if len(text) <= _LONGEST_LITERAL and not has_set and ast.literal_eval(text) == value:
                return quote(text, safe="+'()[]")
    return None


def configure(component: Any, settings: Sequence[str]) -> Any:
    """A copy of the component with settings such as "bits=4". A bare key means true."""
    known, changes = settings_of(component), {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if key not in known:
            choices = ", ".join(known) or "none"
            raise PluginError(f"{component.name} has no setting {quoted(key)}; it has {choices}")
        try:
            changes[key] = _parsed(text if equals else "true", known[key])
        except (KeyError, *_NOT_A_LITERAL):
            kind = type(known[key])
            wanted = "true or false" if kind is bool else f"a value of type {kind.__name__}"
            raise PluginError(
                f"{component.name}:{key} takes {wanted}, not {quoted(unquote(text))}"
            ) from None
    try:
        return attrs.evolve(component, **changes) if changes else component
    except ValueError as error:
        raise PluginError(f"{component.name}: {error}") from error


def _parsed(written: str, current: Any) -> Any:
    """Read a setting as the type that it has now."""
    text, truths = unquote(written), {"true": True, "false": False}
    if written == _NONE:
        return None
    if isinstance(current, Enum):
        members = type(current).__members__
        return members[text] if text in members else {str(m.value): m for m in type(current)}[text]
    if isinstance(current, bool):
        return truths[text]
    if isinstance(current, Scalar):
        return type(current)(text)
    if current is None:  # which tells no type
        with suppress(*_NOT_A_LITERAL):
            return ast.literal_eval(text)
        return truths.get(text, text)
    value = ast.literal_eval(text)
    if not isinstance(value, bytes if isinstance(current, bytes) else tuple | list):
        raise TypeError(text)
    return value
