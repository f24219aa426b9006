"""Numbers the symbols, and keeps their fillers."""

from collections.abc import Iterable, Sequence

import numpy as np

from ctpr._util import lazy
from ctpr.arrays import frozen
from ctpr.encoding import spelling
from ctpr.encoding.pipeline import FILLER, MARKS, SPELLING, Pipeline
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.spelling import SpeltSymbol
from ctpr.errors import StructureError, VocabularyError, quoted
from ctpr.interfaces import Array
from ctpr.io.text import utf8


def mark_signs(pipeline: Pipeline, combinations: Sequence[int], length: int) -> Array:
    """The pattern of signs for each combination of marks, one to a row."""
    raw = pipeline.digests([MARKS + b"%d" % marks for marks in combinations], (length + 7) // 8)
    signs = 1 - 2 * np.unpackbits(raw, axis=1, count=length).astype(np.float32)
    signs[np.asarray(combinations) == 0] = 1
    return signs


class FillerTable:
    """A symbol's number is its label's index, followed by the bits of its marks.

    Its filler is the label's vector, with signs flipped by a pattern hashed from the marks. So
    every label works with any marks.
    """

    def __init__(self, scheme: Scheme) -> None:
        self._scheme = scheme
        self.length = scheme.vector_dims[0]
        self.mark_count = scheme.mark_count
        self.mark_mask = (1 << self.mark_count) - 1
        self.pretrained = bool(scheme.vocabulary.vectors)
        self.labels: list[str | bytes] = list(scheme.vocabulary.labels)
        if scheme.open_vocabulary:
            self.labels += [spelling.UNKNOWN, *spelling.BYTES]
        self._first_number = {label: i << self.mark_count for i, label in enumerate(self.labels)}
        self._symbols: dict[int, SpeltSymbol] = {}
        """Results share these, which spares memory and the garbage collector."""

    @lazy
    def label_vectors(self) -> Array:
        """(labels, length)"""
        keys = [
            FILLER + (utf8(label) if isinstance(label, str) else SPELLING + label)
            for label in self.labels
        ]
        vectors = self._scheme.pipeline.vectors(keys, self.length)
        for label, vector in self._scheme.vocabulary.vectors.items():
            vectors[self._first_number[label] >> self.mark_count] = vector
        return frozen(vectors)

    @lazy
    def signs(self) -> Array:
        """(2 ** mark_count, length). No marks leaves a label's vector as it is."""
        return frozen(mark_signs(self._scheme.pipeline, range(self.mark_mask + 1), self.length))

    @lazy
    def seen(self) -> tuple[Array, Array]:
        """The numbers of the symbols that `fit` saw, commonest first, and their counts."""
        counts: dict[SpeltSymbol, int] = {}
        counts.update(self._scheme.vocabulary.counts.items())
        if self._scheme.open_vocabulary:
            mark = self._scheme.spelling_mark
            counts.update(spelling.expected_counts(self._scheme.vocabulary.counts, mark))
        numbers = np.array(self.numbers(counts), np.intp)
        tallies = np.array(list(counts.values()), np.float64)
        order = np.lexsort((numbers, -tallies))
        return frozen(numbers[order]), frozen(tallies[order])

    def fillers(self, numbers: Sequence[int] | Array) -> Array:
        """A fresh (len(numbers), length) array."""
        symbols = np.asarray(numbers, np.intp)
        fillers = self.label_vectors.take(symbols >> self.mark_count, axis=0)
        fillers *= self.signs.take(symbols & self.mark_mask, axis=0)
        return fillers

    def heads(self, numbers: Array, length: int) -> Array:
        """Only the first `length` numbers of each filler."""
        heads = self.label_vectors[numbers >> self.mark_count, :length]
        heads *= self.signs[numbers & self.mark_mask, :length]
        return heads

    def hashed_fillers(self, symbols: Sequence[tuple[str, int]]) -> Array:
        """The fillers that symbols would get if their labels joined the vocabulary."""
        keys = [FILLER + utf8(label) for label, _ in symbols]
        signs = self.signs[[marks for _, marks in symbols]]
        return self._scheme.pipeline.vectors(keys, self.length) * signs

    def numbers(self, symbols: Iterable[SpeltSymbol]) -> list[int]:
        first = self._first_number
        try:
            return [first[label] + marks for label, marks in symbols]
        except TypeError as error:
            raise StructureError(f"a label must be a string: {error}") from None
        except KeyError as error:
            if not isinstance(error.args[0], str):
                raise StructureError(
                    f"{quoted(error.args[0])} is not a string, as a label must be"
                ) from None
            item = self._scheme.structure.label_to_item(error.args[0])
            raise VocabularyError(
                f"the label {quoted(item)} is not in the vocabulary. Add it with "
                "codec.extend(values), or fit with open_vocabulary=True (--open-vocabulary)"
            ) from None

    def symbols(self, numbers: Iterable[int]) -> list[SpeltSymbol]:
        known = self._symbols.get
        return [known(number) or self._symbol(number) for number in numbers]

    def _symbol(self, number: int) -> SpeltSymbol:
        symbol = self.labels[number >> self.mark_count], number & self.mark_mask
        return self._symbols.setdefault(number, symbol)
