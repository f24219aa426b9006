"""What a structure is: every member that ctpr may ask of one, with its default.

docs/plugins.md explains how to write one.
"""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, ClassVar, TypeAlias

from ctpr import limits
from ctpr.errors import CtprError, StructureError, quoted

Position: TypeAlias = Any
"""Any hashable address that a structure chooses, such as a path or an index."""

Symbol: TypeAlias = tuple[str, int]
"""A label, and marks: an integer whose bit i says that the structure's i-th mark is set."""

LabelAt: TypeAlias = Callable[[Position], str | None]
"""Reads the label at a position of some value, or None if the position is empty."""


class AssemblyError(StructureError):
    """`assemble` raised this error's cause: a refusal if it was given a guess, or else a bug."""


class Structure(ABC):
    """Flattens a kind of value to symbols, and builds it back.

    A subclass gives `name`, `marks`, `root`, `flatten`, `step` and `build`. The rest is optional.

    Each set mark opens one further position, so the positions form a tree. Symbols are listed
    in its preorder: a symbol, then all that its lowest mark opens, then all that the next opens.
    """

    name: ClassVar[str]
    marks: ClassVar[tuple[str, ...]]
    """The names of the marks, lowest bit first."""
    root: ClassVar[Position]
    """Where decoding starts. Every value has a symbol here."""
    labeler: ClassVar[str] = "repr"
    """The name of the default labeler."""
    binder: ClassVar[str] = "tensor"
    """The name of the default binder."""
    format: ClassVar[str | None] = None
    """The name of the format to write, when the input's is not known."""
    own_labels: ClassVar[tuple[str, ...]] = ()
    """Labels that the structure itself makes up. They are in every vocabulary."""
    free_marks: ClassVar[int] = 0
    """The marks that any label may gain or lose and stay sound, such as "has a next sibling"."""
    _assembly_error = AssemblyError  # for the bases whose `build` calls `assemble`

    @abstractmethod
    def flatten(self, value: Any) -> Iterable[Symbol]:
        """List the value's symbols in preorder, or raise a `CtprError`."""

    @abstractmethod
    def step(self, position: Position, mark: int) -> Position | None:
        """The position that a mark (1, 2, 4, ...) opens, or None where it cannot be set."""

    @abstractmethod
    def build(self, symbols: Sequence[Symbol]) -> Any:
        """Invert `flatten`.

        After a failed decoding the marks are consistent but the labels may be any in the
        vocabulary. Return the nearest value, or raise a `CtprError` if there is none.
        """

    def equal(self, first: Any, second: Any) -> bool:
        """Whether two values are the same, as far as the structure stores them.

        If it calls `flatten`, `split` or `place`, it cannot tell what they lose, and
        `check_structure` also compares the values themselves.
        """
        return bool(first == second)

    def not_stored(self, value: Any) -> Mapping[str, int]:
        """What the value has and its symbols lack, counted by kind, for the commands to report."""
        return {}

    def examples(self) -> Any:
        """A Hypothesis strategy for small values, which `ctpr.testing` uses."""
        raise StructureError(f"{self.name} has no `examples` method; pass a strategy instead")

    def defines(self, member: str) -> bool:
        """Whether the structure has its own version of an optional method."""
        method = getattr(self, member, None)
        module = getattr(getattr(method, "__func__", None), "__module__", None)
        return method is not None and module != __name__

    # For items that are not all strings. Queries, edits, `words=` and `vectors=` take items.

    def item_to_label(self, item: Any) -> str:
        """The item's label, or a `CtprError`."""
        return item

    def label_to_item(self, label: str) -> Any:
        """Invert `item_to_label`."""
        return label

    # For queries, and for edits of whole parts.

    def resolve_position(self, position: Any, label_at: LabelAt) -> Position:
        """The position as `flatten` has it, if it can be written in two ways, or a `CtprError`."""
        return position

    def locate(self, key: Any, label_at: LabelAt) -> Position:
        """Where a key stands, or would stand. To define this is to be queried and edited by key."""
        return self.resolve_position(key, label_at)

    def item_at(self, position: Position, label_at: LabelAt) -> Any:
        """The plain value at a filled position."""
        return self.label_to_item(label_at(position) or "")

    def parse_position(self, text: str) -> Position:
        """Read a position as it is typed on the command line. By default, a Python literal."""
        try:
            return ast.literal_eval(text)
        except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
            raise StructureError(
                f"{quoted(text)} is not a position; the first is {self.root!r}"
            ) from None

    def join(self, label: str, parts: Sequence[Any]) -> Any:
        """A new value with this label at its root, and these values as its children."""
        raise StructureError(f"a {self.name} has no subtrees to join")

    def part_at(self, value: Any, position: Position) -> Any:
        """All that is at and under a position, as a value of its own."""
        raise StructureError(f"a {self.name} has no subtrees to take")

    def replace(self, value: Any, position: Position, part: Any) -> Any:
        """A copy of the value with another part at the position."""
        raise StructureError(f"a {self.name} has no subtrees to replace; replace labels instead")

    def remove(self, value: Any, position: Position) -> Any:
        """A copy of the value without the part at the position."""
        raise StructureError(f"a {self.name} has no subtrees to remove")

    # For `Codec.explain`.

    def shares(self, value: Any, of_positions: Mapping[Position, float]) -> dict[Any, float]:
        """Each node's share of a sum, given those of its positions. By default, the same."""
        return dict(of_positions)

    # For `ctpr show`, and for results in a notebook.

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        """Rows of (depth, text) to draw. By default, the last mark stays on the same level."""
        depths, last = [0], len(self.marks) - 1
        for label, marks in self.flatten(value):
            depth = depths.pop()
            yield depth, label
            depths += [depth + (bit != last) for bit in range(last, -1, -1) if marks >> bit & 1]

    def picture(self, value: Any, shares: Mapping[Any, float] | None = None) -> bytes | None:
        """A PNG to show in place of the outline, coloured by its nodes' `shares` if given."""
        return None

    # For decoding a network's prediction, perhaps with its words given as `words=`.

    @property
    def has_words(self) -> bool:
        """Whether any symbol can be a word."""
        return self.defines("is_word")

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        """Whether this symbol is one of the value's words, which must lie in preorder.

        The answer may depend on the label only if it is one of `own_labels`. A structure that
        has no words cannot be decoded with `words=`.
        """
        return False

    def words_in_preorder(self, words: Sequence[str]) -> list[str]:
        """Words in the order that a reader meets them, put in the order of their symbols."""
        return list(words)

    def mend(self, value: Any, words: Sequence[str] | None = None) -> Any:
        """The nearest well-formed value to a doubtful guess. By default, the guess itself.

        It is for repairs that `build` may not make, since they would change an odd value that
        was really encoded. If the user gave `words`, in reading order, the result keeps them.
        """
        return value

    # For `ctpr.score`, and for the `f1` of round trips.

    def scored_parts(self, value: Any) -> Iterable[Hashable]:
        """What `f1` counts, repeats included. By default, the (position, label) pairs.

        Override it if some symbols only serve the encoding, as a number's digits do.
        """
        waiting, bits = [self.root], [1 << bit for bit in reversed(range(len(self.marks)))]
        for label, marks in self.flatten(value):
            yield (position := waiting.pop()), label
            waiting += [self.step(position, bit) for bit in bits if marks & bit]

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """The field's own scores, each from 0 to 1, over pairs of a gold and a predicted value.

        The pairs can be read only once. A predicted value of None is none, and counts as wrong.
        """
        return {}

    def scored_words(self, value: Any) -> Sequence[str]:
        """The words to compare with the gold value's, for a warning if they differ.

        To define this also says that `measures` takes ill-formed predictions.
        """
        return ()

    def running_text(self, value: Any) -> str:
        """The text without spaces, to line up values that were split elsewhere than the gold."""
        return ""

    def concatenate(self, values: Sequence[Any]) -> Any:
        """Several values as one, for `measures`. It goes with `running_text`."""
        raise StructureError(f"several of {self.name} cannot be scored as one")

    # For labelers that look at context.

    def links(self, value: Any) -> Sequence[tuple[str, Sequence[tuple[str, int]]]]:
        """Each node's label, and the (name, node number) of each link that leaves it."""
        raise StructureError(f"a {self.name} has no links")

    def canonical_for_links(self, value: Any) -> Any:
        """The one of several equal values that `fragments` reads them all as."""
        return value

    def heads(self, value: Any) -> Sequence[tuple[str, str | None]]:
        """Each word, and the word that is its head or None."""
        raise StructureError(f"a {self.name} has no heads")

    view_of: "Structure"
    """Only in a view, which `adapt` gives to bind part of a value: the original."""

    @property
    def whole(self) -> "Structure":
        """The structure that is saved. A view, which binds only part of a value, has another."""
        return getattr(self, "view_of", self)

    # For saved codecs.

    version_1_labels: bool
    """Only in the variant that `of_version_1` gives, so that it is saved as one."""

    def of_version_1(self, labels: Sequence[str]) -> "Structure":
        """A variant that reads this vocabulary as format version 1 meant it, if that differs."""
        return self


