"""The paper's decoder: unbind each position once, take the nearest filler, and follow its marks.

For (S a b), the root unbinds to about the filler of S with the mark "has a first child". That opens
(0,), which gives `a` with "has a next sibling". That opens (1,), which gives `b` with no marks, and
the walk ends. Every other binding intrudes on each reading, and one wrong mark loses a subtree.
"""

from collections.abc import Sequence

import attrs

from ctpr.decoding.methods.walk import estimate_sizes, walk
from ctpr.decoding.search import in_full
from ctpr.interfaces import Search

_SHARE = 0.2  # of the budget, which a walk needs only when it has lost its way


@attrs.frozen
class BreadthFirst:
    """The paper's decoder: one walk from the root, with no prior and no second thoughts."""

    name = "breadth-first"

    def decode(self, searches: Sequence[Search]) -> None:
        batch = in_full(searches)
        matcher, budgets = batch[0].matcher, [search.budget(_SHARE) for search in batch]
        findings = walk(batch, estimate_sizes(batch), budgets, matcher, matcher.without_prior)
        for search, found in zip(batch, findings, strict=True):
            search.propose(found.choice())
