"""Asks which labeler's roles explain a network's vectors."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from scipy import stats

from ctpr._util.wording import counted
from ctpr.encoding.arguments import iterate
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError
from ctpr.experiments.decomposing import samples, tuning
from ctpr.experiments.decomposing.decompose import checked_dims
from ctpr.experiments.decomposing.embeddings import Targets, checked_embeddings
from ctpr.experiments.decomposing.samples import Bindings, Split
from ctpr.experiments.intervals import Estimate
from ctpr.io.display import printable
from ctpr.io.sources import PathLike
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name
from ctpr.reporting.plotting import figure
from ctpr.reporting.spreadsheets import write_csv

TIE = 0.001
"""Scores this close differ by no more than the fit's noise."""

_RARE = 2  # occurrences in training, under which a label or role says little about itself


@attrs.frozen
class Row:
    labeler: str
    r2: Estimate
    """The mean held-out R² over the seeds, with Student's 95% interval."""
    roles: int
    """How many different position labels the labeler gave."""
    rare: float
    """The share of held-out symbols whose label or role occurs under twice in training."""


@attrs.frozen
class Probe:
    rows: list[Row]
    """Best first. Among scores within `TIE` of each other, fewer roles come first."""
    count: int
    distinct: int
    """How many of the `count` structures are different."""
    seeds: int

    def records(self) -> list[dict[str, Any]]:
        """Flat rows, as in the CSV."""
        return [
            {"labeler": row.labeler, **row.r2.columns("r2"), "roles": row.roles, "rare": row.rare}
            for row in self.rows
        ]

    def save(self, folder: PathLike) -> None:
        """Write probe.csv and probe.png."""
        write_csv(self.records(), Path(folder) / "probe.csv")
        self.plot(Path(folder) / "probe.png")

    def plot(self, path: PathLike) -> None:
        """Draw the scores, in a file whose name ends in .png, .svg or .pdf."""
        names = [printable(row.labeler) for row in self.rows]
        size = (6 + 0.07 * max(map(len, names)), min(1.4 + 0.35 * len(names), 100))
        scores, lows, highs = np.array([row.r2 for row in self.rows]).T
        with figure(Path(path), size) as axes:
            bars = axes.barh(range(len(names)), scores, 0.65, xerr=[scores - lows, highs - scores])
            axes.bar_label(bars, [f"{score:.3f}" for score in scores], padding=4)
            axes.set_yticks(range(len(names)), names)
            axes.invert_yaxis()
            axes.set_xlim(lows.min() - 0.15 if scores.min() < 0 else 0, 1.12)  # room for the labels
            axes.set_xlabel(f"held-out R², with 95% intervals over {counted(self.seeds, 'seed')}")
            axes.set_title(f"How well each labeler explains {self.count:,} vectors")


def probe(
    values: Iterable[Any],
    embeddings: Any,
    *,
    labeler: Any = None,
    structure: Any = "tree",
    filler_dim: int | None = None,
    role_dim: int | None = None,
    seeds: int = 5,
    min_size: int | None = None,
    max_size: int | None = None,
    seed: int = 0,
    progress: Callable[[float], Any] = lambda _: None,
) -> Probe:
    """For each labeler, learn fillers, roles and a linear map that predict some vectors.

    For example, `probe(lists, states, structure="sequence", labeler="bag,from-left").rows[0]`.

    Args:
        values: The structures.
        embeddings: A row for each, in order: an array, a torch tensor, or a .npy file's path.
        labeler: A name, an object, a list of them, or names joined by commas.
        structure: As for `Codec.fit`.
        filler_dim, role_dim: The most dimensions that the fit may choose.
        seeds: How many times to fit, each with another split and start.
        min_size, max_size: Leave out values with fewer or more nodes, together with their rows.
        seed: Seeds the splits and the fits.
        progress: Called with each share of the work that is done.

    Returns:
        A row for each labeler, best first. Copies of a value fall on the same side of a split.

    Raises:
        TensorError: The embeddings have the wrong number of rows, are not finite, or are all equal.
        CtprError: There are under two seeds or 20 distinct values, or a labeler refuses a value.
    """
    if seeds < 2:
        raise CtprError("an interval needs at least two seeds")
    if seed < 0:
        raise CtprError("the seed must not be negative")
    structure = resolve("structure", structure)
    schemes = [Scheme.choose(structure=structure, labeler=each) for each in _labelers(labeler)]
    values = list(iterate(structure, values))
    vectors = checked_embeddings(embeddings, len(values))
    dims = checked_dims(role_dim, filler_dim, vectors[0].size if values else 0)
    kept, groups = samples.select(values, structure, Selection(min_size, max_size))
    targets = Targets.of(vectors[kept] if len(kept) < len(values) else vectors).array
    values = [values[index] for index in kept]
    bound = [Bindings.of(scheme, values) for scheme in schemes]  # any refusal comes first
    splits = [samples.split(groups, np.random.default_rng([seed, index])) for index in range(seeds)]
    rows = []
    for scheme, bindings in zip(schemes, bound, strict=True):
        scores = []
        for index, split in enumerate(splits):
            rng = np.random.default_rng([seed, index, 1])
            model = tuning.fit(bindings, targets, split, rng, dims)
            scores.append(tuning.r2(model, bindings, targets, split))
            progress(1 / (len(schemes) * seeds))
        rare = float(np.mean([_rare_share(bindings, split) for split in splits]))
        rows.append(Row(full_name(scheme.labeler), _mean(scores), len(bindings.role_names), rare))
    return Probe(_ranked(rows), len(values), int(groups.max()) + 1, seeds)


def _labelers(choice: Any) -> list[Any]:
    if isinstance(choice, str):
        choice = list(dict.fromkeys(name.strip() for name in choice.split(",") if name.strip()))
    if isinstance(choice, list | tuple) and not choice:
        raise CtprError("the list of labelers is empty")
    return list(choice) if isinstance(choice, list | tuple) else [choice]


def _rare_share(bindings: Bindings, split: Split) -> float:
    counts, test = bindings.take(split.training).counts(), bindings.take(split.test)
    fewest = np.minimum(counts.sum(axis=1)[test.roles], counts.sum(axis=0)[test.fillers])
    return float(np.sum(fewest < _RARE) / max(len(fewest), 1))


def _mean(scores: Sequence[float]) -> Estimate:
    """With Student's interval. Unlike a share, R² has no lower bound."""
    mean, count = float(np.mean(scores)), len(scores)
    margin = float(stats.t.ppf(0.975, count - 1) * np.std(scores, ddof=1)) / math.sqrt(count)
    return Estimate(mean, mean - margin, min(mean + margin, 1.0))


def _ranked(rows: Sequence[Row]) -> list[Row]:
    """A labeler that refines another can match it, so a tie goes to the one with fewer roles."""
    waiting, ranked = sorted(rows, key=lambda row: -row.r2.value), []
    while waiting:
        tied = [row for row in waiting if waiting[0].r2.value - row.r2.value <= TIE]
        ranked.append(min(tied, key=lambda row: row.roles))
        waiting.remove(ranked[-1])
    return ranked
