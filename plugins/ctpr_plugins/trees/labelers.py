"""Paths as bit strings: the codes of the child indices, one after another; or in context."""

import functools
from collections.abc import Sequence

import attrs

from ctpr.kit import Position, Structure, StructureError, Symbol
from ctpr_plugins.paths import Path, PathStructure, with_paths
from ctpr_plugins.views import Headed, HeadedWords, Words, with_words


class _PathLabeler:
    name: str

    def adapt(self, structure: Structure) -> Structure:
        return with_paths(structure, f"the labeler {self.name} needs")


@functools.lru_cache(maxsize=1024)
def _gamma_code(index: int) -> str:
    if index < 0:
        raise ValueError("a child index is never negative")
    digits = f"{index + 1:b}"
    return "0" * (len(digits) - 1) + digits


@attrs.frozen
class EliasGamma(_PathLabeler):
    """A prefix-free code (1, 010, 011, 00100, ...), so that nodes may be of any width."""

    name = "elias-gamma"

    def label(self, position: Path) -> str:
        return "".join(map(_gamma_code, position))


@attrs.frozen
class FixedWidth(_PathLabeler):
    """The paper's kind: the same number of bits for each child index."""

    name = "fixed-width"
    bits: int = attrs.field(default=7, validator=[attrs.validators.ge(1), attrs.validators.le(32)])

    def label(self, position: Path) -> str:
        if position and max(position) >> self.bits:
            raise StructureError(
                f"a node has more than the {1 << self.bits} children that fixed-width allows; "
                f"use fixed-width:bits={self.bits + 1} or more, or the default labeler"
            )
        return "".join([f"{index:0{self.bits}b}" for index in position])


@attrs.frozen
class Parent(_PathLabeler):
    """The parent's label, after a `^`. The root gets the empty string. It does not decode.

    In a parse only the words are bound, and a word's parent is its head.
    """

    name = "parent"

    def adapt(self, structure: Structure) -> Structure:
        whole = structure.whole
        has_heads = whole.defines("heads") and not isinstance(whole, PathStructure)
        return HeadedWords(whole) if has_heads else super().adapt(whole)

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        if placed and isinstance(placed[0][0], Headed):
            return ["" if at.head is None else f"^{at.head}" for at, _ in placed]
        ancestors: list[str] = []  # as role names for their children
        labels = []
        for path, (label, _) in placed:
            del ancestors[len(path) :]
            labels.append(ancestors[-1] if ancestors else "")
            ancestors.append(f"^{label}")
        return labels


@attrs.frozen
class WordPath(_PathLabeler):
    """A word's path, as in `1.0.0`. The nodes above the words are not bound."""

    name = "word-path"

    def adapt(self, structure: Structure) -> Structure:
        return Words(super().adapt(with_words(structure, self.name)))

    def labels(self, placed: Sequence[tuple[Path, Symbol]]) -> list[str]:
        return [".".join(map(str, path)) for path, _ in placed]

    def restore(self, named: Sequence[tuple[str, str]]) -> list[tuple[str, Path]]:
        found = {tuple(map(int, filter(None, role.split(".")))): word for role, word in named}
        return [(word, path) for path, word in sorted(found.items())]
