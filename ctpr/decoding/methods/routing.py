"""Tells whether a tensor may be an encoding, and so is worth the slow decoders' time.

A wrong "no" could lose a value, and a wrong "yes" costs only time. So each test here looks for
something that an encoding could not show, however full or noisy it is.

Shapes: k positions, d numbers in a filler, n columns in the tensor.
"""

import math
from collections.abc import Iterator

import numpy as np

from ctpr.decoding.frontier import Frontier, factors
from ctpr.decoding.leftovers import BEYOND_CHANCE
from ctpr.decoding.matching import Tier
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import Codebook
from ctpr.interfaces import Array

_PROBES = 16  # positions from the root, which are enough to show a network's errors
_PROBED_ROWS = 32  # likewise, rows of the tensor. The work grows as their square.
_DAMAGE = 0.01  # the energy at one position of a tenth of another tensor, which is no such error


def needs_more_cancelling(search: Search, scale: float) -> bool:
    """False if no intrusion is left to cancel, or if intrusion cannot explain the readings.

    `scale` is the tensor's, as estimated from its first few symbols.
    """
    book, guess, matcher = search.codebook, search.best, search.tables.matcher
    assert guess is not None
    if book.scheme.outer_binder is None:
        return search.leftover.intrudes
    if (probes := _probes(book)) is None:
        return True
    tiers = matcher.seen_tiers[:1] + matcher.unseen_tiers
    return search.leftover.intrudes and _reads_as_encoding(
        search, *probes, [1.0, guess.scale, scale], tiers
    )


def seems_unscaled(search: Search) -> bool:
    """Whether the tensor reads as an encoding of seen symbols, at a scale of 1. Doubt means no."""
    if search.codebook.scheme.outer_binder is None or not (probes := _probes(search.codebook)):
        return False
    return _reads_as_encoding(search, *probes, [1.0], search.tables.matcher.seen_tiers)


def _probes(book: Codebook) -> tuple[Array | None, Array] | None:
    """The `factors` of the first positions, unless their roles are more alike than random ones."""
    n, frontier = book.scheme.role_dim, Frontier(book.positions)
    positions: list[int] = []
    while frontier and len(positions) < _PROBES:
        positions += frontier.positions.tolist()
        frontier.follow(np.full(len(frontier.positions), book.symbols.mark_mask))
    signs, axes = factors(book, np.array(positions, np.intp)[: min(_PROBES, n // 4)])
    if len(axes) < 2 or np.abs(np.triu(axes @ axes.T, 1)).max() > BEYOND_CHANCE / math.sqrt(n):
        return None
    return signs, axes


def _reads_as_encoding(
    search: Search, signs: Array | None, axes: Array, at_scales: list[float], tiers: list[Tier]
) -> bool:
    """Whether, at one of these scales, each axis holds one filler or none, plus intrusion.

    Intrusion reaches these axes just as it does all other directions, so those give its covariance.
    A network hedges, and its errors gather at the positions that it was trained on.
    """
    tensor = search.tensor[:_PROBED_ROWS].astype(np.float64)
    scales = np.array(at_scales, np.float32)
    inverse = np.linalg.pinv(axes @ axes.T, hermitian=True)
    readings = inverse @ axes @ tensor.T
    rest, spare = tensor - readings.T @ axes, axes.shape[1] - len(axes)
    variances, directions = np.linalg.eigh(rest @ rest.T / spare)
    variances, damage = np.abs(variances), _DAMAGE * scales.astype(np.float64) ** 2
    floored = variances + damage.min() / 4  # or rounding would count as an error
    allowed = damage * (1 / floored).sum() / search.codebook.symbols.length
    # Hotelling's law: a covariance from few columns makes any other column look larger.
    shares = variances / floored
    inflation = spare / max(spare - shares.sum() - 1, 1)
    spread = math.sqrt(2 * (np.square(shares).sum() + 1) * inflation**3 / len(axes))
    most = inflation * shares.sum() + BEYOND_CHANCE * spread
    return any(
        not ((left / np.diagonal(inverse)).mean(axis=1) - allowed).min() > most
        for left in _beyond_fillers(tiers, readings, signs, directions / np.sqrt(floored), scales)
    )


def _beyond_fillers(
    tiers: list[Tier], readings: Array, flips: Array | None, whitening: Array, scales: Array
) -> Iterator[Array]:
    """(scales, k): each reading's whitened energy, less the best filler of the tiers so far."""
    d, white = len(whitening), (readings @ whitening).astype(np.float32)
    flips = np.ones((1, d)) if flips is None else flips[:, :d]
    gains = np.zeros((len(scales), len(readings)))
    for tier in tiers:
        for flip, rows in zip(flips, np.split(np.arange(len(readings)), len(flips)), strict=True):
            signs = flip if tier.signs is None else flip * tier.signs[:d]
            fillers = tier.fillers[:, :d] @ (signs[:, None] * whitening).astype(np.float32)
            products, lengths = white[rows] @ fillers.T, np.einsum("sd,sd->s", fillers, fillers)
            for gain, scale in zip(gains, scales, strict=True):
                best = 2 * scale * (products - scale / 2 * lengths).max(axis=1)
                gain[rows] = np.maximum(gain[rows], best)
        yield np.vecdot(white, white) - gains
