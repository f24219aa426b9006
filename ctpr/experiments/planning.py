"""Finds a binder and small dimensions at which enough of the user's data comes back.

Decoding near the edge is slow, so few values are decoded. Their information says which are hardest,
and about where the edge is. A few hard ones then find it, and a thinned sample confirms a shape.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, groupby
from typing import Any, NamedTuple

import attrs
from scipy import stats

from ctpr import limits
from ctpr._util import batches
from ctpr.codec import Codec
from ctpr.decoding.decode import checked_effort
from ctpr.encoding.fitting import learn
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, LimitError, PluginError, quoted
from ctpr.experiments.difficulty import MOST_CROWDING, difficulty
from ctpr.experiments.sampling import Sample, draw_sample, without_the_sample
from ctpr.interfaces import Binder, Decoder
from ctpr.jobs.roundtrip import roundtrip
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name

_TRIAL_EFFORT = 0.1  # less than `decode` gets, which keeps failures short and leaves a margin
_GROWTH = 1.2  # rung n holds tensors of about _GROWTH ** n numbers
_RUNGS = range(22, 84)  # from 55 numbers to nearly 4 million
# Each role_dim / filler_dim, with its least filler_dim. Those differ because a filler_dim can be
# unlucky, as when two fillers coincide. Long fillers are the quickest and surest to decode.
_ASPECTS = {2: 8, 6: 7, 16: 6}
_LEAST_ROLE_DIM = 8  # with less, some values fail at any size
_SCREEN = 12  # the hardest values, which are enough to find the edge
_LARGE_VALUE = 2000  # nodes: such a value needs the whole of the default effort
_MAX_SAMPLE = 5000


@attrs.frozen
class Plan:
    filler_dim: int
    role_dim: int
    bytes: int
    """Of one float32 tensor."""
    seconds: float
    """To encode and decode one structure by itself, on average."""
    exact: float
    """The share of the sample that comes back, as estimated from those that were tried."""
    sample: int
    population: int
    binder: str = "tensor"
    """Its name. The dimensions hold only with this binder."""


def plan(
    values: Iterable[Any],
    exact: float = 0.99,
    *,
    structure: Any = "tree",
    decoder: str | Decoder = "auto",
    vectors: Any = None,
    min_size: int | None = None,
    max_size: int | None = None,
    effort: float = 1.0,
    seed: int = 0,
    progress: Callable[[int], Any] = lambda _: None,
    **settings: Any,
) -> Plan:
    """Recommend a binder and dimensions at which this share of such values is exact and verified.

    Args:
        values: Data like that which is to be encoded. A sample of it is tried.
        exact: The share that must come back, above 0 and at most 1.
        structure: As for `Codec.fit`.
        decoder: The decoder that will be used.
        vectors: Pretrained fillers, whose length fixes `filler_dim`.
        min_size, max_size: Leave out values with fewer or more nodes.
        effort: Above 1, looks longer for a smaller shape. The advice is always for decoding at
            the default effort.
        seed: Seeds the sample.
        progress: Called with 1 for each trial.
        settings: Other arguments of `Codec.fit`. A `filler_dim` or a `binder` is kept as it is,
            and so is a binder that the structure names.

    Returns:
        The dimensions that passed, and their binder, with what was measured there.

    Raises:
        CtprError: No size passes, an argument is out of range, or `Codec.fit` would fail.
    """
    if not 0 < exact <= 1:
        raise CtprError(
            f"the share that is exact must be above 0 and at most 1, not {quoted(exact)}"
        )
    effort = checked_effort(effort)
    chosen, fixed = resolve("decoder", decoder), settings.get("filler_dim")
    blank = Scheme.choose(structure=structure, **{"filler_dim": 1, **settings, "role_dim": 1})
    blank.check_decodes()
    if blank.roles_are_orthogonal:
        raise PluginError(
            f"there is nothing to plan for {blank.roles.name} roles, which need a dimension for "
            "each position"
        )
    count = _MAX_SAMPLE if exact == 1 else min(max(round(15 / (1 - exact)), 400), _MAX_SAMPLE)
    sample = draw_sample(values, [blank], count, Selection(min_size, max_size), seed)
    scheme = learn(blank, sample.censuses[0], vectors, infer_filler_dim=not fixed)
    scheme = without_the_sample(scheme, blank, sample)
    fixed = scheme.filler_dim if fixed or scheme.vocabulary.vectors else None
    trial = _Trial(scheme, chosen, sample, exact, effort, progress)
    names = ["scrambled"] if trial.is_large else ["tensor", "scrambled"]
    is_named = settings.get("binder") is not None or scheme.structure.binder != "tensor"
    binders = [scheme.binder] if is_named else [resolve("binder", name) for name in names]

    def designs(rung: int) -> list[_Design]:
        return sorted(_designs(rung, binders, fixed), key=trial.crowding)[: math.ceil(effort)]

    # The edge is near one nat for each number. Finding it below that is slow, and gains little.
    start = min(max(int(math.log(trial.nats, _GROWTH)) - 1, _RUNGS[0]), _RUNGS[-1])
    rungs = _RUNGS if effort > 1 else range(start, _RUNGS.stop)
    edge = _lowest(lambda rung: any(map(trial.screen, designs(rung))), rungs, start)
    # One rung above the edge decodes faster, and seldom fails on the rest of the sample.
    lowest = edge + (effort <= 1 and edge < _RUNGS[-1])
    every = chain.from_iterable(map(designs, range(lowest, _RUNGS.stop)))
    for design, _ in groupby(every):  # a fixed filler_dim gives neighbouring rungs one design
        if measured := trial.measure(design):
            misses, seconds = measured
            return Plan(
                design.filler_dim,
                design.role_dim,
                bytes=4 * design.filler_dim * design.role_dim,
                seconds=seconds,
                exact=1 - misses / len(sample.values),
                sample=len(sample.values),
                population=sample.population,
                binder=full_name(design.binder),
            )
    raise CtprError(
        f"no tensor of up to {_GROWTH ** _RUNGS[-1]:,.0f} numbers brings back {exact:.1%}; "
        "try other components, a smaller share, or a largest size"
    )


def _allowed_misses(count: int, population: int, exact: float) -> int:
    """The most misses at which the sample shows, with 95% confidence, that enough is exact."""
    if count == population:
        return math.floor((1 - exact) * count + 1e-9)
    return max(0, int(stats.binom.ppf(0.05, count, 1 - exact)) - 1)


def _lowest(passes: Callable[[int], bool], rungs: range, start: int) -> int:
    """The lowest rung that passes, or one past the highest: gallop from the start, then bisect."""
    failing, passing, rung, stride = rungs.start - 1, rungs.stop, start, 1
    while passing - failing > 1:
        if passes(rung):
            passing, rung = rung, rung - stride
        else:
            failing, rung = rung, rung + stride
        stride += 1  # not doubled, since far too large a tensor can use up the effort
        if not failing < rung < passing:
            rung = (failing + passing) // 2
    return passing


class _Design(NamedTuple):
    binder: Binder
    filler_dim: int
    role_dim: int


def _designs(rung: int, binders: Sequence[Binder], filler_dim: int | None) -> list[_Design]:
    """The ways to spend a rung's numbers, in order of preference."""
    numbers = _GROWTH**rung
    fillers = [max(least, round(math.sqrt(numbers / aspect))) for aspect, least in _ASPECTS.items()]
    return [
        _Design(binder, dim, min(max(_LEAST_ROLE_DIM, round(numbers / dim)), limits.MAX_DIM))
        for binder in binders
        for dim in ([filler_dim] if filler_dim else dict.fromkeys(fillers))
    ]


