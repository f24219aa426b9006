"""One round of soft decoding: unbind, weigh, pass messages, and grow.

Shapes: k positions, c classes, d numbers in a filler, n columns in the tensor.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.frontier import Frontier
from ctpr.decoding.matching import MIN_NOISE
from ctpr.decoding.model.evidence import NO_FIND, Evidence, find_crowding
from ctpr.decoding.model.grammar import (
    UNEXPLORED,
    Grammar,
    PositionTree,
    clamped,
    outside_chances,
    pass_down,
    pass_up,
)
from ctpr.decoding.search import Search
from ctpr.encoding.codebook import Codebook
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

_LEAST_UNEXPLAINED = 0.05  # of the residual, since the variances are overconfident
_NEGLIGIBLE = 0.01  # of the white noise: a variance below this need not be steered around
_GENERAL_WORK = 200  # for each number of a binding that is no outer product, as by an FFT
_ADMIT = 0.02  # the chance at which a position becomes a candidate. It stays to a quarter of it.
_PLAUSIBLE = 0.25  # the chance at which its successors are tried at once, or all while exploring
_GROWTH = 3, _PLAUSIBLE  # new levels in a round, and the chance at which one leads to the next
_HASTY_GROWTH = 16, 0.5  # so many levels of merely plausible positions would be too wide
_MOST_LOG_ODDS = 50  # certain by then, and float32 would soon overflow
_MOST_ECHO = 0.6  # taking out more makes a doubtful position's mean swing wildly


class PositionBeliefs(NamedTuple):
    """A row for each candidate position. The first four columns are as in a `PositionTree`."""

    positions: Array
    openers: Array
    bits: Array
    depths: Array
    mean: Array
    """(k, d): the filler to cancel, which counts as zero if the position does not exist."""
    variance: Array
    """(k,): of each of that filler's numbers."""
    prior: Array
    """(k, c): the chance that it exists and holds each class, by the other positions."""
    finds: Array
    """(k,): the rare symbol that last suited it best, or NO_FIND."""


def root_alone(grammar: Grammar, length: int) -> PositionBeliefs:
    """The beliefs before anything is known."""
    zero = np.zeros(1, np.intp)
    mean, variance = np.zeros((1, length), np.float32), np.full(1, 1 / length, np.float32)
    prior = grammar.root[None]
    return PositionBeliefs(zero + ROOT, zero, zero, zero, mean, variance, prior, zero + NO_FIND)


def _merged(old: PositionBeliefs, kept: Array, new: Sequence[PositionBeliefs]) -> PositionBeliefs:
    """The kept old rows and all the new, level by level. Openers count through them in turn."""
    whole = PositionBeliefs(*map(np.concatenate, zip(old, *new, strict=True)))
    rows = np.concatenate([np.flatnonzero(kept), np.arange(len(kept), len(whole.positions))])
    rows = rows[np.argsort(whole.depths[rows], kind="stable")]
    renumbered = np.zeros(len(whole.positions), np.intp)
    renumbered[rows] = np.arange(len(rows))
    picked = PositionBeliefs(*(column[rows] for column in whole))
    return picked._replace(openers=renumbered[picked.openers])


class Unbinder:
    """The linear filter of least mean square error, which avoids the positions still in doubt."""

    def __init__(
        self, book: Codebook, tensor: Array, positions: Array, mean: Array, variance: Array
    ) -> None:
        self._book, self._binder = book, book.scheme.outer_binder
        roles = book.positions.roles(positions)
        self.residual = tensor - book.bind(mean, roles)
        self.energy = float(np.vdot(self.residual, self.residual))
        self.work_for_each = 4 * tensor.size + 4 * tensor.shape[1] * min(len(mean), tensor.shape[1])
        """In multiplications, for each position that is read."""
        if self._binder is None:
            self.work_for_each += _GENERAL_WORK * tensor.size
            return
        d, n = tensor.shape
        row_energy = self.energy / d
        unexplained = max(row_energy - variance.sum(), _LEAST_UNEXPLAINED * row_energy)
        self._floor = unexplained / n + MIN_NOISE / 10
        # A row of the residual has the covariance doubts.T @ doubts + floor I.
        doubts = self._binder.factors(roles, n)[1] * np.sqrt(variance, dtype=np.float64)[:, None]
        doubts = doubts[variance > _NEGLIGIBLE * self._floor]
        self._doubts = doubts if len(doubts) < n / 2 else None
        system = doubts.T @ doubts if self._doubts is None else doubts @ doubts.T
        system.flat[:: len(system) + 1] += self._floor
        self._inverse = np.linalg.inv(system)

    def read(self, positions: Array, variance: Array | float) -> tuple[Array, Array]:
        """What is left at each position (k, d), and the noise (k,) that the others add to it."""
        roles = self._book.positions.roles(positions)
        if self._binder is None:
            white = max(self.energy / self.residual.size, MIN_NOISE)
            return self._book.unbind(self.residual, roles), np.full(len(roles), white, np.float32)
        signs, axes = self._binder.factors(roles, self.residual.shape[1])
        if self._doubts is None:
            filters = axes @ self._inverse
        else:  # Woodbury's identity, which solves the smaller system
            filters = (axes - axes @ self._doubts.T @ self._inverse @ self._doubts) / self._floor
        gain = np.vecdot(filters, axes)
        left = (filters / gain[:, None]).astype(np.float32) @ self.residual.T
        noise = np.maximum(1 / gain - variance, MIN_NOISE).astype(np.float32)
        return left if signs is None else left * signs, noise


