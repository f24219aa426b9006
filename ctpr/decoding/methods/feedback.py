"""Cancel the bindings found so far, so that only their mistakes intrude, and decide again.

Say that a first walk reads (S a b) as (S a c). Subtracting that guess's encoding leaves only
`(b - c) ⊗ role((1,))`. Unbinding the remainder at (1,), and adding back the `c` that was taken
away, gives `b` with nothing else intruding. The second guess leaves nothing, and is verified.
"""

from collections.abc import Sequence

import attrs
import numpy as np

from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.matching import Matcher, Tier
from ctpr.decoding.methods.walk import MIN_NOISE, SPARE_NODES, Size, estimate_sizes, walk
from ctpr.decoding.search import Guess, TensorSearch, in_full
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array, Search

_SHARE = 0.3  # of the budget, which leaves most for the decoders after this one in `auto`
_PATIENCE = 2  # rounds in a row that may fail to improve
_IMPROVED = 0.99  # of the lowest misfit so far; a smaller gain is only a change of mistakes
_FEW_BINDINGS = 8  # the most that a few unseen symbols leave unexplained
_FAINT = 0.45  # a symbol is bound at strength 1 or 0, and a missed one costs more than a spare
_NUMBERS_A_LIGHT_BINDING = 100  # with as many as this, a walk that cancels nothing is mostly right
_CLOSE_MISFIT = 0.6  # of the energy: a guess that leaves more is too wrong to say what the scale is
_CLOSE_SCALES = 0.5, 2.2  # how far from the expected scale intrusion can put a right guess


@attrs.frozen
class Feedback:
    """Subtracts the bindings decided so far, unbinds what is left, and decides again."""

    name = "feedback"

    def decode(self, searches: Sequence[Search]) -> None:
        budgets = {search: search.budget(_SHARE) for search in in_full(searches)}
        for attempt in (_try_at_any_scale, _try_unseen_symbols):
            attempt(budgets)
            budgets = {search: left for search, left in budgets.items() if not search.settled}
            if not budgets:
                return


def _most_light_nodes(search: TensorSearch) -> int:
    return SPARE_NODES + search.tensor.size // _NUMBERS_A_LIGHT_BINDING


def _try_at_any_scale(budgets: dict[TensorSearch, Budget]) -> None:
    searches = list(budgets)
    matcher, sizes = searches[0].matcher, estimate_sizes(searches)
    guesses = _first_guesses(budgets, sizes, matcher, matcher.seen_tiers)
    for search, guess, size in zip(searches, guesses, sizes, strict=True):
        refine(search, guess, size, budgets[search])


def _try_unseen_symbols(budgets: dict[TensorSearch, Budget]) -> None:
    """What is light and still unsolved may be made of labels with marks that they never had."""
    light = {s: left for s, left in budgets.items() if s.energy < _most_light_nodes(s) / 2}
    if light:
        matcher = next(iter(light)).matcher
        sizes = [Size.given_scale(search, 1.0) for search in light]
        _first_guesses(light, sizes, matcher, matcher.by_frequency)


def _first_guesses(
    budgets: dict[TensorSearch, Budget], sizes: list[Size], matcher: Matcher, tiers: list[Tier]
) -> list[Guess]:
    findings = walk(list(budgets), sizes, list(budgets.values()), matcher, tiers)
    return [search.propose(found.choice()) for search, found in zip(budgets, findings, strict=True)]


def refine(search: TensorSearch, guess: Guess, size: Size, budget: Budget) -> None:
    """Feed a guess back until it is solved or stops improving."""
    # Unseen symbols are many, and seldom the answer, so they wait until the seen ones fail.
    for tiers in (search.matcher.seen_tiers, search.matcher.by_frequency):
        lowest, failures = guess.misfit, 0
        while budget and failures < _PATIENCE and not search.solved:
            scaled = size._replace(scale=guess.scale) if _is_close(search, guess, size) else size
            chosen = _decide_again(search, guess, scaled, tiers, budget)
            previous, guess = guess, search.propose(chosen)
            if guess.bindings == previous.bindings:
                break
            failures = 0 if guess.misfit < _IMPROVED * lowest else failures + 1
            lowest = min(lowest, guess.misfit)
        if search.settled or (guess.misfit / guess.scale) ** 2 > _FEW_BINDINGS:
            return


def _is_close(search: TensorSearch, guess: Guess, size: Size) -> bool:
    """Whether the guess explains much of the tensor, at about the expected scale."""
    low, high = _CLOSE_SCALES
    return guess.misfit**2 < _CLOSE_MISFIT * search.energy and low < guess.scale / size.scale < high


def _decide_again(
    search: TensorSearch, guess: Guess, size: Size, tiers: Sequence[Tier], budget: Budget
) -> dict[int, int]:
    """One round: a symbol for each of the guess's positions, and for any that those now open."""
    book = search.codebook
    table, mask = book.positions, book.symbols.mark_mask
    positions, symbols = guess.bindings
    fillers, roles = book.symbols.fillers(symbols), table.roles(positions)
    fillers *= min(guess.scale / size.scale, 1.0)  # cancelling a poor guess in full adds noise
    residual = search.tensor / np.float32(size.scale) - book.bind(fillers, roles)
    noise = max(float(np.vdot(residual, residual)) / residual.size, MIN_NOISE)
    decided: dict[int, int] = {}
    tried: set[int] = set()

    def decide(places: list[int], unbound: Array, incumbents: Array | None = None) -> None:
        likeliest, scores, _, work = search.matcher.likeliest(
            unbound / noise, tiers, None, incumbents
        )
        budget.spend(work.sum() + len(places) * 2 * residual.size + STEP_WORK)
        tried.update(places)
        for place, symbol, score in zip(places, likeliest.tolist(), scores.tolist(), strict=True):
            if score * noise > _FAINT or place == ROOT:
                decided[place] = symbol

    # Each position gets its own binding back, so only the others' mistakes intrude.
    decide(positions, fillers + book.unbind(residual, roles), np.array(symbols))
    room, frontier = size.most_nodes, [ROOT]
    while frontier and room > 0:
        room -= len(frontier)
        marks = np.array([decided[position] & mask for position in frontier])
        opened = table.opened(np.array(frontier), marks)[1].tolist()
        budget.spend(STEP_WORK)
        new = [position for position in opened if position not in tried]
        if budget and new:
            decide(new, book.unbind(residual, table.roles(new)))
        frontier = [position for position in opened if position in decided]
    return decided
