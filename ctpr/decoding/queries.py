"""Reads single positions of a tensor."""

import attrs
import numpy as np

from ctpr.decoding.matching import Matcher
from ctpr.decoding.search import Guess, TensorSearch
from ctpr.decoding.tables import Tables
from ctpr.encoding.arguments import item_of
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.symbols import bindings
from ctpr.interfaces import Array, Position, Structure, Symbol

_OCCUPIED = 0.6  # a score above what chance gives the best of a large vocabulary


@attrs.frozen
class Reading:
    """What is bound at one position."""

    label: str | int | None
    """None if the position is empty."""
    marks: tuple[str, ...]
    score: float
    """How strongly the symbol is bound there: near 1, or well below if the position is empty."""
    verified: bool

    @property
    def empty(self) -> bool:
        return self.label is None


def _reading(structure: Structure, symbol: Symbol, score: float, verified: bool) -> Reading:
    label, marks = symbol
    names = tuple(name for bit, name in enumerate(structure.marks) if marks >> bit & 1)
    return Reading(item_of(structure, label), names, score, verified)


def _nearest(
    book: Codebook, matcher: Matcher, tensor: Array, position: Position
) -> tuple[int, float]:
    unbound = book.unbind(tensor, book.positions.role_of(position)[None])
    length = max(float(np.linalg.norm(unbound)), 1e-12)
    scaled = unbound * np.float32(2 * book.symbols.length / length)
    numbers = matcher.likeliest(scaled, matcher.without_prior).symbols
    return int(numbers[0]), float(unbound[0] @ book.symbols.fillers(numbers)[0])


def read_directly(tables: Tables, tensor: Array, position: Position) -> Reading:
    """One unbinding, with every other binding intruding."""
    book = tables.books.current()
    number, score = _nearest(book, tables.matcher, tensor, position)
    if not score > _OCCUPIED:
        return Reading(None, (), score, False)
    [(label, marks)] = book.symbols.symbols([number])
    text = label if isinstance(label, str) else "\N{REPLACEMENT CHARACTER}"
    return _reading(book.scheme.structure, (text, marks), score, False)


def read_cancelled(
    search: TensorSearch, guess: Guess, position: Position, verified: bool
) -> Reading:
    """One unbinding, with the other bindings of a guess taken away first."""
    book, structure = search.codebook, search.codebook.scheme.structure
    left = search.tensor / np.float32(guess.scale) - book.tensor(guess.bindings)
    symbol = dict(bindings(structure, book.read(guess.bindings)[0])).get(position)
    if symbol is None:
        return Reading(None, (), _nearest(book, search.matcher, left, position)[1], verified)
    at, number = next(
        pair
        for pair in zip(*guess.bindings, strict=True)
        if book.positions.position(pair[0]) == position
    )
    unbound = book.unbind(left, book.positions.roles([at]))[0]
    return _reading(
        structure, symbol, 1 + float(unbound @ book.symbols.fillers([number])[0]), verified
    )
