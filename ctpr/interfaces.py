"""The eight kinds of component. docs/plugins.md explains how to write each.

    value -Structure-> position ---------- RoleScheme ------------------> role -+
                       symbol ----------- Vocabulary ---------------> filler ---+-Binder-> tensor
    tensor -Decoder-> bindings -Structure-> value

The default role scheme is: position -Labeler-> role name -Hasher-> bytes -Sampler-> role.
A structure subclasses `Structure`. The other kinds only need the attributes shown.
optional.py declares the members that they may add.
"""

from __future__ import annotations

import ast
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TextIO, TypeAlias, runtime_checkable

import attrs

from ctpr.errors import InputError, StructureError, quoted

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any  # so that `import ctpr` does not load numpy

Position: TypeAlias = Any
"""Any hashable address that a structure chooses, such as a path or an index."""

Symbol: TypeAlias = tuple[str, Any]
"""A label, and marks: an integer whose bit i says that the structure's i-th mark is set.

An addressed structure has no marks, and gives the position in their place.
"""


class Component(Protocol):
    @property
    def name(self) -> str:
        """Fixes the component's output for ever. Different output needs a new name."""


class _Flattening(ABC):
    """What a structure must give, and its defaults. The groups that follow are optional.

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


class _Editing(_Flattening):
    """For queries, and for edits of whole parts."""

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


class _Drawing(_Flattening):
    """For `ctpr show`, and for results in a notebook."""

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        """Rows of (depth, text) to draw. By default, the last mark stays on the same level."""
        depths, last = [0], len(self.marks) - 1
        for label, marks in self.flatten(value):
            depth = depths.pop()
            yield depth, label
            depths += [depth + (bit != last) for bit in range(last, -1, -1) if marks >> bit & 1]


class _Words(_Flattening):
    """For decoding a network's prediction, perhaps with its words given as `words=`."""

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        """Whether this symbol is one of the value's words, which must lie in preorder.

        The answer may depend on the label only if it is one of `own_labels`. A structure that
        has no words cannot be decoded with `words=`.
        """
        return False

    def words_in_preorder(self, words: Sequence[str]) -> list[str]:
        """Words in the order that a reader meets them, put in the order of their symbols."""
        return list(words)

    def root_among(self, positions: Iterable[Position]) -> Position | None:
        """Which of a value's addresses is its root, where `kind` cannot tell from one alone.

        `fit` counts the labels there, and a guess whose root cannot be read gets the commonest.
        """
        return None

    def mend(self, value: Any, words: Sequence[str] | None = None) -> Any:
        """The nearest well-formed value to a doubtful guess. By default, the guess itself.

        It is for repairs that `build` may not make, since they would change an odd value that
        was really encoded. If the user gave `words`, in reading order, the result keeps them.
        """
        return value


class _Scoring(_Flattening):
    """For `ctpr.score`, and for the `f1` of round trips."""

    def scored_parts(self, value: Any) -> Iterable[Hashable]:
        """What `f1` counts, repeats included. By default, the (position, label) pairs.

        Override it if some symbols only serve the encoding, as a number's digits do.
        """
        waiting, bits = [self.root], [1 << bit for bit in reversed(range(len(self.marks)))]
        for label, marks in self.flatten(value):
            position = waiting.pop() if bits else marks  # see `Symbol`
            yield position, label
            waiting += [self.step(position, bit) for bit in bits if marks & bit]

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        """The field's own scores, each from 0 to 1, over pairs of a gold and a predicted value.

        The pairs can be read only once. A predicted value of None is none, and counts as wrong.
        """
        return {}


class Structure(_Editing, _Drawing, _Words, _Scoring):
    """Flattens a kind of value to symbols, and builds it back.

    A subclass gives `name`, `marks`, `root`, `flatten`, `step` and `build`. It may override what
    it inherits for editing, drawing, words and scoring, and add what `ctpr.optional` declares.
    """


class Labeler(Component, Protocol):
    """Gives each position of a structure a role name of its own, from which its role is hashed."""

    def label(self, position: Position) -> str:
        """The position's role name."""


@runtime_checkable
class ContextLabeler(Component, Protocol):
    """A labeler that sees the whole value, and may give two positions one role name.

    Its codec leaves the marks out of the fillers, and does not decode.
    """

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> Sequence[str]:
        """A role name for each of a value's positions, given in preorder with their symbols."""


