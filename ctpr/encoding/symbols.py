"""The door by which every value enters the core, as `Bindings`, and by which it leaves."""

import operator
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from ctpr import limits
from ctpr.errors import LimitError, StructureError, quoted
from ctpr.structure import AddressedStructure, Position, Structure, Symbol


class Bindings(NamedTuple):
    """A value's symbols, and where they stand.

    A symbol stands where an earlier one's mark opens a position, or else at the next address. A
    structure with marks has one address, its root. An addressed one has an address for each
    symbol. So a tree is encoded without making a path for each of its nodes.
    """

    addresses: Sequence[Position]
    symbols: Sequence[Symbol]
    """In preorder."""


def flatten(structure: Structure, value: Any) -> list[tuple[str, Any]]:
    """The list that the structure's `flatten` gives. Its length is the value's size.

    Raises:
        LimitError: There are more than `limits.MAX_NODES`.
        CtprError: The structure refuses the value.
    """
    flat = list(islice(structure.flatten(value), limits.MAX_NODES + 1))
    if len(flat) > limits.MAX_NODES:
        raise LimitError(f"the value has more nodes than the limit of {limits.MAX_NODES:,}")
    return flat


def enter(structure: Structure, flat: Sequence[tuple[str, Any]]) -> Bindings:
    """The bindings of what a structure's `flatten` gave."""
    if isinstance(structure, AddressedStructure):
        return Bindings([position for _, position in flat], [(label, 0) for label, _ in flat])
    return Bindings([structure.root], flat)


def leave(structure: Structure, bound: Bindings) -> list[tuple[str, Any]]:
    """Invert `enter`, for the structure's `build`."""
    if isinstance(structure, AddressedStructure):
        return [(label, at) for at, (label, _) in zip(*bound, strict=True)]
    return list(bound.symbols)


def first_addresses(structure: Structure) -> Iterable[Position]:
    """Where a search starts."""
    if isinstance(structure, AddressedStructure):
        return structure.candidates({})
    return [structure.root]


def bindings(structure: Structure, symbols: Iterable[Symbol]) -> Iterator[tuple[Position, Symbol]]:
    """Pair symbols with their positions.

    Args:
        structure: The structure whose `root` and `step` give the positions.
        symbols: All that its `flatten` gave for a value.

    Yields:
        Each position and its symbol, in the same order.

    Raises:
        StructureError: The marks do not open exactly the symbols that follow.
    """
    bound = enter(structure, list(islice(symbols, limits.MAX_NODES + 1)))
    limits.check("the number of nodes", len(bound.symbols), limits.MAX_NODES)
    waiting = list(reversed(bound.addresses))
    bits = [1 << index for index in reversed(range(len(structure.marks)))]
    for symbol in bound.symbols:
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


def inconsistent(structure: Structure) -> StructureError:
    """The error for symbols that do not match their marks."""
    return StructureError(
        f"the structure {structure.name} gave symbols that do not match their marks: "
        "each mark must open exactly one later symbol"
    )


def marks_are_consistent(symbols: Iterable[Any], addresses: int, mark_count: int) -> bool:
    """Whether the symbols are pairs of a label and marks, and each mark opens one later symbol."""
    unfilled = addresses
    try:
        for _, marks in symbols:
            if not unfilled or marks not in range(1 << mark_count):
                return False
            unfilled += operator.index(marks).bit_count() - 1
    except (TypeError, ValueError):
        return False
    return not unfilled
