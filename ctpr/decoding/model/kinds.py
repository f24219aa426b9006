"""The symbols that `fit` saw at each kind of position in an addressed structure."""

from collections.abc import Mapping
from string import printable

import numpy as np

from ctpr.decoding.matching import Tier
from ctpr.encoding import spelling
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.scheme import Scheme

# Added to the counts of letters, so that mostly ASCII is expected even if `fit` saw none.
_USUAL_LETTERS = {
    (letter.encode(), goes_on): (12 if letter.islower() else 2) * (6 if goes_on else 1)
    for letter in printable
    for goes_on in (0, 1)
}


class Kinds:
    """Gives a kind's symbols with their log chances. The kind None is a letter of a spelling."""

    def __init__(self, scheme: Scheme, table: FillerTable) -> None:
        self._scheme, self._table = scheme, table
        self._tiers: dict[str | None, Tier | None] = {}

    def __getitem__(self, kind: str | None) -> Tier | None:
        """None if no label is known for the kind."""
        if kind not in self._tiers:
            self._tiers[kind] = self._tier(self._counts(kind))
        return self._tiers[kind]

    def _counts(self, kind: str | None) -> Mapping[spelling.SpeltSymbol, int]:
        vocabulary = self._scheme.vocabulary
        if kind is None:
            expected = spelling.expected_counts(vocabulary.counts, 1)
            expected.update(_USUAL_LETTERS)
            return {symbol: count for symbol, count in expected.items() if symbol[0]}
        counts: dict[spelling.SpeltSymbol, int] = {}
        counts.update(((label, 0), n) for label, n in vocabulary.kinds.get(kind, {}).items())
        if self._scheme.open_vocabulary:  # new labels turn up about as often as those seen once
            once = sum(count == 1 for count in counts.values())
            for label in self._scheme.structure.own_labels:  # which are never spelt
                counts.setdefault((label, 0), 0)
            counts |= {(spelling.UNKNOWN, 1): once + 1, (spelling.UNKNOWN, 0): 0}
        return counts

    def _tier(self, counts: Mapping[spelling.SpeltSymbol, int]) -> Tier | None:
        if not counts:
            return None
        ordered = sorted(counts, key=lambda each: (-counts[each], repr(each)))
        symbols = np.array(self._table.numbers(ordered), np.intp)
        weights = np.array([counts[symbol] + 0.5 for symbol in ordered], np.float32)
        return Tier(symbols, self._table.fillers(symbols), np.log(weights / weights.sum()))
