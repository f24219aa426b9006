"""The symbols that `fit` saw at each kind of position in an addressed structure."""

from collections.abc import Mapping
from string import printable
from typing import NamedTuple, TypeAlias

import numpy as np

from ctpr.encoding import spelling
from ctpr.encoding.fillers import FillerTable
from ctpr.encoding.scheme import Scheme
from ctpr.interfaces import Array

OTHER, LETTER = 0, 1
"""The numbers of any kind that `fit` did not see, and of a letter of a spelling."""

NEVER = -1e30
"""The log chance of a symbol that is foreign to its kind. Unlike infinity, it can be multiplied."""

_GROUP_SIZE = 256  # symbols: scoring this many costs less than the numpy calls for another group

# Added to the counts of letters, so that mostly ASCII is expected even if `fit` saw none.
_USUAL_LETTERS = {
    (letter.encode(), goes_on): (12 if letter.islower() else 2) * (6 if goes_on else 1)
    for letter in printable
    for goes_on in (0, 1)
}

_Counts: TypeAlias = Mapping[spelling.SpeltSymbol, int]


class KindGroup(NamedTuple):
    """Some kinds with few symbols between them, which are scored together."""

    first_kind: int
    symbols: Array
    """(symbols,)"""
    fillers: Array
    """(symbols, d)"""
    squares: Array
    """Of the fillers."""
    log_prior: Array
    """(kinds, symbols)"""


class Kinds:
    """Numbers the kinds, and gives each one's symbols with their log chances."""

    def __init__(self, scheme: Scheme, table: FillerTable) -> None:
        seen = _with_uncounted(scheme)
        self.numbers = {kind: number for number, kind in enumerate(sorted(seen), LETTER + 1)}
        counts = [_expected(scheme, {}), _letters(scheme)]
        counts += [_expected(scheme, seen[kind]) for kind in self.numbers]
        self.groups: list[KindGroup] = []
        self.group_of = np.full(len(counts), -1)
        """For each kind, the index of its group, or -1 if it has no symbols."""
        self.commonest = np.full(len(counts), -1)
        """And its commonest symbol, or -1."""
        first = 0
        while first < len(counts):
            last, symbols = first + 1, set(counts[first])
            while last < len(counts) and len(symbols.union(counts[last])) <= _GROUP_SIZE:
                symbols.update(counts[last])
                last += 1
            if symbols:
                group = _group(table, first, counts[first:last])
                kinds = np.array([kind for kind in range(first, last) if counts[kind]])
                self.group_of[kinds] = len(self.groups)
                self.commonest[kinds] = group.symbols[group.log_prior[kinds - first].argmax(axis=1)]
                self.groups.append(group)
            first = last


def _with_uncounted(scheme: Scheme) -> Mapping[str, Mapping[str, int]]:
    """A label that was never counted is most likely of the kind that has most of the rare ones."""
    kinds, own = scheme.vocabulary.kinds, scheme.structure.own_labels
    uncounted = set(scheme.vocabulary.labels).difference(own, *kinds.values())
    if not (kinds and uncounted):
        return kinds
    likeliest = max(sorted(kinds), key=lambda kind: list(kinds[kind].values()).count(1))
    return {**kinds, likeliest: {**kinds[likeliest], **dict.fromkeys(uncounted, 0)}}


def _letters(scheme: Scheme) -> _Counts:
    if not scheme.open_vocabulary:
        return {}
    expected = spelling.expected_counts(scheme.vocabulary.counts, 1)
    expected.update(_USUAL_LETTERS)
    return {symbol: count for symbol, count in expected.items() if symbol[0]}


def _expected(scheme: Scheme, seen: Mapping[str, int]) -> _Counts:
    counts: dict[spelling.SpeltSymbol, int] = {(label, 0): n for label, n in seen.items()}
    once, own = sum(count == 1 for count in counts.values()), scheme.structure.own_labels
    # A made-up label, such as a digit, is in the vocabulary whether or not `fit` saw it.
    if scheme.open_vocabulary or not seen or not seen.keys().isdisjoint(own):
        counts = {(label, 0): 0 for label in own} | counts
    if scheme.open_vocabulary:  # new labels turn up about as often as those seen once
        counts |= {(spelling.UNKNOWN, 1): once + 1, (spelling.UNKNOWN, 0): 0}
    return counts


def _group(table: FillerTable, first_kind: int, kinds: list[_Counts]) -> KindGroup:
    ordered = sorted(set().union(*kinds), key=repr)
    weights = np.array([[kind.get(each, -0.5) + 0.5 for each in ordered] for kind in kinds])
    log_prior = np.full(weights.shape, NEVER, np.float32)
    np.log(weights / weights.sum(axis=1, keepdims=True).clip(0.5), log_prior, where=weights > 0)
    symbols = np.array(table.numbers(ordered), np.intp)
    fillers = table.fillers(symbols)
    return KindGroup(first_kind, symbols, fillers, np.square(fillers), log_prior)
