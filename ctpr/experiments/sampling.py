"""One pass over values, which counts every label and keeps a random few of the values."""

import random
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import attrs

from ctpr.encoding.arguments import iterate
from ctpr.encoding.fitting import Census, learn
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError
from ctpr.jobs.selection import Selection


@attrs.define
class Reservoir:
    """A uniform sample of a stream of unknown length."""

    capacity: int
    random: random.Random
    kept: list[Any] = attrs.field(factory=list)
    offered: int = 0

    def offer(self, value: Any) -> None:
        self.offered += 1
        if len(self.kept) < self.capacity:
            self.kept.append(value)
        elif (slot := self.random.randrange(self.offered)) < self.capacity:
            self.kept[slot] = value


class Sample(NamedTuple):
    values: list[Any]
    population: int
    censuses: list[Census]
    """Of all the values, whatever their size: one for each scheme."""
    indices: Sequence[int] = ()
    """Where each of the values came in the data."""


def draw_sample(
    values: Iterable[Any], schemes: Sequence[Scheme], count: int, selection: Selection, seed: int
) -> Sample:
    if count < 1:
        raise CtprError("the sample must have at least one value")
    reservoir, censuses = Reservoir(count, random.Random(seed)), [Census() for _ in schemes]
    for index, value in enumerate(iterate(schemes[0].structure, values)):
        for scheme, census in zip(schemes, censuses, strict=True):
            census.add(scheme, symbols := flatten(scheme.structure, value))
        if selection.wants(len(symbols)):
            reservoir.offer((index, value))
    if not reservoir.kept:
        raise CtprError("no structure is of the size asked for")
    indices, kept = zip(*reservoir.kept, strict=True)
    return Sample(list(kept), reservoir.offered, censuses, indices)


def without_the_sample(scheme: Scheme, blank: Scheme, sample: Sample) -> Scheme:
    """Keep the sample's labels but forget its counts and pairs, if as much data is left to fit."""
    if sample.population < 2 * len(sample.values):
        return scheme
    whole, part = sample.censuses[0], Census.of(blank, sample.values)
    left = Census(
        whole.counts - part.counts,
        whole.pairs - part.pairs,
        kinds=whole.kinds - part.kinds,
        values=whole.values - part.values,
    )
    rest = learn(blank, left).vocabulary
    unseen = {(label, 0): 0 for label in scheme.vocabulary.labels if label not in rest}
    vocabulary = attrs.evolve(rest.extended(unseen), vectors=scheme.vocabulary.vectors)
    return attrs.evolve(scheme, vocabulary=vocabulary)