class Hasher(Component, Protocol):
    """Turns a key into as many unpredictable bytes as a vector needs."""

    def digest(self, data: bytes, size: int) -> bytes:
        """Exactly `size` bytes that depend on the arguments alone."""


class Sampler(Component, Protocol):
    """Turns hashed bytes into directions. The pipeline scales them to unit length."""

    def byte_count(self, dim: int) -> int:
        """How many bytes one vector takes."""

    def sample(self, raw: Array, dim: int) -> Array:
        """Map (count, byte_count) bytes to (count, dim) float64 numbers, row by row."""


class RoleContext(Protocol):
    """What a codec lends to its role scheme."""

    @property
    def length(self) -> int:
        """The length of a role. With the default binder, it is role_dim."""

    @property
    def role_dim(self) -> int:
        """The columns of a tensor, and so the most roles that can be orthogonal."""

    @property
    def seen(self) -> Mapping[str, int]:
        """If the scheme `learns_positions`: a number from 0 for each role name that `fit` saw."""

    @property
    def cache(self) -> dict[Any, Any]:
        """The scheme's own store. It lasts as long as the codec, and threads share it."""

    def label(self, position: Position) -> str:
        """The position's role name."""

    def hashed(self, keys: Sequence[str]) -> Array:
        """The float32 unit vector that `hashed` gives to each role name: (count, length)."""

    def numbers(self, keys: Sequence[str]) -> Array:
        """The sampler's float64 numbers, unscaled and independent of `hashed`: (count, length)."""


class RoleScheme(Component, Protocol):
    """Gives positions their vectors. A position's vector must not depend on the others."""

    def vectors(self, positions: Sequence[Position], context: RoleContext) -> Array:
        """A (count, context.length) array, whose rows ctpr scales to unit length.

        If a position has no role, raise a `LookupError` or a `CtprError`, or give a row of zeros.
        """


class Binder(Component, Protocol):
    """Binds fillers to roles. Binding is linear in the fillers, and a binding has norm near 1."""

    def vector_dims(self, filler_dim: int, role_dim: int) -> tuple[int, int]:
        """The lengths of a filler and a role, for a tensor of this shape."""

    def bind(self, fillers: Array, roles: Array) -> Array:
        """Sum the bound rows of two float32 arrays, as filler_dim × role_dim numbers."""

    def unbind(self, tensor: Array, roles: Array) -> Array:
        """Estimate the filler of each role, one to a row. This is the transpose of `bind`."""


@runtime_checkable
class OuterBinder(Binder, Protocol):
    """A binder whose tensor is `(fillers * signs).T @ axes`, which decoders can exploit."""

    def factors(self, roles: Array, role_dim: int) -> tuple[Array | None, Array]:
        """The signs (count, filler_dim), or None for all ones, and the axes (count, role_dim)."""


class Decoder(Component, Protocol):
    """Finds the bindings in tensors."""

    def decode(self, searches: Sequence[Any]) -> None:
        """Propose at least one choice to each `ctpr.Search`, which checks them and keeps the best.

        There is at least one search, and positions and symbols have the same numbers in all.
        """


@attrs.frozen
class Record:
    """One value read from a file."""

    value: Any
    line: int | None = None
    """Where it starts."""
    not_stored: Mapping[str, int] = attrs.field(factory=dict)
    """What the file had and the value lacks, counted by kind, such as {"comments": 2}."""
    notes: Mapping[str, int] = attrs.field(factory=dict)
    """Anything else that the user should hear of, counted likewise."""


class Format(Component, Protocol):
    """Turns text into values and back. The core opens, decompresses and decodes the file.

    If the file declares its own encoding, `ctpr.kit.whole_document` gives its bytes.
    """

    @property
    def suffixes(self) -> tuple[str, ...]:
        """In lower case, with the dot."""

    @property
    def structure(self) -> str:
        """The name of the default structure."""

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        """Yield records lazily. For a bad one, yield the error and go on to the next."""

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        """Write values so that they read back the same, or raise a `CtprError`."""


def __getattr__(name: str) -> Any:
    """`Search` needs numpy, so it is loaded only for those who ask."""
    if name != "Search":
        raise AttributeError(f"there is no {name!r} among ctpr's interfaces")
    return import_module("ctpr.decoding.search").Search
