"""How well each class of symbol explains some unbound vectors.

A symbol's score is u·f / noise, and a class's likelihood is the mean of exp(score) over its
symbols. A tail of rare symbols is first given the mean over all directions, and is scanned only
where it then has a fair chance.

The noise is white, but for crowding: repeats of one symbol intrude in step, along its filler.

Shapes: k vectors, c classes, t tails, d numbers in a filler.
"""

from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from ctpr._util import lazy
from ctpr.decoding.budget import STEP_WORK
from ctpr.decoding.matching import Tier, log_sphere_mean, log_unscored_mean
from ctpr.decoding.model.grammar import clamped
from ctpr.decoding.model.lexicon import LEAST_LIKELIHOOD, Lexicon, softmax_parts
from ctpr.encoding.codebook import Codebook
from ctpr.interfaces import Array

NO_FIND = -1

_FAR_ABOVE = 4  # nats, by which a symbol of the tail passes its mean by luck once in 50 times
_WORTH_A_SCAN = 0.2, 0.05, 0.02  # chances, in turn: a find in one tail rules out the others
_ENOUGH_TO_AVERAGE = np.log(30)  # symbols that share a tail's chance, so the mean is near enough
_EXP_WORK = 60  # an exponential and the passes around it, in multiplications
_LOG_RANGE = 60  # within which exp suits float32

_EDGE_MARGIN = 1.1  # a finite matrix of white noise overshoots the edge by a little
_DOMINANT = 0.33  # of the energy; the commonest symbol of a varied value has half that or less
_CROWDER = 0.5  # a filler with more of its length in the crowded directions is their cause
_FEW_NOVEL = 2048  # a longer tail of novel symbols is not searched for such a filler
_ROUNDING = 1e-9  # a mean variance below this is only rounding, with nothing to whiten
_LEAST_WHITE_SHARE = 0.5  # of the mean variance, so that no direction is trusted without limit
_DIMS = range(16, 601)  # with fewer it gains nothing, and with more it costs too much


class Crowding(NamedTuple):
    """The few directions in filler space where the residual is too strong to be white noise."""

    directions: Array
    """(d, few), orthonormal."""
    discounts: Array
    """(few,): how much of the evidence along each direction to set aside, from 0 to 1."""
    white_share: float
    """The noise in the other directions, relative to the mean."""
    tail_shortfalls: Array
    """For each of the lexicon's tails, the `shortfall` to expect before it is scanned."""

    def whitened(self, unbound: Array) -> Array:
        return unbound - (unbound @ self.directions * self.discounts) @ self.directions.T

    def shortfall(self, fillers: Array, signs: Array | None = None) -> Array:
        """The squared length that each filler, times any signs, loses by whitening."""
        directions = self.directions if signs is None else self.directions * signs[:, None]
        return np.square(fillers @ directions) @ self.discounts


def is_dominated(book: Codebook, tensor: Array) -> bool:
    """Whether one direction of the fillers has much of the energy, as pretrained ones always do."""
    if len(tensor) not in _DIMS or not book.scheme.rows_are_independent:
        return False
    if book.symbols.pretrained:
        return True
    variances = np.linalg.eigvalsh(tensor @ tensor.T)
    return bool(variances[-1] > _DOMINANT * variances.sum())


def find_crowding(book: Codebook, lexicon: Lexicon, residual: Array) -> Crowding | None:
    """None if the residual is white enough, or the binder is one that whitening does not suit."""
    d, n = residual.shape
    if d not in _DIMS or not book.scheme.rows_are_independent:
        return None
    variances, directions = np.linalg.eigh(residual @ residual.T)
    mean = float(variances.mean())
    # White noise stays below the edge of the Marchenko-Pastur law.
    crowded = variances > _EDGE_MARGIN * (1 + np.sqrt(d / n)) ** 2 * mean
    if not crowded.any() or mean < _ROUNDING:
        return None
    floor = max(float(variances[~crowded].mean()), _LEAST_WHITE_SHARE * mean)
    discounts = 1 - floor / variances[crowded]
    usual = np.full(len(lexicon.tails), discounts.sum() / d, np.float32)
    crowding = Crowding(directions[:, crowded], discounts, floor / mean, usual)
    for index, tail in enumerate(lexicon.tails):
        if lexicon.table.pretrained:
            usual[index] = 1  # these crowd together, so only the hard bound holds
        elif tail.signs is None or len(tail.symbols) <= _FEW_NOVEL:
            most = crowding.shortfall(tail.fillers, tail.signs).max()
            usual[index] = most if most > _CROWDER else usual[index]
    return crowding


