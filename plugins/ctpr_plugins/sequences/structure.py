"""Lists of strings and integers. An item stands at 0, 1, ..., or at -1, -2, ... from the end.

`Sequences` counts from the left. A decoder does not know the length, and so must start where the
counting does: the labeler `from-right` turns the structure round, into its mirror image.
"""

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

import attrs

from ctpr.kit import PluginError, Structure, StructureError, Symbol, labels, limits
from ctpr_plugins.positions import BARE, checked_indices
from ctpr_plugins.sequences.items import (
    Item,
    as_item,
    as_items,
    from_label,
    to_label,
    unchecked_items,
)
from ctpr_plugins.views import CountedWords, Linked, with_words

NEXT = 1


@attrs.frozen(getstate_setstate=False)  # attrs' own would drop a plain subclass's attributes
class Sequences(Structure):
    """The root needs a symbol, so [] is stored as [""], and [""] as ["", ""], and so on."""

    name = "sequence"
    marks = ("has a next item",)
    free_marks = NEXT
    root = 0
    labeler = "from-left"
    own_labels = ("",)
    _to_label = staticmethod(to_label)
    _from_label = staticmethod(from_label)

    def flatten(self, value: Any) -> Iterator[Symbol]:
        items = unchecked_items(value)
        limits.check("the number of items", len(items), limits.MAX_NODES)
        tokens = list(map(self._to_label, map(as_item, items)))
        return _in_a_row(tokens if any(tokens) else [*tokens, ""])

    def step(self, position: int, mark: int) -> int | None:
        return position + 1

    def build(self, symbols: Sequence[Symbol]) -> list[Item]:
        items = [self._from_label(label) for label, _ in symbols]
        return items if any(item != "" for item in items) else items[1:]

    def resolve_position(self, position: Any, label_at: Callable[[int], str | None]) -> int:
        """An index means what it does in a list, whichever end the roles count from."""
        index: int = checked_indices(self, position, [BARE], signed=True)
        if (index < 0) == (self.root < 0) and label_at(index) != "":
            return index  # without reading the whole sequence for its length
        filled = []
        end: Any = self.root
        while label_at(end) is not None:
            filled.append(end)
            end = self.step(end, NEXT)
        # Where all the labels are "", the last is made up.
        items: list[int] = sorted(filled if any(map(label_at, filled)) else filled[:-1])
        if -len(items) <= index < len(items):
            return items[index]
        return index if label_at(index) is None else end  # some position that is empty

    def item_to_label(self, item: Any) -> str:
        return self._to_label(as_item(item))

    def label_to_item(self, label: str) -> Item:
        return self._from_label(label)

    def of_version_1(self, labels: Sequence[str]) -> Structure:
        """Items were all strings then, even those that now look like an integer's label."""
        if type(self) not in (Sequences, _SequencesFromRight) or all(
            from_label(label) == label for label in labels
        ):
            return self
        return _Strings() if self.root == 0 else _turned(_Strings())

    def equal(self, first: Any, second: Any) -> bool:
        return list(first) == list(second)

    def scored_parts(self, value: Any) -> Iterable[Hashable]:
        """Without the "" that `flatten` makes up."""
        parts: list[Any] = list(super().scored_parts(value))
        return parts if any(label for _, label in parts) else parts[:-1]

    def is_word(self, position: int, symbol: Symbol) -> bool:
        return symbol[0] != ""

    def links(self, value: Any) -> list[Linked]:
        """Each item leads to the next."""
        symbols = list(self.flatten(value))
        return [(label, [("0", n)] * (n < len(symbols))) for n, (label, _) in enumerate(symbols, 1)]

    def mend(self, value: Any, words: Sequence[str] | None = None) -> Any:
        """Without the made-up "". A subclass's values may be other than lists."""
        if type(value) is not list or (words and "" in words):
            return value
        return [item for item in value if item != ""]

    def replace(self, value: Any, position: int, part: Any) -> list[Item]:
        """The part is a token, or a list of them to put in the one item's place."""
        if not -len(value) <= position < len(value):
            raise StructureError(f"position {position} is empty")
        index = position % len(value)
        several = isinstance(part, list | tuple | range) or getattr(part, "ndim", 0) > 0
        items = as_items(part if several else [part])
        return [*value[:index], *items, *value[index + 1 :]]

    def remove(self, value: Any, position: int) -> list[Item]:
        return self.replace(value, position, [])

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return ((0, str(item)) for item in (value.tolist() if hasattr(value, "tolist") else value))

    def examples(self) -> Any:
        from hypothesis import strategies

        return strategies.lists(labels(), max_size=12)


