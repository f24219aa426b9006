"""Tells whether some fillers stand apart from all the others, without comparing every pair.

The fillers' signs prove small gaps for nearly all at once, which is enough for float32. The rest
are measured against the whole vocabulary. Where they are many, as with float16, a k-d tree first
clears most of them.
"""

from typing import Any

import numpy as np

from ctpr._util import lazy
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

_STRETCH, _STRETCHES = 30, 5  # numbers whose signs single out most symbols, and how many such runs
_FEW_SCANS = 32  # of the vocabulary, which together cost less than building the k-d tree
_SKETCH_DIM = 16  # few enough for a k-d tree, and enough that fillers seldom meet by chance


class FillerGaps:
    def __init__(self, table: FillerTable) -> None:
        self._table = table
        self._exactly: dict[int, float] = {}

    def stand_apart(self, symbols: Array, needed: float) -> bool:
        """Whether no other filler is nearer than `needed` to that of any of these symbols."""
        suspects = symbols[self._at_least[symbols] < needed]
        if len(suspects) and len(self._exactly) + len(suspects) > _FEW_SCANS:
            # A projection only shortens distances, so far apart in the sketch is far apart.
            reach = max(2 * needed, 0.003)  # more than is asked, to serve later guesses too
            points = self._sketch.data[suspects]
            distances = self._sketch.query(points, k=[2], distance_upper_bound=reach)[0][:, 0]
            self._at_least[suspects] = np.minimum(distances, reach)
            suspects = suspects[distances < needed]
        return all(self._measure(symbol) >= needed for symbol in suspects.tolist())

    @lazy
    def _at_least(self) -> Array:
        """What is known of the distance from each symbol's filler to the nearest other one."""
        return least_gaps(self._table)

    def _measure(self, symbol: int) -> float:
        if symbol not in self._exactly:
            table = self._table
            filler = table.fillers([symbol])[0]
            cosines = (table.label_vectors @ (table.signs * filler).T).ravel()
            cosines[symbol] = -np.inf
            # Cosines near 1 are too coarse to rank, so measure all that might be the nearest.
            rivals = np.flatnonzero(cosines >= cosines.max() - 1e-5)
            gap = np.linalg.norm(table.fillers(rivals) - filler, axis=1).min()
            self._exactly[symbol] = self._at_least[symbol] = gap
        return self._exactly[symbol]

    @lazy
    def _sketch(self) -> Any:
        """A k-d tree over a projection of every symbol's filler, in order of number."""
        from scipy.spatial import KDTree

        table = self._table
        directions = np.random.default_rng(0).normal(size=(table.length, _SKETCH_DIM))
        basis = np.linalg.qr(directions)[0].astype(np.float32)
        points = np.stack([table.label_vectors @ (s[:, None] * basis) for s in table.signs], axis=1)
        return KDTree(points.reshape(-1, basis.shape[1]), balanced_tree=False, compact_nodes=False)


def least_gaps(table: FillerTable) -> Array:
    """For each symbol, a distance within which there is certainly no other filler.

    If the signs of some numbers single out a filler, any other is across zero from it in one of
    them, and so at least as far away as the smallest.
    """
    gaps = np.zeros(len(table.labels) << table.mark_count, np.float32)
    for start in range(0, table.length, _STRETCH)[:_STRETCHES]:
        columns = slice(start, start + _STRETCH)
        vectors = table.label_vectors[:, columns]
        width = vectors.shape[1]
        bits = 1 << np.arange(width, dtype=np.int32)[::-1]
        keys = (np.signbit(vectors) @ bits)[:, None] ^ (np.signbit(table.signs[:, columns]) @ bits)
        symbols = np.argsort(keys, axis=None)
        keys = keys.take(symbols)
        # Of all keys, one of a key's two neighbours shares the most leading bits with it.
        changes = np.pad(keys[1:] ^ keys[:-1], 1, constant_values=bits[0])
        shared = width - np.frexp(np.minimum(changes[1:], changes[:-1]))[1]
        # A key that is shared in full proves nothing, hence the last column of zeros.
        smallest = np.pad(np.minimum.accumulate(np.abs(vectors), axis=1), ((0, 0), (0, 1)))
        gaps[symbols] = np.maximum(gaps[symbols], smallest[symbols >> table.mark_count, shared])
    return gaps
