"""Many tensors on disk, with their codec."""

import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ctpr._old_pickles import upgraded_store
from ctpr._util import counted
from ctpr.codec import Codec
from ctpr.decoding.results import Result
from ctpr.encoding.arguments import iterate
from ctpr.encoding.codec_file import check_keywords
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, StoreError, quoted
from ctpr.interfaces import Array, Decoder, Format
from ctpr.io.atomic import refuse_displaced, refuse_existing, refuse_read_only, resolved
from ctpr.io.sources import PathLike
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name
from ctpr.store import npy_file, zarr_store
from ctpr.store.arrays import Layout, TensorFile, checked_dtype, read_blocks
from ctpr.store.filling import Check, MissError, Pending, fill
from ctpr.store.nearest import as_queries, best_matches


class OutOfRangeError(CtprError, IndexError):
    """An index is past the end of a store."""


class IndexTypeError(CtprError, TypeError):
    """Something is no index of a store."""


def load_codec(path: PathLike, **components: Any) -> Codec:
    """The codec in a codec file or a store."""
    refuse_displaced(Path(path))
    return (
        Store(path, **components).codec if Path(path).is_dir() else Codec.load(path, **components)
    )


def check_target(path: Path, overwrite: bool) -> None:
    """Refuse now what `create_array` would refuse after the work."""
    if not npy_file.is_npy(path):
        zarr_store.check_target(path)
    elif path.is_dir():
        raise StoreError(f"{path} is a folder")
    for file in [path, npy_file.codec_beside(path)] if npy_file.is_npy(path) else [path]:
        resolved(file)  # refuses a loop of links
        if not overwrite:
            refuse_existing(file)
        refuse_read_only(file)


def create_array(
    path: Path, codec: Codec, format: Format | None, layout: Layout, overwrite: bool
) -> AbstractContextManager[TensorFile]:
    check_target(path, overwrite)
    create = npy_file.create if npy_file.is_npy(path) else zarr_store.create
    return create(path, codec, full_name(format) if format else None, layout, overwrite)


