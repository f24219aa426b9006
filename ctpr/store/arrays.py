"""What the two kinds of array on disk have in common."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import attrs
import numpy as np

from ctpr.codec import Codec
from ctpr.errors import CtprError, quoted
from ctpr.interfaces import Array

DTYPES = ("float32", "float16")

_CHUNK_BYTES = 2**20


class TensorFile(Protocol):
    """Pickles as a path, so that each worker can open it for itself."""

    path: Path
    """While it is being written, this is in a hidden folder that goes when the writing ends."""

    def read(self, start: int, stop: int) -> Array: ...

    def write(self, start: int, tensors: Array) -> None: ...


@attrs.frozen
class Layout:
    count: int
    shape: tuple[int, int]
    dtype: str

    @property
    def chunk(self) -> int:
        """Tensors in a chunk. Writers that start at multiples of this never share a file."""
        size = self.shape[0] * self.shape[1] * np.dtype(self.dtype).itemsize
        return max(1, min(_CHUNK_BYTES // size, 1024, self.count))


@attrs.frozen
class Contents:
    codec: Codec
    format: str | None
    """The format that the values were read from, with its settings."""
    count: int
    tensors: TensorFile


def checked_dtype(dtype: Any) -> str:
    try:
        name = np.dtype(dtype).name
    except (TypeError, ValueError, SyntaxError):
        name = None
    if name is None or name not in DTYPES:
        raise CtprError(f"dtype must be {' or '.join(DTYPES)}, not {quoted(dtype)}")
    return name


def read_blocks(file: TensorFile, start: int, stop: int, size: int) -> Iterator[Array]:
    for first in range(start, stop, size):
        yield file.read(first, min(first + size, stop))
