"""Writes the tensors of values, each once it is known to give its value back."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import attrs
import numpy as np

from ctpr._util import batches, counted
from ctpr.codec import Codec
from ctpr.decoding.decode import checked_decoder, checked_effort
from ctpr.decoding.results import Result, built
from ctpr.errors import CtprError, StoreError, quoted
from ctpr.interfaces import Array, Decoder
from ctpr.store.arrays import Layout, TensorFile
from ctpr.structure import AddressedStructure, Position, Symbol

# A miss spends all its effort, and a batch may be all misses. So a batch holds few large values,
# and gets only a glance. What that leaves is decoded in full, one at a time.
_BATCH_SYMBOLS_A_NUMBER = 0.5
_GLANCE = 0.01

_TRIAL_EFFORT = 0.2  # for a shape to advise: it keeps failures short, and leaves a margin
_MOST_TRIALS = 4
_LEAST_NUMBERS_A_SYMBOL = 8  # a smaller shape is seldom worth a trial
_MOST_TRIAL_NUMBERS = 2**18  # a trial of this shape takes seconds, and the error waits for it


class Pending(NamedTuple):
    value: Any
    symbols: list[Symbol]
    place: str


class MissError(Exception):
    """A value did not come back. It has the symbols, since a value may be too deep to pickle."""

    def __init__(self, place: str, symbols: list[Symbol], structure_lost_it: bool) -> None:
        super().__init__(place, symbols, structure_lost_it)
        self.place, self.symbols, self.structure_lost_it = place, symbols, structure_lost_it


@attrs.frozen
class Check:
    """How tensors are decoded, to see that they hold their values."""

    decoder: Decoder
    effort: float

    @classmethod
    def of(cls, codec: Codec, decoder: str | Decoder, effort: float) -> "Check | None":
        """None for a codec that does not decode by design."""
        if codec.scheme.sees_context:
            return None
        return cls(checked_decoder(codec.scheme, decoder), checked_effort(effort))

    def tensors(self, codec: Codec, entries: Iterable[Pending], dtype: str) -> Iterator[Array]:
        """Each entry's tensor as it is to be stored, up to the first `MissError`."""
        for batch in _light_batches(codec, entries):
            tensors = [_tensor(codec, entry.symbols, dtype) for entry in batch]
            glances = codec.decode_batch(tensors, self.decoder, _GLANCE * self.effort)
            for entry, tensor, result in zip(batch, tensors, glances, strict=True):
                if not result.verified:
                    result = codec.decode(tensor, self.decoder, self.effort)
                # A bug in `assemble` is shown first, since no shape would mend it.
                if result.value is None:
                    built(codec.structure, entry.symbols, were_encoded=True)
                if not _is_equal(codec, entry, result):
                    same_symbols = list(result.symbols) == entry.symbols
                    raise MissError(entry.place, entry.symbols, same_symbols and result.verified)
                yield tensor

    def refusal(self, miss: MissError, codec: Codec, dtype: str) -> StoreError:
        """The error for a miss, with its cause or a shape that does hold the value."""
        name, (rows, columns) = codec.structure.name, codec.shape
        if miss.structure_lost_it:
            cause = f"the structure {name} loses part of it, whatever the shape"
        elif unreached := _unreached(codec, miss.symbols):
            cause = (
                f"the `candidates` of {name} never offer the position {quoted(unreached[0])}, "
                "so no shape can hold it"
            )
        elif shape := self._shape_that_holds(codec, miss.symbols, dtype):
            cause = (
                f"--filler-dim {shape[0]} --role-dim {shape[1]} holds it, "
                "and `ctpr plan` finds a shape for all the data"
            )
        else:
            cause = "`ctpr plan` finds the options that this data needs"
        return StoreError(
            f"{miss.place}: this value ({counted(len(miss.symbols), 'node')}) does not come back "
            f"from {rows}×{columns} numbers in {dtype}, so nothing was written; {cause}. "
            "--no-verify (verify=False in Python) writes it regardless"
        )

    def _shape_that_holds(
        self, codec: Codec, symbols: list[Symbol], dtype: str
    ) -> tuple[int, int] | None:
        with suppress(CtprError):  # past the limits, or a shape that some component refuses
            for rows, columns in islice(_larger_shapes(codec, len(symbols)), _MOST_TRIALS):
                larger = Codec(attrs.evolve(codec.scheme, filler_dim=rows, role_dim=columns))
                tensor = _tensor(larger, symbols, dtype)
                result = larger.decode(tensor, self.decoder, _TRIAL_EFFORT * self.effort)
                if result.verified and list(result.symbols) == symbols:
                    return rows, columns
        return None


def fill(
    file: TensorFile,
    layout: Layout,
    start: int,
    codec: Codec,
    entries: Iterable[Pending],
    check: Check | None,
) -> Iterator[int]:
    """Write the entries' tensors from an index on, and yield how many went into each chunk."""
    tensors = (
        check.tensors(codec, entries, layout.dtype)
        if check
        else (_tensor(codec, entry.symbols, layout.dtype) for entry in entries)
    )
    for batch in batches(tensors, layout.chunk):
        file.write(start, np.array(batch))
        start += len(batch)
        yield len(batch)


def _light_batches(codec: Codec, entries: Iterable[Pending]) -> Iterator[list[Pending]]:
    batch, symbols, scheme = [], 0, codec.scheme
    for entry in entries:
        batch.append(entry)
        symbols += len(entry.symbols)
        if len(batch) == scheme.batch_size or symbols > _BATCH_SYMBOLS_A_NUMBER * scheme.size:
            yield batch
            batch, symbols = [], 0
    if batch:
        yield batch


def _tensor(codec: Codec, symbols: Sequence[Symbol], dtype: str) -> Array:
    return codec.encode_symbols(symbols).astype(dtype, copy=False)


def _is_equal(codec: Codec, entry: Pending, result: Result) -> bool:
    with suppress(CtprError):  # `equal` may refuse the None of a result with no value
        same_symbols = list(result.symbols) == entry.symbols
        return same_symbols and codec.structure.equal(result.value, entry.value)
    return False


def _unreached(codec: Codec, symbols: Sequence[Symbol]) -> list[Position]:
    """The filled positions that an addressed structure does not lead to, starting from nothing."""
    structure = codec.structure
    if not isinstance(structure, AddressedStructure):
        return []
    # By their text, from which roles are made.
    waiting = {repr(position): (position, label) for label, position in symbols}
    found: dict[Position, str] = {}
    while offered := waiting.keys() & map(repr, structure.candidates(found)):
        found |= dict(map(waiting.pop, offered))
    return [position for position, _ in waiting.values()]


def _larger_shapes(codec: Codec, symbols: int) -> Iterator[tuple[int, int]]:
    """Doubles the columns and the rows in turn. Pretrained fillers fix the rows."""
    rows, columns = codec.shape
    while True:
        for more_rows in (False, not codec.vocabulary.vectors):
            rows, columns = (2 * rows, columns) if more_rows else (rows, 2 * columns)
            if rows * columns > _MOST_TRIAL_NUMBERS:
                return
            if rows * columns >= _LEAST_NUMBERS_A_SYMBOL * symbols:
                yield rows, columns
