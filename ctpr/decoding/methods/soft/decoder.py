"""Keep a belief about each position that may exist, and cancel each binding by how sure it is.

In a small tensor, hard decisions are wrong too often to cancel. Say that position (0,) reads as NP
or VP, at 60% and 40%. Cancelling NP outright would, four times in ten, add a second error. This
decoder cancels 0.6 NP + 0.4 VP, and notes the doubt, so that other positions are unbound along
directions that avoid it. They come out cleaner, and their evidence settles (0,) in a later round.
The counts of pairs say what to expect at each position, which halves what the tensor must tell.

Most small tensors give way to one hasty attempt, so `auto` makes that before anything slower.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import attrs
import numpy as np

from ctpr.blas import one_thread
from ctpr.decoding.budget import Budget
from ctpr.decoding.frontier import Frontier
from ctpr.decoding.methods.greedy import Size, estimate_sizes, refine
from ctpr.decoding.methods.routing import seems_unscaled
from ctpr.decoding.methods.soft.rounds import PositionBeliefs, Round, Tactics, root_alone
from ctpr.decoding.model.evidence import is_dominated
from ctpr.decoding.search import Guess, Search

_SHARE = 0.65  # of the budget: all that the methods before this one in `auto` leave
_RESTART_SHARE = 0.12  # once so much is spent, attempts are too costly to begin another
_MOST_CANDIDATES = 2**15  # at some kilobytes each
_CYCLE = 6  # stalled rounds, after which the noise is overstated for as many, to loosen doubts
_PATIENCE = 3 * _CYCLE  # stalled rounds: an attempt that recovers at all does so by then
_HOPELESS_LOAD = 1.2  # nats of symbols for each number: about twice what mostly decodes
_OVERLOAD = 0.8  # past which a large value decodes only if it is far more predictable than most
_LARGE = 1000  # candidates, which are enough to show that
_SURE = 1 / 4  # the mean energy of their fillers: it is over a half in a value that is decoding

_SMALL = 2048  # numbers, in which hard decisions seldom hold and a round costs little
_EASY_LOAD = 0.06  # below which `feedback` is quicker
_SPARSE = 0.015  # bindings for each number: too few to repay building the grammar
_HASTY = Tactics(1.0, whiten=False, hasty=True)
_HASTY_SHARE = 0.02  # of the budget, so that a failure leaves the other methods theirs
_HASTY_PATIENCE = 3  # stalled rounds, after which the patient attempts are the better hope
_NEAR = 1 / 3  # of the energy: haste checks no guess that leaves more, unless it has stalled

# They differ so that they do not stall at one place. Whitening rescues a value with one symbol many
# times over, and harms a large and varied one.
_ATTEMPTS = (
    Tactics(0.7, whiten=False),
    Tactics(0.6, whiten=True),
    Tactics(0.5, whiten=False, heat=1.2),
    Tactics(0.85, whiten=False),
    Tactics(0.4, whiten=True, heat=1.2),
    Tactics(0.3, whiten=True, heat=0.7),
)


@attrs.frozen
class Soft:
    """Keeps a belief about every candidate position, and cancels each by how sure it is."""

    name = "soft"

    def decode(self, searches: Sequence[Search]) -> None:
        for search in searches:
            if not search.settled:
                hurry(search)
            if not search.settled:
                persist(search)


def hurry(search: Search) -> None:
    """Try a small tensor in a few long rounds, which mostly do if it is an encoding."""
    size = search.tensor.size
    if size > _SMALL or search.energy < _SPARSE * size:
        return
    with one_thread:
        if _EASY_LOAD < _load(search, 1.0) < _HOPELESS_LOAD and seems_unscaled(search):
            _attempt(search, _HASTY, Size.given_scale(search, 1.0), search.budget(_HASTY_SHARE))


def persist(search: Search) -> None:
    """Make patient attempts, each with other tactics."""
    with one_thread:  # a last bit can grow, over many rounds, into another guess
        _persist(search)


def _load(search: Search, scale: float) -> float:
    """The nats of symbols for each number of the tensor."""
    return search.energy / scale**2 * search.lexicon.grammar.entropy / search.tensor.size


def _persist(search: Search) -> None:
    """It builds only on its own guesses, so it finds the same whatever ran before it."""
    budget, [estimate] = search.budget(_SHARE), estimate_sizes([search])
    last_start = budget.left * (1 - _RESTART_SHARE / _SHARE)
    # Short fillers can put an estimate of 1 far out, so any that is near gets one turn in three.
    unscaled = Size.given_scale(search, 1.0 if 1 / 3 < estimate.scale < 3 else estimate.scale)
    load = _load(search, unscaled.scale)
    count = round(search.effort * (2 if load > _HOPELESS_LOAD else len(_ATTEMPTS)))
    first = int(is_dominated(search.codebook, search.tensor))  # which calls for whitening
    for tactics in islice(cycle(_ATTEMPTS), first, first + max(count, 2)):
        size = estimate if tactics.heat > 1 else unscaled
        guess = _attempt(search, tactics, size, budget)
        if guess is None:
            return
        if not search.settled:  # beliefs can stay split between two equal fits
            refine(search, guess, size, budget)
        if search.settled or budget.left < last_start:
            return


def _attempt(search: Search, tactics: Tactics, size: Size, budget: Budget) -> Guess | None:
    """Grow beliefs from the root until they solve the tensor or stall.

    Returns:
        The best guess, or None if the tensor is far too full or no guess came near.
    """
    book, tensor = search.codebook, search.tensor / np.float32(size.scale)
    most = min(2 * size.most_nodes, _MOST_CANDIDATES, book.max_bindings // 4)
    diverged = size.most_nodes  # a residual of twice the tensor's energy does not come back
    beliefs = root_alone(search.lexicon.grammar, book.symbols.length)
    in_bounds, best, lowest, stalled = Frontier(book.positions), None, np.inf, 0
    patience = _HASTY_PATIENCE if tactics.hasty else _PATIENCE
    while True:
        heat = tactics.heat * (1.5 if stalled // _CYCLE % 2 else 1)
        current = Round(search, tensor, beliefs, tactics._replace(heat=heat))
        if stalled or not tactics.hasty or current.energy < _NEAR * search.energy:
            guess = search.propose(current.likeliest())
            best = guess if best is None or guess.cost < best.cost else best
        # Progress is half a binding, or a fiftieth of what is left if that is less.
        progress = current.energy < lowest - min(1 / 2, current.energy / 50)
        lowest, stalled = (current.energy, 0) if progress else (lowest, stalled + 1)
        # The energy may be NaN, which counts as diverged.
        going = stalled <= patience and current.energy < diverged and not search.settled
        if going:  # one stalled round is usual while beliefs settle
            beliefs = current.next_beliefs(explore=stalled > 1, most=most)
        budget.spend(current.work)
        if _is_swamped(search, beliefs, size.scale):
            return None
        if not (going and budget and in_bounds):
            return best


def _is_swamped(search: Search, beliefs: PositionBeliefs, scale: float) -> bool:
    """Whether the tensor is far too full, and the beliefs show that it is no exception."""
    count = len(beliefs.mean)
    if count < _LARGE or np.vdot(beliefs.mean, beliefs.mean) > _SURE * count:
        return False
    return _load(search, min(scale, 1.0)) > _OVERLOAD  # so much intrusion passes for a large scale
