"""The best few values in a tensor, and the best that have some given words."""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from ctpr.decoding.methods.prediction.choices import Choices
from ctpr.decoding.methods.prediction.lattice import Arc, Lattice
from ctpr.decoding.methods.prediction.outlook import UNAIDED, WITH_WORDS, Outlook
from ctpr.decoding.results import Result, result_of, result_of_symbols
from ctpr.decoding.search import TensorSearch
from ctpr.encoding.arguments import item_of, label_of
from ctpr.encoding.spelling import Letter, SpeltSymbol
from ctpr.encoding.symbols import bindings
from ctpr.errors import StructureError, quoted
from ctpr.interfaces import Structure

_MISSING = object()
_SPARE_PATHS = 2  # times as many as are asked for, since some may build the same value


def checked_words(structure: Structure, words: Any) -> list[str]:
    """The user's words as labels, or a `StructureError` that says what is wrong with them."""
    if type(structure).is_word is Structure.is_word:
        raise StructureError(f"a {structure.name} has no words, so words= cannot be used")
    if isinstance(words, str | bytes) or not isinstance(words, Iterable):
        raise StructureError(
            f"a tensor's words must be a list of strings, not {quoted(words)}; "
            "decode_batch takes such a list for each tensor"
        )
    return [label_of(structure, word) for word in words]


def with_words(searches: Iterable[TensorSearch], lists: Iterable[Any]) -> Iterator[Result]:
    """For each search, the best result that has its list of words."""
    for index, (search, words) in enumerate(zip_longest(searches, lists, fillvalue=_MISSING)):
        if not isinstance(search, TensorSearch) or words is _MISSING:
            fewer = "lists of words" if words is _MISSING else "tensors"
            raise StructureError(
                f"each tensor needs a list of words, and the {fewer} end at {index}"
            )
        yield best_results(search, 1, checked_words(search.codebook.scheme.structure, words))[0]


def best_results(search: TensorSearch, count: int, words: Sequence[str] | None) -> list[Result]:
    """Up to `count` different results, best first, from a search that a decoder has finished."""
    structure, first = search.codebook.scheme.structure, result_of(search, words)
    wanted = None if words is None else structure.words_in_preorder(words)

    def suits(result: Result) -> bool:
        placed = bindings(structure, result.symbols)
        return wanted is None or wanted == [s[0] for at, s in placed if structure.is_word(at, s)]

    results = [first] if (wanted is None or search.settled) and suits(first) else []
    if not results and count > 1:  # a wider search must not change which is first
        results = best_results(search, 1, words)
    if len(results) < count:
        with np.errstate(all="ignore"):
            for spelt, confidence in _ranked(search, count, wanted):
                result = result_of_symbols(search, spelt, confidence, words)
                if suits(result) and not any(_same(structure, result, each) for each in results):
                    results.append(result)
                if len(results) == count:
                    break
    if not results:
        given = [item_of(structure, word) for word in words or ()]
        raise StructureError(f"no {structure.name} was found that has the words {quoted(given)}")
    return results


def _same(structure: Structure, one: Result, other: Result) -> bool:
    if one.value is None or other.value is None:
        return one.symbols == other.symbols
    return structure.equal(one.value, other.value)


def _ranked(
    search: TensorSearch, count: int, words: Sequence[str] | None
) -> Iterator[tuple[list[SpeltSymbol], list[float]]]:
    """Symbols in preorder, and their confidence, for one value after another."""
    trust = UNAIDED if words is None or search.settled else WITH_WORDS
    choices = Choices(Outlook(search, search.settled, trust), words)
    paths = 1 if count == 1 else _SPARE_PATHS * count
    lattice, table = Lattice(choices, paths), search.codebook.positions
    chances, options = lattice.chances(), _Options(search, choices, count)
    # A path fixes the classes. Each entry also says which symbol of its class each arc writes.
    waiting = []
    for number, (score, arcs) in enumerate(lattice.best_paths(paths)):
        within = sum(options.of(arc)[0][0] for arc in arcs)
        waiting.append((-score - within, number, (0,) * len(arcs), 0, arcs))
    heapq.heapify(waiting)
    for _ in range(_SPARE_PATHS * paths):
        if not waiting:
            return
        cost, number, ranks, last_changed, arcs = heapq.heappop(waiting)
        picked = [options.of(arc)[rank] for arc, rank in zip(arcs, ranks, strict=True)]
        yield (
            [symbol for _, symbol in picked],
            [
                chances[arc.position, arc.kind] * math.exp(log_within)
                for arc, (log_within, _) in zip(arcs, picked, strict=True)
                if not isinstance(table.position(arc.position), Letter)
            ],
        )
        for index in range(last_changed, len(arcs)):
            for log_within, _ in options.of(arcs[index])[ranks[index] + 1 :][:1]:
                changed = (*ranks[:index], ranks[index] + 1, *ranks[index + 1 :])
                entry = cost + picked[index][0] - log_within, number, changed, index, arcs
                heapq.heappush(waiting, entry)


class _Options:
    """The likeliest symbols that each arc could write, with their log chances in its class."""

    def __init__(self, search: TensorSearch, choices: Choices, count: int) -> None:
        self._search, self._choices, self._count = search, choices, count
        self._known: dict[tuple[int, int], list[tuple[float, SpeltSymbol]]] = {}

    def of(self, arc: Arc) -> list[tuple[float, SpeltSymbol]]:
        lexicon = self._search.sound_lexicon
        if arc.word is not None and self._choices.words:
            return [(0.0, (self._choices.words[arc.word], int(lexicon.grammar.marks[arc.kind])))]
        if (arc.position, arc.kind) not in self._known:
            [members] = lexicon.members[arc.kind]
            scores = members.fillers @ self._choices.scaled(arc.position) + members.log_prior
            best = np.argsort(-scores)[: self._count]
            log_within = (scores[best] - np.logaddexp.reduce(scores)).tolist()
            symbols = lexicon.table.symbols(members.symbols[best].tolist())
            self._known[arc.position, arc.kind] = list(zip(log_within, symbols, strict=True))
        return self._known[arc.position, arc.kind]
