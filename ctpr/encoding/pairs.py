"""Counts which kinds of symbol open which: a prior that halves what a tensor must say.

Symbols are grouped into a few hundred classes. Each common symbol is a class by itself. A rare one
joins those with the same marks and the same usual neighbour, so in a treebank a word's class is
its tag. Only the pairs of classes are kept.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import attrs

from ctpr._old_pickles import moved_from
from ctpr.structure import Symbol

__getattr__ = moved_from(__name__)

COMMON_CLASSES = 256
"""More adds little, and a round of decoding takes time as the square of the classes."""

RARE_CLASSES = 64
"""About a tag set. Besides these, there is one for each combination of marks."""

SymbolPair: TypeAlias = tuple[Symbol | None, int, Symbol]
"""An opener (None for the root), the index of its mark, and the symbol that this opens."""


class SymbolClass(NamedTuple):
    marks: int
    label: str | None = None
    """Of the one symbol in a common class."""
    neighbour: Symbol | None = None
    """Of a rare class: the common symbol that usually opens a leaf, or that others first open."""


@attrs.frozen
class PairCounts:
    classes: Mapping[Symbol, SymbolClass] = attrs.field(factory=dict)
    counts: Mapping[tuple[SymbolClass | None, int, SymbolClass], int] = attrs.field(factory=dict)
    """As a `SymbolPair`, with each symbol's class in its place."""

    def extended(
        self, symbols: Mapping[Symbol, int], pairs: Mapping[SymbolPair, int]
    ) -> "PairCounts":
        """Add the counts of some symbols and their pairs. No known symbol changes its class."""
        classes = dict(self.classes)
        new = sorted(symbols.keys() - classes.keys(), key=lambda each: (-symbols[each], each))
        room = COMMON_CLASSES - sum(kind.label is not None for kind in set(classes.values()))
        classes |= {(label, marks): SymbolClass(marks, label) for label, marks in new[:room]}
        classes |= _rare_classes({each: symbols[each] for each in new[room:]}, pairs, classes)
        counts = Counter(self.counts)
        for (opener, bit, symbol), count in pairs.items():
            counts[None if opener is None else classes[opener], bit, classes[symbol]] += count
        return PairCounts(classes, dict(counts))


def pairs_in(symbols: Sequence[Symbol], mark_count: int) -> Iterator[SymbolPair]:
    """The pair that each symbol of a value ends."""
    bits = range(mark_count - 1, -1, -1)
    waiting: list[tuple[Symbol | None, int]] = [(None, 0)]
    for symbol in symbols:
        opener, bit = waiting.pop()
        yield opener, bit, symbol
        marks = symbol[1]
        if marks:
            for bit in bits:
                if marks >> bit & 1:
                    waiting.append((symbol, bit))


def _rare_classes(
    rare: Mapping[Symbol, int],
    pairs: Mapping[SymbolPair, int],
    classes: Mapping[Symbol, SymbolClass],
) -> dict[Symbol, SymbolClass]:
    common = {symbol for symbol, kind in classes.items() if kind.label is not None}
    usual: dict[Symbol, tuple[int, Symbol]] = {}
    for (opener, bit, symbol), count in pairs.items():
        if opener is None:
            continue
        if opener in common and symbol in rare and not symbol[1]:
            member, neighbour = symbol, opener
        elif opener in rare and symbol in common and not opener[1] % (1 << bit):  # its lowest mark
            member, neighbour = opener, symbol
        else:
            continue
        usual[member] = max(usual.get(member, (0, neighbour)), (count, neighbour))
    wanted = {each: SymbolClass(each[1], None, beside) for each, (_, beside) in usual.items()}
    sizes: dict[SymbolClass, int] = defaultdict(int)
    for symbol, kind in wanted.items():
        sizes[kind] += rare[symbol]
    kept = {kind for kind in classes.values() if kind.neighbour}
    largest = sorted(sizes.keys() - kept, key=lambda kind: (-sizes[kind], kind))
    kept.update(largest[: RARE_CLASSES - len(kept)])
    return {
        symbol: wanted[symbol] if wanted.get(symbol) in kept else SymbolClass(symbol[1])
        for symbol in rare
    }
