"""Sends values through a codec and back, and scores what returns."""

import bisect
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import attrs

from ctpr._util import batches
from ctpr.codec import Codec
from ctpr.decoding.results import Result, built
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError
from ctpr.interfaces import Decoder
from ctpr.jobs.f1 import f1_score
from ctpr.structure import Symbol

# Finer around the sizes at which the paper reports.
_BIN_STARTS = (1, 25, 50, 100, 125, 150, 184, 301, 1001)


class Outcome(NamedTuple):
    size: int
    exact: bool
    verified: bool
    f1: float
    residual: float


def judge(codec: Codec, value: Any, symbols: Sequence[Symbol], result: Result) -> Outcome:
    if result.value is None:  # which a bug in `assemble` may have caused, at any shape
        built(codec.structure, symbols, were_encoded=True)
    exact = list(result.symbols) == symbols and codec.structure.equal(result.value, value)
    f1 = float(exact)
    if not exact and result.value is not None:
        with suppress(CtprError):  # a failed decoding may build what the structure refuses
            f1 = f1_score(codec.structure, value, result.value)
    return Outcome(len(symbols), exact, result.verified, f1, result.residual)


def roundtrip(
    codec: Codec, values: Iterable[Any], decoder: str | Decoder = "auto", effort: float = 1.0
) -> Iterator[Outcome]:
    """Lazily encode each value, decode it from the tensor alone, and compare."""
    for batch in batches(values, codec.scheme.batch_size):
        flattened = [flatten(codec.structure, value) for value in batch]
        results = codec.decode_stream(map(codec.encode_symbols, flattened), decoder, effort)
        for value, symbols, result in zip(batch, flattened, results, strict=True):
            yield judge(codec, value, symbols, result)


@attrs.define
class Tally:
    count: int = 0
    exact: int = 0
    verified: int = 0
    f1_sum: float = 0.0

    def add(self, outcome: Outcome) -> None:
        self.count += 1
        self.exact += outcome.exact
        self.verified += outcome.verified
        self.f1_sum += outcome.f1

    def summary(self) -> dict[str, Any]:
        f1 = self.f1_sum / self.count if self.count else None
        return {"count": self.count, "exact": self.exact, "verified": self.verified, "f1": f1}


@attrs.define
class Report:
    """Outcomes, in all and by size."""

    total: Tally = attrs.field(factory=Tally)
    _bins: list[Tally] = attrs.field(factory=lambda: [Tally() for _ in _BIN_STARTS])

    def add(self, outcome: Outcome) -> None:
        self.total.add(outcome)
        # An empty value counts among the smallest.
        self._bins[bisect.bisect(_BIN_STARTS, max(outcome.size, 1)) - 1].add(outcome)

    def by_size(self) -> list[dict[str, Any]]:
        ends = [*(start - 1 for start in _BIN_STARTS[1:]), None]
        return [
            {"min_size": start, "max_size": end, **tally.summary()}
            for start, end, tally in zip(_BIN_STARTS, ends, self._bins, strict=True)
            if tally.count
        ]
