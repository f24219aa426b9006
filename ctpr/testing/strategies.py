"""Hypothesis strategies for the laws."""

from itertools import islice
from typing import Any

from hypothesis import strategies as st

from ctpr.plugin.registry import resolve
from ctpr.structure import AddressedStructure, Position, Structure

_ADDRESSES = 3000  # the spans of about 75 words
_MOST_ROUNDS = 100  # of `candidates`, for a structure that offers few more each time


def values(structure: str | Structure) -> st.SearchStrategy[Any]:
    """Small values of a structure, from its `examples` method."""
    return resolve("structure", structure).examples()


def positions(structure: str | Structure) -> st.SearchStrategy[Position]:
    """Positions reached from the root by runs of marks, so that some are wide and some deep.

    For an addressed structure, they are its first few thousand candidates.
    """
    chosen = resolve("structure", structure)
    if isinstance(chosen, AddressedStructure):
        return st.sampled_from(first_positions(chosen, _ADDRESSES))

    def follow(runs: list[tuple[int, int]]) -> Position:
        position = chosen.root
        for bit in (bit for bit, times in runs for _ in range(times)):
            position = position if (opened := chosen.step(position, 1 << bit)) is None else opened
        return position

    runs = st.tuples(st.integers(0, len(chosen.marks) - 1), st.integers(1, 12))
    return st.lists(runs, max_size=5).map(follow)


def first_positions(structure: Structure, count: int) -> list[Position]:
    """About this many positions, or all that there are, from where decoding starts."""
    if isinstance(structure, AddressedStructure):
        placed: dict[Position, str] = {}
        for _ in range(_MOST_ROUNDS):
            placed |= dict.fromkeys(list(islice(structure.candidates(placed), count)), "?")
            if len(placed) >= count:
                break
        return list(placed)[:count]
    found = [structure.root]
    for position in found:
        if len(found) >= count:
            break
        opened = (structure.step(position, 1 << bit) for bit in range(len(structure.marks)))
        found += [each for each in opened if each is not None]
    return found
