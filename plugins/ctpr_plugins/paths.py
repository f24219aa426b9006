"""Bases for structures whose positions are paths: tuples of child indices from the root."""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from ctpr.kit import (
    CtprError,
    LimitError,
    PluginError,
    Structure,
    StructureError,
    Symbol,
    limits,
    quoted,
)
from ctpr_plugins.positions import checked_indices

Path = tuple[int, ...]

CHILD, SIBLING = 1, 2

_NO_MORE = object()  # since None may be a child


def too_deep() -> LimitError:
    return LimitError(f"the nesting is deeper than the limit of {limits.MAX_DEPTH:,} levels")


def nothing_at(path: Path) -> StructureError:
    return StructureError(f"position {quoted(path)} is empty")


class PathStructure(Structure):
    """A structure whose positions are paths."""

    root = ()
    labeler = "elias-gamma"

    def parse_position(self, text: str) -> Path:
        if not re.fullmatch(r"root|\.?|\(\)|[(\[]?[0-9]{1,9}([.,/] ?[0-9]{1,9})*,?[)\]]?", text):
            raise StructureError(
                f"{quoted(text)} is not a position; write `root`, or child indices such as 0.2.1"
            )
        return tuple(map(int, re.findall("[0-9]+", text)))

    def resolve_position(self, position: Any, label_at: Any) -> Any:
        return checked_indices(self, position)


def with_paths(structure: Structure, who_needs: str) -> Structure:
    """For a component's `adapt`: the structure, or a `PluginError` if it has no paths."""
    if not isinstance(structure, PathStructure):
        raise PluginError(f"{who_needs} paths, which {structure.name} lacks")
    return structure


class ChildSiblingStructure(PathStructure):
    """Paths that are opened by a first child and a next sibling, so nodes may be of any width."""

    marks = ("has a first child", "has a next sibling")
    free_marks = SIBLING

    def step(self, position: Path, mark: int) -> Path | None:
        if mark == CHILD:
            return (*position, 0) if len(position) <= limits.MAX_DEPTH else None
        return (*position[:-1], position[-1] + 1) if position else None


class NestedStructure(ChildSiblingStructure):
    """A structure for values that are a label and some children, which are such values too.

    A subclass gives `name`, `split` and `assemble`. It gets flattening, building, comparison,
    subtree edits, queries and drawing, none of which recurses.
    """

    @abstractmethod
    def split(self, value: Any) -> tuple[str, Iterable[Any]]:
        """The value's label and its children. For a foreign value, raise a `StructureError`."""

    @abstractmethod
    def assemble(self, label: str, children: list[Any]) -> Any:
        """Invert `split`, making a new value.

        After a failed decoding, any label may come with any children. Whatever this then raises
        leaves the result without a value. On a clean tensor it is a bug, and `decode` raises it.
        """

    def flatten(self, value: Any) -> Iterator[Symbol]:
        """The symbols in preorder. Nesting too deep, as in a cycle, raises a `LimitError`."""
        waiting: list[tuple[Any, Iterator[Any], int]] = [(value, iter(()), 0)]
        while waiting:
            node, later_siblings, depth = waiting.pop()
            if depth > limits.MAX_DEPTH:
                raise too_deep()
            label, children = self.split(node)
            if not isinstance(label, str):
                raise StructureError(
                    f"a label must be a string, but the `split` of {self.name} gave {quoted(label)}"
                )
            marks, children = 0, iter(children)
            sibling, child = next(later_siblings, _NO_MORE), next(children, _NO_MORE)
            if sibling is not _NO_MORE:
                marks |= SIBLING
                waiting.append((sibling, later_siblings, depth))
            if child is not _NO_MORE:
                marks |= CHILD
                waiting.append((child, children, depth + 1))
            yield label, marks

    def build(self, symbols: Sequence[Symbol]) -> Any:
        """Invert `flatten`, or raise a `CtprError` if `assemble` fails."""
        runs: list[list[Any]] = []  # finished runs of siblings, each from right to left
        for label, marks in reversed(symbols):
            node = self._assembled(label, runs.pop()[::-1] if marks & CHILD else [])
            if not marks & SIBLING:
                runs.append([])
            runs[-1].append(node)
        return runs[0][0]

    def equal(self, first: Any, second: Any) -> bool:
        """Whether two values have the same labels in the same places."""
        pairs = zip_longest(self.flatten(first), self.flatten(second))
        return all(one == other for one, other in pairs)

    def join(self, label: str, parts: Sequence[Any]) -> Any:
        """A new value with these children. Raises a `StructureError` if it would not have them."""
        value = self._assembled(label, list(parts))
        own, children = self.split(value)
        if own != label or len(list(children)) != len(parts):
            raise StructureError(f"in a {self.name}, {quoted(label)} cannot have these children")
        return value

    def part_at(self, value: Any, position: Path) -> Any:
        """The part of the value at a position. An empty position raises a `StructureError`."""
        if not position:
            return value
        _, siblings = self._ancestors(value, position)[-1]
        return siblings[position[-1]]

    def replace(self, value: Any, position: Path, part: Any) -> Any:
        """A copy of the value with another part at a position, which must not be empty."""
        return self._spliced(value, position, [part]) if position else part

    def remove(self, value: Any, position: Path) -> Any:
        """A copy of the value without the part at a position. Its later siblings move up."""
        if not position:
            raise StructureError("the root cannot be removed")
        return self._spliced(value, position, [])

    def _assembled(self, label: str, children: list[Any]) -> Any:
        count = len(children)  # before `assemble` can change the list
        try:
            return self.assemble(label, children)
        except CtprError:
            raise
        except Exception as error:
            raise self._assembly_error(
                f"{self.name} cannot assemble {quoted(label)} with {count} "
                f"{'child' if count == 1 else 'children'}: {quoted(error)}"
            ) from error

    def _ancestors(self, value: Any, path: Path) -> list[tuple[str, list[Any]]]:
        """The label and children of each node above the path's end, from the root down."""
        ancestors = []
        for index in path:
            label, children = self.split(value)
            children = list(children)
            if not 0 <= index < len(children):
                raise nothing_at(path)
            ancestors.append((label, children))
            value = children[index]
        return ancestors

    def _spliced(self, value: Any, path: Path, parts: list[Any]) -> Any:
        """The value with some parts in place of the one at the path."""
        ancestors = self._ancestors(value, path)
        for index in reversed(path):
            label, children = ancestors.pop()
            parts = [self._assembled(label, [*children[:index], *parts, *children[index + 1 :]])]
        return parts[0]
