"""Finds the likeliest symbol for an unbound vector, without scoring the whole vocabulary.

An unbound vector u is modelled as its filler f plus white noise, so a symbol's log posterior is
u·f / noise + log prior, up to a constant. Symbols stand in tiers, commonest first, and a tier is
scored only for the vectors that it might explain better than the tiers before it.

An exact filler needs no scoring. The signs of its first few dozen numbers, read as bits, are nearly
always unique to it, so sorted keys find any label under any marks in logarithmic time.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import attrs
import numpy as np

from ctpr._util import lazy
from ctpr.arrays import frozen
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

TINY = 1e-12
"""Keeps a division or a logarithm finite."""

MIN_NOISE = 1e-6
"""Keeps the scores of a perfect fit within float32."""

SMALL_TIER = 1024
"""A tier of up to this many symbols stays in the processor's cache."""

_LONG_ODDS = 4  # nats by which a tier of seen symbols may be behind and still be scored
_UNSEEN_SHARE = 1e-4  # prior chance that a label has marks that it was never seen with
_SCORES_AT_ONCE = 2**22  # 16 MB
_KEY_BITS = 48  # few of a million symbols then share a key


class Matches(NamedTuple):
    symbols: Array
    scores: Array
    """u·f / noise"""
    doubtful: Array
    """Whether a tier that was left out might hold a better symbol."""
    work: Array
    """In multiplications."""