class Evidence:
    """The likelihood of each class at some positions, which `look_closer` sharpens."""

    def __init__(
        self,
        lexicon: Lexicon,
        scaled: Array,
        finds: Array | None = None,
        crowding: tuple[Crowding, Array] | None = None,
    ) -> None:
        """`scaled` is (k, d): u / noise. `finds` are those of earlier evidence on its positions.

        If u was whitened, `crowding` says how, and what a unit of squared length scores (k,).
        """
        self._lexicon, self._scaled, self._crowding = lexicon, scaled, crowding
        head, (k, d) = lexicon.head, scaled.shape
        scores = self._completed(scaled @ head.fillers.T, head, slice(None))
        _, self._head_top, self._weights = softmax_parts(scores)
        self._head = np.add.reduceat(self._weights, lexicon.head_starts, axis=1)
        self._strength = np.sqrt(np.vecdot(scaled, scaled))
        self._typical = typical = log_unscored_mean(self._strength, lexicon.table)
        self._log_tails = typical[:, None] + lexicon.tail_log_mass
        if crowding:
            self._log_tails += crowding[1][:, None] * crowding[0].tail_shortfalls
        self._scans: list[tuple[int | Array, Array, Array]] = []
        self.work = k * len(head.symbols) * (2.0 * d + _EXP_WORK) + 2 * STEP_WORK
        self.finds = np.full(k, NO_FIND)
        """(k,): the best symbol of the tails that were scanned, or NO_FIND."""
        self._find_scores = np.full(k, -np.inf, np.float32)
        if finds is not None and not crowding:
            self._keep(np.flatnonzero(finds != NO_FIND), finds)
        self._combine()

    @lazy
    def _to_scan(self) -> Array:
        """(k, t): the tails for which the mean over all directions is not near enough."""
        lexicon = self._lexicon
        spread = log_sphere_mean(2 * self._strength, self._scaled.shape[1]) - 2 * self._typical
        uneven = lexicon.tail_log_size - spread[:, None] < _ENOUGH_TO_AVERAGE
        return uneven | (lexicon.table.pretrained or bool(self._crowding))

    def _completed(self, products: Array, tier: Tier, rows: Array | slice) -> Array:
        """The scores of a tier's symbols, from their products with some of the vectors."""
        products += tier.log_prior
        if self._crowding:
            crowding, worth = self._crowding
            products += worth[rows, None] * crowding.shortfall(tier.fillers, tier.signs)
        return products

    def _keep(self, rows: Array, finds: Array) -> None:
        """A symbol that still stands far above the rest of its tail saves scanning that again."""
        lexicon, symbols = self._lexicon, finds[rows]
        fillers, tails = lexicon.table.fillers(symbols), lexicon.tail_of[symbols]
        scores = np.vecdot(self._scaled[rows], fillers)
        scores += lexicon.grammar.log_within[symbols]
        stands = (tails >= 0) & (scores > self._log_tails[rows, tails] + _FAR_ABOVE)
        rows, tails = rows[stands], tails[stands]
        self.finds[rows] = symbols[stands]
        self._log_tails[rows, tails] = self._find_scores[rows] = scores[stands]
        self._to_scan[rows, tails] = False
        self._scans.append((tails, rows, fillers[stands]))

    def _combine(self) -> None:
        self.log_scale = np.maximum(self._head_top, self._log_tails.max(axis=1, initial=-np.inf))
        """(k,): the log of the factor that `likelihood` leaves out."""
        self._tails = _exp(self._log_tails - self.log_scale[:, None])
        self._head_factor = _exp(self._head_top - self.log_scale)[:, None]
        self.likelihood = self._tails @ self._lexicon.tail_to_class + LEAST_LIKELIHOOD
        """(k, c)"""
        self.likelihood[:, : self._head.shape[1]] += self._head * self._head_factor

    def look_closer(self, prior: Array, log_rival: Array | None = None) -> None:
        """Scan the tails that matter, given each class's prior (k, c).

        `log_rival` (k,) is the score of there being nothing at the position, with its prior odds.
        """
        tail_prior = prior[:, self._lexicon.tail_classes]
        for chance in chain(_WORTH_A_SCAN, repeat(_WORTH_A_SCAN[-1])):
            total = np.vecdot(prior, self.likelihood)
            if log_rival is not None:
                total = total + _exp(log_rival - self.log_scale)
            wanted = self._to_scan & (tail_prior * self._tails > chance * total[:, None])
            if wanted.any():
                self._to_scan[wanted] = False
                for index in np.flatnonzero(wanted.any(axis=0)).tolist():
                    self._scan(index, wanted[:, index].nonzero()[0])
                self._combine()
            elif chance == _WORTH_A_SCAN[-1]:
                return

    def _scan(self, index: int, rows: Array) -> None:
        tail = self._lexicon.tails[index]
        for block, scores in tail.products(self._scaled[rows]):
            at = rows[block]
            columns, top, weights = softmax_parts(self._completed(scores, tail, at))
            better = top > self._find_scores[at]
            self.finds[at[better]] = tail.symbols[columns[better]]
            self._find_scores[at[better]] = top[better]
            total = weights.sum(axis=1)
            self._log_tails[at, index] = top + np.log(total)
            mean = weights @ tail.fillers / total[:, None]
            self._scans.append((index, at, mean if tail.signs is None else mean * tail.signs))
        self.work += len(rows) * len(tail.symbols) * (2 * tail.fillers.shape[1] + _EXP_WORK)
        self.work += STEP_WORK / 2

    def likeliest(self, posterior: Array) -> Array:
        """(k,): the best symbol scored so far, of the likeliest class with the likeliest marks."""
        lexicon, grammar, mask = self._lexicon, self._lexicon.grammar, self._lexicon.table.mark_mask
        marks = (posterior @ grammar.to_marks).argmax(axis=1)
        classes = (posterior * (grammar.marks == marks[:, None])).argmax(axis=1)
        weights = self._weights * (lexicon.head_classes == classes[:, None])
        columns = weights.argmax(axis=1)
        scores = np.log(weights[np.arange(len(columns)), columns] + 1e-38) + self._head_top
        # A novel class has every label, so it may have found a symbol that was seen.
        in_novel = (classes >= grammar.seen_classes) & (self.finds & mask == marks)
        in_class = in_novel | (grammar.class_of[self.finds] == classes)
        # A novel class has nothing in the head, and only its marks are known until it is scanned.
        others = lexicon.head.symbols[columns] & ~mask | marks
        return np.where(in_class & (self._find_scores > scores), self.finds, others)

    def mean_filler(self, posterior: Array) -> Array:
        """(k, d), given the chance (k, c) of each class."""
        lexicon, d = self._lexicon, self._scaled.shape[1]
        ratio = (posterior / self.likelihood).astype(np.float32)
        head_shares = self._weights * (ratio * self._head_factor)[:, lexicon.head_classes]
        mean = np.maximum(head_shares, LEAST_LIKELIHOOD) @ lexicon.head.fillers
        shares = ratio[:, lexicon.tail_classes] * self._tails
        for index, rows, tail_mean in self._scans:
            mean[rows] += shares[rows, index, None] * tail_mean
            shares[rows, index] = 0
        # Over all directions the mean lies along u, and its length is the slope of the log mean.
        shrinkage = 1 / (d / 2 + np.hypot(self._strength, d / 2))
        return mean + (shares.sum(axis=1) * shrinkage)[:, None] * self._scaled


def _exp(logs: Array) -> Array:
    return np.exp(clamped(logs, _LOG_RANGE), dtype=np.float32)
