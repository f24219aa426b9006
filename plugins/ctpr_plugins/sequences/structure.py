"""Lists of strings and integers. An item stands at 0, 1, ..., or at -1, -2, ... from the end."""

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


as_tokens = as_items  # its name in release 0.1


@attrs.frozen(getstate_setstate=False)  # attrs' own would drop a plain subclass's attributes
class Sequences(Structure):
    name = "sequence"
    marks = ("has a next item",)
    free_marks = NEXT
    root = 0
    labeler = "from-left"
    own_labels = ("",)
    direction: ClassVar[int] = 1
    _to_label = staticmethod(to_label)
    _from_label = staticmethod(from_label)

    def flatten(self, value: Any) -> Iterator[Symbol]:
        items = unchecked_items(value)
        limits.check("the number of items", len(items), limits.MAX_NODES)
        tokens = list(map(self._to_label, as_items(items)))[:: self.direction]
        # The root needs a symbol, so [] is stored as [""], and [""] as ["", ""], and so on.
        if not any(tokens):
            tokens.append("")
        yield from ((token, NEXT) for token in tokens[:-1])
        yield tokens[-1], 0

    def step(self, position: int, mark: int) -> int:
        return position + self.direction

    def build(self, symbols: Sequence[Symbol]) -> list[Item]:
        items = [self._from_label(label) for label, _ in symbols][:: self.direction]
        return items if any(item != "" for item in items) else items[1:]

    def resolve_position(self, position: Any, label_at: Callable[[int], str | None]) -> int:
        """An index means what it does in a list, whichever end the roles count from."""
        index: int = checked_indices(self, position, [BARE], signed=True)
        if (index < 0) == (self.root < 0) and label_at(index) != "":
            return index
        filled, end = [], self.root
        while label_at(end) is not None:
            filled.append(end)
            end = self.step(end, NEXT)
        # Where all the labels are "", the last is made up.
        items = sorted(filled if any(map(label_at, filled)) else filled[:-1])
        if -len(items) <= index < len(items):
            return items[index]
        return index if label_at(index) is None else end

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

    def words_in_preorder(self, words: Sequence[str]) -> list[str]:
        return list(words)[:: self.direction]

    def links(self, value: Any) -> list[Linked]:
        """Each item leads to the next, whichever end the counting starts from."""
        items = [label for label, _ in self.flatten(value)][:: self.direction]
        return [(label, [("0", n)] * (n < len(items))) for n, label in enumerate(items, 1)]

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
class _SequencesFromRight(Sequences):
    """A decoder does not know the length, so it must start where the counting does."""

    root = -1
    direction = -1


@attrs.frozen
class _Strings(Sequences):
    version_1_labels = True

    @staticmethod
    def _to_label(item: Item) -> str:
        if isinstance(item, int):
            raise StructureError("this codec from release 0.1 holds only strings; fit a new one")
        return item

    @staticmethod
    def _from_label(label: str) -> Item:
        return label


def _turned(structure: Sequences) -> Sequences:
    """The structure, counting from the other end. A subclass keeps its methods and settings."""
    kind = type(structure)
    if kind in (Sequences, _SequencesFromRight):
        return _SequencesFromRight() if kind is Sequences else Sequences()
    if len(structure.marks) != 1:
        raise PluginError(f"{structure.name} has marks of its own, so it cannot be turned round")
    return _copy_as(vars(kind).get("_mirror_of") or _mirror_class(kind), structure)


def _copy_as(kind: type[Sequences], structure: Sequences) -> Sequences:
    """An object of another class with the same attributes, whatever its initialiser takes."""
    state: Any = object.__getstate__(structure)
    copy = object.__new__(kind)
    for attributes in state if isinstance(state, tuple) else [state]:  # the dict, and any slots
        for name, value in (attributes or {}).items():
            object.__setattr__(copy, name, value)
    return copy


def _reversed_labels(symbols: Sequence[Symbol]) -> list[Symbol]:
    pairs = zip(reversed(symbols), symbols, strict=True)
    return [(label, marks) for (label, _), (_, marks) in pairs]


@functools.cache
def _mirror_class(kind: type[Sequences]) -> type[Sequences]:
    """A subclass that reverses what `kind` lists, so `kind` need know nothing of directions."""

    class Mirror(kind):  # type: ignore[valid-type, misc]
        _mirror_of = kind
        root = ~kind.root  # ~ swaps 0, 1, 2, ... with -1, -2, -3, ...

        def flatten(self, value: Any) -> Iterator[Symbol]:
            return iter(_reversed_labels(list(_turned(self).flatten(value))))

        def step(self, position: int, mark: int) -> int | None:
            opened = super().step(~position, mark)
            return None if opened is None else ~opened

        def build(self, symbols: Sequence[Symbol]) -> Any:
            return _turned(self).build(_reversed_labels(symbols))

        def words_in_preorder(self, words: Sequence[str]) -> list[str]:
            return _turned(self).words_in_preorder(words)[::-1]

        def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
            return _turned, (_turned(self),)  # pickle cannot find this class by name

    Mirror.__name__ = Mirror.__qualname__ = f"Mirrored{kind.__name__}"
    return Mirror


def chained(found: Mapping[Any, str]) -> list[Symbol]:
    """The symbols of a sequence of these labels, in the order of their keys. Gaps close up."""
    items = [label for _, label in sorted(found.items())] or [""]
    return [(label, NEXT * (n < len(items))) for n, label in enumerate(items, 1)]


@attrs.frozen
class FromLeft:
    name = "from-left"
    walk: ClassVar[Sequences] = Sequences()

    def adapt(self, structure: Structure) -> Structure:
        if not isinstance(structure, Sequences):
            return CountedWords(with_words(structure, self.name), self.walk.direction)
        same_end = (structure.root < 0) == (self.walk.root < 0)
        return structure if same_end else _turned(structure)

    def label(self, position: int) -> str:
        return str(operator.index(position))

    def restore(self, named: Sequence[tuple[str, str]]) -> list[Symbol]:
        return chained({abs(int(role)): label for role, label in named})


@attrs.frozen
class FromRight(FromLeft):
    name = "from-right"
    walk = _SequencesFromRight()
