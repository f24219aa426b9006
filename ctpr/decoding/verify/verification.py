"""Decides whether a close fit proves a guess right. docs/decoding.md gives the reasons."""

from collections.abc import Sequence

import numpy as np

from ctpr._util import lazy
from ctpr.decoding.verify.gaps import FillerGaps
from ctpr.decoding.verify.independence import bindings_are_independent
from ctpr.decoding.verify.separation import as_bound, separation
from ctpr.encoding.codebook import Codebook, Numbered
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.scheme import Scheme

FLOAT16_ERROR = 2.0**-11
FLOAT32_ERROR = 2.0**-18  # of a long sum of products, with room to spare
MAX_TOLERANCE = 0.02  # far below the cost of a binding, however large the tensor

_MARGIN = 16  # a wrong symbol must cost this many times the residual
_MAX_COLLISION_CHANCE = 2.0**-24


class Verifier:
    def __init__(self, scheme: Scheme, table: FillerTable) -> None:
        self._scheme, self._table, self._gaps = scheme, table, FillerGaps(table)
        self._pseudorandom = getattr(scheme.roles, "pseudorandom", False)

    def proves(
        self, symbols: Sequence[int], residual: float, norm: float, roles_apart: float = 1.0
    ) -> bool:
        """Whether bindings that leave this residual in a tensor of this norm must be right."""
        if not residual <= min(FLOAT16_ERROR * norm, MAX_TOLERANCE) or not self.can_verify:
            return False
        needed = _MARGIN * max(residual, FLOAT32_ERROR * norm) / roles_apart
        return self._gaps.stand_apart(np.asarray(symbols, np.intp), needed)

    def verifies(self, book: Codebook, bindings: Numbered, residual: float, norm: float) -> bool:
        """Like `proves`, and the roles too must tell the bindings apart."""
        positions, symbols = bindings
        if not self.proves(symbols, residual, norm) or not book.positions.distinct(positions):
            return False
        if self._scheme.has_weights:
            apart = float(book.weights(book.positions.roles(positions)).min(initial=1))
        elif self._pseudorandom:
            return True
        else:
            apart = separation(book, positions)
        return apart > 0 and self.proves(symbols, residual, norm, apart)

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
