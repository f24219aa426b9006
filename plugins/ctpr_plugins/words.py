"""How long a sentence is, for the addressed structures whose positions are over its words."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

from ctpr.kit import Position, limits

Readings: TypeAlias = Mapping[Position, tuple[str, float]]

# A word is then worth a gap of up to three, and a stray one far past the end is not.
_WORD_COST = 0.25


def reach(found: int) -> int:
    """How many words to look for when some are found, so that a few rounds reach them all."""
    return min(2 * found + 8, limits.MAX_WORDS)


def likely_length(readings: Readings, word_position: Callable[[int], Position]) -> int:
    """The number of words in a prediction, gaps included. It is one at least."""
    length, total, best = 1, 0.0, 0.0
    for index in range(limits.MAX_WORDS):
        if (reading := readings.get(word_position(index))) is None:
            break
        total += reading[1] - _WORD_COST
        if total > best:
            length, best = index + 1, total
    return length
