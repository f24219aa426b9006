"""The `f1` of one prediction, over the parts that its structure scores."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from ctpr.encoding.symbols import bindings
from ctpr.structure import Structure


def f1_score(structure: Structure, gold: Any, predicted: Any) -> float:
    """F1 over all the parts of two values."""
    return _f1(Counter(structure.scored_parts(gold)), Counter(structure.scored_parts(predicted)))


def f1_of_parse(structure: Structure, gold: Any, predicted: Any) -> float:
    """A parser is often given its words, so a right word earns nothing. A wrong one still costs."""
    truth, guess = (_parts_but_words(structure, value) for value in (gold, predicted))
    said, heard = (set(enumerate(structure.scored_words(value))) for value in (gold, predicted))
    return _f1(truth, guess, further_errors=len(said ^ heard))


def _parts_but_words(structure: Structure, value: Any) -> Counter[Hashable]:
    placed = bindings(structure, structure.flatten(value))
    words = ((at, symbol[0]) for at, symbol in placed if structure.is_word(at, symbol))
    return Counter(structure.scored_parts(value)) - Counter[Hashable](words)


def _f1(truth: Counter[Hashable], guess: Counter[Hashable], further_errors: int = 0) -> float:
    parts = truth.total() + guess.total() + further_errors
    return 2 * (truth & guess).total() / parts if parts else 1.0