@attrs.frozen(eq=False, slots=False)
class Tier:
    symbols: Array
    """(count,)"""
    fillers: Array
    """(count, length)"""
    log_prior: Array
    """(count,)"""
    signs: Array | None = None
    """If given, every filler is to be multiplied by this, which saves a copy of the table."""

    @lazy
    def log_weight(self) -> float:
        """The tier's log prior, raised for seen symbols: they are worth a look at long odds."""
        raised = _LONG_ODDS if self.signs is None else 0
        return float(np.log(np.exp(self.log_prior).sum())) + raised

    def products(self, scaled: Array) -> Iterator[tuple[slice, Array]]:
        """u·f / noise for rows of u / noise, a bounded block of rows at a time."""
        step = max(16, _SCORES_AT_ONCE // len(self.symbols))
        if self.signs is not None:
            scaled = scaled * self.signs
        for start in range(0, len(scaled), step):
            yield slice(start, start + step), scaled[start : start + step] @ self.fillers.T


class Matcher:
    """One codec's symbols, in tiers and by key. Each table is built when it is first needed."""

    def __init__(self, table: FillerTable) -> None:
        self._table = table
        self._marked: dict[tuple[int, int], tuple[Array, Array, int]] = {}

    @lazy
    def _seen(self) -> Tier:
        """Every seen symbol, commonest first."""
        symbols, _ = self._table.seen
        return Tier(symbols, self._table.fillers(symbols), self.log_prior[symbols])

    @lazy
    def log_prior(self) -> Array:
        """Of every symbol, by number."""
        labels, (symbols, counts) = len(self._table.labels), self._table.seen
        log_unseen = np.log(_UNSEEN_SHARE / labels)
        log_prior = np.full(labels << self._table.mark_count, log_unseen, np.float32)
        log_prior[symbols] = np.log((counts + 0.5) / (counts + 0.5).sum())
        return frozen(log_prior)

    @lazy
    def all_symbols(self) -> Array:
        """The number of every symbol, commonest first."""
        return frozen(np.argsort(-self.log_prior, kind="stable"))

    @lazy
    def seen_tiers(self) -> list[Tier]:
        """A few symbols that explain most, by Zipf's law, and then pieces that end a scan soon."""
        seen, count = self._seen, len(self._seen.symbols)
        starts = [0, SMALL_TIER // 8, *range(SMALL_TIER, count, 3 * SMALL_TIER), count]
        rows = [slice(start, stop) for start, stop in pairwise(starts) if start < count]
        return [Tier(seen.symbols[each], seen.fillers[each], seen.log_prior[each]) for each in rows]

    @lazy
    def unseen_tiers(self) -> list[Tier]:
        """For each combination of marks, every label with those marks."""
        table = self._table
        first = np.arange(len(table.labels)) << table.mark_count
        log_prior = np.full(len(first), np.log(_UNSEEN_SHARE / len(first)), np.float32)
        return [
            Tier(first + marks, table.label_vectors, log_prior, signs)
            for marks, signs in enumerate(table.signs)
        ]

    @lazy
    def by_frequency(self) -> list[Tier]:
        return self.seen_tiers + self.unseen_tiers

    @lazy
    def without_prior(self) -> list[Tier]:
        """All seen symbols as equals, so that the likeliest is the nearest."""
        seen = self._seen
        flat = np.full_like(seen.log_prior, -np.log(len(seen.symbols)))
        return [Tier(seen.symbols, seen.fillers, flat), *self.unseen_tiers]

    @lazy
    def spacing(self) -> float:
        """How near a filler comes to its nearest neighbour, judged from a spread of them."""
        seen = self._table.seen[0]
        symbols = seen[:: len(seen) // 32 + 1]
        fillers, nearest = self._table.fillers(symbols), -1.0
        for tier in self.unseen_tiers:
            for rows, cosines in tier.products(fillers):
                cosines[symbols[rows, None] == tier.symbols] = -1
                nearest = max(nearest, float(cosines.max()))
        return math.sqrt(max(2 - 2 * nearest, 0))

    def marked(self, length: int, count: int) -> tuple[Array, Array, int]:
        """For reading marks alone: the commonest symbols that have any, by their first numbers.

        Returns:
            Those numbers as unit columns (length, count), the symbols' marks, and the marks that
            over a fifth of the other symbols have: none for the words of a treebank.
        """
        if (length, count) not in self._marked:
            symbols, counts = self._table.seen
            marks = symbols & self._table.mark_mask
            common = np.flatnonzero(marks)[:count] if marks.any() else np.zeros(1, np.intp)
            heads = self._table.heads(symbols[common], length)
            heads /= np.maximum(np.linalg.norm(heads, axis=1, keepdims=True), TINY)
            rest, weights = np.delete(marks, common), np.delete(counts, common) + 0.5
            bits = [1 << index for index in range(self._table.mark_count)]
            usual = sum(bit for bit in bits if weights[rest & bit > 0].sum() > weights.sum() / 5)
            self._marked[length, count] = np.ascontiguousarray(heads.T), marks[common], usual
        return self._marked[length, count]

    def look_up(self, heads: Array) -> tuple[Array, Array]:
        """The symbol that begins with each row of nearly exact numbers, and whether one does."""
        keyed = heads[:, :_KEY_BITS]
        symbols, found = self._by_key(keyed, heads)
        if not found.all():
            # Rounding may have changed the sign of the number that is nearest to zero.
            missed, keyed = ~found, keyed[~found]
            keyed[np.arange(len(keyed)), np.abs(keyed).argmin(axis=1)] *= -1
            symbols[missed], found[missed] = self._by_key(keyed, heads[missed])
        return symbols, found

    def _by_key(self, keyed: Array, heads: Array) -> tuple[Array, Array]:
        keys, in_order = self._index
        symbols = in_order.take(np.searchsorted(keys, _keys(keyed)), mode="clip")
        errors = self._table.heads(symbols, heads.shape[1]) - heads
        # A hundredth of a filler's length is above float16's rounding, and far below a likeness.
        return symbols, np.vecdot(errors, errors) < 0.01**2 * np.vecdot(heads, heads)

    @lazy
    def _index(self) -> tuple[Array, Array]:
        """The keys of all symbols in order, and the symbols that have them."""
        labels, signs = self._table.label_vectors, self._table.signs
        keys = _keys(labels[:, :_KEY_BITS])[:, None] ^ _keys(signs[:, :_KEY_BITS])
        symbols = np.argsort(keys, axis=None)
        return keys.take(symbols), symbols

    def likeliest(
        self,
        scaled: Array,
        tiers: Sequence[Tier],
        first: int | None = None,
        incumbents: Array | None = None,
    ) -> Matches:
        """The likeliest symbol for each row of u / noise, in all the tiers or only the `first`.

        A good incumbent symbol saves scoring the tiers that could not beat it.
        """
        log_prior, work = np.zeros((2, len(scaled)), np.float32)
        if incumbents is None:
            symbols = np.full(len(scaled), tiers[0].symbols[0])
            best = np.full(len(scaled), -np.inf, np.float32)
        else:
            symbols, log_prior = incumbents.copy(), self.log_prior[incumbents]
            best = np.vecdot(scaled, self._table.fillers(incumbents)) + log_prior
        typical = log_unscored_mean(np.sqrt(np.vecdot(scaled, scaled)), self._table)
        for tier in tiers[:first]:
            doubtful = np.flatnonzero(typical + tier.log_weight > best)
            if not len(doubtful):
                continue
            work[doubtful] += tier.fillers.size
            for block, scores in tier.products(scaled[doubtful]):
                # Within a large tier priors hardly differ, so only the winner gets its own.
                weighed = len(tier.symbols) <= SMALL_TIER
                columns = (scores + tier.log_prior if weighed else scores).argmax(axis=1)
                peaks = scores[np.arange(len(scores)), columns] + tier.log_prior[columns]
                better = peaks > best[doubtful[block]]
                rows = doubtful[block][better]
                symbols[rows], best[rows] = tier.symbols[columns[better]], peaks[better]
                log_prior[rows] = tier.log_prior[columns[better]]
        unscored = tiers[len(tiers[:first]) :]
        reach = max((tier.log_weight for tier in unscored), default=-np.inf)
        return Matches(symbols, best - log_prior, typical + reach > best, work)


def log_unscored_mean(strength: Array, table: FillerTable) -> Array:
    """The log of the mean of exp(u·f) over fillers that are not scored, for a u of this norm."""
    if table.pretrained:
        return strength  # these crowd together, so only the hard bound holds
    return log_sphere_mean(strength, table.length)


def log_sphere_mean(strength: Array, length: int) -> Array:
    """The log of the mean of exp(u·f) over all unit f, for a u of this norm.

    Hashed fillers are spread over the sphere, so it stands in for those that are not scored. It is
    the von Mises-Fisher normaliser, to a close approximation.
    """
    half = length / 2
    root = np.hypot(strength, half)
    return root - half - half * np.log((root + half) / (2 * half))


def _keys(rows: Array) -> Array:
    """The signs of each row, as the bits of one number."""
    bits = np.zeros((len(rows), 64), bool)
    bits[:, : rows.shape[1]] = np.signbit(rows)
    return np.packbits(bits).view(np.uint64)
