"""A scheme's vectors, and the way from a flattened value to a tensor and back."""

import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, compress, islice
from typing import Any, NamedTuple, TypeAlias, cast

import attrs
import numpy as np

from ctpr import limits
from ctpr._util import lazy
from ctpr.blas import one_thread
from ctpr.encoding import spelling
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.positions import PositionTable, RoleName
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import Bindings, enter, leave
from ctpr.errors import LimitError, VocabularyError
from ctpr.interfaces import Array
from ctpr.structure import Symbol

Flat: TypeAlias = Sequence[tuple[str, Any]]
"""What a structure's `flatten` gives."""

_WEIGHT_DECIMALS = 4  # float32 gives a role's length to about six


class Numbered(NamedTuple):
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
        return min(limits.MAX_NODES, limits.MAX_TABLE_NUMBERS // sum(self.scheme.vector_dims))

    def number(self, flat: Flat) -> Numbered:
        """Place a value's symbols, spelling out unknown labels if the vocabulary is open."""
        addresses, symbols = self._enter(flat)
        spelt: Sequence[spelling.SpeltSymbol] = symbols
        if self.scheme.open_vocabulary:
            lazily = spelling.spell(symbols, self.scheme.vocabulary, self.scheme.spelling_mark)
            spelt = list(islice(lazily, limits.MAX_NODES + 1))
        if len(spelt) > self.max_bindings:
            raise LimitError(
                f"the value needs more bindings than the limit of {self.max_bindings:,}"
            )
        return Numbered(self.positions.place(addresses, spelt), self.symbols.numbers(spelt))

    def place(self, flat: Flat) -> list[int]:
        """The positions alone, which need no vocabulary."""
        return self.positions.place(*self._enter(flat))

    def _enter(self, flat: Flat) -> Bindings:
        if not self.scheme.sees_context:
            return enter(self.scheme.structure, flat)
        # Marks would spoil the likeness of two fillers of one label.
        names = map(RoleName, self.scheme.role_names(flat))
        return Bindings(list(names), [(label, 0) for label, _ in flat])

    def read(self, numbered: Numbered) -> tuple[list[tuple[str, Any]], bool]:
        """Invert `number`, and say whether any spelling is well formed."""
        spelt = self.symbols.symbols(numbered.symbols)
        symbols, is_well_formed = cast(list[Symbol], spelt), True
        if self.scheme.open_vocabulary:
            symbols = spelling.unspell(spelt, self.scheme.spelling_mark)
            is_well_formed = spelling.is_well_formed(spelt, symbols, self.scheme.spelling_mark)
        addresses = self.positions.addresses(numbered.positions)
        return leave(self.scheme.structure, Bindings(addresses, symbols)), is_well_formed

    def tensor(self, numbered: Numbered) -> Array:
        fillers = self.symbols.fillers(numbered.symbols)
        with one_thread:
            return self.bind(fillers, self.positions.roles(numbered.positions))

    def tensor_of_any(self, flat: Flat) -> Array:
        """The tensor of a value, with the fillers that `extend` would give to new labels."""
        with suppress(VocabularyError):
            return self.tensor(self.number(flat))
        symbols = self._enter(flat).symbols
        known = np.array([label in self.scheme.vocabulary for label, _ in symbols])
        fillers = np.empty((len(symbols), self.symbols.length), np.float32)
        fillers[known] = self.symbols.fillers(self.symbols.numbers(compress(symbols, known)))
        fillers[~known] = self.symbols.hashed_fillers(list(compress(symbols, ~known)))
        return self.bind(fillers, self.positions.roles(self.place(flat)))

    def write_tensors(self, many: Sequence[Numbered], out: Array) -> None:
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
        if self.scheme.has_weights and not self.scheme.plain_outer_product:
            weights = self.weights(roles)[:, None]  # which another binder may ignore
            fillers, roles = fillers * weights, roles / weights
        tensor = self.scheme.binder.bind(fillers, roles).reshape(self.scheme.shape)
        # Another binder might hand out one buffer again and again.
        return tensor if self.scheme.plain_outer_product else tensor.copy()

    def unbind(self, tensor: Array, roles: Array) -> Array:
        if not self.scheme.has_weights:
            return self.scheme.binder.unbind(tensor, roles)
        weights = self.weights(roles)[:, None]
        return self.scheme.binder.unbind(tensor, roles / weights) / weights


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
            book = self._local.book = Codebook(
                self.scheme, self.symbols, PositionTable(self.scheme)
            )
        return book
