"""Views that bind part of a value, such as its words. A labeler's `adapt` gives one."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Any, NamedTuple

import attrs

from ctpr.kit import AddressedStructure, PluginError, Position, Structure, bindings

Linked = tuple[str, list[tuple[str, int]]]
"""A node's label and its links, in any order. A link is a name and the index of a node."""


class Undecoded(AddressedStructure):
    """Bindings in the order that `place` gives, at positions that no decoder could list."""

    binder = "tensor"

    def flatten(self, value: Any) -> Iterator[tuple[str, Position]]:
        return ((label, position) for position, label in self.place(value))

    def candidates(self, placed: Mapping[Position, str]) -> list[Position]:
        return []


@attrs.frozen
class View(Undecoded):
    """It goes by the name of the whole structure, and builds a list of the labels that it binds."""

    view_of: Structure

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.view_of.name

    def assemble(self, placed: Mapping[Position, str]) -> list[str]:
        return self.build([(label, position) for position, label in placed.items()])

    def build(self, symbols: Sequence[tuple[str, Position]]) -> list[str]:
        """It takes a sequence's symbols too, in which "" stands for no item."""
        return [label for label, _ in symbols if label]

    def examples(self) -> Any:
        return self.view_of.examples()


@attrs.frozen
class Words(View):
    """The words in reading order, where the whole structure has them."""

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        whole = self.view_of
        if isinstance(whole, AddressedStructure):
            placed = dict(whole.place(value))
            filled = takewhile(placed.__contains__, map(whole.word_position, count()))
            return ((position, placed[position]) for position in filled)
        every = bindings(whole, whole.flatten(value))
        found = [(at, symbol[0]) for at, symbol in every if whole.is_word(at, symbol)]
        ranks = map(int, whole.words_in_preorder([str(rank) for rank in range(len(found))]))
        return (word for _, word in sorted(zip(ranks, found, strict=True)))


@attrs.frozen
class CountedWords(Words):
    """The words at 0, 1, ... from the left, or at -1, -2, ... from the right."""

    direction: int = 1

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        words = [word for _, word in super().place(value)][:: self.direction]
        return zip(count(min(self.direction, 0), self.direction), words)

    def build(self, symbols: Sequence[tuple[str, Position]]) -> list[str]:
        return super().build(symbols)[:: self.direction]


class Headed(NamedTuple):
    number: int
    head: str | None


@attrs.frozen
class HeadedWords(Words):
    """Each word at its number and the word that is its head, for a structure with `heads`."""

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        pairs = enumerate(self.view_of.heads(value))
        return ((Headed(number, head), word) for number, (word, head) in pairs)


def with_words(structure: Structure, labeler: str) -> Structure:
    """For a labeler's `adapt`: the whole structure, or a `PluginError` if it has no words."""
    whole = structure.whole
    if not whole.has_words:
        raise PluginError(f"the labeler {labeler} needs words, which {whole.name} lacks")
    return whole
