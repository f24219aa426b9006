"""The kinds of component besides structures. docs/plugins.md explains how to write each.

    value -Structure-> position ---------- RoleScheme ------------------> role -+
                       symbol ----------- Vocabulary ---------------> filler ---+-Binder-> tensor
    tensor -Decoder-> bindings -Structure-> value

The default role scheme is: position -Labeler-> role name -Hasher-> bytes -Sampler-> role.

A component only needs the attributes of its kind's protocol. After that protocol comes one of the
members that it may add. Do not subclass those: it would then have them all, and they do nothing.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TextIO, TypeAlias, runtime_checkable

import attrs

from ctpr.errors import InputError
from ctpr.structure import Position, Structure, Symbol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    Array: TypeAlias = NDArray[Any]
else:
    Array = Any  # so that `import ctpr` does not load numpy


class Component(Protocol):
    @property
    def name(self) -> str:
        """Fixes the component's output for ever. Different output needs a new name."""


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


class Adapting(Protocol):
    """Of a labeler or role scheme that suits only some structures."""

    def adapt(self, structure: Structure) -> Structure:
        """The structure, or a variant that walks in another order or is a view, or a `CtprError`.

        With a view, any labeler counts as looking at context.
        """


class LabelerOptions(Adapting, Protocol):
    """A labeler may have any of these."""

    def restore(self, named: Sequence[tuple[str, str]]) -> Sequence[Symbol]:
        """The nearest value's symbols, from (role name, label) pairs with gaps and strays."""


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


class RoleSchemeOptions(Adapting, Protocol):
    """A role scheme may have any of these."""

    learns_positions: bool
    """`fit` fills `context.seen`."""
    exactly_orthogonal: bool
    """No binding intrudes on another."""
    pseudorandom: bool
    """The roles are in effect independent random draws, which verification may trust."""

    def has_role(self, position: Position, context: RoleContext) -> bool:
        """Without it, `vectors` is first asked about each new position alone."""

    def check(self, context: RoleContext) -> None:
        """Raise a `CtprError` if the codec does not suit the scheme."""

    def matrix(self, path: Position, context: RoleContext) -> Array:
        """The orthogonal M with `role(path + rest) = M @ role(rest)`."""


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


class BinderOptions(OuterBinder, Protocol):
    """A binder may have this, or the `factors` of an `OuterBinder`."""

    plain_outer_product: ClassVar[bool]
    """`bind` is exactly `fillers.T @ roles`. A subclass does not inherit the claim."""


class Decoder(Component, Protocol):
    """Finds the bindings in tensors."""

    def decode(self, searches: Sequence[Any]) -> None:
        """Propose at least one choice to each `ctpr.Search`, which checks them and keeps the best.

        There is at least one search, and positions and symbols have the same numbers in all.
        """


class DecoderOptions(Protocol):
    """A decoder may have this."""

    finds_addresses: bool
    """It decodes addressed structures too."""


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


class FormatOptions(Protocol):
    """A format may have any of these."""

    def nearest(self, value: Any) -> Any:
        """The nearest value that the format can write, to one that it cannot."""

    def read_predictions(self, stream: TextIO) -> Iterator[Record | InputError]:
        """As `read`, with a record of None for each blank line that may be a failed parse."""

    def with_tokens_of(self, value: Any, original: Any) -> Any:
        """A value decoded with the words of one that was read, and now with its tokens too."""
