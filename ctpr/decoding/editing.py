"""Changes a part of the value in a tensor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ctpr.decoding.results import Result, result_of
from ctpr.decoding.search import TensorSearch
from ctpr.encoding.arguments import label_of
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import StructureError, TensorError, quoted
from ctpr.interfaces import Array, Position, Structure, Symbol

_DECODES_WELL = 0.6  # mean confidence: most symbols are then right, and noise gets far less


def relabelled(
    structure: Structure, symbols: Sequence[Symbol], position: Position, label: str | int
) -> Any:
    """The value with another label at the position."""
    placed = dict(bindings(structure, symbols))
    if position not in placed:
        raise StructureError(f"position {quoted(position)} is empty")
    placed[position] = (label_of(structure, label), placed[position][1])
    value = structure.build(changed := list(placed.values()))
    if flatten(structure, value) != changed:
        raise StructureError(f"{quoted(label)} cannot stand at position {quoted(position)}")
    return value


def _clear_result(search: TensorSearch) -> Result:
    result = result_of(search)
    if not search.settled and np.mean(result.confidence) < _DECODES_WELL:
        raise TensorError("the tensor does not decode clearly, so its parts cannot be used")
    return result


def clear_value(search: TensorSearch) -> Any:
    """The value in a tensor that decodes well. Otherwise raises a `TensorError`."""
    return search.codebook.scheme.structure.build(_clear_result(search).symbols)


def edit(search: TensorSearch, tensor: Array, change: Callable[[list[Symbol]], Any]) -> Array:
    """Swap the tensor's bindings for those of the changed value.

    Noise and scale carry over. A prediction's errors do not, since they could outvote the change.
    """
    book, guess, result = search.codebook, search.best, _clear_result(search)
    assert guess is not None
    new = book.tensor(book.number(flatten(book.scheme.structure, change(list(result.symbols)))))
    if not search.settled:
        return new
    old = book.tensor(guess.bindings)
    scale = 1.0 if guess.verified else float(np.vdot(tensor, old) / np.vdot(old, old))
    # Subtracting first leaves exactly zero of a clean tensor.
    return (tensor - scale * old + scale * new).astype(np.float32)
