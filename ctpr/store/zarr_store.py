"""A Zarr group with the tensors in an array, and the codec in its attributes."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

import attrs
import numpy as np
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec
from zarr.storage import LocalStore

from ctpr import limits
from ctpr._old_pickles import moved_from
from ctpr.codec import Codec
from ctpr.encoding import codec_file
from ctpr.errors import CtprError, PluginError, StoreError, TensorError, quoted
from ctpr.interfaces import Array
from ctpr.io.atomic import refuse_read_only, resolved, staged
from ctpr.store.arrays import DTYPES, Layout, TensorFile, stamp_of

__getattr__ = moved_from(__name__)

_ARRAY = "tensors"
_METADATA = "zarr.json"
_CRC_BYTES = 4

_OWN_FILE = re.compile(r"(tensors/)?zarr\.json|tensors/c/\d+/0/0")
_FILE_MANAGERS_LITTER = {".DS_Store", "Thumbs.db"}

# Users may add attributes of their own, so the checksum covers only what ctpr reads.
_CHECKED_ATTRIBUTES = ("format_version", "count", "format", "codec", "chunk_checksums")
_CHECKED_OF_ARRAY = ("shape", "data_type", "chunk_grid", "chunk_key_encoding", "codecs")


@attrs.define
class ZarrFile(TensorFile):
    # A store has neither of these while it is being written, nor in format version 1.
    checksum: str | None = None
    chunk_checksums: bytes | None = attrs.field(default=None, repr=False)
    _opened: Any = attrs.field(default=None, init=False, eq=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return ZarrFile, tuple(self.as_data().values())

    def _array(self, mode: Literal["r", "r+"] = "r") -> Any:
        if self._opened is None:
            store = LocalStore(self.path, read_only=mode == "r")
            self._opened = zarr.open_array(store, path=_ARRAY, mode=mode, zarr_format=3)
        return self._opened

    def read(self, start: int, stop: int) -> Array:
        self._check_not_replaced()  # before Zarr acts on metadata that nobody has checked
        try:
            array = self._array()
            chunk = array.chunks[0]
            tensors = np.empty((stop - start, *array.shape[1:]), array.dtype)
            # Chunk by chunk, so that a failure leaves no read in flight for asyncio to warn of.
            for index in range(start // chunk, -(-stop // chunk)):
                first, end = max(start, index * chunk), min(stop, (index + 1) * chunk)
                tensors[first - start : end - start] = self._read_chunk(index, first, end)
        except (OSError, *codec_file.MALFORMED) as error:
            raise StoreError(f"{self.name}: its array is damaged ({quoted(error)})") from error
        finally:
            self._check_not_replaced()
        return tensors

    def _read_chunk(self, index: int, start: int, stop: int) -> Array:
        place = f"{self.name}: the chunk with tensor {start}"
        try:
            tensors = self._array()[start:stop]
        except (OSError, *codec_file.MALFORMED) as error:
            cause = "a checksum does not match" if "checksum" in str(error) else quoted(error)
            raise StoreError(f"{place} is damaged ({cause})") from error
        # Zarr reads a missing chunk as the fill value.
        if np.isnan(tensors[:, 0, 0]).any():
            raise StoreError(f"{place} is missing")
        if self.chunk_checksums is not None:
            listed = self.chunk_checksums[index * _CRC_BYTES : (index + 1) * _CRC_BYTES]
            if _chunk_checksum(self.path, index) != listed:
                raise StoreError(
                    f"{place} is not the one that was written there "
                    "(its checksum is not the one that the store lists)"
                )
        return tensors

    def _check_not_replaced(self) -> None:
        metadata = self.path / _METADATA
        if self._is_as_stamped(metadata):
            return
        # Where there is a checksum, a file that was only touched can be told from another.
        with suppress(OSError, *codec_file.MALFORMED):
            stamp = stamp_of(metadata)
            if _json(metadata)["attributes"]["checksum"] == self.checksum:
                self.stamp = stamp
                return
        raise self._replaced() from None

    def write(self, start: int, tensors: Array) -> None:
        # Zarr writes in the background. Leaving this block waits for it, even on Ctrl-C, so that
        # the folder is not cleared away under a write.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(self._write, start, tensors).result()

    def _write(self, start: int, tensors: Array) -> None:
        array = self._array("r+")
        # Chunk by chunk, so that a failure leaves no write in flight.
        chunk = array.chunks[0]
        for first in range(0, len(tensors), chunk):
            part = tensors[first : first + chunk]
            array[start + first : start + first + len(part)] = part


def is_store(path: Path) -> bool:
    try:
        return "codec" in _json(path / _METADATA)["attributes"]
    except (OSError, *codec_file.MALFORMED):
        return False


def check_target(path: Path) -> None:
    """Refuse to replace anything but a store that holds only its own files."""
    if not resolved(path).exists():
        return
    if not (path.is_dir() and not any(path.iterdir())) and not is_store(path):
        raise StoreError(f"{path} exists and is not a ctpr store, so it will not be replaced")
    refuse_read_only(path / _METADATA)
    _refuse_foreign_files(path)


def _refuse_foreign_files(path: Path) -> None:
    for folder, subfolders, files in os.walk(path):
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in sorted({*files, *links} - _FILE_MANAGERS_LITTER):
            inside = Path(folder, name).relative_to(path).as_posix()
            if not _OWN_FILE.fullmatch(inside):
                raise StoreError(
                    f"{path} holds {quoted(inside)}, which is no part of a store and would be "
                    "deleted with it; move that away first"
                )


@contextmanager
def create(
    path: Path, codec: Codec, format: str | None, layout: Layout, overwrite: bool
) -> Iterator[ZarrFile]:
    """Yield the array to fill, and later to read. The store appears only if all goes well."""
    limits.check("the number of tensors", layout.count, limits.MAX_STORE_COUNT)
    codec_data = codec_file.to_data(codec.scheme)
    with staged(path, overwrite) as stage:
        zarr.create_array(
            LocalStore(stage / _ARRAY),
            shape=(layout.count, *layout.shape),
            chunks=(layout.chunk, *layout.shape),
            dtype=layout.dtype,
            fill_value=np.nan,
            serializer=BytesCodec(endian="little"),
            compressors=[Crc32cCodec()],
            zarr_format=3,
            dimension_names=("tensor", "filler", "role"),  # which xarray needs
        )
        tensors = ZarrFile(stage, str(path), layout.count, layout.shape, format)
        yield tensors
        _check_chunks(stage, layout.count, layout.chunk, str(path))
        indexes = range(-(-layout.count // layout.chunk))
        chunk_checksums = b"".join(_chunk_checksum(stage, index) for index in indexes)
        # Written last, so that what a killed writer leaves does not open as a store.
        attributes: dict[str, Any] = {
            "format_version": codec_file.FORMAT_VERSION,
            "count": layout.count,
            "format": format,
            "codec": codec_data,
            "chunk_checksums": chunk_checksums.hex(),
        }
        array = _json(stage / _ARRAY / _METADATA)
        checksum = attributes["checksum"] = _checksum(attributes, array)
        # xarray warns where the array's metadata is not repeated, and Zarr warns as it repeats it.
        repeated = {"kind": "inline", "must_understand": False, "metadata": {_ARRAY: array}}
        group = {"zarr_format": 3, "node_type": "group", "consolidated_metadata": repeated}
        text = json.dumps(group | {"attributes": attributes}, indent=2)
        (stage / _METADATA).write_text(text, encoding="utf-8")
        tensors.path, tensors.stamp = resolved(path), stamp_of(stage / _METADATA)
        tensors.checksum, tensors.chunk_checksums = checksum, chunk_checksums
        tensors._opened = None  # it was opened in the stage
        _refuse_foreign_files(path)  # some may have come meanwhile


def _chunk_file(folder: Path, index: int) -> Path:
    return folder / _ARRAY / "c" / str(index) / "0" / "0"


def _chunk_checksum(folder: Path, index: int) -> bytes:
    """The crc32c that ends a chunk's file. Zarr checks the numbers against it."""
    with _chunk_file(folder, index).open("rb") as stream:
        stream.seek(-_CRC_BYTES, os.SEEK_END)
        return stream.read()


