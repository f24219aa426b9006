"""Finds the binder and the smallest dimensions at which enough of the user's data comes back."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import attrs
from scipy import stats

from ctpr import limits
from ctpr._util.batches import batches
from ctpr.codec import Codec
from ctpr.encoding.fitting import learn
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, LimitError, PluginError, quoted
from ctpr.experiments.sampling import draw_sample, without_the_sample
from ctpr.interfaces import Binder, Decoder
from ctpr.jobs.roundtrip import roundtrip
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name

# Trials get less effort than `decode` does, which keeps failures short and leaves a margin.
_TRIAL_EFFORT = 0.25
_GROWTH = 1.2  # from one size of tensor to the next
_ASPECTS = (16, 6, 2)  # role_dim / filler_dim
_BINDERS = ("tensor", "scrambled")  # where both pass, the first is taken
_STARTING_LOAD = 0.25  # nats for each number: only a guess at where to start
_SCREEN = 24  # the hardest values, which a shape must pass before it gets the rest
_LARGE_VALUE = 2000  # nodes: past this a failed trial takes many seconds, so few are made
_MAX_SAMPLE = 5000
_LEAST_FILLER_DIM, _LEAST_ROLE_DIM = 6, 8  # with less, some values fail at any size
_MAX_NUMBERS = 2**22
_LOWEST_RUNG = int(math.log(_LEAST_FILLER_DIM * _LEAST_ROLE_DIM, _GROWTH))
_HIGHEST_RUNG = int(math.log(_MAX_NUMBERS, _GROWTH))


@attrs.frozen
class Plan:
    filler_dim: int
    role_dim: int
    bytes: int
    """Of one float32 tensor."""
    seconds: float
    """To encode and decode one structure, on average."""
    exact: float
    """The share of the sample that came back, counting as lost any that did not need trying."""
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
        seed: Seeds the sample.
        progress: Called with 1 for each trial.
        settings: Other arguments of `Codec.fit`. A `filler_dim` or a `binder` is kept as it is.

    Returns:
        The smallest dimensions that passed, and their binder, with what was measured there.

    Raises:
        CtprError: No size passes, `exact` is out of range, or `Codec.fit` would fail.
    """
    if not 0 < exact <= 1:
        raise CtprError(
            f"the share that is exact must be above 0 and at most 1, not {quoted(exact)}"
        )
    chosen, fixed = resolve("decoder", decoder), settings.get("filler_dim")
    blank = Scheme.choose(structure=structure, **{"filler_dim": 1, **settings, "role_dim": 1})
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

    def size_of(value: Any) -> int:
        return len(flatten(scheme.structure, value))

    hardest_first = sorted(sample.values, key=size_of, reverse=True)  # larger values fail first
    allowed = _allowed_misses(len(hardest_first), sample.population, exact)
    spare = max(0, allowed - max(2, allowed // 8))
    trial = _Trial(scheme, chosen, hardest_first[spare:], hardest_first[:spare], allowed, progress)
    size = size_of(trial.values[0])
    if size > _LARGE_VALUE:  # less effort would run out within one pass, whatever the shape
        trial = attrs.evolve(trial, effort=1.0)
    ladder = _ladder(trial, size, scheme.binder if "binder" in settings else None, fixed)
    start = math.log(size * _entropy(scheme) / _STARTING_LOAD, _GROWTH)
    for design in ladder.promising(round(start)):
        measured = trial.measure(design)
        if measured:
            misses, seconds = measured
            return Plan(
                design.filler_dim,
                design.role_dim,
                bytes=4 * design.filler_dim * design.role_dim,
                seconds=seconds,
                exact=1 - misses / len(hardest_first),
                sample=len(hardest_first),
                population=sample.population,
                binder=full_name(design.binder),
            )
    raise CtprError(
        f"no tensor of up to {_MAX_NUMBERS:,} numbers brings back {exact:.1%}; "
        "try other components, a smaller share, or a largest size"
    )


def _allowed_misses(count: int, population: int, exact: float) -> int:
    """The most misses at which the sample shows, with 95% confidence, that enough is exact."""
    if count == population:
        return math.floor((1 - exact) * count + 1e-9)
    return max(0, int(stats.binom.ppf(0.05, count, 1 - exact)) - 1)


def _entropy(scheme: Scheme) -> float:
    return max(float(stats.entropy(list(scheme.vocabulary.counts.values()))), 2.0)


class _Design(NamedTuple):
    binder: Binder
    filler_dim: int
    role_dim: int


@attrs.frozen
class _Trial:
    scheme: Scheme
    decoder: Decoder
    values: Sequence[Any]
    """Hardest first."""
    largest: Sequence[Any]
    """Harder still. They are slow to fail, so they count as lost unless that tips the balance."""
    allowed: int
    """Misses, among both."""
    progress: Callable[[int], Any]
    effort: float = _TRIAL_EFFORT

    def screen(self, design: _Design) -> bool:
        """Whether the hardest few values pass, with the largest all counted as lost."""
        most = self.allowed - len(self.largest)
        try:
            return self._misses(self._codec(design), self.values[:_SCREEN], most) <= most
        except LimitError:
            return False

    def measure(self, design: _Design) -> tuple[int, float] | None:
        """The misses in the whole sample and the time for each value, or None if too many miss."""
        codec, untried = self._codec(design), list(self.largest)
        try:
            self._misses(codec, self.values[-1:], 0)  # builds the tables
            start = time.perf_counter()
            misses = self._misses(codec, self.values, self.allowed)
            seconds = (time.perf_counter() - start) / len(self.values)
            while misses <= self.allowed < misses + len(untried):
                misses += self._misses(codec, [untried.pop()], 0)
        except LimitError:
            return None
        return (misses + len(untried), seconds) if misses <= self.allowed else None

    def _codec(self, design: _Design) -> Codec:
        self.progress(1)
        return Codec(attrs.evolve(self.scheme, **design._asdict()))

    def _misses(self, codec: Codec, values: Sequence[Any], most: int) -> int:
        """Counting stops once there are more than `most`."""
        misses = 0
        for batch in [*batches(values[:_SCREEN], 1), *batches(values[_SCREEN:], 32)]:
            outcomes = roundtrip(codec, batch, self.decoder, self.effort)
            misses += sum(not (outcome.exact and outcome.verified) for outcome in outcomes)
            if misses > most:
                break
        return misses


@attrs.define
class _Ladder:
    """Rung n holds tensors of about `_GROWTH ** n` numbers, in each aspect and with each binder.

    One design can fail by luck, as when two fillers coincide. So a rung's designs have different
    filler dimensions, and it fails only if all of them do.
    """

    _trial: _Trial
    _binders: Sequence[Binder]
    _filler_dim: int | None
    _aspects: Sequence[int] = _ASPECTS
    _rough: bool = False
    """Whether to settle for the rung next above the lowest, to save trials."""
    _screened: dict[tuple[str, int, int], bool] = attrs.field(factory=dict, init=False)
    _favourite: int = attrs.field(default=0, init=False)
    """Where in its rung the last design to pass stood."""

    def promising(self, start: int) -> Iterator[_Design]:
        """A design that passes the screen from each rung that has one, smallest first."""
        lowest = self._lowest_passing(min(max(start, _LOWEST_RUNG), _HIGHEST_RUNG))
        refusals: Counter[int] = Counter()
        for rung in range(lowest, _HIGHEST_RUNG + 1):
            # A filler dimension can lose a few values whatever their size, which the screen misses.
            designs = sorted(self._designs(rung), key=lambda each: refusals[each.filler_dim])
            for design in islice(filter(self._screen, designs), 1):
                yield design
                refusals[design.filler_dim] += 1

    def _lowest_passing(self, rung: int) -> int:
        """Gallop from this rung until the edge is bracketed, and then bisect."""
        failing, passing, stride = _LOWEST_RUNG - 1, _HIGHEST_RUNG + 1, 2
        while passing - failing > 1:
            if self._passes(rung):
                passing, rung = rung, rung - stride
            else:
                failing, rung = rung, rung + stride
            if self._rough and passing <= _HIGHEST_RUNG and passing - failing <= 2:
                return passing
            stride *= 1 if self._rough else 2  # too large a tensor can use up the effort
            if not failing < rung < passing:
                rung = (failing + passing) // 2
        # With few designs to a rung, a whole rung can be unlucky, so look past it.
        below = failing - 1
        if below >= _LOWEST_RUNG and self._screen(self._designs(below)[self._favourite]):
            return self._lowest_passing(below)
        return passing

    def _passes(self, rung: int) -> bool:
        designs = self._designs(rung)
        for index in sorted(range(len(designs)), key=lambda index: index != self._favourite):
            if self._screen(designs[index]):
                self._favourite = index
                return True
        return False

    def _screen(self, design: _Design) -> bool:
        key = design.binder.name, design.filler_dim, design.role_dim
        if key not in self._screened:
            self._screened[key] = self._trial.screen(design)
        return self._screened[key]

    def _designs(self, rung: int) -> list[_Design]:
        numbers = _GROWTH**rung
        fillers = [
            max(_LEAST_FILLER_DIM + index, round(math.sqrt(numbers / aspect)))
            for index, aspect in enumerate(self._aspects)
        ]
        return [
            _Design(binder, dim, min(max(_LEAST_ROLE_DIM, round(numbers / dim)), limits.MAX_DIM))
            for binder in self._binders
            for dim in ([self._filler_dim] if self._filler_dim else fillers)
        ]


def _ladder(trial: _Trial, size: int, binder: Binder | None, filler_dim: int | None) -> _Ladder:
    """The designs to try for values of this size, given what the user has fixed."""
    if size <= _LARGE_VALUE:
        binders = [binder] if binder else [resolve("binder", name) for name in _BINDERS]
        return _Ladder(trial, binders, filler_dim)
    # Large values repeat labels. Unless those are scrambled they need long roles, which are slow.
    binder = binder or resolve("binder", "scrambled")
    aspect = min(_ASPECTS) if binder.name == "scrambled" else max(_ASPECTS)
    return _Ladder(trial, [binder], filler_dim, [aspect], rough=True)
