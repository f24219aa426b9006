"""The best few values in a tensor, and the best that have some given words."""

import heapq
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from ctpr.decoding.methods.prediction.decoder import CEILING, Readings
from ctpr.decoding.methods.prediction.lattice import Arc, Lattice
from ctpr.decoding.model.confidence import SHARPNESS, Votes
from ctpr.decoding.results import Result, result_of, result_of_symbols
from ctpr.decoding.search import Search
from ctpr.encoding.spelling import Letter, SpeltSymbol, unspell
from ctpr.encoding.symbols import bindings
from ctpr.errors import StructureError, quoted
from ctpr.structure import Structure

_SHARPNESS_WITH_WORDS = 8.0  # lower, as the words and the pairs say much that the tensor repeats
_SPARE_PATHS = 2  # times as many as are asked for, since some may build the same value


def best_results(search: Search, count: int, words: Sequence[str] | None) -> list[Result]:
    """Up to `count` different results, best first, from a search that a decoder has finished."""
    structure, mark = search.codebook.scheme.structure, search.codebook.scheme.spelling_mark
    wanted = None if words is None else structure.words_in_preorder(words)

    def suits(result: Result) -> bool:
        placed = bindings(structure, result.symbols)
        return wanted is None or wanted == [s[0] for at, s in placed if structure.is_word(at, s)]

    results = [result_of(search, words)] if wanted is None or search.settled else []
    results = list(filter(suits, results))
    if not results and count > 1:  # a wider search must not change which is first
        results = best_results(search, 1, words)
    if len(results) < count:
        with np.errstate(all="ignore"):
            for spelt, confidence in _ranked(search, count, wanted):
                result = result_of_symbols(search, unspell(spelt, mark), confidence, words)
                if suits(result) and not any(_same(structure, result, each) for each in results):
                    results.append(result)
                if len(results) == count:
                    break
    if not results:
        given = [structure.label_to_item(word) for word in words or ()]
        raise StructureError(f"no {structure.name} was found that has the words {quoted(given)}")
    return results


def _same(structure: Structure, one: Result, other: Result) -> bool:
    if one.value is None or other.value is None:
        return one.symbols == other.symbols
    return structure.equal(one.value, other.value)


def _ranked(
    search: Search, count: int, words: Sequence[str] | None
) -> Iterator[tuple[list[SpeltSymbol], list[float]]]:
    """Symbols in preorder, and their confidence, for one value after another."""
    if words is None or search.settled:
        sharpness, ceiling = SHARPNESS, CEILING
    else:
        sharpness, ceiling = _SHARPNESS_WITH_WORDS, math.inf  # the words stop a value from growing
    votes = Votes(search, search.best if search.settled else None, sharpness)
    readings, book = Readings(search, votes, ceiling), search.codebook
    paths = 1 if count == 1 else _SPARE_PATHS * count
    lattice = Lattice(readings, words, paths)
    chances = lattice.chances()

    @cache
    def options(position: int, kind: int, word: int | None) -> list[tuple[float, SpeltSymbol]]:
        """The likeliest symbols that an arc could write, after their log chances in its class."""
        if words and word is not None:
            return [(0.0, (words[word], int(readings.grammar.marks[kind])))]
        best = readings.sound.likeliest(votes.at(np.array([position]))[0], kind, count)
        return [(log_within, book.symbols.symbols([symbol])[0]) for log_within, symbol in best]

    def options_on(arcs: list[Arc]) -> list[list[tuple[float, SpeltSymbol]]]:
        return [options(arc.position, arc.kind, arc.word) for arc in arcs]

    # A path fixes the classes. An entry also lists its arcs, in order, once for each option passed.
    waiting: list[tuple[float, int, tuple[int, ...], list[Arc]]] = [
        (-score - sum(each[0][0] for each in options_on(arcs)), number, (), arcs)
        for number, (score, arcs) in enumerate(lattice.best_paths(paths))
    ]
    for left in range(_SPARE_PATHS * paths, 0, -1):
        if not (waiting := heapq.nsmallest(left, waiting)):
            return
        cost, number, passed, arcs = waiting.pop(0)
        ranks, offered = Counter(passed), options_on(arcs)
        picked = [each[ranks[index]] for index, each in enumerate(offered)]
        yield (
            [symbol for _, symbol in picked],
            [
                chances[arc.position, arc.kind] * math.exp(log_within)
                for arc, (log_within, _) in zip(arcs, picked, strict=True)
                if not isinstance(book.positions.position(arc.position), Letter)
            ],
        )
        for index in range(max(passed, default=0), len(arcs)):
            for log_within, _ in offered[index][ranks[index] + 1 : ranks[index] + 2]:
                dearer = cost + picked[index][0] - log_within
                waiting.append((dearer, number, (*passed, index), arcs))
