"""The decoders that make a hard decision at each position: `breadth-first` and `feedback`.

For (S a b), the root unbinds to about the filler of S with the mark "has a first child". That opens
(0,), which gives `a` with "has a next sibling". That opens (1,), which gives `b` with no marks, and
the walk ends. Every other binding intrudes on each reading, and one wrong mark loses a subtree.

Say that the walk reads (S a c). Subtracting that guess's encoding leaves only `(b - c) ⊗ role`.
Unbinding the remainder at (1,), and adding back the `c` that was taken away, gives `b` with nothing
else intruding. That is feedback. The second guess leaves nothing, and is verified.
"""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import attrs
import numpy as np

from ctpr.decoding.budget import STEP_WORK, Budget
from ctpr.decoding.frontier import Frontier, by_owner, spans
from ctpr.decoding.matching import MIN_NOISE, SMALL_TIER, Tier
from ctpr.decoding.search import Guess, Search
from ctpr.encoding.positions import ROOT
from ctpr.interfaces import Array

_SHARE = 0.1  # of the budget, for each decoder, which needs it only when it has lost its way
_FEW_NODES = 16  # enough for a steady median; and in so small a value, energy says little of size
_UNSCALED = 0.5, 2.0  # intrusion can put the estimate of a scale of 1 anywhere in this range
_FAINT = 0.45  # a symbol is bound at strength 1 or 0, and a missed one costs more than a spare


@attrs.frozen
class BreadthFirst:
    """The paper's decoder: one walk from the root, with no prior and no second thoughts."""

    name = "breadth-first"

    def decode(self, searches: Sequence[Search]) -> None:
        budgets = [search.budget(_SHARE) for search in searches]
        tiers = searches[0].tables.matcher.without_prior
        _propose_walks(searches, estimate_sizes(searches), budgets, tiers)


@attrs.frozen
class Feedback:
    """Subtracts the bindings decided so far, unbinds what is left, and decides again."""

    name = "feedback"

    def decode(self, searches: Sequence[Search]) -> None:
        feed_back(searches, estimate_sizes(searches))


class Size(NamedTuple):
    scale: float
    """The factor that the tensor seems to have been multiplied by."""
    most_nodes: int
    """A generous bound, which ends a walk that has lost its way."""

    @classmethod
    def given_scale(cls, search: Search, scale: float) -> "Size":
        # Each binding adds about 1 to the energy, and needs at least a number to itself.
        nodes = min(2 * search.energy / scale**2, search.tensor.size)
        return cls(scale, int(min(_FEW_NODES + nodes, search.codebook.max_bindings)))


class _Findings(NamedTuple):
    """The positions that a walk visited in one tensor."""

    positions: Array
    symbols: Array
    strengths: Array
    """How strongly each symbol is bound, relative to the tensor's scale."""


def feed_back(searches: Sequence[Search], sizes: list[Size]) -> None:
    """Walk each tensor, and refine what that finds."""
    matcher = searches[0].tables.matcher
    budgets = [search.budget(_SHARE) for search in searches]
    guesses = _propose_walks(searches, sizes, budgets, matcher.seen_tiers)
    for search, guess, size, budget in zip(searches, guesses, sizes, budgets, strict=True):
        refine(search, guess, size, budget)
        # What intrudes little and is still unsolved may be all labels with marks that are new.
        if not search.settled and search.energy < _FEW_NODES / 2 + search.tensor.size / 200:
            unscaled = Size.given_scale(search, 1.0)
            _propose_walks([search], [unscaled], [budget], matcher.by_frequency)


def estimate_sizes(searches: Sequence[Search]) -> list[Size]:
    """Judge each tensor's scale from how strongly its first few symbols are bound."""
    # At the true scale, the root unbinds to about unit length, plus what intrudes.
    roots = [float(np.linalg.norm(search.unbind([ROOT]))) for search in searches]
    probes = [Size(max(length, MIN_NOISE), _FEW_NODES) for length in roots]
    budgets = [search.budget(_SHARE / 4) for search in searches]
    findings, sizes = _walk(searches, probes, budgets, searches[0].tables.matcher.seen_tiers), []
    for search, probe, found in zip(searches, probes, findings, strict=True):
        scale = probe.scale * max(float(np.median(found.strengths)), MIN_NOISE)
        unscaled = Size(1.0, Size.given_scale(search, min(scale, 1.0)).most_nodes)
        is_one = _UNSCALED[0] < scale < _UNSCALED[1]
        sizes.append(unscaled if is_one else Size.given_scale(search, scale))
    return sizes


def _propose_walks(
    searches: Sequence[Search], sizes: list[Size], budgets: list[Budget], tiers: list[Tier]
) -> list[Guess]:
    return [
        search.propose(dict(zip(found.positions.tolist(), found.symbols.tolist(), strict=True)))
        for search, found in zip(searches, _walk(searches, sizes, budgets, tiers), strict=True)
    ]


