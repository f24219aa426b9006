"""Reads single positions of a tensor, and changes a part of the value in it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeAlias

import attrs
import numpy as np

from ctpr.decoding.leftovers import BEYOND_CHANCE
from ctpr.decoding.matching import TINY
from ctpr.decoding.results import Result, result_of
from ctpr.decoding.search import Search, Tables
from ctpr.encoding.arguments import label_of
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import StructureError, TensorError, quoted
from ctpr.interfaces import Array
from ctpr.structure import AddressedStructure, Position, Structure, Symbol

_OCCUPIED = 0.6  # a score above what chance gives the best of a large vocabulary
_LEAD = 0.1  # of the usual strength: by this much, a clear symbol outscores every other
_FAINTEST = 4  # standard deviations: a binding reads further below 1 once in 30,000 times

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
    structure: Structure, position: Position, symbol_at: _SymbolAt, score: float, verified: bool
) -> Reading:
    if (symbol := symbol_at(position)) is None:
        return Reading(None, (), score, verified)
    names = tuple(name for bit, name in enumerate(structure.marks) if symbol[1] >> bit & 1)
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


class _Unsure(Exception):
    """One unbinding cannot tell what is at a position."""


def read_directly(tables: Tables, tensor: Array, position: Position) -> Reading | None:
    """One unbinding for each position that is read, with every other binding intruding.

    None if that cannot be trusted: a label is spelt, or a key's many readings might hold a slip.
    """
    book, tensor = tables.books.current(), tensor.astype(np.float32)
    nearest = cache(partial(_nearest, tables, tensor))
    structure, spread = book.scheme.structure, float(np.sqrt(np.square(tensor).mean()))

    def symbol_at(at: Position) -> Symbol | None:
        try:
            number, score = nearest(at)
        except StructureError:
            return None  # it has no role, so nothing can be bound there
        [(label, marks)] = book.symbols.symbols([number])
        if structure.defines("locate"):
            [weight] = book.weights(book.positions.role_of(at)[None])
            if weight < 2 * BEYOND_CHANCE * spread:
                raise _Unsure
        if score <= _OCCUPIED:
            return None
        if not isinstance(label, str):
            raise _Unsure
        return label, marks

    with suppress(_Unsure):
        position = structure.locate(position, _label_at(symbol_at))
        return _reading(structure, position, symbol_at, nearest(position)[1], False)
    return None


def read_cancelled(search: Search, position: Position) -> Reading:
    """What the search found at a position, and its score with the other bindings taken away."""
    book, result, guess, left = search.codebook, result_of(search), search.best, search.leftover
    assert guess is not None
    structure = book.scheme.structure
    placed = dict(bindings(structure, result.symbols))
    position = structure.locate(position, _label_at(placed.get))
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
    if structure.defines("locate"):
        return structure.replace(structure.build(symbols), position, label)
    placed = dict(zip(dict(bindings(structure, symbols)), symbols, strict=True))
    if (at := structure.locate(position, _label_at(placed.get))) not in placed:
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
    is_clear = search.settled or (
        min(result.confidence, default=0) > 1 / 2 and _reads_plainly(search)
    )
    if not is_clear or (not search.solved and _may_hold_more(search, result.symbols)):
        raise TensorError("the tensor does not decode clearly, so its parts cannot be used")
    return result


def _may_hold_more(search: Search, symbols: Sequence[Symbol]) -> bool:
    """Whether a candidate that the guess leaves empty could be filled.

    Scrambled bindings that were missed look just like white noise, so only this tells them from it.
    """
    book, structure = search.codebook, search.codebook.scheme.structure
    if not isinstance(structure, AddressedStructure):
        return False  # its marks say where it ends
    placed, residual = {at: label for label, at in symbols}, search.leftover.residual
    empty = set(structure.candidates(placed)).difference(placed)
    roles = book.positions.roles(book.positions.numbers(empty))
    least = 1 - _FAINTEST * np.sqrt(np.square(residual).mean()) / book.weights(roles)
    unbound = book.unbind(residual, roles)
    return any(
        (scores.max(axis=1) > least[rows]).any()
        for tier in search.tables.matcher.unseen_tiers
        for rows, scores in tier.products(unbound)
    )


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
