"""Guesses, without decoding, whether a value is more than its tensor can give back."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ctpr.encoding.pairs import pairs_in
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.vocabulary import Vocabulary
from ctpr.io.text import utf8
from ctpr.structure import Symbol

MOST_LOAD = 0.55
"""Nats for each number of the tensor: about where the decoders begin to fail."""

MOST_CROWDING = 0.6
"""About where repeats begin to stop the decoders, however light the load."""

_LEAST_NATS = 1.0  # even a symbol that is certain adds noise, and its position must be found
_LETTER_NATS = 4.0  # for each byte of a label that is spelt out


class Difficulty(NamedTuple):
    """How hard a value is to get back."""

    load: float
    """Its information by the codec's counts and pairs, in nats for each number of the tensor."""
    crowding: float
    """The root sum of squares of its symbols' repeats, over `role_dim`.

    Repeats intrude in step only if the binder's rows are independent. Otherwise this is 0.
    """


def difficulty(scheme: Scheme, symbols: Sequence[Symbol]) -> Difficulty:
    """Estimate the difficulty of a flattened value, in time that is linear in its size."""
    if scheme.is_addressed:
        symbols = [(label, 0) for label, _ in symbols]
    vocabulary, repeats = scheme.vocabulary, Counter(symbols)
    rarest, nats = _log_total(vocabulary), 0.0
    for symbol, times in repeats.items():
        seen = vocabulary.counts.get(symbol)
        surprise = rarest - math.log(seen) if seen else _unseen_nats(vocabulary, symbol)
        nats += times * max(surprise, _LEAST_NATS)
    if vocabulary.pairs and nats > MOST_LOAD * scheme.size:  # the slower estimate, where it matters
        nats = min(nats, _nats_by_pairs(scheme, symbols))
    crowd = math.hypot(*(times - 1 for times in repeats.values()))
    return Difficulty(nats / scheme.size, crowd / scheme.role_dim * scheme.rows_are_independent)


def _nats_by_pairs(scheme: Scheme, symbols: Sequence[Symbol]) -> float:
    vocabulary, nats = scheme.vocabulary, 0.0
    assert vocabulary.pairs is not None
    classes, counts = vocabulary.pairs.classes, vocabulary.pairs.counts
    opened, members = _pair_totals(vocabulary)
    for opener, bit, symbol in pairs_in(symbols, len(scheme.structure.marks)):
        if symbol not in classes:
            nats += _unseen_nats(vocabulary, symbol)
            continue
        before, kind = None if opener is None else classes.get(opener), classes[symbol]
        chance = (counts.get((before, bit, kind), 0) + 1 / len(members)) / (opened[before, bit] + 1)
        nats += max(
            -math.log(chance * vocabulary.counts[symbol] / (members[kind] or 1)), _LEAST_NATS
        )
    return nats


def _unseen_nats(vocabulary: Vocabulary, symbol: Symbol) -> float:
    label, _ = symbol
    return _log_total(vocabulary) if label in vocabulary else _LETTER_NATS * (1 + len(utf8(label)))


@lru_cache(maxsize=1)
def _pair_totals(vocabulary: Vocabulary) -> tuple[Counter[object], Counter[object]]:
    """How often each class opened by each mark, and how often each class was met."""
    assert vocabulary.pairs is not None
    opened: Counter[object] = Counter()
    members: Counter[object] = Counter()
    for (opener, bit, kind), count in vocabulary.pairs.counts.items():
        opened[opener, bit] += count
        members[kind] += count
    return opened, members


@lru_cache(maxsize=1)
def _log_total(vocabulary: Vocabulary) -> float:
    return math.log(max(1, sum(vocabulary.counts.values())))
