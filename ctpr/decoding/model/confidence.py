"""Turns unbound vectors into evidence, whatever the tensor's scale or its network's temperature."""

import math
import statistics

import numpy as np

from ctpr.decoding.model.evidence import Evidence
from ctpr.decoding.model.grammar import TINY
from ctpr.decoding.search import Guess, Search
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

SHARPNESS = 20.0
"""The nats that a binding of the usual strength is worth.

Where a network hedges, a vote that leads by a twentieth of that strength then counts as one nat.
"""

_MOST_INTRUSION = 0.9  # of a filler's energy: more, even if it reaches all roles, is no encoding's
_PROBED = 6  # positions from the root, which a network gets right more often than others
_LEAST_SIGNAL = 0.25  # of the strength is taken to be real, even if noise could explain it all
_OVERCONFIDENCE = 2.5  # errors at nearby positions go together, but are counted as independent


class Votes:
    """The unbound vectors, scaled so that a product with a filler is in nats."""

    def __init__(
        self, search: Search, cancelled: Guess | None, sharpness: float = SHARPNESS
    ) -> None:
        """The bindings of a `cancelled` guess are kept from intruding on each other."""
        self._book, self._tensor = search.codebook, search.tensor
        self._own: dict[int, Array] = {}
        if cancelled:
            scale, (positions, symbols) = np.float32(cancelled.scale), cancelled.bindings
            self._tensor = search.tensor - scale * self._book.tensor(cancelled.bindings)
            self._own = dict(zip(positions, scale * search.fillers(symbols), strict=True))
        strength = self._strength(search)
        noise = float(np.vdot(self._tensor, self._tensor)) / self._tensor.size + TINY**2
        # The best of many fillers matches even pure noise this well.
        luck = math.sqrt(2 * noise * math.log(len(search.lexicon.head.symbols) + 1))
        signal = max(strength - luck, _LEAST_SIGNAL * strength)
        self._gain = np.float32(min(sharpness / strength, signal / noise))
        self.sharpness = sharpness
        self.usual = float(self._gain * strength)
        """The nats that a binding of the usual strength is worth here."""
        self.most_nodes = int(min(2 * search.energy / strength**2, search.tensor.size))
        """A generous bound, since each binding adds about strength² to the energy."""

    def at(self, positions: Array) -> Array:
        """(len(positions), d)"""
        return self._unbind(positions) * self._gain

    def _unbind(self, positions: Array) -> Array:
        unbound = np.array(self._book.unbind(self._tensor, self._book.positions.roles(positions)))
        for row, position in enumerate(positions.tolist() if self._own else ()):
            unbound[row] += self._own.get(position, 0)
        return unbound

    def _strength(self, search: Search) -> float:
        head = search.lexicon.head
        waiting, strengths = [ROOT], []
        for position in waiting:
            [unbound] = self._unbind(np.array([position]))
            products = head.fillers @ unbound
            # A rare symbol matches none of these, but it is no stronger than its vector is long.
            rare = len(head.symbols) < len(search.lexicon.grammar.seen)
            strengths.append(max(products.max(), rare * np.linalg.norm(unbound) / 2))
            if len(waiting) < _PROBED and strengths[-1] == products.max():
                waiting += search.opened(position, head.symbols[products.argmax()])
        return max(float(statistics.median(strengths)), TINY)


def unexplained(search: Search, guess: Guess) -> Array:
    """The share of a filler's energy that a guess leaves at each position, beyond intrusion."""
    book, (positions, symbols) = search.codebook, guess.bindings
    fillers, roles = search.fillers(symbols), book.positions.roles(positions)
    # Wrong symbols make the guess's own scale too low.
    strengths = np.einsum("kd,kd->k", book.unbind(search.tensor, roles), fillers)
    scale = max(guess.scale, statistics.median_high(strengths.tolist()))
    residual = search.tensor / np.float32(scale) - book.bind(fillers, roles)
    left = np.square(book.unbind(residual, roles)).sum(axis=1)
    # A network's errors gather at these positions. Bindings that were missed reach all roles alike,
    # at up to twice the mean.
    at_any_role = float(np.vdot(residual, residual)) * fillers.shape[1] / residual.size
    return left - min(2 * at_any_role, _MOST_INTRUSION)


def tempered(chances: Array) -> Array:
    """Chances from sharp votes, made modest. Their order stays, and none rises."""
    chances = np.clip(np.nan_to_num(np.asarray(chances, np.float64)), 0, 1)
    right, wrong = chances ** (1 / _OVERCONFIDENCE), (1 - chances) ** (1 / _OVERCONFIDENCE)
    return np.minimum(chances, right / (right + wrong))


def confidence_in(search: Search, guess: Guess) -> Array:
    """The chance of each of a guess's symbols, from its own position and the frequencies alone."""
    grammar, symbols = search.lexicon.grammar, np.array(guess.bindings.symbols)
    scaled = Votes(search, guess).at(np.array(guess.bindings.positions))
    evidence = Evidence(search.lexicon, scaled)
    log_total = evidence.log_scale + np.log(evidence.likelihood @ grammar.frequency)
    log_prior = np.log(grammar.frequency[grammar.class_of[symbols]]) + grammar.log_within[symbols]
    log_own = np.einsum("kd,kd->k", scaled, search.fillers(symbols)) + log_prior
    return np.exp(np.minimum(log_own - log_total, 0))
