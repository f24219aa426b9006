"""Decides whether a close fit proves a guess right. docs/decoding.md gives the reasons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ctpr._util.lazy import lazy
from ctpr.decoding.lookup import Lookup
from ctpr.decoding.verify.independence import bindings_are_independent
from ctpr.decoding.verify.separation import as_bound, separation
from ctpr.encoding.codebook import Bindings, Codebook
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.scheme import Scheme
from ctpr.interfaces import Array

FLOAT16_ERROR = 2.0**-11
FLOAT32_ERROR = 2.0**-18  # of a long sum of products, with room to spare
MAX_TOLERANCE = 0.02  # far below the cost of a binding, however large the tensor

_MARGIN = 16  # a wrong symbol must cost this many times the residual
_SKETCH_DIM = 16  # few enough for a k-d tree, and enough that fillers seldom meet by chance
_FEW_SCANS = 32  # of the vocabulary, which together cost less than building the k-d tree
_MAX_COLLISION_CHANCE = 2.0**-24


class Verifier:
    def __init__(self, scheme: Scheme, table: FillerTable, lookup: Lookup) -> None:
        self._scheme, self._table, self._lookup = scheme, table, lookup
        self._pseudorandom = getattr(scheme.roles, "pseudorandom", False)
        self._exactly: dict[int, float] = {}

    @lazy
    def _at_least(self) -> Array:
        """What is known of the distance from each symbol's filler to the nearest other one."""
        return self._lookup.least_gaps()

    def proves(
        self, symbols: Sequence[int], residual: float, norm: float, roles_apart: float = 1.0
    ) -> bool:
        """Whether bindings that leave this residual in a tensor of this norm must be right."""
        if not residual <= min(FLOAT16_ERROR * norm, MAX_TOLERANCE) or not self.can_verify:
            return False
        needed = _MARGIN * max(residual, FLOAT32_ERROR * norm) / roles_apart
        numbers = np.asarray(symbols)
        unchecked = numbers[self._at_least[numbers] < needed]
        return not len(unchecked) or self._stand_apart(unchecked, needed)

    def verifies(self, book: Codebook, bindings: Bindings, residual: float, norm: float) -> bool:
        """Like `proves`, and the roles too must tell the bindings apart."""
        positions, symbols = bindings
        if not self.proves(symbols, residual, norm) or not book.positions.distinct(positions):
            return False
        if self._pseudorandom:
            return True
        apart = separation(book, positions)
        return apart > 0 and self.proves(symbols, residual, norm, apart)

    def _stand_apart(self, symbols: Array, needed: float) -> bool:
        if len(self._exactly) + len(symbols) <= _FEW_SCANS:
            self._at_least[symbols] = list(map(self._distance_to_nearest, symbols.tolist()))
            return bool(self._at_least[symbols].min() >= needed)
        # A projection only shortens distances, so far apart in the sketch is far apart.
        reach = max(2 * needed, 0.003)
        sketch = self._sketch
        distances, _ = sketch.query(sketch.data[symbols], k=[2], distance_upper_bound=reach)
        self._at_least[symbols] = np.minimum(distances[:, 0], reach)
        suspects = symbols[distances[:, 0] < needed].tolist()
        return all(self._distance_to_nearest(symbol) >= needed for symbol in suspects)

    def _distance_to_nearest(self, symbol: int) -> float:
        if symbol not in self._exactly:
            table = self._table
            filler = table.fillers([symbol])[0]
            cosines = (table.label_vectors @ (table.signs * filler).T).ravel()
            cosines[symbol] = -np.inf
            # Cosines near 1 are too coarse to rank, so measure all that might be the nearest.
            rivals = np.flatnonzero(cosines >= cosines.max() - 1e-5)
            self._exactly[symbol] = np.linalg.norm(table.fillers(rivals) - filler, axis=1).min()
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

    @lazy
    def can_verify(self) -> bool:
        """Whether different bindings are sure to give different tensors."""
        return self._roles_differ() and bindings_are_independent(self._scheme, self._table)

    def _roles_differ(self) -> bool:
        """Whether there are enough different roles that two positions will not share one."""
        scheme = self._scheme
        if not self._pseudorandom:  # `verifies` measures such roles for each guess
            return True
        roles = scheme.pipeline.vectors([b"%d" % i for i in range(257)], scheme.vector_dims[1])
        roles = as_bound(scheme, roles)
        free_coordinates = roles.shape[1] - 1  # unit length fixes the last
        resolution = 0.05 / np.sqrt(roles.shape[1])
        agreement = (np.count_nonzero(np.abs(np.diff(roles, axis=0)) < resolution) + 1) / roles.size
        return bool(agreement**free_coordinates < _MAX_COLLISION_CHANCE)
