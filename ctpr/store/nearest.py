"""The most similar tensors to each of some queries, in one pass."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from ctpr.arrays import as_tensor, check_finite
from ctpr.errors import TensorError
from ctpr.interfaces import Array

Matches: TypeAlias = list[tuple[int, float]]

_QUERIES_AT_ONCE = 256  # of which a float64 copy is small


def as_queries(given: Any, shape: tuple[int, int]) -> tuple[Array, bool]:
    """Flat rows of unit length, and whether they came as a batch."""
    try:
        tensors, is_batch = [as_tensor(given, shape)], False
    except TensorError as error:
        try:
            tensors, is_batch = [as_tensor(each, shape) for each in given], True
        except (TensorError, TypeError):
            raise error from None
    queries = np.empty((len(tensors), shape[0] * shape[1]), np.float32)
    for index, tensor in enumerate(tensors):
        check_finite(tensor, f"tensor {index}" if is_batch else "the tensor")
        queries[index] = _unit_rows(tensor[None])
    return queries, is_batch


def best_matches(queries: Array, blocks: Iterable[Array], k: int) -> list[Matches]:
    """Best first, and among equals the earliest."""
    indices, cosines = np.empty((len(queries), 0), int), np.empty((len(queries), 0), np.float32)
    start = 0
    for block in blocks:
        # In float64, or copies of a tensor would differ by where they stand in the block.
        rows, new = _unit_rows(block), np.empty((len(queries), len(block)), np.float32)
        for first in range(0, len(queries), _QUERIES_AT_ONCE):
            some = slice(first, first + _QUERIES_AT_ONCE)
            new[some] = (queries[some].astype(float) @ rows.T).clip(-1, 1)
        indices = np.hstack([indices, np.broadcast_to(start + np.arange(len(block)), new.shape)])
        cosines, start = np.hstack([cosines, new]), start + len(block)
        if cosines.shape[1] > 2 * k:
            indices, cosines = _best(indices, cosines, k)
    indices, cosines = _best(indices, cosines, k)
    pairs = zip(indices.tolist(), cosines.tolist(), strict=True)
    return [list(zip(*pair, strict=True)) for pair in pairs]


def _best(indices: Array, cosines: Array, k: int) -> tuple[Array, Array]:
    order = np.argsort(-cosines, axis=1, kind="stable")[:, : max(k, 0)]
    return np.take_along_axis(indices, order, 1), np.take_along_axis(cosines, order, 1)


def _unit_rows(tensors: Array) -> Array:
    rows = tensors.reshape(len(tensors), -1).astype(float)
    rows /= np.sqrt(np.vecdot(rows, rows)).clip(np.finfo(float).tiny)[:, None]
    return rows
