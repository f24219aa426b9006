"""A scheme's vectors, and the way from symbols to a tensor and back."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress, islice
from typing import NamedTuple, cast

import attrs
import numpy as np

from ctpr import limits
from ctpr._util import lazy
from ctpr.blas import one_thread
from ctpr.encoding import spelling
from ctpr.encoding.address_table import AddressTable
from ctpr.encoding.context import LabelTable
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.positions import PositionTable
from ctpr.encoding.scheme import Scheme
from ctpr.errors import LimitError, VocabularyError
from ctpr.interfaces import Array
from ctpr.structure import Position, Symbol

_WEIGHT_DECIMALS = 4  # float32 gives a role's length to about six


class Bindings(NamedTuple):
    """The numbers of a value's positions and symbols, in preorder."""

    positions: list[int]
    symbols: list[int]


@attrs.frozen(eq=False, slots=False)
class Codebook:
    """The numbered positions and symbols, and their vectors. It serves one thread."""

    scheme: Scheme
    symbols: FillerTable
    positions: PositionTable

    @lazy
    def max_bindings(self) -> int:
        length = self.scheme.vector_dims
        return min(limits.MAX_NODES, limits.MAX_TABLE_NUMBERS // sum(length))

    @property
    def _spelling_mark(self) -> int:
        return 1 << len(self.scheme.structure.marks)

    def number(self, symbols: Sequence[Symbol]) -> Bindings:
        """Place a value's symbols, spelling out unknown labels if the vocabulary is open."""
        if self.scheme.sees_context:  # marks would spoil the likeness of two fillers of one label
            unmarked = ((label, 0) for label, _ in symbols)
            return Bindings(self.place(symbols), self.symbols.numbers(unmarked))
        spelt: Sequence[spelling.SpeltSymbol] = symbols
        if self.scheme.open_vocabulary:
            lazily = spelling.spell(symbols, self.scheme.vocabulary, self._spelling_mark)
            spelt = list(islice(lazily, limits.MAX_NODES + 1))
        return Bindings(self.place(spelt), self.symbols.numbers(spelt))

    def place(self, symbols: Sequence[spelling.SpeltSymbol]) -> list[int]:
        """The positions alone, which need no vocabulary."""
        if len(symbols) > self.max_bindings:
            raise LimitError(
                f"the value needs more bindings than the limit of {self.max_bindings:,}"
            )
        return self.positions.place(symbols)

    def read(self, bindings: Bindings) -> tuple[list[Symbol], bool]:
        """The structure's symbols for some bindings, and whether any spelling is well formed."""
        spelt = self.symbols.symbols(bindings.symbols)
        if not self.scheme.open_vocabulary:
            return cast(list[Symbol], spelt), True
        symbols = spelling.unspell(spelt, self._spelling_mark)
        return symbols, spelling.is_well_formed(spelt, symbols, self._spelling_mark)

    def tensor(self, bindings: Bindings) -> Array:
        fillers = self.symbols.fillers(bindings.symbols)
        with one_thread:
            return self.bind(fillers, self.positions.roles(bindings.positions))

    def tensor_of_any(self, symbols: Sequence[Symbol]) -> Array:
        """The tensor of some symbols, with the fillers that `extend` would give to new labels."""
        with suppress(VocabularyError):
            return self.tensor(self.number(symbols))
        marked = [(label, 0 if self.scheme.is_addressed else marks) for label, marks in symbols]
        known = np.array([label in self.scheme.vocabulary for label, _ in marked])
        fillers = np.empty((len(marked), self.symbols.length), np.float32)
        fillers[known] = self.symbols.fillers(self.symbols.numbers(compress(marked, known)))
        fillers[~known] = self.symbols.hashed_fillers(list(compress(marked, ~known)))
        return self.bind(fillers, self.positions.roles(self.place(symbols)))

    def write_tensors(self, many: Sequence[Bindings], out: Array) -> None:
        """The same as `tensor` for each, with fewer calls and, if the binder allows, no copy."""
        fillers = self.symbols.fillers(_joined(each.symbols for each in many))
        roles = self.positions.roles(_joined(each.positions for each in many))
        start = 0
        with one_thread:
            for each, tensor in zip(many, out, strict=True):
                rows = slice(start, start + len(each.symbols))
                start = rows.stop
                if self.scheme.plain_outer_product:
                    np.matmul(fillers[rows].T, roles[rows], out=tensor)
                else:
                    tensor[:] = self.bind(fillers[rows], roles[rows])

    def weights(self, roles: Array) -> Array:
        """The length of each role, without the rounding that would make 1 inexact."""
        if not self.scheme.has_weights:
            return np.ones(len(roles), np.float32)
        return np.sqrt(np.vecdot(roles, roles)).round(_WEIGHT_DECIMALS)

    def bind(self, fillers: Array, roles: Array) -> Array:
        if self.scheme.has_weights:  # a binder may ignore a role's length
            weights = self.weights(roles)[:, None]
            fillers, roles = fillers * weights, roles / weights
        tensor = self.scheme.binder.bind(fillers, roles).reshape(self.scheme.shape)
        # Another binder might hand out one buffer again and again.
        return tensor if self.scheme.plain_outer_product else tensor.copy()

    def unbind(self, tensor: Array, roles: Array) -> Array:
        if not self.scheme.has_weights:
            return self.scheme.binder.unbind(tensor, roles)
        weights = self.weights(roles)[:, None]
        return self.scheme.binder.unbind(tensor, roles / weights) / weights


@attrs.frozen(eq=False, slots=False)
class AddressedCodebook(Codebook):
    """For symbols that are (label, position) pairs. The letters of a spelling follow its owner."""

    positions: AddressTable

    def number(self, symbols: Sequence[Symbol]) -> Bindings:
        positions, labels = self.place(symbols), [(label, 0) for label, _ in symbols]
        if not self.scheme.open_vocabulary:
            return Bindings(positions, self.symbols.numbers(labels))
        places: list[int] = []
        spelt: list[spelling.SpeltSymbol] = []
        for position, label in zip(positions, labels, strict=True):
            letters = list(spelling.spell([label], self.scheme.vocabulary, 1))
            limits.check("the number of bindings", len(spelt) + len(letters), self.max_bindings)
            places += self.positions.spelling(position, len(letters))
            spelt += letters
        return Bindings(places, self.symbols.numbers(spelt))

    def read(self, bindings: Bindings) -> tuple[list[Symbol], bool]:
        words: list[tuple[Position, list[spelling.SpeltSymbol]]] = []
        positions = map(self.positions.position, bindings.positions)
        for position, symbol in zip(positions, self.symbols.symbols(bindings.symbols), strict=True):
            if not isinstance(position, spelling.Letter):
                words.append((position, []))
            words[-1][1].append(symbol)
        symbols, well_formed = [], True
        for position, spelt in words:
            label, marks = spelt[0]
            if marks or not isinstance(label, str):
                [(label, _)] = whole = spelling.unspell(spelt, 1)
                well_formed &= spelling.is_well_formed(spelt, whole, 1)
            symbols.append((label, position))
        return symbols, well_formed


def _joined(lists: Iterable[list[int]]) -> Array:
    return np.fromiter(chain.from_iterable(lists), np.intp)


class Codebooks:
    """Hands out codebooks, which share the fillers but keep positions apart for each thread."""

    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self.symbols = FillerTable(scheme)
        self._local = threading.local()

    def current(self) -> Codebook:
        """This thread's codebook. Position numbers from different calls must not be mixed."""
        book: Codebook | None = getattr(self._local, "book", None)
        if book is None or book.positions.full:
            # A label table does all of a position table's work that encoding needs.
            scheme = self.scheme
            if scheme.sees_context:
                book = Codebook(scheme, self.symbols, cast(PositionTable, LabelTable(scheme)))
            elif scheme.is_addressed:
                book = AddressedCodebook(scheme, self.symbols, AddressTable(scheme))
            else:
                book = Codebook(scheme, self.symbols, PositionTable(scheme))
            self._local.book = book
        return book
