"""Runs every combination of some settings on the same values, over several salts."""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import version
from numbers import Real
from typing import Any

import attrs
import numpy as np

from ctpr.codec import Codec
from ctpr.decoding.decode import checked_effort
from ctpr.decoding.results import Result
from ctpr.encoding.fitting import learn
from ctpr.encoding.pipeline import checked_dim
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, quoted
from ctpr.experiments.ablation_results import Ablation, Row, estimate
from ctpr.experiments.sampling import Sample, draw_sample, without_the_sample
from ctpr.interfaces import Array, Decoder
from ctpr.jobs.roundtrip import judge
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import Scalar, full_name, plain

_COMPONENTS = ("labeler", "hasher", "sampler", "roles", "binder")
_MOST_VECTORS = 400  # their 80,000 cosines fix a correlation well
# For the cost of 3 salts, the default samples enough of them to show how they vary.
_SALTS, _SALTS_A_VALUE = 25, 3


def ablate(
    values: Iterable[Any],
    *,
    structure: Any = "tree",
    labeler: Any = None,
    hasher: Any = "shake256",
    sampler: Any = "box-muller",
    roles: Any = "hashed",
    binder: Any = None,
    decoder: Any = "auto",
    filler_dim: int | Iterable[int] = 24,
    role_dim: int | Iterable[int] = 128,
    noise: float | Iterable[float] = 0.0,
    measure: Callable[[Any, Result], float] | None = None,
    salts: int | None = None,
    sample: int = 50,
    min_size: int | None = None,
    max_size: int | None = None,
    effort: float = 0.25,
    seed: int = 0,
    progress: Callable[[float], Any] = lambda _: None,
) -> Ablation:
    """Round-trip a sample of the values with every combination of some settings.

    For example, `ablate(trees, hasher="shake256,crc32").save("ablation")`.

    Args:
        values: The data. The codec has all its labels. The sample's counts and pairs are left
            out if it is at most half of the values of its sizes.
        structure: As for `Codec.fit`.
        labeler, hasher, sampler, roles, binder, decoder: Each is a name, an object, a list of
            them, or names joined by commas. The labeler and binder default to the structure's.
        filler_dim, role_dim: A number or a list. Small by default, so that differences show.
        noise: White noise, as a share of each tensor's RMS: a number or a list.
        measure: Your own score, a function of a value and its `Result`.
        salts: How many independent sets of vectors to try every value under. By default, each
            value is tried under 3 of 25.
        sample: How many values to try.
        min_size, max_size: Leave out values with fewer or more nodes.
        effort: As for `Codec.decode`.
        seed: Picks the sample, the salts and the noise.
        progress: Called with each share of the work that is done.

    Returns:
        A row for each combination, with 95% intervals that allow for both values and salts.

    Raises:
        CtprError: There are no salts, a list is empty, or `Codec.fit` would fail.
    """
    if salts is not None and salts < 1:
        raise CtprError("there must be at least one salt")
    if not (measure is None or callable(measure)):
        raise CtprError("measure must be a function of a value and its result")
    given = {"labeler": labeler, "roles": roles, "hasher": hasher, "sampler": sampler}
    named = {kind: _named(kind, choice) for kind, choice in (given | {"binder": binder}).items()}
    dims = {
        key: [checked_dim(key, each) for each in _choices(choice)]
        for key, choice in (("filler_dim", filler_dim), ("role_dim", role_dim))
    }
    decoders, noises = _named("decoder", decoder), list(map(_checked_noise, _choices(noise)))
    effort, names, blanks = checked_effort(effort), [], []
    for *chosen, rows, columns in itertools.product(*named.values(), *dims.values()):
        own = dict(zip(named, chosen, strict=True))
        parts = {kind: named[kind][name] for kind, name in own.items()}
        blank = Scheme.choose(structure=structure, filler_dim=rows, role_dim=columns, **parts)
        blank.pipeline.vectors([b""], blank.role_dim)  # such as a hasher that is not installed
        names.append({kind: own[kind] or _name(getattr(blank, kind)) for kind in _COMPONENTS})
        blanks.append(blank)
    # Only the labeler and the role scheme, which vary slowest, change what `fit` learns.
    alike = len(blanks) // (len(named["labeler"]) * len(named["roles"]))
    drawn = draw_sample(values, blanks[::alike], sample, Selection(min_size, max_size), seed)
    schemes = list(_fitted(blanks, alike, drawn))
    tried = schedule(salts, len(drawn.values))
    salt_names = [f"seed{seed}-{index}" for index in range(len(tried))]
    share = 1 / (len(schemes) * len(tried) * len(decoders) * len(noises))
    bench = _Bench(drawn.values, salt_names, tried, effort, measure, lambda: progress(share))
    found = [
        row
        for scheme, own in zip(schemes, names, strict=True)
        for row in bench.rows(scheme, own, decoders, noises)
    ]
    settings = {
        "structure": _name(resolve("structure", structure)),
        **{kind: [name or None for name in choices] for kind, choices in named.items()},
        **{"decoder": list(decoders), **dims, "noise": noises, "effort": effort, "seed": seed},
        **{"salts": salts, "sample": sample, "min_size": min_size, "max_size": max_size},
    }
    run = {
        "version": version("ctpr"),
        "settings": {key: plain(value) for key, value in settings.items()},
        "measure": getattr(measure, "__qualname__", repr(measure)) if measure else None,
        "salts": salt_names,
        "values": list(drawn.indices),
    }
    return Ablation(found, (found[0].filler_dim, found[0].role_dim), run)


