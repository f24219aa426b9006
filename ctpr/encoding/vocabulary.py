"""What a codec learns from a corpus: labels, counts, pairs, and any pretrained vectors."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from ctpr import limits
from ctpr._old_pickles import upgraded
from ctpr._util import counted, lazy
from ctpr.encoding.pairs import PairCounts
from ctpr.errors import StructureError, quoted
from ctpr.interfaces import Array
from ctpr.structure import Symbol


@attrs.frozen(eq=False, repr=False, slots=False)
class Vocabulary:
    counts: Mapping[Symbol, int]
    """How often each symbol was seen. Decoders use this as their prior."""
    vectors: Mapping[str, Array] = attrs.field(factory=dict)
    """The unit vector of each label that has a pretrained one."""
    pairs: PairCounts | None = None
    """Which classes of symbol open which. A codec from format version 1 has none."""
    kinds: Mapping[str, Mapping[str, int]] = attrs.field(factory=dict)
    """For an addressed structure: the count of each label at each kind of position."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(self, state))

    @lazy
    def labels(self) -> tuple[str, ...]:
        """In sorted order, so that nothing depends on the order of the corpus."""
        return tuple(sorted(self._known))

    @lazy
    def _known(self) -> frozenset[str]:
        return frozenset(label for label, _ in self.counts)

    @property
    def hashed_count(self) -> int:
        """How many of the labels that were seen have no pretrained vector, and get a hashed one."""
        return len({label for (label, _), n in self.counts.items() if n} - self.vectors.keys())

    def __len__(self) -> int:
        return len(self._known)

    def __contains__(self, label: object) -> bool:
        return label in self._known

    def __repr__(self) -> str:
        return f"<Vocabulary of {counted(len(self), 'label')}, {len(self.vectors):,} pretrained>"

    def extended(
        self,
        counts: Mapping[Symbol, int],
        lookup: Callable[[set[str]], Mapping[str, Array]] | None = None,
    ) -> "Vocabulary":
        """Add counts. Only new labels are looked up, so that no known filler changes."""
        new = {label for label, _ in counts if label not in self}
        for label in new:
            check_label(label)
        merged = Counter(self.counts)
        merged.update(counts)
        vectors = {**self.vectors, **(lookup(new) if lookup else {})}
        return Vocabulary(dict(merged), vectors, self.pairs, self.kinds)


def check_label(label: object) -> None:
    if not isinstance(label, str):
        raise StructureError(f"a label must be a string, not {quoted(label)}")
    limits.check("the length of a label", len(label), limits.MAX_LABEL_LENGTH)


def check_labels(symbols: Iterable[Symbol]) -> None:
    for label, _ in symbols:
        if type(label) is not str or len(label) > limits.MAX_LABEL_LENGTH:
            check_label(label)