class AddressedStructure(Structure):
    """A structure with no marks. It lists the positions that may be filled; ctpr finds which are.

    A subclass gives `name`, `place`, `candidates` and `assemble`. The law: start from nothing, keep
    adding the candidates that a value fills, and all of its bindings are reached.

    No marks say where its labels stand, so `flatten` gives, and `build` takes, (label, position).
    """

    marks = ()
    root = None
    binder: ClassVar[str] = "scrambled"  # or a common label would intrude at every empty candidate

    @abstractmethod
    def place(self, value: Any) -> Iterable[tuple[Position, str]]:
        """The value's (position, label) pairs, in any order. For a foreign value, a `CtprError`."""

    @abstractmethod
    def candidates(self, placed: Mapping[Position, str]) -> Iterable[Position]:
        """Where more labels may be, given those found so far: perhaps none, and perhaps wrong."""

    @abstractmethod
    def assemble(self, placed: Mapping[Position, str]) -> Any:
        """Invert `place`. It may raise anything at a wrong guess, which then has no value."""

    def role_weight(self, position: Position, is_letter: bool) -> float:
        """The length of a role, from 0.1 to 1. A light binding counts for less in a cosine.

        With `is_letter`, it is that of each letter with which an open vocabulary spells the label.
        """
        return 1.0

    # Optional, for decoding.

    def kind(self, position: Position) -> str:
        """What sort of position this is. `fit` counts the labels of each, which are tried first."""
        return ""

    def choose(self, readings: Mapping[Position, tuple[str, float]]) -> dict[Position, str]:
        """The bindings of the best well-formed value in a prediction. By default, the likely ones.

        Args:
            readings: For each candidate, its likeliest label and the chance that it is filled.
                Words that the user gave have a chance of 1, and no other word is offered.
        """
        return {position: label for position, (label, chance) in readings.items() if chance > 0.5}

    def root_among(self, positions: Iterable[Position]) -> Position | None:
        """Which of a value's addresses is its root, where `kind` cannot tell from one alone.

        `fit` counts the labels there, and a guess whose root cannot be read gets the commonest.
        """
        return None

    # Optional, for words and `Head`.

    @property
    def has_words(self) -> bool:
        """Whether a word has a position."""
        return self.word_position(0) is not None

    def word_position(self, index: int) -> Position | None:
        """Where the word with this index stands, for `words=` and `Head`. None if it has none."""
        return None

    def anchors(self, position: Position) -> Sequence[int]:
        """The indices of the words from which `Head` predicts this. With none, it reads all."""
        return ()

    def may_hold(self, position: Position, label: str) -> bool:
        """False if no value has this label there. `Head` skips a position that may hold none."""
        return True

    def group(self, position: Position) -> Hashable:
        """A key shared by rivals, of which exactly one is filled: `Head` takes their softmax."""
        return None

    # The members of `Structure`, made from those above.

    def flatten(self, value: Any) -> Iterator[tuple[str, Position]]:
        """The (label, position) pairs, in an order that depends on the positions alone."""
        pairs = list(islice(self.place(value), limits.MAX_NODES + 1))
        placed = dict(pairs)
        if len(placed) < len(pairs):
            raise StructureError(f"{self.name} placed two labels at one position")
        return iter(symbols_in_order(placed))

    def parse_position(self, text: str) -> Position:
        """Read a position as it is typed: a Python literal, or else the text itself."""
        try:
            return super().parse_position(text)
        except StructureError:
            return text

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        """Whether `word_position` gives this position."""
        return any(position == self.word_position(index) for index in range(limits.MAX_WORDS))

    def step(self, position: Position, mark: int) -> None:
        """No mark opens anything."""

    def build(self, symbols: Sequence[tuple[str, Position]]) -> Any:
        """Invert `flatten`, or raise a `CtprError` if `assemble` fails."""
        try:
            return self.assemble({position: label for label, position in symbols})
        except CtprError:
            raise
        except Exception as error:
            raise AssemblyError(f"these make no {self.name}: {quoted(error)}") from error

    def scored_parts(self, value: Any) -> Iterable[Hashable]:
        """By default, the (position, label) pairs."""
        return self.place(value)

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        """A row for each binding."""
        return ((0, f"{position!r}: {label}") for label, position in self.flatten(value))


def in_order(position: Position) -> tuple[int, str]:
    """A key that sorts positions of any types, and whole numbers by their size."""
    return len(text := repr(position)), text


def symbols_in_order(placed: Mapping[Position, str]) -> list[tuple[str, Position]]:
    """Some bindings as (label, position) pairs, in the order that `flatten` gives."""
    return [(placed[position], position) for position in sorted(placed, key=in_order)]