class _Trial:
    """The values to try at each design, and how many of them may miss."""

    def __init__(
        self,
        scheme: Scheme,
        decoder: Decoder,
        sample: Sample,
        exact: float,
        effort: float,
        progress: Callable[[int], Any],
    ) -> None:
        self.scheme, self.decoder, self.progress = scheme, decoder, progress
        count = len(sample.values)
        self.allowed = _allowed_misses(count, sample.population, exact)
        # The very hardest values are slow to fail, so they count as misses untried.
        self.lost = self.allowed * 3 // 4
        unit = attrs.evolve(scheme, role_dim=1, binder=resolve("binder", "tensor"))
        flat = [flatten(scheme.structure, value) for value in sample.values]
        estimates = [difficulty(unit, symbols) for symbols in flat]
        ranked = sorted(range(count), key=lambda at: -estimates[at].load)[self.lost :]
        crowded = sorted(range(count), key=lambda at: -estimates[at].crowding)[self.lost]
        self.most_crowded = flat[crowded]
        # The information in the hardest value that is tried. It may be empty.
        self.nats = max(estimates[ranked[0]].load * unit.size, 1.0)
        # The first of a group is tried for them all. Some misses have nothing to do with size: to
        # see a rate of p, with 95% confidence, takes 3 / p values.
        stride = max(1, round(count * (1 - exact) / 3 / max(effort, 1)))
        values = [sample.values[at] for at in ranked]
        self.groups = [*batches(values[: 2 * _SCREEN], 1), *batches(values[2 * _SCREEN :], stride)]
        needed = max(len(flat[at]) for at in ranked) / _LARGE_VALUE
        self.effort, self.is_large = min(max(_TRIAL_EFFORT, needed), 1.0), needed > 1

    def crowding(self, design: _Design) -> float:
        """How far the data's repeats are past what this design is expected to hold, or 0."""
        try:
            scheme = attrs.evolve(self.scheme, **design._asdict())
        except LimitError:
            return math.inf
        return max(0.0, difficulty(scheme, self.most_crowded).crowding - MOST_CROWDING)

    def screen(self, design: _Design) -> bool:
        return self.measure(design, _SCREEN) is not None

    def measure(self, design: _Design, first: int | None = None) -> tuple[int, float] | None:
        """The misses in the sample and the time for each value, or None once too many miss."""
        self.progress(1)
        misses, seconds, groups = self.lost, 0.0, self.groups[:first]
        try:
            codec = Codec(attrs.evolve(self.scheme, **design._asdict()))
            if first is None:  # builds the tables, which is not to be timed
                self._comes_back(codec, groups[-1][-1], self.effort)
            for group in groups:
                # A miss that counts for a whole group is worth the default effort.
                effort, start = self.effort if len(group) == 1 else 1.0, time.perf_counter()
                misses += len(group) * (not self._comes_back(codec, group[0], effort))
                seconds += len(group) * (time.perf_counter() - start)
                if misses > self.allowed:
                    return None
        except LimitError:
            return None
        return misses, seconds / sum(map(len, groups))

    def _comes_back(self, codec: Codec, value: Any, effort: float) -> bool:
        [outcome] = roundtrip(codec, [value], self.decoder, effort)
        return outcome.exact and outcome.verified
