"""Finds a record to write for a guess that a format cannot hold, so that none is left out."""

import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ctpr._util import lazy
from ctpr.codec import Codec
from ctpr.decoding.results import Result
from ctpr.errors import CtprError, StructureError
from ctpr.interfaces import Format, Record
from ctpr.structure import AddressedStructure, Position, Structure, Symbol

_EVERY_LENGTH_BELOW = 16  # longer prefixes are halved, which keeps the work linear
_MOST_SMALL_VALUES = 20_000  # a few seconds' search, made at most once
_FEW_LABELS = 12  # in values of several symbols, whose number grows as a power of this
_MOST_SYMBOLS = 6  # of a placeholder


class Substitutes:
    """Chooses what to write for the unverified results of one codec, in one format."""

    def __init__(self, codec: Codec, format: Format) -> None:
        self._codec, self._structure, self._format = codec, codec.structure, format

    def choose(self, result: Result) -> tuple[Any, str]:
        """A value that can be written, and what it is in words: "" for the guess itself.

        Raises `StructureError` if the format seems to hold no value of the structure.
        """
        # None is also JSON's null, so only building tells whether there is a value.
        guesses = self._built([result.symbols]) if result.value is None else [result.value]
        for guess in guesses:
            for value in self._writable([guess]):
                return value, "" if value is guess else "the nearest valid one"
        for value in self._writable(self._built(_prefixes(self._structure, result.symbols))):
            return value, "its first part"
        for value in self._placeholder:
            return value, "a placeholder"
        raise StructureError(
            f"found no {self._structure.name} that {self._format.name} can hold; "
            "choose another format with --format"
        )

    @lazy
    def _placeholder(self) -> list[Any]:
        """One of the smallest values that can be written, or nothing."""
        structure, vocabulary = self._structure, self._codec.vocabulary
        small = (
            _small_addressed_values(structure, vocabulary.kinds)
            if isinstance(structure, AddressedStructure)
            else _small_values(structure, vocabulary.labels)
        )
        return list(islice(self._writable(self._built(islice(small, _MOST_SMALL_VALUES))), 1))

    def _built(self, candidates: Iterable[Sequence[Symbol]]) -> Iterator[Any]:
        for symbols in candidates:
            with suppress(CtprError):
                yield self._structure.mend(self._structure.build(symbols))

    def _writable(self, values: Iterable[Any]) -> Iterator[Any]:
        """Each value that can be written, or else the format's own repair of it, if that can."""
        for value in values:
            if can_write(self._format, value):
                yield value
            elif hasattr(self._format, "nearest"):
                with suppress(CtprError):
                    if can_write(self._format, nearest := self._format.nearest(value)):
                        yield nearest


def can_write(format: Format, value: Any) -> bool:
    """Whether the value is written as exactly one record, which the format can read."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8")
    try:
        format.write([value], stream)
        stream.seek(0)
        return [isinstance(record, Record) for record in format.read(stream)] == [True]
    except (CtprError, UnicodeError):
        return False
    except NotImplementedError:  # a format for output only
        return True


def _prefixes(structure: Structure, symbols: Sequence[Symbol]) -> Iterator[list[Symbol]]:
    """Ever shorter beginnings, without the marks that open what is cut off."""
    length = len(symbols)
    while length > 1:
        length = length // 2 if length > _EVERY_LENGTH_BELOW else length - 1
        kept = list(symbols[:length])
        if isinstance(structure, AddressedStructure):
            yield kept
            continue
        waiting: list[tuple[int, int]] = []  # the opener and mark of each position yet to fill
        for index, (_, marks) in enumerate(kept):
            if waiting:
                waiting.pop()
            bits = reversed(range(len(structure.marks)))
            waiting += [(index, 1 << bit) for bit in bits if marks >> bit & 1]
        for index, mark in waiting:
            label, marks = kept[index]
            kept[index] = label, marks & ~mark
        yield kept


def _small_addressed_values(
    structure: AddressedStructure, kinds: Mapping[str, Mapping[str, int]]
) -> Iterator[list[Symbol]]:
    """No binding or one, and then whatever `choose` adds to make a value of it."""
    commonest = {kind: max(counts, key=counts.__getitem__) for kind, counts in kinds.items()}

    def offered(placed: Mapping[Position, str]) -> dict[Position, str]:
        sorts = ((at, structure.kind(at)) for at in structure.candidates(placed))
        return {at: commonest[kind] for at, kind in sorts if kind in commonest}

    for placed in [{}, *({at: label} for at, label in offered({}).items())]:
        readings = {
            at: (label, float(at in placed)) for at, label in (offered(placed) | placed).items()
        }
        with suppress(CtprError):
            yield [(label, at) for at, label in structure.choose(readings).items()]


def _small_values(structure: Structure, labels: Sequence[str]) -> Iterator[list[Symbol]]:
    """Lists of symbols with consistent marks, shortest first."""
    yield from ([(label, 0)] for label in labels[: _MOST_SMALL_VALUES // 2])
    for size in range(2, _MOST_SYMBOLS + 1):
        yield from _completions(structure, labels[:_FEW_LABELS], [structure.root], size)


def _completions(
    structure: Structure, labels: Sequence[str], waiting: list[Position], size: int
) -> Iterator[list[Symbol]]:
    """Each way to fill the waiting positions, and all that they open, with `size` symbols."""
    if not waiting or len(waiting) > size:
        if not waiting and not size:
            yield []
        return
    bits = [1 << bit for bit in range(len(structure.marks))]
    for marks in range(1 << len(bits)):
        opened = [structure.step(waiting[0], bit) for bit in bits if marks & bit]
        if all(position is not None for position in opened):
            for rest in _completions(structure, labels, opened + waiting[1:], size - 1):
                yield from ([(label, marks), *rest] for label in labels)
