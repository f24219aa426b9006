"""Reads and checks the vectors that are to be explained."""

import os
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np

from ctpr._util import counted
from ctpr.arrays import is_torch, to_numpy
from ctpr.errors import InputError, TensorError
from ctpr.interfaces import Array

_NAME = "the embeddings"
_ROWS_AT_ONCE = 1024  # of which a float64 copy is small


def opened(embeddings: Any, name: str = _NAME) -> tuple[str, Any]:
    """What to call the embeddings, and the embeddings themselves in place of a path."""
    if isinstance(embeddings, str | os.PathLike):
        return os.fspath(embeddings), _read(os.fspath(embeddings))
    return name, embeddings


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


def _read(path: str) -> Any:
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except (OSError, EOFError, SyntaxError, TokenError, TypeError, ValueError) as error:
        cause = getattr(error, "strerror", None) or f"this is not a whole .npy array ({error})"
        raise InputError(cause, path=path) from None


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
