"""Learns a scheme's vocabulary from values."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import attrs

from ctpr.encoding.arguments import iterate
from ctpr.encoding.pairs import PairCounts, SymbolPair, pairs_in
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import enter, flatten
from ctpr.encoding.vocabulary import Vocabulary, check_labels
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.interfaces import Array
from ctpr.io.word_vectors import Convert, look_up, unit_vector
from ctpr.structure import AddressedStructure, Symbol

_MOST_PAIRS = 2**21  # different ones: bounds memory, and is ample for a few hundred classes

ROOT_KIND = "<root>"
"""The kind under which the labels at a structure's `root_among` are counted a second time."""


@attrs.define
class Census:
    """What is gathered from values. It can be gathered in parts, and merged."""

    counts: Counter[Symbol] = attrs.field(factory=Counter)
    pairs: Counter[SymbolPair] = attrs.field(factory=Counter)
    role_names: set[str] = attrs.field(factory=set)
    """Only for a role scheme that learns positions."""
    kinds: Counter[tuple[str, str]] = attrs.field(factory=Counter)
    """Only for an addressed structure: each kind of position, with each label."""
    values: int = 0
    """How many were added. An empty set is one, though it has no symbols."""

    @classmethod
    def of(cls, scheme: Scheme, values: Iterable[Any]) -> "Census":
        census = cls()
        for value in iterate(scheme.structure, values):
            census.add(scheme, flatten(scheme.structure, value))
        return census

    def add(self, scheme: Scheme, flat: Sequence[tuple[str, Any]]) -> None:
        structure = scheme.structure
        addresses, symbols = enter(structure, flat)
        self.values += 1
        try:
            self.counts.update(symbols)
        except TypeError as error:
            raise StructureError(f"a label must be a string: {error}") from None
        # Each way of searching for positions has counts of its own.
        if isinstance(structure, AddressedStructure):
            self.kinds.update((structure.kind(at), label) for label, at in flat)
            if (root := structure.root_among(addresses)) is not None:
                self.kinds.update((ROOT_KIND, label) for label, at in flat if at == root)
        elif len(self.pairs) < _MOST_PAIRS:
            with suppress(LookupError, TypeError):  # bad marks are reported when they are used
                self.pairs.update(pairs_in(symbols, len(structure.marks)))
        # Orthogonal roles will be refused once past role_dim, so there is no need to go on.
        too_many = scheme.roles_are_orthogonal and len(self.role_names) > scheme.role_dim
        if scheme.seen_positions is not None and not too_many:
            self.role_names.update(scheme.role_names(flat))

    def merge(self, other: "Census") -> None:
        self.values += other.values
        self.counts.update(other.counts)
        self.kinds.update(other.kinds)
        if len(self.pairs) < _MOST_PAIRS:
            self.pairs.update(other.pairs)
        self.role_names |= other.role_names


def learn(
    scheme: Scheme, census: Census, vectors: Any = None, infer_filler_dim: bool = False
) -> Scheme:
    """Add to the scheme what the census found. Nothing that it already had changes its vector."""
    for symbol in census.counts:
        if len(symbol) != 2 or symbol[1] not in range(1 << len(scheme.structure.marks)):
            raise StructureError(
                f"{quoted(symbol)} is not a label and {scheme.structure.name} marks"
            )
    vocabulary = scheme.vocabulary.extended(
        census.counts,
        None if vectors is None else lambda labels: vectors_of(scheme, vectors, labels),
    )
    if census.pairs and (vocabulary.pairs or not len(scheme.vocabulary)):
        # A few new values would misstate the pairs of a corpus that was counted without them.
        pairs = (vocabulary.pairs or PairCounts()).extended(census.counts, census.pairs)
        vocabulary = attrs.evolve(vocabulary, pairs=pairs)
    if census.kinds:
        vocabulary = attrs.evolve(vocabulary, kinds=_with_kinds(vocabulary.kinds, census.kinds))
    own = [label for label in scheme.structure.own_labels if label not in vocabulary]
    vocabulary = vocabulary.extended({(label, 0): 0 for label in own})
    if not (census.values or any(vocabulary.counts.values()) or scheme.open_vocabulary):
        raise CtprError("there are no values to fit on")
    if not (len(vocabulary) or scheme.open_vocabulary):  # a codec file with no label is damaged
        vocabulary = vocabulary.extended({("", 0): 0})
    filler_dim = scheme.filler_dim
    if infer_filler_dim and vocabulary.vectors:
        filler_dim = len(vocabulary.vectors[min(vocabulary.vectors)])
    seen = scheme.seen_positions
    if seen is not None:
        seen = (*seen, *sorted(census.role_names.difference(seen)))
    return attrs.evolve(scheme, vocabulary=vocabulary, filler_dim=filler_dim, seen_positions=seen)


def _with_kinds(
    known: Mapping[str, Mapping[str, int]], new: Mapping[tuple[str, str], int]
) -> dict[str, dict[str, int]]:
    kinds = {kind: dict(counts) for kind, counts in known.items()}
    for (kind, label), count in new.items():
        if not isinstance(kind, str):
            raise StructureError(f"a kind of position must be a string, not {quoted(kind)}")
        counts = kinds.setdefault(kind, {})
        counts[label] = counts.get(label, 0) + count
    return kinds


def vectors_of(
    scheme: Scheme, vectors: Any, labels: set[str], convert: Convert = unit_vector
) -> dict[str, Array]:
    """A mapping is asked for an integer item itself, and a file for its digits."""

    def key_of(label: str) -> Any:
        item = scheme.structure.label_to_item(label)
        if isinstance(vectors, str | os.PathLike):
            return str(item)
        return label if isinstance(vectors, Mapping) and label in vectors else item

    keys = {label: key_of(label) for label in labels}
    found = look_up(vectors, set(keys.values()), convert)
    return {label: found[key] for label, key in keys.items() if key in found}


def with_vectors(scheme: Scheme, vectors: Any) -> Scheme:
    """Give known labels new fillers."""
    old = scheme.vocabulary
    changed = {**old.vectors, **vectors_of(scheme, vectors, set(old.labels))}
    return attrs.evolve(scheme, vocabulary=attrs.evolve(old, vectors=changed))


def covering(scheme: Scheme, values: Iterable[Any], vectors: Any = None) -> Scheme:
    """A scheme that encodes these values as this one would after `extend`, or would spell them.

    It has only their labels, so that no other filler is made.
    """
    if scheme.open_vocabulary:
        return scheme
    known, labels = scheme.vocabulary, set[str]()
    for value in values:
        symbols = flatten(scheme.structure, value)
        check_labels(symbols)
        labels.update(label for label, _ in symbols)
    found = {label: known.vectors[label] for label in labels if label in known.vectors}
    if vectors is not None:
        found |= vectors_of(scheme, vectors, {label for label in labels if label not in known})
    return attrs.evolve(scheme, vocabulary=Vocabulary({(x, 0): 1 for x in labels}, found))
