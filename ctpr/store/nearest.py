"""The most similar tensors to each of some queries, in one pass."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ctpr.arrays import as_tensor, check_finite
from ctpr.errors import CtprError, TensorError, quoted
from ctpr.interfaces import Array

Matches: TypeAlias = list[tuple[int, float]]

_QUERIES_AT_ONCE = 256  # of which a float64 copy is small
_TINY = np.finfo(float).tiny  # so that a tensor of zeros is like nothing


def as_queries(given: Any, shape: tuple[int, int]) -> tuple[Array, Array, bool]:
    """Flat rows of unit length, the lengths that they had, and whether they came as a batch."""
    try:
        tensors, is_batch = [as_tensor(given, shape)], False
    except TensorError as error:
        try:
            tensors, is_batch = [as_tensor(each, shape) for each in given], True
        except (TensorError, TypeError):
            raise error from None
    queries = np.empty((len(tensors), shape[0] * shape[1]), np.float32)
    lengths = np.empty((len(tensors), 1))
    for index, tensor in enumerate(tensors):
        check_finite(tensor, f"tensor {index}" if is_batch else "the tensor")
        queries[index], lengths[index] = _unit_rows(tensor[None])
    return queries, lengths, is_batch


def best_matches(
    queries: Array, lengths: Array, blocks: Iterable[Array], k: int, metric: str
) -> list[Matches]:
    """Best first, and among equals the earliest."""
    if metric not in ("cosine", "tanimoto"):
        raise CtprError(f"the metric is cosine or tanimoto, not {quoted(metric)}")
    indices, scores = np.empty((len(queries), 0), int), np.empty((len(queries), 0), np.float32)
    start = 0
    for block in blocks:
        # In float64, or copies of a tensor would differ by where they stand in the block.
        (rows, row_lengths), new = (
            _unit_rows(block),
            np.empty((len(queries), len(block)), np.float32),
        )
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            some = slice(first, first + _QUERIES_AT_ONCE)
            found = (queries[some].astype(float) @ rows.T).clip(-1, 1)
            if metric == "tanimoto":
                found *= lengths[some] * row_lengths.T
                found /= (lengths[some] ** 2 + row_lengths.T**2 - found).clip(_TINY)
            new[some] = found
        indices = np.hstack([indices, np.broadcast_to(start + np.arange(len(block)), new.shape)])
        scores, start = np.hstack([scores, new]), start + len(block)
        if scores.shape[1] > 2 * k:
            indices, scores = _best(indices, scores, k)
    indices, scores = _best(indices, scores, k)
    pairs = zip(indices.tolist(), scores.tolist(), strict=True)
    return [list(zip(*pair, strict=True)) for pair in pairs]


def _best(indices: Array, scores: Array, k: int) -> tuple[Array, Array]:
    order = np.argsort(-scores, axis=1, kind="stable")[:, : max(k, 0)]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(scores, order, 1)


def _unit_rows(tensors: Array) -> tuple[Array, Array]:
    """The rows at unit length, and a column of the lengths that they had."""
    rows = tensors.reshape(len(tensors), -1).astype(float)
    lengths = np.sqrt(np.vecdot(rows, rows))[:, None]
    rows /= lengths.clip(_TINY)
    return rows, lengths
