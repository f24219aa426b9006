"""Keep a belief about each position that may exist, and cancel each binding by how sure it is.

In a small tensor, hard decisions are wrong too often to cancel. Say that position (0,) reads as NP
or VP, at 60% and 40%. Cancelling NP outright would, four times in ten, add a second error. This
decoder cancels 0.6 NP + 0.4 VP, and notes the doubt, so that other positions are unbound along
directions that avoid it. They come out cleaner, and their evidence settles (0,) in a later round.
The counts of pairs say what to expect at each position, which halves what the tensor must tell.
"""

from collections.abc import Sequence
from itertools import cycle, islice

import attrs
import numpy as np

from ctpr import limits
from ctpr._util.blas import one_thread
from ctpr.decoding.methods.feedback import refine
from ctpr.decoding.methods.soft.candidates import root_alone
from ctpr.decoding.methods.soft.rounds import Round, Tactics
from ctpr.decoding.methods.walk import Size, estimate_sizes
from ctpr.decoding.model.crowding import is_dominated
from ctpr.decoding.search import TensorSearch, in_full
from ctpr.interfaces import Search

_SHARE = 0.7  # of the budget, with room left for the decoders before this one in `auto`
_MOST_CANDIDATES = 2**15  # at some kilobytes each
_CYCLE = 6  # stalled rounds, after which the noise is overstated for as many
_HEAT = 1.5  # enough to loosen doubtful symbols, and not the sure ones
_STALL_LIMIT = 3 * _CYCLE  # an attempt that recovers at all does so by then
_EXPLORE_AFTER = 2  # stalled rounds; one alone is usual while beliefs settle
_PROGRESS = 0.5, 0.02  # the fall in energy that counts: half a binding, or this share if less
_DIVERGED = 2, 8  # a residual of this many tensors, plus bindings, does not come back
_CLEAR_ENOUGH = 5.5  # noises between two fillers, at which a missed binding would still show
_HOPELESS_LOAD = 1.2  # nats of symbols for each number: about twice what mostly decodes
_WELL_EXPLAINED = 0.5  # of the energy, by a guess whose scale can be trusted
_PERHAPS_ONE = 0.3, 2.5  # with short fillers, a first estimate of 1 can be this far out
_ABOUT_ONE = 0.75, 1.15  # wrong symbols pull the scale of a guess down

# They differ so that they do not stall at one place. Whitening rescues a value with one symbol many
# times over, and harms a large and varied one.
_ATTEMPTS = (
    Tactics(0.7, whiten=False),
    Tactics(0.6, whiten=True, adapt=True),
    Tactics(0.5, whiten=False, heat=1.2, rescale=True),
    Tactics(0.85, whiten=False, adapt=True),
    Tactics(0.4, whiten=True, heat=1.2, rescale=True),
    Tactics(0.3, whiten=True, adapt=True, heat=0.7),
)


@attrs.frozen
class Soft:
    """Keeps a belief about every candidate position, and cancels each by how sure it is."""

    name = "soft"

    def decode(self, searches: Sequence[Search]) -> None:
        for search in in_full(searches):
            decode_softly(search)


def decode_softly(search: TensorSearch, restart: bool = True) -> None:
    """Without `restart`, give up when the first attempt stalls."""
    if not search.settled:
        with one_thread:  # a last bit can grow, over many rounds, into another guess
            _SoftSearch(search).run(restart)


class _SoftSearch:
    def __init__(self, search: TensorSearch) -> None:
        self._search, self._budget = search, search.budget(_SHARE)
        self._text_limit = search.codebook.positions.text_length + limits.MAX_POSITION_TEXT

    def run(self, restart: bool) -> None:
        search = self._search
        [estimate] = estimate_sizes([search])
        usual = Size.given_scale(search, _snapped(estimate.scale, _PERHAPS_ONE))
        load = search.energy / usual.scale**2 * search.lexicon.grammar.entropy / search.tensor.size
        count = round(search.effort * (2 if load > _HOPELESS_LOAD else len(_ATTEMPTS)))
        first = int(is_dominated(search.codebook, search.tensor))  # which calls for whitening
        attempts = islice(cycle(_ATTEMPTS), first, first + (max(count, 2) if restart else 1))
        for tactics in attempts:
            size = self._measured(estimate) if tactics.rescale else usual
            self._attempt(tactics, size)
            if search.best and not search.settled:  # beliefs can stay split between two equal fits
                refine(search, search.best, size, self._budget)
            if search.settled or self._only_noise_is_left or self._spent:
                return

    def _measured(self, estimate: Size) -> Size:
        """The scale that the best guess shows, if it is good enough to show any."""
        search, best = self._search, self._search.best
        if best and best.misfit**2 < (1 - _WELL_EXPLAINED) * search.energy:
            return Size.given_scale(search, _snapped(best.scale, _ABOUT_ONE))
        return estimate

    def _attempt(self, tactics: Tactics, size: Size) -> None:
        """Grow beliefs from the root until they solve the tensor or stall."""
        search, length = self._search, self._search.codebook.symbols.length
        tensor = search.tensor / np.float32(size.scale)
        most = min(2 * size.most_nodes, _MOST_CANDIDATES, search.codebook.max_bindings // 4)
        diverged = _DIVERGED[0] * search.energy / size.scale**2 + _DIVERGED[1]
        grammar = search.lexicon.grammar
        candidates, lowest, stalled = root_alone(grammar, length), np.inf, 0
        while True:
            heat = tactics.heat * (_HEAT if stalled // _CYCLE % 2 else 1)
            current = Round(search, tensor, candidates, grammar, tactics._replace(heat=heat))
            search.propose(current.likeliest())
            progress = current.energy < lowest - min(_PROGRESS[0], _PROGRESS[1] * current.energy)
            lowest, stalled = (current.energy, 0) if progress else (lowest, stalled + 1)
            lost = stalled > _STALL_LIMIT or not current.energy < diverged  # or is NaN
            done = search.settled or (stalled > _CYCLE and self._only_noise_is_left)
            if not (done or lost):
                candidates = current.next_candidates(stalled >= _EXPLORE_AFTER, most)
                grammar = current.next_grammar()
            self._budget.spend(current.work)
            if done or lost or self._spent:
                return

    @property
    def _spent(self) -> bool:
        return not self._budget or self._search.codebook.positions.text_length > self._text_limit

    @property
    def _only_noise_is_left(self) -> bool:
        """Too loud to settle the search at once, but no longer once stop marks are checked."""
        return self._search.clarity > _CLEAR_ENOUGH and self._search.leaves_white_noise


def _snapped(scale: float, about_one: tuple[float, float]) -> float:
    return 1.0 if about_one[0] < scale < about_one[1] else scale
