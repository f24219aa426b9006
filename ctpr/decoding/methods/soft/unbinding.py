"""Unbinds along the directions that avoid the positions still in doubt.

Shapes: k candidate positions, d numbers in a filler, n columns in the tensor.
"""

import numpy as np

from ctpr.decoding.matching import MIN_NOISE
from ctpr.encoding.codebook import Codebook
from ctpr.interfaces import Array

_LEAST_UNEXPLAINED = 0.05  # of the residual, since the variances are overconfident
_NEGLIGIBLE = 0.01  # of the white noise: a variance below this need not be steered around
_GENERAL_WORK = 200  # for each number of a binding that is no outer product, as by an FFT


class Unbinder:
    """The linear filter of least mean square error, given each candidate's mean and variance."""

    def __init__(
        self, book: Codebook, tensor: Array, positions: Array, mean: Array, variance: Array
    ) -> None:
        self._book, self._binder = book, book.scheme.outer_binder
        roles = book.positions.roles(positions)
        self.residual = tensor - book.bind(mean, roles)
        self.energy = float(np.vdot(self.residual, self.residual))
        self.work_for_each = 4 * tensor.size + 4 * tensor.shape[1] * min(len(mean), tensor.shape[1])
        """In multiplications, for each position that is read."""
        if self._binder is None:
            self.work_for_each += _GENERAL_WORK * tensor.size
            return
        d, n = tensor.shape
        row_energy = self.energy / d
        unexplained = max(row_energy - variance.sum(), _LEAST_UNEXPLAINED * row_energy)
        self._floor = unexplained / n + MIN_NOISE / 10
        # A row of the residual has the covariance doubts.T @ doubts + floor I.
        doubts = self._binder.factors(roles, n)[1] * np.sqrt(variance, dtype=np.float64)[:, None]
        doubts = doubts[variance > _NEGLIGIBLE * self._floor]
        self._doubts = doubts if len(doubts) < n / 2 else None
        system = doubts.T @ doubts if self._doubts is None else doubts @ doubts.T
        system.flat[:: len(system) + 1] += self._floor
        self._inverse = np.linalg.inv(system)

    def read(self, positions: Array, variance: Array | float) -> tuple[Array, Array]:
        """What is left at each position (k, d), and the noise (k,) that the others add to it."""
        roles = self._book.positions.roles(positions)
        if self._binder is None:
            noise = np.full(
                len(roles), max(self.energy / self.residual.size, MIN_NOISE), np.float32
            )
            return self._book.unbind(self.residual, roles), noise
        signs, axes = self._binder.factors(roles, self.residual.shape[1])
        if self._doubts is None:
            filters = axes @ self._inverse
        else:  # Woodbury's identity, which solves the smaller system
            filters = (axes - axes @ self._doubts.T @ self._inverse @ self._doubts) / self._floor
        gain = np.einsum("kn,kn->k", filters, axes)
        left = (filters / gain[:, None]).astype(np.float32) @ self.residual.T
        noise = np.maximum(1 / gain - variance, MIN_NOISE).astype(np.float32)
        return left if signs is None else left * signs, noise
