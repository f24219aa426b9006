"""The members that a component may add, which have no default. ctpr looks each up by its name.

These protocols are there to be read, and for the conformance checks to find misspelt members.
Do not subclass one: the component would then have all of its members, and they do nothing.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Protocol, TextIO

from ctpr import interfaces
from ctpr.addressed import AddressedStructure
from ctpr.errors import InputError
from ctpr.interfaces import Array, Position, Record, RoleContext, Structure, Symbol


class Items(Protocol):
    """Of a structure whose items are not all strings. Queries and edits take and give items."""

    def item_to_label(self, item: Any) -> str:
        """The item's label, or a `CtprError`."""

    def label_to_item(self, label: str) -> Any:
        """Invert `item_to_label`."""


class Positions(Protocol):
    """Of a structure whose positions can be written wrongly, or in two ways."""

    def resolve_position(self, position: Any, label_at: Callable[[Position], str | None]) -> Any:
        """The position as `flatten` has it, for queries and edits, or a `CtprError`."""


class Keys(Protocol):
    """Of an addressed structure that is queried and edited by key. `label_at` reads a position."""

    def locate(self, key: Any, label_at: Callable[[Position], str | None]) -> Position:
        """Where the key stands, or would stand."""

    def item_at(self, position: Position, label_at: Callable[[Position], str | None]) -> Any:
        """The plain value at a filled position."""


class Scoring(Protocol):
    """Of a structure whose `measures` take ill-formed predictions, or ones with other words."""

    def scored_words(self, value: Any) -> Sequence[str]:
        """The words to compare with the gold value's, for a warning if they differ."""

    def running_text(self, value: Any) -> str:
        """The text without spaces, to line up values that were split elsewhere than the gold."""

    def concatenate(self, values: Sequence[Any]) -> Any:
        """Several values as one, for `measures`. It goes with `running_text`."""


class Context(Protocol):
    """Of a structure, for labelers that look at context. It may have any of these."""

    view_of: Structure
    """In a variant from `adapt` that binds only part of a value: the original, which is saved."""

    def links(self, value: Any) -> Sequence[tuple[str, Sequence[tuple[str, int]]]]:
        """Each node's label, and the (name, node number) of each link that leaves it."""

    def canonical_for_links(self, value: Any) -> Any:
        """The one of several equal values that `fragments` reads them all as."""

    def heads(self, value: Any) -> Sequence[tuple[str, str | None]]:
        """Each word, and the word that is its head or None."""


class Version1(Protocol):
    """Of a structure in which some label meant something else in format version 1."""

    version_1_labels: bool
    """Set in the variant, so that it is saved as one."""

    def of_version_1(self, labels: Sequence[str]) -> Structure:
        """The structure, or a variant that reads this vocabulary as it was meant."""


class FormatOptions(Protocol):
    """A format may have any of these."""

    def nearest(self, value: Any) -> Any:
        """The nearest value that the format can write, to one that it cannot."""

    def read_predictions(self, stream: TextIO) -> Iterator[Record | InputError]:
        """As `read`, with a record of None for each blank line that may be a failed parse."""

    def with_tokens_of(self, value: Any, original: Any) -> Any:
        """A value decoded with the words of one that was read, and now with its tokens too."""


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


class BinderOptions(interfaces.OuterBinder, Protocol):
    """A binder may have this, or the `factors` of an `OuterBinder`."""

    plain_outer_product: ClassVar[bool]
    """`bind` is exactly `fillers.T @ roles`. A subclass does not inherit the claim."""


class DecoderOptions(Protocol):
    """A decoder may have this."""

    finds_addresses: bool
    """It decodes addressed structures too."""


_DECLARATIONS: dict[str, tuple[type, ...]] = {
    "structure": (Structure, Items, Positions, Scoring, Context, Version1),
    "addressed structure": (AddressedStructure, Items, Positions, Scoring, Context, Keys),
    "format": (interfaces.Format, FormatOptions),
    "labeler": (interfaces.Labeler, interfaces.ContextLabeler, LabelerOptions),
    "hasher": (interfaces.Hasher,),
    "sampler": (interfaces.Sampler,),
    "role_scheme": (interfaces.RoleScheme, RoleSchemeOptions),
    "binder": (BinderOptions,),
    "decoder": (interfaces.Decoder, DecoderOptions),
}

MEMBERS: dict[str, dict[str, Any]] = {
    kind: {
        name: getattr(base, name, None)
        for declaration in declarations
        for base in reversed(declaration.__mro__)
        for name in [*getattr(base, "__annotations__", ()), *vars(base)]
        if not name.startswith("_")
    }
    for kind, declarations in _DECLARATIONS.items()
}
"""For each kind of component, all that ctpr may ask of one, required or not: by name, the method,
property or default that declares it, or None."""