class Tactics(NamedTuple):
    step: float
    """How far beliefs move in a round. Going all the way would oscillate."""
    whiten: bool
    """Whether to discount the directions that a much repeated filler crowds."""
    heat: float = 1.0
    """How many times the noise is overstated, which lets a wrong decision go."""
    hasty: bool = False
    """Whether to grow many levels in a round, leaving their rare symbols to the next."""


class _Weighed(NamedTuple):
    unbound: Array
    noise: Array
    evidence: Evidence
    log_odds: Array
    """(k,): with the evidence's likelihoods, the odds against the position being empty."""


class Round:
    """Making one unbinds, weighs and passes messages. `next_beliefs` is the last step."""

    def __init__(
        self, search: Search, tensor: Array, beliefs: PositionBeliefs, tactics: Tactics
    ) -> None:
        """`tensor` is the search's, at a scale of 1."""
        book, grammar = search.codebook, search.lexicon.grammar
        self._search, self._grammar = search, grammar
        self._beliefs, self._tactics = beliefs, tactics
        positions, openers, bits, depths, mean, variance, prior, finds = beliefs
        self._unbinder = Unbinder(book, tensor, positions, mean, variance)
        self.energy = self._unbinder.energy
        """Of what the candidates leave unexplained."""
        self._crowding = None
        if tactics.whiten:
            self._crowding = find_crowding(book, search.lexicon, self._unbinder.residual)
        self.work = (10 + depths[-1]) * STEP_WORK + min(len(positions), tensor.shape[1]) ** 3
        left, noise = self._unbinder.read(positions, variance)
        self._weighed = self._weigh(mean + left, noise, prior, finds)
        possible = book.positions.successors(positions) != ROOT
        self._tree = PositionTree(positions, openers, bits, depths, possible)
        likelihood = self._weighed.evidence.likelihood
        self._upward = pass_up(grammar, self._tree, likelihood, self._weighed.log_odds)
        self._posterior = pass_down(grammar, self._tree, self._upward)

    def likeliest(self) -> dict[int, int]:
        """A symbol for each candidate, whether or not it exists."""
        symbols = self._weighed.evidence.likeliest(self._posterior)
        return dict(zip(self._tree.positions.tolist(), symbols.tolist(), strict=True))

    def _weigh(self, unbound: Array, noise: Array, prior: Array, finds: Array | None) -> _Weighed:
        crowding, noise = self._crowding, noise * self._tactics.heat
        clean = crowding.whitened(unbound) if crowding else unbound
        precision = 1 / (noise * crowding.white_share if crowding else noise)
        empty = precision / 2  # the score of a zero filler, on the same footing as the others
        scaled, lexicon = clean * precision[:, None], self._search.lexicon
        evidence = Evidence(lexicon, scaled, finds, crowding and (crowding, empty))
        if finds is not None or not self._tactics.hasty:
            evidence.look_closer(prior, empty + np.log(_absence(prior)))
        each = self._unbinder.work_for_each + 2 * lexicon.grammar.transitions.size
        self.work += evidence.work + len(unbound) * each
        return _Weighed(unbound, noise, evidence, evidence.log_scale - empty)

    def next_beliefs(self, explore: bool, most: int) -> PositionBeliefs:
        """Updated, without the unlikely positions, and with the likely successors.

        To `explore` is to look past stop marks too.
        """
        old, posterior, grammar = self._beliefs, self._posterior, self._grammar
        exists = posterior.sum(axis=1)
        # A position that proved empty stays while it is expected, to go on saying so.
        expected = np.maximum(outside_chances(grammar, self._tree, self._upward, posterior), exists)
        kept, belief = expected > _ADMIT / 4, posterior
        if explore:
            leads, belief = self._leads(exists)
            kept |= leads | (leads | (exists > _PLAUSIBLE))[old.openers]
        chances = belief @ grammar.has_mark.T + explore * _ADMIT * (exists > _PLAUSIBLE)[:, None]
        for level in reversed(self._tree.levels()):
            kept[old.openers[level][kept[level]]] = True
        chances *= (self._tree.successors() == UNEXPLORED) & kept[:, None]

        mean, variance = _to_cancel(self._weighed, posterior)
        prior, step = posterior / self._weighed.evidence.likelihood, self._tactics.step
        believed = old._replace(
            mean=old.mean + step * (mean - old.mean),
            variance=old.variance + step * (variance - old.variance),
            prior=prior * (expected / prior.sum(axis=1))[:, None],
            finds=self._weighed.evidence.finds,
        )
        newcomers = self._newcomers(belief, chances > _ADMIT, most - int(kept.sum()))
        return _merged(believed, kept, newcomers)

    def _leads(self, exists: Array) -> tuple[Array, Array]:
        """The unlikely positions that may yet hold something, and beliefs that follow them.

        Past a wrong stop mark, one position cannot outweigh the mark, but a few in a row can.
        """
        alone = self._upward.inside * self._grammar.frequency.astype(np.float32)
        total = alone.sum(axis=1, keepdims=True)
        leads = (self._upward.support + np.log(total[:, 0]) > 0) | (exists > _ADMIT / 4)
        leads &= exists < _PLAUSIBLE / 2
        return leads, np.where(leads[:, None], _PLAUSIBLE / 2 * alone / total, self._posterior)

    def _newcomers(self, belief: Array, admitted: Array, room: int) -> list[PositionBeliefs]:
        """The admitted successors, and a few levels under them, each judged by its own reading."""
        book, grammar = self._search.codebook, self._grammar
        frontier, depths = Frontier(book.positions, self._tree.positions), self._tree.depths
        first, step, bits = 0, self._tactics.step, 1 << np.arange(admitted.shape[1])
        levels: list[PositionBeliefs] = []
        count, enough = _HASTY_GROWTH if self._tactics.hasty else _GROWTH
        count += depths[-1] // 8  # a deep value would take too many rounds otherwise
        for _ in range(count):
            frontier.follow(admitted @ bits * (np.cumsum(admitted.sum(axis=1)) <= room))
            if not frontier:
                break
            positions, rows = frontier.positions, frontier.openers
            openers, first, room = first + rows, first + len(belief), room - len(rows)
            prior, depths = grammar.to_opened(belief[rows], frontier.bits), depths[rows] + 1
            weighed = self._weigh(*self._unbinder.read(positions, 0), prior, None)
            belief = prior * weighed.evidence.likelihood
            empty = _absence(prior) * np.exp(clamped(-weighed.log_odds, _MOST_LOG_ODDS))
            belief /= (belief.sum(axis=1) + empty)[:, None]
            mean, variance = _to_cancel(weighed, belief)
            variance = step * variance + (1 - step) * prior.sum(axis=1) / mean.shape[1]
            columns = step * mean, variance, prior, weighed.evidence.finds
            levels.append(PositionBeliefs(positions, openers, frontier.bits, depths, *columns))
            admitted = belief @ grammar.has_mark.T > enough
        return levels


def _absence(prior: Array) -> Array:
    return np.maximum(1 - prior.sum(axis=1), MIN_NOISE)


def _to_cancel(weighed: _Weighed, posterior: Array) -> tuple[Array, Array]:
    """Each filler's mean (k, d) and variance (k,), without the echo of its own reading.

    That reading came from the other positions' errors, and handing it back would confirm them.
    Dividing it out of the posterior is expectation propagation.
    """
    mean = weighed.evidence.mean_filler(posterior)
    spread = np.maximum(posterior.sum(axis=1) - np.vecdot(mean, mean), 0)
    variance = spread / mean.shape[1]
    echo = np.minimum(variance / weighed.noise, _MOST_ECHO)
    return (mean - echo[:, None] * weighed.unbound) / (1 - echo)[:, None], variance / (1 - echo)
