"""The default decoder: a guess can be checked, so try the cheapest method first.

A short tree in a large tensor is verified once it is solved for, and goes no further. A tree of 140
nodes in 24×128 numbers fails there and under `feedback`, and `soft` finds it. In 8×128 numbers
`feedback` would nearly always fail, so `soft` has a quick turn first. A network's output is plainly
no encoding, so nothing is spent on looking for one. The search keeps the best of all the guesses.
"""

from collections.abc import Sequence

import attrs

from ctpr.blas import one_thread
from ctpr.decoding.addressed.guessing import propose_addressed
from ctpr.decoding.methods.greedy import BreadthFirst, estimate_sizes, feed_back
from ctpr.decoding.methods.prediction.decoder import conclude
from ctpr.decoding.methods.routing import needs_more_cancelling
from ctpr.decoding.methods.separate import separate
from ctpr.decoding.methods.soft.decoder import hurry, persist
from ctpr.decoding.methods.solve import solve
from ctpr.decoding.search import Search


@attrs.frozen
class Auto:
    """Climbs a ladder of decoders, cheapest first, and stops once the search is settled."""

    name = "auto"
    finds_addresses = True

    def decode(self, searches: Sequence[Search]) -> None:
        if searches[0].codebook.scheme.is_addressed:
            for search in searches:
                propose_addressed(search)
            return
        solve(searches)
        with one_thread:
            for search in searches:
                if not search.solved:
                    separate(search)
                if not search.solved:
                    hurry(search)
        if not (unsettled := [search for search in searches if not search.settled]):
            return
        feed_back(unsettled, sizes := estimate_sizes(unsettled))
        for search, size in zip(unsettled, sizes, strict=True):
            if search.settled:
                continue
            crowded = needs_more_cancelling(search, size.scale)
            if crowded:
                BreadthFirst().decode([search])
                if not search.settled:
                    persist(search)
            if not search.settled and not search.leftover.is_white:
                conclude(search, cancel=crowded)
