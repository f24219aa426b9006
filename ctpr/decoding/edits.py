"""Reads single positions of a tensor, and changes a part of the value in it."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import attrs
import numpy as np

from ctpr import limits
from ctpr.decoding.matching import TINY
from ctpr.decoding.results import Result, result_of
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import is_keyed, item_of, label_of, located
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import StructureError, TensorError, quoted
from ctpr.interfaces import Array, Position, Structure, Symbol

_OCCUPIED = 0.6  # a score above what chance gives the best of a large vocabulary
_LEAD = 0.1  # of the usual strength: by this much, a clear symbol outscores every other
_MOST_UNBINDINGS = 8192  # for one key: in a crowded tensor, every position may seem filled

_SymbolAt: TypeAlias = Callable[[Position], Symbol | None]


@attrs.frozen
class Reading:
    """What is bound at one position."""

    label: Any
    """None if the position is empty. For a key, the plain value that it has."""
    marks: tuple[str, ...]
    score: float
    """How strongly the symbol is bound there: near 1, or well below if the position is empty."""
    verified: bool

    @property
    def empty(self) -> bool:
        return self.label is None


class NullReading(Reading):
    """Of a position that holds None, such as JSON's null, and so is not empty."""

    empty = False


def _reading(
    structure: Any, position: Position, symbol_at: _SymbolAt, score: float, verified: bool
) -> Reading:
    if (symbol := symbol_at(position)) is None:
        return Reading(None, (), score, verified)
    label, marks = symbol
    names = tuple(name for bit, name in enumerate(structure.marks) if marks >> bit & 1)
    if not is_keyed(structure):
        return Reading(item_of(structure, label), names, score, verified)
    item = structure.item_at(position, _label_at(symbol_at))
    return (NullReading if item is None else Reading)(item, names, score, verified)


def _label_at(symbol_at: _SymbolAt) -> Callable[[Position], str | None]:
    return lambda position: symbol[0] if (symbol := symbol_at(position)) else None


def _nearest(tables: Tables, tensor: Array, position: Position) -> tuple[int, float]:
    book = tables.books.current()
    unbound = book.unbind(tensor, book.positions.role_of(position)[None])
    scaled = unbound * (2 * book.symbols.length / max(float(np.linalg.norm(unbound)), TINY))
    numbers = tables.matcher.likeliest(scaled, tables.matcher.without_prior).symbols
    return int(numbers[0]), float(unbound[0] @ book.symbols.fillers(numbers)[0])


def read_directly(tables: Tables, tensor: Array, position: Position) -> Reading:
    """One unbinding for each position that is read, with every other binding intruding."""
    structure, nearest = tables.books.scheme.structure, cache(partial(_nearest, tables, tensor))

    def symbol_at(at: Position) -> Symbol | None:
        limits.check("the number of unbindings", nearest.cache_info().currsize, _MOST_UNBINDINGS)
        try:
            number, score = nearest(at)
        except StructureError:
            return None  # it has no role, so nothing can be bound there
        [(label, marks)] = tables.books.symbols.symbols([number])
        text = label if isinstance(label, str) else "\N{REPLACEMENT CHARACTER}"
        return (text, marks) if score > _OCCUPIED else None

    position = located(structure, position, _label_at(symbol_at))
    return _reading(structure, position, symbol_at, nearest(position)[1], False)


def read_cancelled(search: Search, position: Position) -> Reading:
    """What the search found at a position, and its score with the other bindings taken away."""
    book, result, guess, left = search.codebook, result_of(search), search.best, search.leftover
    assert guess is not None
    structure = book.scheme.structure
    placed = dict(bindings(structure, result.symbols))
    position = located(structure, position, _label_at(placed.get))
    if position in placed:
        row = list(map(book.positions.position, guess.bindings.positions)).index(position)
        score = 1 + float(left.errors[row] @ left.fillers[row])
    else:
        score = _nearest(search.tables, left.residual, position)[1]
    return _reading(structure, position, placed.get, score, result.verified)


def relabelled(
    structure: Structure, symbols: Sequence[Symbol], position: Position, label: Any
) -> Any:
    """The value with another label at the position."""
    if is_keyed(structure):
        return structure.replace(structure.build(symbols), position, label)
    placed = dict(zip(dict(bindings(structure, symbols)), symbols, strict=True))
    if (at := located(structure, position, _label_at(placed.get))) not in placed:
        raise StructureError(f"position {quoted(position)} is empty")
    old, marks = placed[at]
    fault = f"{quoted(label)} cannot stand at position {quoted(position)}"
    hint = f"the label there is written {quoted(old)}"
    try:
        placed[at] = (label_of(structure, label), marks)
        value = structure.build(changed := list(placed.values()))
        kept = flatten(structure, value)
    except StructureError as error:
        raise StructureError(f"{fault}: {error}; {hint}") from None
    if kept == changed:
        return value
    # The structure may have understood the label, and only spell it otherwise.
    row = list(placed).index(at)
    if len(kept) == len(changed) and kept[row][1] == marks and kept[row][0] != old:
        hint = f"did you mean {quoted(kept[row][0])}?"
    raise StructureError(f"{fault}; {hint}")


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
