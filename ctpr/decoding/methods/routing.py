"""Tells `auto` whether the slow decoders could find anything that `feedback` missed.

A wrong "no" would lose a value, and a wrong "yes" costs only time. So each test here looks for
something that an encoding could not show, however full or noisy it is, and doubt means yes.

Shapes: k positions, d numbers in a filler, n columns in the tensor.
"""

import math

import numpy as np

from ctpr.decoding.frontier import Frontier, factors
from ctpr.decoding.leftovers import BEYOND_CHANCE
from ctpr.decoding.methods.greedy import estimate_sizes
from ctpr.decoding.search import Search
from ctpr.encoding.fillers import FillerTable
from ctpr.interfaces import Array

_PROBES = 16  # positions from the root, which are enough to show a network's errors
_PROBED_ROWS = 32  # likewise, rows of the tensor. The work grows as their square.
_DAMAGE = 0.01  # the energy at one position of a tenth of another tensor, which is no such error


def needs_more_cancelling(search: Search) -> bool:
    """False if no intrusion is left to cancel, or if intrusion cannot explain the readings."""
    book, guess = search.codebook, search.best
    assert guess is not None
    if book.scheme.outer_binder is None:
        return search.leftover.intrudes
    n, frontier = book.scheme.role_dim, Frontier(book.positions)
    positions: list[int] = []
    while frontier and len(positions) < _PROBES:
        positions += frontier.positions.tolist()
        frontier.follow(np.full(len(frontier.positions), book.symbols.mark_mask))
    signs, axes = factors(book, np.array(positions, np.intp)[: min(_PROBES, n // 4)])
    # Both tests take it that a role is no more like its neighbours than a random one is.
    if len(axes) < 2 or np.abs(np.triu(axes @ axes.T, 1)).max() > BEYOND_CHANCE / math.sqrt(n):
        return True
    if not search.leftover.intrudes:
        return False
    scales = np.array([1.0, guess.scale, estimate_sizes([search])[0].scale], np.float32)
    rows = search.tensor[:_PROBED_ROWS].astype(np.float64)
    return _reads_as_encoding(book.symbols, rows, signs, axes, scales)


def _reads_as_encoding(
    table: FillerTable, tensor: Array, signs: Array | None, axes: Array, scales: Array
) -> bool:
    """Whether, at one of these scales, each axis holds one filler or none, plus intrusion.

    Intrusion reaches these axes just as it does all other directions, so those give its covariance.
    A network hedges, and its errors gather at the positions that it was trained on.
    """
    inverse = np.linalg.pinv(axes @ axes.T, hermitian=True)
    readings = inverse @ axes @ tensor.T
    rest, spare = tensor - readings.T @ axes, axes.shape[1] - len(axes)
    variances, directions = np.linalg.eigh(rest @ rest.T / spare)
    variances, damage = np.abs(variances), _DAMAGE * scales.astype(np.float64) ** 2
    floored = variances + damage.min() / 4  # or rounding would count as an error
    left = _beyond_fillers(table, readings, signs, directions / np.sqrt(floored), scales)
    found = (left / np.diagonal(inverse)).mean(axis=1) - damage * (1 / floored).sum() / table.length
    # Hotelling's law: a covariance from few columns makes any other column look larger.
    shares = variances / floored
    inflation = spare / max(spare - shares.sum() - 1, 1)
    spread = math.sqrt(2 * (np.square(shares).sum() + 1) * inflation**3 / len(axes))
    return not found.min() > inflation * shares.sum() + BEYOND_CHANCE * spread


def _beyond_fillers(
    table: FillerTable, readings: Array, flips: Array | None, whitening: Array, scales: Array
) -> Array:
    """(scales, k): the whitened energy of each reading, less the best filler at each scale."""
    d, white = len(whitening), (readings @ whitening).astype(np.float32)
    flips = np.ones((1, d)) if flips is None else flips[:, :d]
    gains = np.zeros((len(scales), len(readings)))
    for flip, rows in zip(flips, np.split(np.arange(len(readings)), len(flips)), strict=True):
        for signs in table.signs[:, :d] * flip:
            fillers = table.label_vectors[:, :d] @ (signs[:, None] * whitening).astype(np.float32)
            products, lengths = white[rows] @ fillers.T, np.vecdot(fillers, fillers)
            for gain, scale in zip(gains, scales, strict=True):
                best = (2 * scale * products - scale**2 * lengths).max(axis=1)
                gain[rows] = np.maximum(gain[rows], best)
    return np.vecdot(white, white) - gains
