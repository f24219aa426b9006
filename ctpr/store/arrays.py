"""What the two kinds of array on disk have in common."""

import platform
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np

from ctpr.errors import CtprError, StoreError, quoted
from ctpr.interfaces import Array

DTYPES = ("float32", "float16")

_CHUNK_BYTES = 2**20

Stamp: TypeAlias = tuple[str, int, int, int]
"""The host that saw a file, and the file's size, time of change in nanoseconds, and inode."""


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return platform.node(), status.st_size, status.st_mtime_ns, status.st_ino


@attrs.define
class TensorFile(ABC):
    """Tensors on disk. It holds only plain data, so that each worker opens the file for itself."""

    path: Path = attrs.field(converter=Path)
    """While it is being written, this is in a hidden folder that goes when the writing ends."""
    name: str
    """What messages call it."""
    count: int
    shape: tuple[int, int]
    format: str | None
    """The format that the values were read from, with its settings."""
    stamp: Stamp | None = None
    """Of the file as it was opened. None while it is being written."""

    @abstractmethod
    def read(self, start: int, stop: int) -> Array: ...

    @abstractmethod
    def write(self, start: int, tensors: Array) -> None: ...

    def as_data(self) -> dict[str, Any]:
        """The arguments that make it again."""
        fields = attrs.asdict(self, recurse=False, filter=lambda field, _: field.init)
        return fields | {"path": str(self.path)}

    def _is_as_stamped(self, file: Path) -> bool:
        if self.stamp is None:
            return True
        try:
            now = stamp_of(file)
        except OSError:
            return False
        host, size, modified, _ = self.stamp
        if now[0] == host:
            return now == self.stamp
        # Another machine's mount may number the files anew, and give times in whole seconds.
        return (now[1], now[2] // 10**9) == (size, modified // 10**9)

    def _replaced(self) -> StoreError:
        return StoreError(
            f"{self.name} was replaced, changed or removed while it was open; open it again"
        )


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
