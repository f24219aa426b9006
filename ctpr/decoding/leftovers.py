"""What a guess leaves of its tensor, and what that says about the guess.

Shapes: k positions, d numbers in a filler, n columns in the tensor.
"""

import math

import numpy as np

from ctpr._util import lazy
from ctpr.decoding.matching import MIN_NOISE, Matcher
from ctpr.encoding.codebook import Codebook, Numbered
from ctpr.interfaces import Array

BEYOND_CHANCE = 5.5
"""Standard deviations, which noise seldom passes anywhere in a value."""

_CLOSE = 1 / 3  # of the gap between two fillers: a reading is then twice as far from any other


class Leftover:
    """The residual of some bindings, in a tensor that has been brought to their scale."""

    def __init__(self, book: Codebook, matcher: Matcher, tensor: Array, guess: Numbered) -> None:
        self._book, self._matcher, self._positions = (
            book,
            matcher,
            np.array(guess.positions, np.intp),
        )
        self.fillers = book.symbols.fillers(guess.symbols)
        roles = book.positions.roles(guess.positions)
        self.residual = tensor - book.bind(self.fillers, roles)
        self.errors = np.array(book.unbind(self.residual, roles))
        """(k, d): how far the reading of each position is from its filler."""
        self._weights = book.weights(roles)[:, None]
        self._noise = max(float(np.vdot(self.residual, self.residual)) / tensor.size, MIN_NOISE)

    @lazy
    def _worst(self) -> float:
        """The longest error, or that which any position could expect."""
        longest = float(np.vecdot(self.errors, self.errors).max(initial=0))
        return math.sqrt(max(longest, self._noise * self.errors.shape[1]))

    @property
    def intrudes(self) -> bool:
        """Whether enough of it reaches every role to mislead a reading."""
        return math.sqrt(self._noise * self.errors.shape[1]) > _CLOSE * self._matcher.spacing

    @property
    def is_close(self) -> bool:
        """Whether the tensor hedges at no position: unrelated fillers are √2 apart."""
        return self._worst < _CLOSE * math.sqrt(2)

    @lazy
    def is_harmless(self) -> bool:
        """Whether it could change no symbol, being either too weak or only a faint white noise."""
        gap = self._matcher.spacing
        return self._worst < _CLOSE * gap or (
            gap * self._weights.min(initial=1) > BEYOND_CHANCE * self._noise**0.5 and self.is_white
        )

    @lazy
    def is_white(self) -> bool:
        """Whether nothing stands out in it."""
        book, spread = self._book, math.sqrt(self._noise)
        errors, residual = self.errors * self._weights / spread, self.residual / spread
        # A wrong symbol leaves too much along its own filler, or too much at its position.
        signs = [np.abs(np.vecdot(errors, self.fillers)).max(initial=0), _excess(errors)]
        if book.scheme.rows_are_independent:
            # Numbered that were missed leave too much along common fillers, at every role.
            signs.append(_excess(self.fillers @ residual))
        if not max(signs) < BEYOND_CHANCE:
            return False
        # A mark that was missed leaves a symbol, most often a common one, where it would lead.
        beyond = np.setdiff1d(book.positions.successors(self._positions), self._positions)
        unbound = book.unbind(residual, book.positions.roles(beyond))
        common = self._matcher.seen_tiers[0].fillers
        return bool((unbound @ common.T).max(initial=0) < BEYOND_CHANCE)


def _excess(rows: Array) -> float:
    """By how many standard deviations the longest row exceeds one of standard normal numbers."""
    length = rows.shape[1]
    return float(np.vecdot(rows, rows).max(initial=0) - length) / math.sqrt(2 * length)