def _walk(
    searches: Sequence[Search], sizes: list[Size], budgets: list[Budget], tiers: list[Tier]
) -> list[_Findings]:
    """In many tensors at once: unbind a level, take the likeliest symbols, and follow the marks."""
    book, matcher, count = searches[0].codebook, searches[0].tables.matcher, len(searches)
    scales, room = map(np.array, zip(*sizes, strict=True))
    # Until something is cancelled, all the other bindings intrude, unless roles are orthogonal.
    energies = np.array([search.energy for search in searches]) / scales**2
    energies *= not book.scheme.roles_are_orthogonal
    noise = np.maximum(energies / book.scheme.size, MIN_NOISE)
    precision = (1 / (scales * noise)).astype(np.float32)
    work_left = np.array([budget.left for budget in budgets])
    # Reading a large tier from memory is the main cost, so positions that need one wait together.
    small_tiers = len(list(takewhile(lambda tier: len(tier.symbols) <= SMALL_TIER, tiers))) or None
    waiting: list[tuple[Array, ...]] = []
    decided: list[tuple[Array, ...]] = []
    frontier, owners = Frontier(book.positions, np.full(count, ROOT)), np.arange(count)
    while frontier or waiting:
        if frontier:
            roles = book.positions.roles(frontier.positions)
            unbound = [book.unbind(searches[at].tensor, roles[rows]) for at, rows in spans(owners)]
            scaled, first = np.concatenate(unbound) * precision[owners, None], small_tiers
        else:
            (owners, frontier.positions, scaled), first, waiting = by_owner(waiting), None, []
        symbols, scores, doubtful, work = matcher.likeliest(scaled, tiers, first)
        work_left -= np.bincount(owners, work + book.scheme.size + STEP_WORK, count)
        if doubtful.any():
            waiting.append((owners[doubtful], frontier.positions[doubtful], scaled[doubtful]))
        columns = owners, frontier.positions, symbols, scores * noise[owners]
        decided.append(tuple(column[~doubtful] for column in columns))
        room -= np.bincount(decided[-1][0], minlength=count)
        going = ((room > 0) & (work_left > 0))[owners] & ~doubtful
        frontier.follow((symbols & book.symbols.mark_mask) * going)
        owners = owners[frontier.openers]
    for budget, left in zip(budgets, work_left.tolist(), strict=True):
        budget.spend(budget.left - left)
    owners, *found = by_owner(decided)
    return [_Findings(*(column[rows] for column in found)) for _, rows in spans(owners)]


def refine(search: Search, guess: Guess, size: Size, budget: Budget) -> None:
    """Feed a guess back until it is solved, or two rounds in a row only change its mistakes."""
    # Unseen symbols are many, and seldom the answer, so they wait until the seen ones fail.
    for tiers in (search.tables.matcher.seen_tiers, search.tables.matcher.by_frequency):
        closest, failures = guess, 0
        while budget and failures < 2 and not search.solved:
            # Wrong symbols pull a guess's scale down, so it counts only if most are right.
            explains = guess.misfit**2 < 0.6 * search.energy
            is_near = _UNSCALED[0] < guess.scale / size.scale < _UNSCALED[1]
            scaled = size._replace(scale=guess.scale) if explains and is_near else size
            chosen = _decide_again(search, guess, scaled, tiers, budget)
            previous, guess = guess, search.propose(chosen)
            if guess.bindings == previous.bindings:
                break
            failures = 0 if guess.misfit < 0.99 * closest.misfit else failures + 1
            closest = guess if guess.misfit < closest.misfit else closest
        guess = closest  # a round may drop an unseen symbol, and all that is under it
        if search.settled or (guess.misfit / guess.scale) ** 2 > _FEW_NODES / 2:
            return


def _decide_again(
    search: Search, guess: Guess, size: Size, tiers: Sequence[Tier], budget: Budget
) -> dict[int, int]:
    """One round: a symbol for each of the guess's positions, and for any that those now open."""
    book, matcher = search.codebook, search.tables.matcher
    positions, symbols = guess.bindings
    fillers, roles = book.symbols.fillers(symbols), book.positions.roles(positions)
    fillers *= min(guess.scale / size.scale, 1.0)  # cancelling a poor guess in full adds noise
    residual = search.tensor / np.float32(size.scale) - book.bind(fillers, roles)
    noise = max(float(np.vdot(residual, residual)) / residual.size, MIN_NOISE)
    decided: dict[int, int] = {}
    tried: set[int] = set()

    def decide(places: list[int], unbound: Array, incumbents: Array | None = None) -> None:
        likeliest, scores, _, work = matcher.likeliest(unbound / noise, tiers, None, incumbents)
        budget.spend(work.sum() + len(places) * 2 * residual.size + STEP_WORK)
        tried.update(places)
        for place, symbol, score in zip(places, likeliest.tolist(), scores.tolist(), strict=True):
            if score * noise > _FAINT or place == ROOT:
                decided[place] = symbol

    # Each position gets its own binding back, so only the others' mistakes intrude.
    decide(positions, fillers + book.unbind(residual, roles), np.array(symbols))
    room, frontier = size.most_nodes, Frontier(book.positions)
    while frontier and room > 0:
        level = frontier.positions.tolist()
        budget.spend(STEP_WORK)
        if budget and (new := [position for position in level if position not in tried]):
            decide(new, book.unbind(residual, book.positions.roles(new)))
        room -= sum(position in decided for position in level)
        frontier.follow(search.marks([decided.get(position, 0) for position in level]))
    return decided