def _checksum(attributes: Any, array: Any) -> str:
    checked = {key: attributes.get(key) for key in _CHECKED_ATTRIBUTES}
    return codec_file.checksum(checked | {key: array.get(key) for key in _CHECKED_OF_ARRAY})


def _checksums(attributes: Any, array: Any) -> tuple[str | None, bytes | None]:
    """That of the metadata, once it is found to match, and those of the chunks."""
    if attributes["format_version"] == 1:
        if "chunk_checksums" in attributes or attributes["codec"]["format_version"] != 1:
            raise StoreError("it claims format version 1 but has parts of a later one")
        return None, None
    if attributes.get("checksum") != _checksum(attributes, array):
        raise StoreError("its metadata was edited or is damaged (its checksum does not match)")
    return attributes["checksum"], bytes.fromhex(attributes["chunk_checksums"])


def _check_chunks(folder: Path, count: int, chunk: int, name: str) -> None:
    for index in range(-(-count // chunk)):
        if not _chunk_file(folder, index).is_file():
            raise StoreError(f"{name}: the chunk with tensor {index * chunk} is missing")


def open_store(
    path: Path, codec: Codec | None, components: Mapping[str, Any]
) -> tuple[Codec, ZarrFile]:
    """With a `codec`, the saved one is not rebuilt, so its plugins are not needed."""
    name, real = str(path), resolved(path)
    if os.path.isfile(path):  # noqa: PTH113 (this one never raises)
        raise StoreError(
            f"{name}: this is not a ctpr store, which is a folder or a .npy file. "
            "Open a codec file with Codec.load, and a file of values with ctpr.read"
        )
    if not os.path.isfile(path / _METADATA):  # noqa: PTH113 (this one never raises)
        raise StoreError(
            f"{name}: {'this is not a ctpr store' if os.path.lexists(path) else 'no such store'}"
        )
    try:
        stamp = stamp_of(real / _METADATA)
        attributes = _json(real / _METADATA)["attributes"]
        codec_file.check_version(attributes["format_version"])
        data, count, format = attributes["codec"], attributes["count"], attributes["format"]
        array = _json(real / _ARRAY / _METADATA)
        chunk = _check_array(array, count, data)
        checksums = _checksums(attributes, array)
        if not isinstance(format, str | None):
            raise TypeError("its format is not a name")
    except PluginError:
        raise
    except CtprError as error:
        raise StoreError(f"{name}: {error}") from None
    except (OSError, *codec_file.MALFORMED) as error:
        raise StoreError(
            f"{name}: this is not a ctpr store, or it is damaged ({quoted(error)})"
        ) from None
    shape = data["filler_dim"], data["role_dim"]
    if codec is None:
        codec = Codec(codec_file.from_data(data, name, components))
    elif codec.shape != shape:
        raise TensorError(
            f"{name}: its tensors' shape is {shape}, and the codec needs {codec.shape}"
        )
    _check_chunks(path, count, chunk, name)
    return codec, ZarrFile(real, name, count, shape, format, stamp, *checksums)


def _json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8-sig"))


def _check_array(metadata: Any, count: Any, codec: Any) -> int:
    """Return the chunk length. Zarr would allocate any shape, and run any codec, that is named."""
    shape, chunks = metadata["shape"], metadata["chunk_grid"]["configuration"]["chunk_shape"]
    if not all(type(number) is int and number >= 0 for number in [count, *shape, *chunks]):
        raise TypeError("a shape is not made of whole numbers")
    limits.check("the number of tensors", shape[0], limits.MAX_STORE_COUNT)
    expected = [count, codec["filler_dim"], codec["role_dim"]]
    if shape != expected or chunks[1:] != expected[1:] or not chunks[0]:
        raise StoreError(f"its array claims the shape {quoted(shape)}, not {quoted(expected)}")
    limits.check(
        "the size of a chunk", chunks[0] * chunks[1] * chunks[2], limits.MAX_TENSOR_NUMBERS
    )
    if (
        [each["name"] for each in metadata["codecs"]] != ["bytes", "crc32c"]
        or metadata["data_type"] not in DTYPES
        or metadata["fill_value"] != "NaN"
    ):
        raise StoreError("its array is not encoded as ctpr writes it")
    return int(chunks[0])