@attrs.frozen
class _Strings(Sequences):
    """For the codecs of format version 1, in which every label is a string."""

    version_1_labels = True

    @staticmethod
    def _to_label(item: Item) -> str:
        if isinstance(item, int):
            raise StructureError("this codec from release 0.1 holds only strings; fit a new one")
        return item

    @staticmethod
    def _from_label(label: str) -> Item:
        return label


class _Mirror(Sequences):
    """Reverses what another class lists, so that a subclass need know nothing of directions.

    `~` swaps 0, 1, 2, ... with -1, -2, -3, ...
    """

    __slots__ = ()
    _mirror_of: ClassVar[type[Sequences]]

    def flatten(self, value: Any) -> Iterator[Symbol]:
        return _in_a_row([label for label, _ in _turned(self).flatten(value)][::-1])

    def step(self, position: int, mark: int) -> int | None:
        opened = self._mirror_of.step(self, ~position, mark)
        return None if opened is None else ~opened

    def build(self, symbols: Sequence[Symbol]) -> Any:
        return _turned(self).build(list(_in_a_row([label for label, _ in reversed(symbols)])))

    def words_in_preorder(self, words: Sequence[str]) -> list[str]:
        return _turned(self).words_in_preorder(words)[::-1]

    def links(self, value: Any) -> list[Linked]:
        return _turned(self).links(value)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _turned, (_turned(self),)  # pickle cannot find a mirror's class by name


@attrs.frozen
class _SequencesFromRight(_Mirror):
    """The usual mirror. Stored pickles name it."""

    _mirror_of = Sequences
    root = -1

    def step(self, position: int, mark: int) -> int:
        return position - 1  # directly, since a decoder steps often


@functools.cache
def _mirror_class(kind: type[Sequences]) -> type[Sequences]:
    members = {"_mirror_of": kind, "root": ~kind.root, "__module__": __name__}
    return type(f"Mirrored{kind.__name__}", (_Mirror, kind), members)


def _turned(structure: Sequences) -> Sequences:
    """The structure, counting from the other end. A subclass keeps its methods and settings."""
    kind = type(structure)
    if kind in (Sequences, _SequencesFromRight):
        return _SequencesFromRight() if kind is Sequences else Sequences()
    if len(structure.marks) != 1:
        raise PluginError(f"{structure.name} has marks of its own, so it cannot be turned round")
    # Its initialiser may take anything, so the attributes are copied: the dict, and any slots.
    turned: Sequences = object.__new__(vars(kind).get("_mirror_of") or _mirror_class(kind))
    state: Any = object.__getstate__(structure)
    for attributes in state if isinstance(state, tuple) else [state]:
        for name, value in (attributes or {}).items():
            object.__setattr__(turned, name, value)
    return turned


def _in_a_row(items: Sequence[str]) -> Iterator[Symbol]:
    """The symbols of these labels, of which each but the last has a next."""
    return zip(items, [NEXT] * (len(items) - 1) + [0], strict=False)


def chained(found: Mapping[Any, str]) -> list[Symbol]:
    """The symbols of a sequence of these labels, in the order of their keys. Gaps close up."""
    return list(_in_a_row([label for _, label in sorted(found.items())] or [""]))


@attrs.frozen
class FromLeft:
    """An item's index: 0, 1, ... Of another structure than a sequence, it binds the words."""

    name = "from-left"
    direction: ClassVar[int] = 1

    def adapt(self, structure: Structure) -> Structure:
        if not isinstance(structure, Sequences):
            return CountedWords(with_words(structure, self.name), self.direction)
        same_end = (structure.root < 0) == (self.direction < 0)
        return structure if same_end else _turned(structure)

    def label(self, position: int) -> str:
        return str(operator.index(position))

    def restore(self, named: Sequence[tuple[str, str]]) -> list[Symbol]:
        return chained({abs(int(role)): label for role, label in named})


@attrs.frozen
class FromRight(FromLeft):
    """An item's index from the end: -1, -2, ..."""

    name = "from-right"
    direction = -1
