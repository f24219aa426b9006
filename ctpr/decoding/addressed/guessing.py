"""From recovered beliefs to a value: the exact one, or else the structure's own choice."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

import numpy as np

from ctpr import limits
from ctpr.blas import one_thread
from ctpr.decoding.addressed.recovery import Recovery
from ctpr.decoding.kinds import LETTER, NEVER
from ctpr.decoding.leftovers import BEYOND_CHANCE, Leftover
from ctpr.decoding.matching import TINY
from ctpr.decoding.results import Result, result_of_symbols
from ctpr.decoding.search import Guess, Search
from ctpr.encoding.codebook import Numbered
from ctpr.encoding.fitting import ROOT_KIND
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.plugin.bugs import rebuilt
from ctpr.structure import AddressedStructure, Position, Symbol, symbols_in_order

_SCALE_SLACK = 1 / 4  # a first estimate of the scale that is further off is worth a second run
_HEDGED = 0.1  # the strength of a likeliest label, below which no second one is looked for
_FAINT = 0.1  # the strength that other bindings' intrusions may give a label, even without noise


def propose_addressed(search: Search) -> None:
    """Propose what the tensor encodes, if only noise is left by that, or else what it predicts."""
    with one_thread:
        recovery, guess = _recovered(search, None)
        # The first estimate of a scale is rough, and a guess gives a better one.
        if (
            not guess.verified
            and guess.bindings.symbols
            and not 1 - _SCALE_SLACK < guess.scale / recovery.scale < 1 + _SCALE_SLACK
        ):
            recovery, guess = _recovered(search, guess.scale)
        chosen = dict(zip(*guess.bindings, strict=True))
        explains = guess.verified or (chosen and _leaves_noise(search, guess))
        if not (explains and _is_acceptable(recovery, guess)):
            with suppress(CtprError):
                symbols, confidence = _chosen(recovery)
                positions, numbers = search.codebook.number(symbols)
                places = map(search.codebook.positions.position, positions)
                chances = dict(zip((at for _, at in symbols), confidence, strict=True))
                chosen = dict(zip(positions, numbers, strict=True))
                search.propose(chosen, [chances.get(at, 1.0) for at in places])
                return
        beliefs = recovery.beliefs
        filled = dict(zip(beliefs.positions.tolist(), beliefs.filled.tolist(), strict=True))
        search.propose(chosen, [filled[position] for position in chosen])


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


def result_with_words(search: Search, words: Sequence[str]) -> Result:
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
        result = result_of_symbols(search, *_chosen(recovery), words)
        placed = {position: label for label, position in result.symbols}
        # With so little left, it may be exactly a value that the structure would not choose.
        if (
            recovery.beliefs.noise * tensor.size < 1 / 2
            and (found := recovery.placed(recovery.likely())) != placed
        ):
            exact = result_of_symbols(search, symbols_in_order(found), [1] * len(found), words)
            if exact.verified:
                return exact
    if result.value is None or known.items() - placed.items() or place(len(words)) in placed:
        given = [structure.label_to_item(word) for word in words]
        raise StructureError(f"no {structure.name} was found that has the words {quoted(given)}")
    return result


def _chosen(recovery: Recovery) -> tuple[list[Symbol], list[float]]:
    """The structure's choice, given how strongly each candidate is bound, and each one's chance."""
    book, beliefs = recovery.search.codebook, recovery.beliefs
    symbols, (own, filled) = beliefs.symbols.copy(), np.zeros((2, len(beliefs.symbols)))
    is_read = beliefs.filled > 1 / 2
    for index, rows in beliefs.by_group(np.flatnonzero(beliefs.kind != LETTER)):
        group, unbound = beliefs.kinds.groups[index], beliefs.unbound[rows]
        log_prior, scores = (
            group.log_prior[beliefs.kind[rows] - group.first_kind],
            unbound @ group.fillers.T,
        )
        # Where nothing stands out of the noise, the commonest label wins.
        best = (scores + beliefs.noise * log_prior).argmax(axis=1)
        symbols[rows] = np.where(is_read[rows], symbols[rows], group.symbols[best])
        is_read[rows] = True
        fillers = book.symbols.fillers(symbols[rows])
        filled[rows] = own[rows] = np.vecdot(unbound, fillers)
        # A network that hedges between two labels is still sure of the position.
        hedged = np.flatnonzero(own[rows] > _HEDGED)
        others = scores[hedged] - own[rows[hedged], None] * (fillers[hedged] @ group.fillers.T)
        second = others.max(axis=1, where=log_prior[hedged] > NEVER, initial=0)
        filled[rows[hedged]] += np.maximum(second - 2 * beliefs.noise**0.5, 0)
    is_read &= beliefs.kind != LETTER
    positions = list(map(book.positions.position, recovery.beliefs.positions[is_read].tolist()))
    labels = [label for label, _ in book.symbols.symbols(symbols[is_read].tolist())]
    pairs = zip(cast(list[str], labels), filled[is_read].clip(0, 1).tolist(), strict=True)
    readings = dict(zip(positions, pairs, strict=True))
    if book.scheme.open_vocabulary:  # a label to be spelt counts only if its letters were read
        spelt = recovery.placed(recovery.likely())
        for at in [at for at, (label, _) in readings.items() if not isinstance(label, str)]:
            chance = readings.pop(at)[1]
            if at in spelt:
                readings[at] = spelt[at], chance
    readings |= {position: (word, 1.0) for position, word in recovery.known.items()}
    confidence = dict(zip(positions, own[is_read].clip(0, 1).tolist(), strict=True))
    placed = recovery.structure.choose(readings)
    chosen = symbols_in_order(placed | _usual_root(recovery, placed, confidence))
    return chosen, [
        confidence.get(at, 1.0) if at in readings and readings[at][0] == label else 0.0
        for label, at in chosen
    ]


def _usual_root(
    recovery: Recovery, placed: dict[Position, str], strengths: dict[Position, float]
) -> dict[Position, str]:
    """The root that `fit` saw most often, if the tensor has no more than a trace of one."""
    counts = recovery.search.codebook.scheme.vocabulary.kinds.get(ROOT_KIND)
    root = recovery.structure.root_among(placed)
    trace = min(_FAINT + BEYOND_CHANCE * recovery.beliefs.noise**0.5, 1 / 2)
    if not counts or root is None or strengths.get(root, 0) > trace:
        return {}
    return {root: max(sorted(counts), key=counts.__getitem__)}