def schedule(salts: int | None, values: int) -> Array:
    """Whether each salt is tried on each value. By default, the values take the salts in turn."""
    if salts is not None:
        return np.ones((salts, values), bool)
    turns = np.arange(values * _SALTS_A_VALUE)
    tried = np.zeros((min(_SALTS, len(turns)), values), bool)
    tried[turns % _SALTS, turns // _SALTS_A_VALUE] = True
    return tried


def _choices(choice: Any) -> list[Any]:
    if isinstance(choice, str):
        choice = [name.strip() for name in choice.split(",") if name.strip()]
    choices = list(choice) if isinstance(choice, Iterable) else [choice]
    if not choices:
        raise CtprError("a list of settings is empty")
    return choices


def _checked_noise(noise: Any) -> float:
    if not isinstance(noise, Real) or not 0 <= float(noise) < math.inf:
        raise CtprError(f"noise must be a number, 0 or more, not {quoted(noise)}")
    return float(noise)


def _named(kind: str, choice: Any) -> dict[str, Any]:
    """The components, each under a name of its own. The structure's default has the name ""."""
    named: dict[str, Any] = {}
    for each in _choices(choice):
        if each is None and kind in ("labeler", "binder"):
            named[""] = None
            continue
        component = resolve("role_scheme" if kind == "roles" else kind, each)
        name = _name(component)
        named[f"{name} #{len(named) + 1}" if name in named else name] = component
    return named


def _name(component: Any) -> str:
    """With its settings, which for a class that attrs did not make are its simple attributes."""
    held = {} if attrs.has(type(component)) else getattr(component, "__dict__", {})
    public = {key: plain(x) for key, x in held.items() if key != "name" and key[0] != "_"}
    settings = [f"{key}={x}" for key, x in public.items() if isinstance(x, Scalar)]
    return ":".join([full_name(component), *settings])


def _fitted(blanks: Sequence[Scheme], alike: int, drawn: Sample) -> Iterator[Scheme]:
    for start, census in zip(range(0, len(blanks), alike), drawn.censuses, strict=True):
        fitted, own = learn(blanks[start], census), drawn._replace(censuses=[census])
        words = without_the_sample(fitted, blanks[start], own).vocabulary
        for blank in blanks[start : start + alike]:
            scheme = attrs.evolve(blank, vocabulary=words, seen_positions=fitted.seen_positions)
            scheme.check_decodes()
            book = Codec(scheme).codebook()
            for value in drawn.values:  # such as a labeler that is too narrow for these values
                book.place(flatten(scheme.structure, value))
            yield scheme


@attrs.frozen
class _Bench:
    """What is the same for every row."""

    values: Sequence[Any]
    salts: Sequence[str]
    tried: Array
    effort: float
    measure: Callable[[Any, Result], float] | None
    step_done: Callable[[], Any]

    def rows(
        self, scheme: Scheme, names: dict[str, str], decoders: dict[str, Any], noises: list[float]
    ) -> Iterator[Row]:
        salted = [
            (attrs.evolve(scheme, salt=salt), list(itertools.compress(self.values, wanted)))
            for salt, wanted in zip(self.salts, self.tried, strict=True)
        ]
        roles, fillers = np.mean([_correlations(Codec(s), own) for s, own in salted], axis=0)
        count = int(self.tried.sum())
        for name, noise in itertools.product(decoders, noises):
            runs = [self._try(*each, decoders[name], noise) for each in salted]
            tables, times = zip(*runs, strict=True)
            layers = np.full((len(tables[0][0]), *self.tried.shape), np.nan)
            layers[:, self.tried] = np.concatenate(tables).T
            scores = dict(zip(("exact", "f1", "measure"), layers, strict=False))
            yield Row(
                names | {"decoder": name},
                scheme.filler_dim,
                scheme.role_dim,
                noise,
                count,
                role_correlation=float(roles),
                filler_correlation=float(fillers),
                seconds=sum(times) / count,
                scores=scores,
                **{key: estimate(each) for key, each in scores.items()},
            )

    def _try(
        self, scheme: Scheme, values: list[Any], decoder: Decoder, noise: float
    ) -> tuple[list[Any], float]:
        """The scores of each value under one salt, and the seconds taken."""
        codec = Codec(scheme)  # or this row would find the last one's roles in the cache
        codec.decode(codec.encode(values[0]), decoder, self.effort / 10)  # builds the tables
        draws = np.random.default_rng(random.Random(scheme.salt).getrandbits(64))
        flats, start = [flatten(scheme.structure, v) for v in values], time.perf_counter()
        tensors = (_noisy(codec.encode_symbols(flat), noise, draws) for flat in flats)
        results = list(codec.decode_stream(tensors, decoder, self.effort))
        seconds, scores = time.perf_counter() - start, []
        for value, flat, result in zip(values, flats, results, strict=True):
            outcome = judge(codec, value, flat, result)
            own = [] if self.measure is None else [_checked_score(self.measure(value, result))]
            scores.append([outcome.exact, outcome.f1, *own])
        self.step_done()
        return scores, seconds


def _checked_score(score: Any) -> float:
    if not isinstance(plain(score), Real) or not math.isfinite(score):
        raise CtprError(f"measure must return a finite number, not {quoted(score)}")
    return float(score)


def _noisy(tensor: Array, noise: float, draws: np.random.Generator) -> Array:
    if not noise:
        return tensor
    rms = math.sqrt(np.mean(tensor**2))
    return tensor + noise * rms * draws.standard_normal(tensor.shape, np.float32)


def _correlations(codec: Codec, values: Sequence[Any]) -> tuple[float, float]:
    """Among the roles that the values use, and among their labels' fillers."""
    book, binder = codec.codebook(), codec.scheme.outer_binder
    flats = [flatten(codec.structure, value) for value in values]
    used = dict.fromkeys(at for flat in flats for at in book.place(flat))
    roles = book.positions.roles(list(used)[:_MOST_VECTORS])
    if binder is not None:
        roles = binder.factors(roles, codec.role_dim)[1]
    labels = list(dict.fromkeys((label, 0) for flat in flats for label, _ in flat))[:_MOST_VECTORS]
    fillers = book.symbols.hashed_fillers(labels) if labels else np.empty((0, 1))
    return _correlation(roles), _correlation(fillers)


def _correlation(vectors: Array) -> float:
    cosines = (vectors @ vectors.T)[np.triu_indices(len(vectors), 1)]
    return math.sqrt(np.mean(cosines**2) * vectors.shape[1]) if len(cosines) else math.nan
