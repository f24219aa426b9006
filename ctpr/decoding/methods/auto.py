"""The default decoder: a guess can be checked, so try the cheapest method first.

A short tree in a large tensor is verified once it is solved for, and goes no further. A
tree of 140 nodes in 24×128 numbers fails there and under `breadth-first`, and `soft` finds it.
A network's output fails there too, but in a way that sends it to `prediction`.
"""

from collections.abc import Sequence

import attrs

from ctpr.decoding.methods.breadth_first import BreadthFirst
from ctpr.decoding.methods.feedback import Feedback
from ctpr.decoding.methods.prediction.decoder import conclude
from ctpr.decoding.methods.prediction.symptoms import is_prediction, may_be_misread
from ctpr.decoding.methods.soft.decoder import decode_softly
from ctpr.decoding.methods.solve import solve
from ctpr.decoding.search import TensorSearch, in_full
from ctpr.interfaces import Search


@attrs.frozen
class Auto:
    """Climbs a ladder of decoders, cheapest first, and stops at the first verified result."""

    name = "auto"

    def decode(self, searches: Sequence[Search]) -> None:
        batch = in_full(searches)
        solve(batch)
        unsolved = [search for search in batch if not search.solved]
        # The paper's decoder stays on the ladder so that `auto` never does worse.
        for rung in (Feedback(), BreadthFirst()):
            if unsolved:
                rung.decode(unsolved)
            unsolved = [search for search in unsolved if not search.solved]
        for search in unsolved:
            if not search.settled:
                _go_further(search)


def _go_further(search: TensorSearch) -> None:
    predicted = is_prediction(search)
    if not predicted or may_be_misread(search):
        decode_softly(search, restart=not predicted)
        if search.settled or search.leaves_white_noise:
            return
    conclude(search, cancel=not predicted)
