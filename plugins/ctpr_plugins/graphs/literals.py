"""Ids and attribute values as text that keeps their types. Reading the text runs no code."""

import ast
from typing import Any

from ctpr.kit import StructureError, quoted

_MAX_NESTING = 50
_NAMED = {"nan": float("nan"), "inf": float("inf")}


def plain_scalar(value: Any) -> Any:
    """Python's own value for a numpy or torch scalar, if that loses nothing. Else the value."""
    if getattr(value, "shape", None) != () or not hasattr(value, "item"):
        return value
    dtype = getattr(value, "dtype", None)
    if getattr(dtype, "kind", None) in ("M", "m") or getattr(dtype, "names", None):
        return value  # a date or a duration would lose its unit, and a record its names
    if getattr(dtype, "char", None) == "g" and value.item() != value:
        return value  # a long double would lose digits
    bases = {base.__name__ for base in type(value).__mro__[1:]}
    if bases & {"ndarray", "float64", "float32", "int64", "int32", "str_", "bytes_"}:
        return value  # a subclass may have a mask or a unit
    item = value.item()
    if isinstance(value, str | bytes) and len(item) != len(value):
        return value  # numpy cuts NULs from the end
    return item


def _check_nesting(depth: int) -> None:
    if depth > _MAX_NESTING:
        raise StructureError(
            f"an id or attribute is nested past the limit of {_MAX_NESTING} levels"
        )


def canonical(value: Any, depth: int = 0) -> Any:
    """An equal value with no -0.0, whose dicts have their keys in order."""
    _check_nesting(depth)
    value = plain_scalar(value)
    kind = type(value)
    if kind is dict:
        items = [(canonical(k, depth + 1), canonical(v, depth + 1)) for k, v in value.items()]
        return dict(sorted(items, key=lambda item: to_text(item[0])))
    if kind in (list, tuple, set, frozenset):
        return kind(canonical(item, depth + 1) for item in value)
    return value + 0.0 if kind is float else value


def to_text(value: Any, depth: int = 0) -> str:
    _check_nesting(depth)
    value = plain_scalar(value)
    kind = type(value)
    if (
        value is None
        or kind in (bool, float, str, bytes)
        or (kind is int and abs(value) < 10**4000)
    ):
        return repr(value) if kind is not str else _string(value)
    if kind is dict:
        items = (f"{to_text(k, depth + 1)}: {to_text(v, depth + 1)}" for k, v in value.items())
        return "{" + ", ".join(items) + "}"
    if kind in (list, tuple, set, frozenset):
        parts = [to_text(item, depth + 1) for item in value]
        if kind is tuple:
            return "(" + ", ".join(parts) + "," * (len(parts) == 1) + ")"
        if kind is list:
            return f"[{', '.join(parts)}]"
        return f"{kind.__name__}([{', '.join(sorted(parts))}])"
    raise StructureError(
        f"an id or attribute of type {kind.__name__} cannot be stored; "
        "use numbers, strings, and tuples, lists, sets or dicts of them"
    )


def _string(text: str) -> str:
    # Not `repr`, whose escapes change with each version of Unicode.
    escaped = (c if c >= "\xa0" and not "\ud800" <= c <= "\udfff" else ascii(c)[1:-1] for c in text)
    return "'" + "".join(escaped).replace("'", "\\'") + "'"


def from_text(text: str) -> Any:
    try:
        return _evaluate(ast.parse(text, mode="eval").body)
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        raise StructureError(f"{quoted(text)} is not an id or attribute") from None


def _evaluate(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name) if name in _NAMED:
            return _NAMED[name]
        case ast.UnaryOp(ast.USub(), operand):
            return -_evaluate(operand)
        case ast.Tuple(items):
            return tuple(map(_evaluate, items))
        case ast.List(items):
            return list(map(_evaluate, items))
        case ast.Dict(keys, values):
            return dict(zip(map(_evaluate, keys), map(_evaluate, values), strict=True))
        case ast.Call(ast.Name("set" | "frozenset" as name), [items]):
            return (set if name == "set" else frozenset)(_evaluate(items))
    raise ValueError
