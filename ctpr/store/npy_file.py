"""A plain .npy array, with the codec in a file beside it."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from ctpr._old_pickles import moved_from
from ctpr.arrays import check_finite
from ctpr.codec import Codec
from ctpr.encoding import codec_file
from ctpr.errors import StoreError, TensorError
from ctpr.interfaces import Array
from ctpr.io.atomic import resolved, staged_together, whereabouts
from ctpr.store.arrays import Layout, TensorFile, stamp_of

__getattr__ = moved_from(__name__)

# The tag follows the numbers, where numpy does not look. So `np.save` over the file drops it.
_TAG_PREFIX = b"\nctpr array_tag "
_TAG_LENGTH = 64


def is_npy(path: Path) -> bool:
    return path.suffix.lower() == ".npy"


def codec_beside(path: Path) -> Path:
    return path.with_suffix(".codec.json")


class NpyFile(TensorFile):
    def mapped(self) -> Any:
        """Mapped anew for each use, since pages stay in memory for as long as a map does."""
        try:
            array = np.lib.format.open_memmap(self.path, mode="r")
        except (OSError, EOFError, SyntaxError, TokenError, *codec_file.MALFORMED) as error:
            cause = getattr(error, "strerror", None) or f"this is not a whole .npy array ({error})"
            raise StoreError(f"{self.name}: {cause}") from None
        if array.dtype.kind not in "fiu":
            raise TensorError(f"{self.name}: it holds {array.dtype}, not real numbers")
        if array.shape == self.shape:
            return array[None]
        if array.shape[1:] not in (self.shape, (self.shape[0] * self.shape[1],)):
            raise TensorError(
                f"{self.name}: its shape is {array.shape}, and the codec needs "
                f"(count, {self.shape[0]}, {self.shape[1]})"
            )
        return array

    def read(self, start: int, stop: int) -> Array:
        try:
            tensors = np.array(self.mapped()[start:stop]).reshape(-1, *self.shape)
        finally:
            self.check_not_replaced()
        for index, tensor in enumerate(tensors, start):
            check_finite(tensor, f"{self.name}: tensor {index}")
        return tensors

    def check_not_replaced(self) -> None:
        if not self._is_as_stamped(self.path):
            raise self._replaced() from None

    def tag(self) -> str | None:
        """What ties the array to its codec file, if ctpr wrote it."""
        array = self.mapped()
        with self.path.open("rb") as stream:
            stream.seek(array.offset + array.nbytes)
            if stream.read(len(_TAG_PREFIX)) != _TAG_PREFIX:
                return None
            return stream.read(_TAG_LENGTH).decode("ascii", "replace")

    def write(self, start: int, tensors: Array) -> None:
        # Not through the map, where a full disk would be a crash instead of an error.
        array = self.mapped()
        with self.path.open("r+b") as stream:
            stream.seek(array.offset + start * array.strides[0])
            stream.write(np.ascontiguousarray(tensors, array.dtype).data)


@contextmanager
def create(
    path: Path, codec: Codec, format: str | None, layout: Layout, overwrite: bool
) -> Iterator[NpyFile]:
    """Yield the array to fill, and later to read. The two files appear only if all goes well."""
    data = codec_file.to_data(codec.scheme) | {"format": format}
    tag = codec_file.checksum(data)
    text = codec_file.to_text(codec_file.with_checksum(data | {"array_tag": tag}))
    with staged_together([path, codec_beside(path)], overwrite) as [stage, codec_stage]:
        np.lib.format.open_memmap(stage, "w+", layout.dtype, (layout.count, *layout.shape))
        tensors = NpyFile(stage, str(path), layout.count, layout.shape, format)
        yield tensors
        with stage.open("ab") as stream:
            stream.write(_TAG_PREFIX + tag.encode())
        codec_stage.write_text(text, encoding="utf-8")
        tensors.path, tensors.stamp = resolved(path), stamp_of(stage)


def open_array(
    path: Path, codec: Codec | Path | None, components: Mapping[str, Any]
) -> tuple[Codec, NpyFile]:
    real, beside = resolved(path), codec_beside(path)
    try:
        stamp = stamp_of(real)
    except OSError as error:
        cause = "no such file" if isinstance(error, FileNotFoundError) else error.strerror
        raise StoreError(f"{path}: {cause}") from None
    format = data_beside = None
    if not isinstance(codec, Codec):
        if codec is None and not resolved(beside).exists():
            raise StoreError(f"{path}: name its codec with --codec")
        source = codec or beside
        data = codec_file.read_json(source)
        codec = Codec(codec_file.from_data(data, str(source), components))
        format = data["format"] if isinstance(data.get("format"), str) else None
        data_beside = data if resolved(source) == resolved(beside) else None
    tensors = NpyFile(real, str(path), 0, codec.shape, format, stamp)
    try:
        tensors.count, tag = len(tensors.mapped()), tensors.tag()
    finally:
        tensors.check_not_replaced()
    if tag and data_beside and not _belong_together(tag, data_beside):
        raise StoreError(
            f"{path} was not written with {beside}; name the codec that it was, with --codec"
            + whereabouts(path)
        )
    return codec, tensors


def _belong_together(tag: str, data: Any) -> bool:
    # A codec file with no tag was put there on purpose, by `Codec.save`, unless it is too old.
    return bool(data["format_version"] > 1 and data.get("array_tag", tag) == tag)
