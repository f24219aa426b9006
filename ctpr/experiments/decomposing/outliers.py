"""Finds the few vectors so much louder than the rest that a squared error would see only them."""

import logging
from collections.abc import Iterable

import numpy as np
from scipy import sparse, stats

from ctpr._util import counted
from ctpr.errors import quoted
from ctpr.experiments.decomposing.samples import Bindings
from ctpr.interfaces import Array

_FAR = 3  # times the upper quartile, where lengths hardly vary: no bell curve reaches it
_SPREADS = 2  # interquartile ratios further out, so that a heavy tail keeps its end
_CHANCE = 1e-3  # that any label is mostly in loud values by luck
_CENTRED_ON = 1024  # rows: their median is near enough, and a float64 copy of them is small


def _fence(lengths: Array) -> float:
    """The length past which one is far longer than these. It is Tukey's fence, in logarithms."""
    low, high = np.quantile(lengths, [0.25, 0.75])
    return float(_FAR * high * (high / low) ** _SPREADS) if low else np.inf


def loud_rows(layers: Iterable[Array], bindings: Bindings, groups: Array) -> Array:
    """Whether each row, in any layer, is louder than its value's size and labels account for."""
    firsts = np.unique(groups, return_index=True)[1]  # copies of a value have one vote
    shares = bindings.sizes / max(np.median(bindings.sizes[firsts]), 1)
    is_loud = np.zeros(len(groups), bool)
    for layer in layers:
        distances = _distances(layer, firsts, shares)
        is_far = distances > _fence(distances[firsts]) * shares.clip(1)
        is_loud |= is_far & ~_has_loud_label(bindings, firsts, is_far)
    return is_loud


def without_loud(vectors: dict[str, Array]) -> dict[str, Array]:
    """Without those far longer than the rest, of which a linear map would make loud predictions."""
    lengths = np.array([np.linalg.norm(vector.astype(float)) for vector in vectors.values()])
    fence = _fence(lengths) if vectors else np.inf
    loud = [label for label, length in zip(vectors, lengths, strict=True) if length > fence]
    if loud:
        logging.getLogger("ctpr").warning(
            "ignored %s far longer than the rest, such as that of %s",
            counted(len(loud), "vector"),
            quoted(min(loud)),
        )
    return {label: vectors[label] for label in sorted(vectors.keys() - loud)}


def reported(rows: Array) -> list[int]:
    """The indices of the rows that are left out, after a warning if there are any."""
    if len(rows):
        logging.getLogger("ctpr").warning(
            "left out %s far louder than the rest, such as row %d (counted from 0)",
            counted(len(rows), "row"),
            rows[0],
        )
    return [int(row) for row in rows]


def _distances(layer: Array, firsts: Array, shares: Array) -> Array:
    """From the median row, or if that is nearer, from what a sum of that size would make of it."""
    sample = layer[firsts[:: 1 + len(firsts) // _CENTRED_ON]].astype(float)
    centre, distances = np.median(sample, axis=0).ravel(), np.empty(len(layer))
    unit = np.median(np.abs(sample).reshape(len(sample), -1).max(axis=1)) or 1
    for start in range(0, len(layer), _CENTRED_ON):
        some = slice(start, start + _CENTRED_ON)
        rows = layer[some].reshape(-1, len(centre))
        with np.errstate(over="ignore"):  # in this unit, only a loud row can overflow
            gaps = [(rows - each) / unit for each in (centre, shares[some, None] * centre)]
            distances[some] = np.minimum(*(np.linalg.norm(each, axis=1) for each in gaps))
    return distances


def _has_loud_label(bindings: Bindings, firsts: Array, is_far: Array) -> Array:
    """Whether each value has a label whose values are mostly far, as a long filler makes them."""
    places = bindings.owners, bindings.fillers
    shape = len(is_far), len(bindings.labels)
    has = sparse.csr_array((np.ones(len(places[0]), bool), places), shape)
    far, uses = has[firsts[is_far[firsts]]].sum(axis=0), has[firsts].sum(axis=0)
    # One far value proves nothing: every label in it has that one.
    luck = stats.binom.sf(far - 2, (uses - 1).clip(0), is_far[firsts].mean()) * len(uses)
    return np.asarray(has @ ((2 * far > uses) & (luck < _CHANCE)))
