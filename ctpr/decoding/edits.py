"""Reads single positions of a tensor, and changes a part of the value in it."""

from collections.abc import Callable, Sequence
from typing import Any

import attrs
import numpy as np

from ctpr.decoding.matching import TINY
from ctpr.decoding.results import Result, result_of
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import item_of, label_of
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import StructureError, TensorError, quoted
from ctpr.interfaces import Array, Position, Structure, Symbol

_OCCUPIED = 0.6  # a score above what chance gives the best of a large vocabulary
_LEAD = 0.1  # of the usual strength: by this much, a clear symbol outscores every other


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


def _nearest(tables: Tables, tensor: Array, position: Position) -> tuple[int, float]:
    book = tables.books.current()
    unbound = book.unbind(tensor, book.positions.role_of(position)[None])
    scaled = unbound * (2 * book.symbols.length / max(float(np.linalg.norm(unbound)), TINY))
    numbers = tables.matcher.likeliest(scaled, tables.matcher.without_prior).symbols
    return int(numbers[0]), float(unbound[0] @ book.symbols.fillers(numbers)[0])


def read_directly(tables: Tables, tensor: Array, position: Position) -> Reading:
    """One unbinding, with every other binding intruding."""
    number, score = _nearest(tables, tensor, position)
    if not score > _OCCUPIED:
        return Reading(None, (), score, False)
    [(label, marks)] = tables.books.symbols.symbols([number])
    text = label if isinstance(label, str) else "\N{REPLACEMENT CHARACTER}"
    return _reading(tables.books.scheme.structure, (text, marks), score, False)


def read_cancelled(search: Search, position: Position) -> Reading:
    """What the search found at a position, and its score with the other bindings taken away."""
    book, result, guess, left = search.codebook, result_of(search), search.best, search.leftover
    assert guess is not None
    symbol = dict(bindings(book.scheme.structure, result.symbols)).get(position)
    if symbol is None:
        score = _nearest(search.tables, left.residual, position)[1]
        return Reading(None, (), score, result.verified)
    row = list(map(book.positions.position, guess.bindings.positions)).index(position)
    score = 1 + float(left.errors[row] @ left.fillers[row])
    return _reading(book.scheme.structure, symbol, score, result.verified)


def relabelled(
    structure: Structure, symbols: Sequence[Symbol], position: Position, label: str | int
) -> Any:
    """The value with another label at the position."""
    placed = dict(zip(dict(bindings(structure, symbols)), symbols, strict=True))
    if position not in placed:
        raise StructureError(f"position {quoted(position)} is empty")
    placed[position] = (label_of(structure, label), placed[position][1])
    value = structure.build(changed := list(placed.values()))
    if flatten(structure, value) != changed:
        raise StructureError(f"{quoted(label)} cannot stand at position {quoted(position)}")
    return value


def _clear_result(search: Search) -> Result:
    result = result_of(search)
    if not search.settled and not (
        min(result.confidence, default=0) > 1 / 2 and _reads_plainly(search)
    ):
        raise TensorError("the tensor does not decode clearly, so its parts cannot be used")
    return result


def _reads_plainly(search: Search) -> bool:
    """Whether the tensor says each symbol of the best guess, with no help from the counts."""
    guess, left = search.best, search.leftover
    assert guess is not None
    symbols, seen = np.array(guess.bindings.symbols), search.tables.matcher.without_prior[0]
    # A network learns to be read as it is, and an encoding is clearer with the rest cancelled.
    for readings in (search.unbind(guess.bindings.positions), left.fillers + left.errors):
        own, rivals = np.vecdot(readings, left.fillers), np.empty(len(symbols))
        for rows, scores in seen.products(readings):
            rivals[rows] = np.where(symbols[rows, None] == seen.symbols, 0, scores).max(axis=1)
        strength = np.median(own)
        if ((own > rivals + _LEAD * strength) & (own > strength / 3)).all():
            return True
    return False


def clear_value(search: Search) -> Any:
    """The value in a tensor that decodes clearly. Otherwise raises a `TensorError`."""
    return search.codebook.scheme.structure.build(_clear_result(search).symbols)


def edit(search: Search, tensor: Array, change: Callable[[list[Symbol]], Any]) -> Array:
    """Swap the tensor's bindings for those of the changed value.

    Noise and scale carry over. A prediction's errors do not, since they could outvote the change.
    """
    book, guess, result = search.codebook, search.best, _clear_result(search)
    assert guess is not None
    new = book.tensor(book.number(flatten(book.scheme.structure, change(list(result.symbols)))))
    if not search.solved and not search.leftover.is_white:
        return new
    old = book.tensor(guess.bindings)
    scale = 1.0 if guess.verified else float(np.vdot(tensor, old) / np.vdot(old, old))
    # Subtracting first leaves exactly zero of a clean tensor.
    return (tensor - scale * old + scale * new).astype(np.float32)
