"""Repeats of one symbol intrude in step, so the noise is far stronger along its filler."""

from typing import NamedTuple

import numpy as np

from ctpr.decoding.model.lexicon import Lexicon
from ctpr.encoding.codebook import Codebook
from ctpr.interfaces import Array

_EDGE_MARGIN = 1.1  # a finite matrix of white noise overshoots the edge by a little
_DOMINANT = 0.33  # of the energy; the commonest symbol of a varied value has half that or less
_CROWDER = 0.5  # a filler with more of its length in the crowded directions is their cause
_FEW_NOVEL = 2048  # a longer tail of novel symbols is not searched for such a filler
_ROUNDING = 1e-9  # a mean variance below this is only rounding, with nothing to whiten
_LEAST_WHITE_SHARE = 0.5  # of the mean variance, so that no direction is trusted without limit
_DIMS = range(16, 601)  # with fewer it gains nothing, and with more it costs too much


class Crowding(NamedTuple):
    """The few directions in filler space where the residual is too strong to be white noise."""

    directions: Array
    """(d, few), orthonormal."""
    discounts: Array
    """(few,): how much of the evidence along each direction to set aside, from 0 to 1."""
    white_share: float
    """The noise in the other directions, relative to the mean."""
    tail_shortfalls: Array
    """For each of the lexicon's tails, the `shortfall` to expect before it is scanned."""

    def whitened(self, unbound: Array) -> Array:
        return unbound - (unbound @ self.directions * self.discounts) @ self.directions.T

    def shortfall(self, fillers: Array, signs: Array | None = None) -> Array:
        """The squared length that each filler, times any signs, loses by whitening."""
        directions = self.directions if signs is None else self.directions * signs[:, None]
        return np.square(fillers @ directions) @ self.discounts


def is_dominated(book: Codebook, tensor: Array) -> bool:
    """Whether one direction of the fillers has much of the energy, as pretrained ones always do."""
    if len(tensor) not in _DIMS or not book.scheme.rows_are_independent:
        return False
    if book.symbols.pretrained:
        return True
    variances = np.linalg.eigvalsh(tensor @ tensor.T)
    return bool(variances[-1] > _DOMINANT * variances.sum())


def find_crowding(book: Codebook, lexicon: Lexicon, residual: Array) -> Crowding | None:
    """None if the residual is white enough, or the binder is one that whitening does not suit."""
    d, n = residual.shape
    if d not in _DIMS or not book.scheme.rows_are_independent:
        return None
    variances, directions = np.linalg.eigh(residual @ residual.T)
    mean = float(variances.mean())
    # White noise stays below the edge of the Marchenko-Pastur law.
    crowded = variances > _EDGE_MARGIN * (1 + np.sqrt(d / n)) ** 2 * mean
    if not crowded.any() or mean < _ROUNDING:
        return None
    floor, excess = (
        max(float(variances[~crowded].mean()), _LEAST_WHITE_SHARE * mean),
        variances[crowded],
    )
    discounts = 1 - floor / excess
    usual = np.full(len(lexicon.tails), discounts.sum() / d, np.float32)
    crowding = Crowding(directions[:, crowded], discounts, floor / mean, usual)
    for index, tail in enumerate(lexicon.tails):
        if lexicon.table.pretrained:
            usual[index] = 1  # these crowd together, so only the hard bound holds
        elif tail.signs is None or len(tail.symbols) <= _FEW_NOVEL:
            most = crowding.shortfall(tail.fillers, tail.signs).max()
            usual[index] = most if most > _CROWDER else usual[index]
    return crowding
