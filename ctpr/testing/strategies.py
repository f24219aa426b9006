"""Hypothesis strategies for the laws."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from typing import Any
from warnings import warn

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from ctpr.encoding.symbols import bindings
from ctpr.errors import CtprError
from ctpr.plugin.examples import REQUEST, Request, labels
from ctpr.plugin.registry import resolve
from ctpr.structure import AddressedStructure, Position, Structure

_ADDRESSES = 3000  # the spans of about 75 words
_MOST_ROUNDS = 100  # of `candidates`, for a structure that offers few more each time
_SMALL = 30  # bindings, which is room for a few words or nodes of any bundled structure
_NEAR = 0.9  # of the size aimed at will do, since to hit it exactly takes many more draws
_TRIES = 10  # examples in a row that bring no larger value
_PATIENCE = 20  # values before a limit counts as out of reach; Hypothesis gives up at 50
_ADVICE = "widen the limits or the alphabet, or use `kit.sizes` in its `examples`"


def values(
    structure: str | Structure,
    *,
    min_size: int = 0,
    max_size: int | None = None,
    alphabet: Iterable[str] | None = None,
) -> st.SearchStrategy[Any]:
    """Values of a structure, made from its `examples`. Without limits of size, they are small.

    Limits that no value meets raise `InvalidArgument` when drawn from. If values stay under half
    of `max_size`, or the examples ignore the alphabet, there is a warning.

    Args:
        structure: A structure, or its name.
        min_size: The fewest bindings, which for a tree are its nodes, words included.
        max_size: The most bindings. Sizes spread over the whole range.
        alphabet: All that `labels()` may draw in the examples. A structure's fixed labels stay.
    """
    chosen = resolve("structure", structure)
    examples = chosen.examples()
    if not min_size and max_size is None and alphabet is None:
        return examples
    most = 2 * min_size + _SMALL if max_size is None else max_size
    if not 0 <= min_size <= most:
        raise CtprError(f"no value has from {min_size} to {max_size} bindings")
    request = Request(None if alphabet is None else labels(alphabet=alphabet))
    reached: list[int] = []

    @st.composite
    def limited(draw: st.DrawFn) -> Any:
        wanted = draw(st.integers(min_size, most))
        token = REQUEST.set(request)
        try:
            value, size = _grown(draw, chosen, examples, max(min_size, _NEAR * wanted), most)
        finally:
            REQUEST.reset(token)
        reached.append(size)
        if len(reached) >= _PATIENCE and max(reached) < min_size:
            cause = f"found no {chosen.name} of {min_size} to {most} bindings"
            raise InvalidArgument(f"{cause}; {_ADVICE}")  # which Hypothesis does not try to shrink
        if len(reached) == 2 * _PATIENCE:
            if max_size and 2 * max(reached) < max_size:
                warn(f"no {chosen.name} had over {max(reached)} bindings; {_ADVICE}", stacklevel=1)
            if alphabet is not None and not request.took_alphabet:
                warn(f"{chosen.name} ignores the alphabet: it draws no `labels()`", stacklevel=1)
        assume(size >= min_size)
        return value

    return limited()


def _grown(
    draw: st.DrawFn, structure: Structure, examples: st.SearchStrategy[Any], least: float, most: int
) -> tuple[Any, int]:
    """The largest value found within `most`, and its size, or -1. The search ends at `least`.

    Examples that use `sizes` are drawn again with more parts or fewer. Others are grafted together.
    """
    request, best, size = REQUEST.get(), None, -1
    parts, tries = least / 4, _TRIES
    while size < least and (tries := tries - 1):
        request.parts = int(parts)
        found = [draw(examples)]
        symbols = list(structure.flatten(found[0]))
        parts = min((parts + 1) * ((least + most + 2) / (2 * len(symbols) + 2)) ** 0.5 - 1, most)
        with suppress(CtprError):  # not every graft makes a value
            if size > 0 and symbols and not request.took_parts:
                found.append(structure.build(_grafted(draw, structure, best, symbols)))
        for value in found:
            with suppress(CtprError):
                if size < (count := len(list(structure.flatten(value)))) <= most:
                    best, size, tries = value, count, _TRIES
    return best, size


def _grafted(draw: st.DrawFn, structure: Structure, value: Any, graft: list[Any]) -> list[Any]:
    """The value's symbols, with others in place of one that opens nothing, or else beside them."""
    symbols = list(structure.flatten(value))
    if isinstance(structure, AddressedStructure):
        return graft + symbols
    end = draw(st.sampled_from([index for index, (_, marks) in enumerate(symbols) if not marks]))
    return symbols[:end] + graft + symbols[end + 1 :]


def positions(
    structure: str | Structure,
    *,
    min_size: int = 0,
    max_size: int | None = None,
    alphabet: Iterable[str] | None = None,
) -> st.SearchStrategy[Position]:
    """Positions reached from the root by runs of marks, so that some are wide and some deep.

    For an addressed structure, they are its first few thousand candidates. With limits, they are
    instead the positions that `values` with those limits fill.
    """
    chosen = resolve("structure", structure)
    if min_size or max_size is not None or alphabet is not None:
        filled = values(chosen, min_size=max(min_size, 1), max_size=max_size, alphabet=alphabet)
        return filled.flatmap(
            lambda value: st.sampled_from([at for at, _ in bindings(chosen, chosen.flatten(value))])
        )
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
