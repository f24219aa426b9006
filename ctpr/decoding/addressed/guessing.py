"""From recovered beliefs to a value: the exact one, or else the structure's own choice."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.blas import one_thread
from ctpr.decoding.addressed.choosing import Strengths, widened
from ctpr.decoding.addressed.recovery import Recovery
from ctpr.decoding.leftovers import BEYOND_CHANCE, Leftover
from ctpr.decoding.matching import MIN_NOISE, TINY
from ctpr.decoding.results import Result, built, result_of, result_of_symbols
from ctpr.decoding.search import Guess, Search
from ctpr.encoding.codebook import Flat, Numbered
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.plugin.bugs import rebuilt
from ctpr.structure import AddressedStructure, Position, symbols_in_order

_SCALE_SLACK = 1 / 4  # a first estimate of the scale that is further off is worth a second run
_TRIES = 12  # changes tried for each alternative, since many make no value, or the same one


def propose_addressed(search: Search) -> Recovery:
    """Propose what the tensor encodes, if only noise is left by that, or else what it predicts."""
    with one_thread:
        recovery, guess = _recovered(search, None)
        # The first estimate of a scale is rough, and a guess gives a better one.
        is_off = guess.bindings.symbols and abs(guess.scale / recovery.scale - 1) > _SCALE_SLACK
        if is_off and not guess.verified:
            recovery, guess = _recovered(search, guess.scale)
        chosen = dict(zip(*guess.bindings, strict=True))
        explains = guess.verified or (chosen and _leaves_noise(search, guess))
        # Where even the strongest binding may be absent, it alone tells nothing of the scale.
        may_be_faint = recovery.scale < 1 and built(recovery.structure, []) is not None
        is_alone = may_be_faint and len(chosen) == 1 and not guess.verified
        if is_alone or not (explains and _is_acceptable(recovery, guess)):
            if may_be_faint:
                recovery, _ = _recovered(search, 1.0)
            with suppress(CtprError):
                _propose_choice(search, *Strengths(recovery).choice())
                return recovery
        beliefs = recovery.beliefs
        filled = dict(zip(beliefs.positions.tolist(), beliefs.filled.tolist(), strict=True))
        search.propose(chosen, [filled.get(position, 0) for position in chosen])
        return recovery


def _propose_choice(search: Search, flat: Flat, confidence: Sequence[float]) -> None:
    positions, numbers = search.codebook.number(flat)
    chances = dict(zip((at for _, at in flat), confidence, strict=True))
    places = map(search.codebook.positions.position, positions)
    search.propose(
        dict(zip(positions, numbers, strict=True)), [chances.get(at, 1) for at in places]
    )


def addressed_results(search: Search, count: int, words: Sequence[str] | None) -> list[Result]:
    """Up to `count` different results, from a search that is not yet decoded. The best is first."""
    if words is None:
        recovery = propose_addressed(search)
        first = result_of(search)
    else:
        recovery, first = _with_words(search, words)
    if count == 1:
        return [first]
    structure, strengths = recovery.structure, widened(recovery)
    found = [first]
    for changes in islice(strengths.changes(_TRIES * count), _TRIES * count):
        with suppress(CtprError):
            result = result_of_symbols(search, *strengths.choice(changes), words)
            if result.value is not None and _has_words(recovery, result):
                others = (each.value for each in found if each.value is not None)
                found += [result] * (not any(structure.equal(result.value, x) for x in others))
        if len(found) == count:
            break
    return found


def _has_words(recovery: Recovery, result: Result) -> bool:
    """Whether it has exactly the known words, if there are any."""
    placed, known = {position: label for label, position in result.symbols}, recovery.known
    beyond = recovery.structure.word_position(len(known))
    return not known or (known.items() <= placed.items() and beyond not in placed)


def _recovered(search: Search, scale: float | None) -> tuple[Recovery, Guess]:
    recovery = Recovery(search, search.tensor, {})
    recovery.run(scale)
    return recovery, search.measure(
        Numbered(*search.codebook.positions.reachable(recovery.likely()))
    )


def _is_acceptable(recovery: Recovery, guess: Guess) -> bool:
    """A sure network's tensor may clearly hold bindings that make no value, or an odd one."""
    structure, (symbols, _) = recovery.structure, recovery.search.codebook.read(guess.bindings)
    try:
        value = rebuilt(structure, symbols, guess.verified and bool(symbols))
        return guess.verified or structure.equal(structure.mend(value), value)
    except CtprError:
        return False


def _leaves_noise(search: Search, guess: Guess) -> bool:
    tensor = search.tensor / np.float32(guess.scale)
    left = Leftover(search.codebook, search.tables.matcher, tensor, guess.bindings)
    return left.is_harmless and left.is_white


def _with_words(search: Search, words: Sequence[str]) -> tuple[Recovery, Result]:
    """The best result that has these words. They are cancelled first, and give the scale."""
    structure, tensor = search.codebook.scheme.structure, search.tensor
    limits.check("the number of words", len(words), limits.MAX_WORDS)
    place = cast(AddressedStructure, structure).word_position
    known: dict[Position, str] = {place(index): word for index, word in enumerate(words)}
    spoken = search.codebook.tensor_of_any([(word, at) for at, word in known.items()])
    length = max(float(np.linalg.norm(spoken)), TINY)
    along = float(np.vdot(tensor, spoken)) / length
    scale = None  # if the tensor lacks the words, as a network's own layer might
    if along > BEYOND_CHANCE * (search.energy / tensor.size) ** 0.5:
        scale = along / length
        tensor = tensor - np.float32(scale) * spoken
    with one_thread:
        recovery = Recovery(search, tensor, known)
        recovery.bar(map(place, range(len(words), 2 * len(words) + 16)))
        recovery.run(scale)
        flat, confidence = Strengths(recovery).choice()
        # The words are already encoded, and the new ones among them would be hashed again.
        others = [(label, at) for label, at in flat if at not in known]
        residual = search.distance_to(spoken + search.codebook.tensor_of_any(others))
        result = result_of_symbols(search, flat, confidence, words, residual)
        # With so little left, it may be exactly a value that the structure would not choose.
        if not result.verified and recovery.beliefs.noise <= MIN_NOISE:
            found = symbols_in_order(recovery.placed(recovery.likely()))
            if (exact := result_of_symbols(search, found, [1] * len(found), words)).verified:
                return recovery, exact
    has_more = not words and any(at == place(0) for _, at in result.symbols)
    if result.value is None or has_more or not _has_words(recovery, result):
        given = [structure.label_to_item(word) for word in words]
        raise StructureError(f"no {structure.name} was found that has the words {quoted(given)}")
    return recovery, result
