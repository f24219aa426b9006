"""Python syntax trees for ctpr, one top-level statement at a time."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TextIO

from ctpr_plugins.kit import (
    InputError,
    NestedStructure,
    Record,
    Structure,
    StructureError,
    hookimpl,
    whole_text,
)

KINDS = {name: k for name, k in vars(ast).items() if isinstance(k, type) and issubclass(k, ast.AST)}
MISFITS = (AttributeError, LookupError, SyntaxError, TypeError, ValueError, RecursionError)


class Slot(NamedTuple):
    """A node, and the field of its parent that holds it. A statement at the top has no field."""

    field: str
    node: Any


def as_slot(value: Any) -> Slot:
    return value if isinstance(value, Slot) else Slot("", value)


def literal(value: Any) -> str:
    if isinstance(value, tuple):
        return "(" + "".join(f"{literal(item)}," for item in value) + ")"
    return ast.unparse(ast.Constant(value))


class Statements(NestedStructure):
    name = "python-ast"

    def split(self, value: Any) -> tuple[str, list[Slot]]:
        """The label holds a node's field, kind and plain fields."""
        field, node = as_slot(value)
        if not isinstance(node, ast.AST):  # a name or None in a list
            return literal((field, None, node)), []
        plain: list[tuple[str, Any]] = []
        children: list[Slot] = []
        for name, item in ast.iter_fields(node):
            if isinstance(item, list):
                plain.append((name, ()))
                children += [Slot(name, each) for each in item]
            elif isinstance(item, ast.AST) and name != "ctx":
                children.append(Slot(name, item))
            elif item is not None or name == "value":
                plain.append((name, type(item).__name__ if name == "ctx" else item))
        return literal((field, type(node).__name__, tuple(plain))), children

    def assemble(self, label: str, children: list[Any]) -> Any:
        field, kind, plain = ast.literal_eval(label)
        if kind is None:
            return Slot(field, plain)
        fields = {n: KINDS[v]() if n == "ctx" else [] if v == () else v for n, v in plain}
        for name, child in map(as_slot, children):
            if isinstance(fields.get(name), list):
                fields[name].append(child)
            else:
                fields[name] = child
        node = KINDS[kind](**{name: fields.get(name) for name in KINDS[kind]._fields})
        for attribute in node._attributes:  # `compile` and `unparse` want line numbers
            setattr(node, attribute, 1)
        return Slot(field, node) if field else node

    def build(self, symbols: Sequence[tuple[str, int]]) -> ast.AST:
        node = as_slot(super().build(symbols)).node  # a wrong guess may give the root a field
        if not isinstance(node, ast.AST):
            raise StructureError("these symbols make no syntax tree")
        return node

    def replace(self, value: ast.AST, position: tuple[int, ...], part: ast.AST) -> Any:
        field = as_slot(self.part_at(value, position)).field
        return super().replace(value, position, Slot(field, part) if field else part)


class Python:
    name, suffixes, structure = "python", (".py",), "python-ast"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        try:
            yield from (Record(s, s.lineno) for s in ast.parse(whole_text(stream)).body)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            yield InputError(getattr(error, "msg", repr(error)), getattr(error, "lineno", 1))

    def write(self, values: Iterable[ast.AST], stream: TextIO) -> None:
        try:
            stream.writelines(ast.unparse(statement) + "\n" for statement in values)
        except (*MISFITS, AssertionError) as error:
            raise StructureError(f"this syntax tree is not Python: {error}") from None


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Statements()]


@hookimpl
def ctpr_formats() -> list[Python]:
    return [Python()]
