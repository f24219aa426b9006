"""A value as a checked list of symbols, and the positions that they stand at."""

import operator
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from ctpr import limits
from ctpr.errors import LimitError, StructureError, quoted
from ctpr.structure import AddressedStructure, Position, Structure, Symbol


def flatten(structure: Structure, value: Any) -> list[Symbol]:
    """List a value's symbols in preorder. Their number is the value's size.

    Raises:
        LimitError: There are more than `limits.MAX_NODES`.
        CtprError: The structure refuses the value.
    """
    symbols = list(islice(structure.flatten(value), limits.MAX_NODES + 1))
    if len(symbols) > limits.MAX_NODES:
        raise LimitError(f"the value has more nodes than the limit of {limits.MAX_NODES:,}")
    return symbols


def inconsistent(structure: Structure) -> StructureError:
    """The error for symbols that do not match their marks."""
    return StructureError(
        f"the structure {structure.name} gave symbols that do not match their marks: "
        "each mark must open exactly one later symbol"
    )


def marks_are_consistent(symbols: Iterable[Any], mark_count: int) -> bool:
    """Whether the symbols are pairs of a label and marks, and each mark opens one later symbol."""
    unfilled = 1  # the root
    try:
        for _, marks in symbols:
            if not unfilled or marks not in range(1 << mark_count):
                return False
            unfilled += operator.index(marks).bit_count() - 1
    except (TypeError, ValueError):
        return False
    return not unfilled


def bindings(structure: Structure, symbols: Iterable[Symbol]) -> Iterator[tuple[Position, Symbol]]:
    """Pair symbols with their positions.

    Args:
        structure: The structure whose `root` and `step` give the positions.
        symbols: All of a value's symbols, in preorder.

    Yields:
        Each position and its symbol, in the same order.

    Raises:
        StructureError: The marks do not open exactly the symbols that follow.
    """
    if isinstance(structure, AddressedStructure):
        yield from ((position, (label, 0)) for label, position in symbols)
        return
    waiting = [structure.root]
    bits = [1 << index for index in reversed(range(len(structure.marks)))]
    for symbol in symbols:
        if not waiting or not 0 <= symbol[1] < 1 << len(bits):
            raise inconsistent(structure)
        position = waiting.pop()
        yield position, symbol
        opened = [structure.step(position, bit) for bit in bits if symbol[1] & bit]
        if None in opened:
            raise StructureError(f"a mark at position {quoted(position)} opens nothing")
        waiting += opened
    if waiting:
        raise inconsistent(structure)
