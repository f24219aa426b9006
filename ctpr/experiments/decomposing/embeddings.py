"""Reads and checks the vectors that are to be explained, and leaves out the few loud ones.

A loud vector is so much longer than the rest that a squared error would see nothing else.
"""

import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from ctpr import limits
from ctpr._util import counted
from ctpr.arrays import is_torch, to_numpy
from ctpr.encoding.arguments import label_of
from ctpr.encoding.fitting import vectors_of
from ctpr.encoding.scheme import Scheme
from ctpr.errors import InputError, TensorError, VocabularyError, quoted
from ctpr.experiments.decomposing.samples import BoundValues, select
from ctpr.interfaces import Array
from ctpr.io.word_vectors import checked_vector
from ctpr.jobs.selection import Selection

_NAME = "the embeddings"
_ROWS_AT_ONCE = 1024  # a float64 copy of so many is small, and their median is near enough
_FAR = 3  # times the upper quartile, where lengths hardly vary: no bell curve reaches it
_SPREADS = 2  # interquartile ratios further out, so that a heavy tail keeps its end
_CHANCE = 1e-3  # that any label is mostly in loud values by luck


def opened(embeddings: Any, name: str = _NAME) -> tuple[str, Any]:
    """What to call the embeddings, and the embeddings themselves in place of a path."""
    if not isinstance(embeddings, str | os.PathLike):
        return name, embeddings
    path = os.fspath(embeddings)
    try:
        return path, np.lib.format.open_memmap(path, mode="r")
    except (OSError, EOFError, SyntaxError, TokenError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"this is not a whole .npy array ({error})"
        raise InputError(cause, path=path) from None


def checked_embeddings(embeddings: Any, count: int | None, name: str = _NAME) -> Array:
    """A finite array with `count` rows, from an array, torch tensors or a .npy file's path."""
    name, embeddings = opened(embeddings, name)
    array = to_numpy(embeddings, name)
    if array.dtype.kind not in "fiub":
        raise TensorError(f"{name}: the array holds {array.dtype}, not real numbers")
    if array.ndim < 2 or 0 in array.shape[1:]:
        rows = "rows" if count is None else count
        raise TensorError(f"{name}: the shape is {array.shape}, and must be ({rows}, length)")
    if count is not None and len(array) != count:
        raise TensorError(
            f"{name}: {counted(len(array), 'row')} for {counted(count, 'structure')}. "
            "Give one row for each structure, whatever its size, and none for a record that was "
            "skipped"
        )
    bad_rows = np.flatnonzero(~np.isfinite(array).all(axis=tuple(range(1, array.ndim))))
    if len(bad_rows):
        kind = "NaN" if np.isnan(array[bad_rows[0]]).any() else "an infinity"
        raise TensorError(f"{name}: row {bad_rows[0]} (counted from 0) holds {kind}")
    return array


class Targets(NamedTuple):
    """Vectors that are centred, and scaled as a whole to unit variance. Neither changes an R²."""

    array: Array  # (rows, width), in float32
    mean: Array
    scale: float

    @classmethod
    def of(cls, vectors: Array) -> "Targets":
        low, high = vectors.min(axis=0).astype(float), vectors.max(axis=0).astype(float)
        # Halves cannot overflow, and the middle leaves a constant column exactly zero.
        middle, reach = low / 2 + high / 2, float((high / 2 - low / 2).max())
        if not reach:
            raise TensorError("the embeddings are all the same, so there is nothing to explain")
        array = np.empty((len(vectors), middle.size), np.float32)
        for start in range(0, len(array), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            array[rows] = ((vectors[rows] - middle) / reach).reshape(-1, middle.size)
        mean = array.mean(axis=0, dtype=float).astype(np.float32)
        array -= mean
        spread = float(np.sqrt(np.einsum("ij,ij->i", array, array).mean(dtype=float) / len(mean)))
        array /= spread
        return cls(array, middle + reach * mean.reshape(middle.shape).astype(float), reach * spread)


def as_given(embeddings: Any, array: Array) -> Any:
    """One torch tensor if the embeddings were that or a list of them, or else their array."""
    if isinstance(embeddings, list | tuple) and embeddings and all(map(is_torch, embeddings)):
        import torch

        return torch.stack(embeddings)
    return embeddings if is_torch(embeddings) else array


def empty_like(given: Any) -> Any:
    """An array or torch tensor with nothing but the floating type and the device of another."""
    if isinstance(given, list | tuple) and given:
        given = given[0]
    if is_torch(given):
        return given.new_empty(0) if given.is_floating_point() else given.new_empty(0).float()
    dtype = np.asarray(given).dtype
    return np.empty(0, dtype if dtype.kind == "f" else float)


def converted(array: Array, like: Any) -> Any:
    """The array with the floating type of `like`, and as a tensor on its device if it is one."""
    like = empty_like(like)
    return like.new_tensor(array) if is_torch(like) else array.astype(like.dtype)


def rows_of(layer: Any, kept: Array) -> Array:
    """Those rows, which are not copied if they are all."""
    array = to_numpy(layer)
    return array[kept] if len(kept) < len(array) else array


def usable_rows(
    scheme: Scheme, values: Sequence[Any], layers: Iterable[Any], selection: Selection
) -> tuple[Array, Array, list[int]]:
    """What `select` gives, without the rows that are loud in any layer; and those rows' indices."""
    kept, groups = select(values, scheme.structure, selection)
    bindings = BoundValues.of(scheme, [values[index] for index in kept])
    is_loud = loud_rows((rows_of(layer, kept) for layer in layers), bindings, groups)
    if left_out := kept[is_loud].tolist():
        logging.getLogger("ctpr").warning(
            "left out %s far louder than the rest, such as row %d (counted from 0)",
            counted(len(left_out), "row"),
            left_out[0],
        )
        kept = kept[~is_loud]
        _, groups = select([values[index] for index in kept], scheme.structure, selection)
    return kept, groups, left_out


def loud_rows(layers: Iterable[Array], bindings: BoundValues, groups: Array) -> Array:
    """Whether each row, in any layer, is louder than its value's size and labels account for."""
    firsts = np.unique(groups, return_index=True)[1]  # copies of a value have one vote
    shares = bindings.sizes / max(np.median(bindings.sizes[firsts]), 1)
    is_loud = np.zeros(len(groups), bool)
    for layer in layers:
        distances = _distances(layer, firsts, shares)
        is_far = distances > _fence(distances[firsts]) * shares.clip(1)
        is_loud |= is_far & ~_has_loud_label(bindings, firsts, is_far)
    return is_loud


def _fence(lengths: Array) -> float:
    """The length past which one is far longer than these. It is Tukey's fence, in logarithms."""
    low, high = np.quantile(lengths, [0.25, 0.75])
    return float(_FAR * high * (high / low) ** _SPREADS) if low else np.inf


def _distances(layer: Array, firsts: Array, shares: Array) -> Array:
    """From the median row, or if that is nearer, from what a sum of that size would make of it."""
    sample = layer[firsts[:: 1 + len(firsts) // _ROWS_AT_ONCE]].astype(float)
    centre, distances = np.median(sample, axis=0).ravel(), np.empty(len(layer))
    unit = np.median(np.abs(sample).reshape(len(sample), -1).max(axis=1)) or 1
    for start in range(0, len(layer), _ROWS_AT_ONCE):
        some = slice(start, start + _ROWS_AT_ONCE)
        rows = layer[some].reshape(-1, len(centre))
        with np.errstate(over="ignore"):  # in this unit, only a loud row can overflow
            gaps = [(rows - each) / unit for each in (centre, shares[some, None] * centre)]
            distances[some] = np.minimum(*(np.linalg.norm(each, axis=1) for each in gaps))
    return distances


def _has_loud_label(bindings: BoundValues, firsts: Array, is_far: Array) -> Array:
    """Whether each value has a label whose values are mostly far, as a long filler makes them."""
    places = bindings.owners, bindings.fillers
    shape = len(is_far), len(bindings.labels)
    has = sparse.csr_array((np.ones(len(places[0]), bool), places), shape)
    far, uses = has[firsts[is_far[firsts]]].sum(axis=0), has[firsts].sum(axis=0)
    # One far value proves nothing: every label in it has that one.
    luck = stats.binom.sf(far - 2, (uses - 1).clip(0), is_far[firsts].mean()) * len(uses)
    return np.asarray(has @ ((2 * far > uses) & (luck < _CHANCE)))


def pretrained(scheme: Scheme, vectors: Any, bindings: BoundValues) -> dict[str, Array]:
    """The vectors of the values' labels, and of any others that a mapping has.

    They keep their lengths and angles but for one scale, and are turned to their principal axes,
    along which the fit converges soonest.
    """
    if vectors is None:
        return {}
    keys = vectors if isinstance(vectors, Mapping) else ()
    wanted = {*bindings.labels, *(label_of(scheme.structure, key) for key in keys)}
    found = vectors_of(scheme, vectors, wanted, checked_vector)
    if len(lengths := {len(vector) for vector in found.values()}) > 1:
        raise VocabularyError(f"the vectors must have one length, not {quoted(sorted(lengths))}")
    limits.check("the size of the vectors", len(found) * sum(lengths), limits.MAX_TABLE_NUMBERS)
    found = _without_loud(found)
    counts = zip(bindings.labels, np.bincount(bindings.fillers), strict=True)
    used = [(found[label], count) for label, count in counts if label in found]
    if not any(vector.any() for vector, _ in used):
        raise VocabularyError("none of the values' labels has a vector")
    rows, uses = (np.array(each, float) for each in zip(*used, strict=True))
    variances, axes = np.linalg.eigh((rows.T * uses) @ rows / uses.sum())
    turn = (axes / np.sqrt(variances.sum())).astype(np.float32)
    return {label: found[label] @ turn for label in sorted(found)}


def _without_loud(vectors: dict[str, Array]) -> dict[str, Array]:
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