class Store:
    """A Zarr store, or a .npy array with a codec, read lazily. Index it for tensors.

    ```
    Store.create("trees.zarr", codec, trees)
    store = Store("trees.zarr")
    tensor = store[0]
    values = [result.value for result in store.decode()]
    ```
    """

    def __init__(
        self, path: PathLike, codec: Codec | PathLike | None = None, **components: Any
    ) -> None:
        """Open a store or a .npy array.

        Args:
            path: The store's folder, or the array's file.
            codec: A codec, a codec file or another store, to use in place of the saved codec.
            components: As for `Codec.load`.

        Raises:
            StoreError: It is missing, damaged, or from a newer ctpr.
            TensorError: The tensors are not of the codec's shape.
            PluginError: A component is missing, or differs from the one that was saved.
        """
        check_keywords(components)
        self.path = Path(path)
        refuse_displaced(self.path)
        given = codec if isinstance(codec, Codec | None) else Path(codec)
        if isinstance(given, Path) and (given.is_dir() or not npy_file.is_npy(self.path)):
            given = load_codec(given, **components)
        self.codec: Codec
        self.file: TensorFile
        if npy_file.is_npy(self.path):
            self.codec, self.file = npy_file.open_array(self.path, given, components)
        else:
            assert not isinstance(given, Path)
            self.codec, self.file = zarr_store.open_store(self.path, given, components)

    @classmethod
    def create(
        cls,
        path: PathLike,
        codec: Codec,
        values: Iterable[Any],
        *,
        format: str | Format | None = None,
        dtype: Any = "float32",
        overwrite: bool = False,
        verify: bool = True,
        decoder: str | Decoder = "auto",
        effort: float = 1.0,
    ) -> "Store":
        """Encode values into a new store, or into a plain array if the path ends in .npy.

        Args:
            path: Where to write. Nothing appears there unless all goes well.
            codec: Encodes the values, and is saved with them.
            values: Any iterable. One with no length is first gathered in memory.
            format: The format that `ctpr decode` is to write.
            dtype: float32, or float16 for half the space.
            overwrite: Whether to replace an existing store.
            verify: Whether to decode each tensor, and write nothing unless all come back equal.
                A codec whose labeler looks at context is not checked.
            decoder, effort: How to decode them, as for `Codec.decode`.

        Returns:
            The store, opened.

        Raises:
            StoreError: A value does not come back, the path is taken or cannot be written, or
                the store there holds files that are not its own.
            CtprError: The dtype is another, or `Codec.encode` refuses a value.
        """
        if not isinstance(codec, Codec):
            raise CtprError("the codec comes before the values: Store.create(path, codec, values)")
        each = iterate(codec.structure, values)
        if not isinstance(values, Sized):
            each = iter(values := list(each))
        layout = Layout(len(values), codec.shape, checked_dtype(dtype))
        chosen = None if format is None else resolve("format", format)
        check = Check.of(codec, decoder, effort) if verify else None
        entries = (
            Pending(value, flatten(codec.structure, value), f"index {index}")
            for index, value in enumerate(each)
        )
        with create_array(Path(path), codec, chosen, layout, overwrite) as file:
            try:
                sum(fill(file, layout, 0, codec, entries, check))
            except MissError as miss:
                assert check
                raise check.refusal(miss, codec, layout.dtype) from None
        # Not opened by its path, where another writer's tensors may be by now.
        store = cls.__new__(cls)
        store.path, store.codec, store.file = Path(path), codec, file
        return store

    def __getstate__(self) -> dict[str, Any]:
        """The codec and plain data, so that a pickle does not depend on the inner classes."""
        return {"path": str(self.path), "codec": self.codec, "file": self.file.as_data()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded_store(state)
        self.path, self.codec = Path(state["path"]), state["codec"]
        kind = npy_file.NpyFile if npy_file.is_npy(self.path) else zarr_store.ZarrFile
        self.file = kind(**state["file"])
        # The project's folder may have moved. The stamp tells whether this is the same store.
        if self.file.stamp and not os.path.lexists(self.file.path):
            self.file.path = resolved(self.path)

    @property
    def format(self) -> str | None:
        """The format that the values were read from, if it is known."""
        return self.file.format

    def __len__(self) -> int:
        return self.file.count

    @property
    def shape(self) -> tuple[int, int, int]:
        """(count, filler_dim, role_dim)."""
        return len(self), *self.codec.shape

    @property
    def ndim(self) -> int:
        """3, for those who take a store as an array."""
        return len(self.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type that the numbers were stored in."""
        return self.file.read(0, 0).dtype

    @property
    def chunks(self) -> tuple[int, int, int]:
        """The shape of a block that is cheap to read, which keeps Dask from splitting a tensor."""
        return Layout(len(self), self.codec.shape, self.dtype.name).chunk, *self.codec.shape

    def __getitem__(self, index: Any) -> Array:
        """The tensor at an index, in the type that it was stored in, or an array of several.

        Several are chosen by a slice, a list or array of indices, or a mask of booleans. In a
        tuple, further indices choose within the tensors, as in numpy.

        Raises `IndexError` past the end, and `StoreError` for a damaged chunk, or if the store
        has been replaced since it was opened.
        """
        first, *rest = index if isinstance(index, tuple) and index else [index]
        if first is ...:
            first, rest = slice(None), [..., *rest]
        if isinstance(first, slice):
            return self._read(range(len(self))[first])[:, *rest]
        # numpy does the rest, on only the tensors that are wanted.
        numbers = self._numbers(first)
        places = np.arange(numbers.size).reshape(numbers.shape)
        chosen: Array = self._read(numbers.ravel().tolist())[places, *rest]
        return chosen

    def _read(self, numbers: Sequence[int]) -> Array:
        if not numbers:
            return self.file.read(0, 0)
        if isinstance(numbers, range) and numbers.step == 1:
            return self.file.read(numbers.start, numbers.stop)
        return np.concatenate([self.file.read(number, number + 1) for number in numbers])

    def _numbers(self, index: Any) -> Array:
        """The tensors that integers or a mask choose, counted from the first."""
        plain = index.tolist() if hasattr(index, "tolist") else index
        numbers = np.asarray(plain)
        has = f"{self.path} has {counted(len(self), 'tensor')}"
        # numpy would read a True among integers as 1.
        if numbers.dtype == bool or (numbers.ndim == 1 and bool in map(type, plain)):
            if numbers.dtype != bool or numbers.shape != (len(self),):
                raise OutOfRangeError(f"{has}: a mask needs True or False for each")
            return np.flatnonzero(numbers)
        if numbers.size and numbers.dtype.kind not in "iu":
            raise IndexTypeError(
                f"a store takes an integer, a slice, or a list of integers, not {quoted(index)}"
            )
        if (outside := numbers[(numbers < -len(self)) | (numbers >= len(self))]).size:
            raise OutOfRangeError(f"{has}, counted from 0: none is number {outside[0]}")
        return np.where(numbers < 0, numbers + len(self), numbers)

    def __repr__(self) -> str:
        rows, columns = self.codec.shape
        return f"<Store {str(self.path)!r}: {counted(len(self), 'tensor')} of {rows}×{columns}>"

    def __iter__(self) -> Iterator[Array]:
        return chain.from_iterable(self._blocks())

    def _blocks(self) -> Iterator[Array]:
        return read_blocks(self.file, 0, len(self), self.codec.scheme.batch_size)

    def decode(
        self,
        decoder: str | Decoder = "auto",
        effort: float = 1.0,
        words: Iterable[Sequence[str | int]] | None = None,
    ) -> Iterator[Result]:
        """Lazily yield a result for every tensor, in order.

        `words` has a list of known words for each tensor. See `Codec.decode` for the rest.
        """
        if isinstance(words, Sized) and len(words) != len(self):
            raise CtprError(
                f"each tensor needs one list of words (tensors: {len(self):,}; "
                f"lists: {len(words):,})"
            )
        return self.codec.decode_stream(self, decoder, effort, words)

    def nearest(self, tensor: Any, k: int = 10, metric: str = "cosine") -> Any:
        """The (index, similarity) pairs of the k most similar tensors, best first, in one pass.

        `tensor` may be flat. It may also be a batch, and then each gets its list of pairs. What
        counts as similar depends on the labeler: "fragments" finds a part wherever it stands.
        The `metric` is "cosine", or "tanimoto": a·b / (a·a + b·b - a·b), which also compares size.

        Raises `TensorError` if a tensor is of another shape, or is not finite, and `CtprError`
        for another metric.
        """
        queries, lengths, is_batch = as_queries(tensor, self.codec.shape)
        matches = best_matches(queries, lengths, self._blocks(), k, metric)
        return matches if is_batch else matches[0]
