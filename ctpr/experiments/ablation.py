"""Runs every combination of some components on the same values, over several salts."""

import itertools
import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr.codec import Codec
from ctpr.decoding.decode import checked_effort
from ctpr.encoding.fitting import learn
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError
from ctpr.experiments.intervals import Estimate, repeated_mean, repeated_proportion
from ctpr.experiments.sampling import draw_sample, without_the_sample
from ctpr.interfaces import Decoder
from ctpr.io.display import printable
from ctpr.io.sources import PathLike
from ctpr.jobs.roundtrip import roundtrip
from ctpr.jobs.selection import Selection
from ctpr.plugin.registry import resolve
from ctpr.plugin.settings import full_name
from ctpr.reporting.plotting import COLOURS, figure
from ctpr.reporting.spreadsheets import write_csv

AXES = ("labeler", "hasher", "sampler", "roles", "binder", "decoder")

_MOST_ROLES = 400


@attrs.frozen
class Row:
    components: dict[str, str]
    count: int
    """Values times salts. The intervals count each value once."""
    exact: Estimate
    f1: Estimate
    role_correlation: float
    """The RMS cosine between different roles, over that of truly random ones: 1 is ideal."""
    seconds: float
    """To encode and decode one value."""


@attrs.frozen
class Ablation:
    rows: list[Row]
    shape: tuple[int, int]

    @property
    def varied(self) -> list[str]:
        """The kinds of component that differ between rows."""
        return [kind for kind in AXES if len({row.components[kind] for row in self.rows}) > 1]

    def records(self) -> list[dict[str, Any]]:
        """Flat rows, as in the CSV."""
        return [
            {
                **row.components,
                "filler_dim": self.shape[0],
                "role_dim": self.shape[1],
                "count": row.count,
                **row.exact.columns("exact"),
                **row.f1.columns("f1"),
                "role_correlation": row.role_correlation,
                "seconds": row.seconds,
            }
            for row in self.rows
        ]

    def save(self, folder: PathLike) -> None:
        """Write ablation.csv and ablation.png."""
        write_csv(self.records(), Path(folder) / "ablation.csv")
        kinds = self.varied or AXES
        names = [printable(", ".join(row.components[kind] for kind in kinds)) for row in self.rows]
        panels: dict[str, list[Any]] = {
            "share exact": [row.exact for row in self.rows],
            "mean F1": [row.f1 for row in self.rows],
            "role correlation (1 = random)": [row.role_correlation for row in self.rows],
            "milliseconds a structure": [1000 * row.seconds for row in self.rows],
        }
        size = (9.5 + 0.07 * max(map(len, names)), min(1.5 + 0.3 * len(names), 100))
        with figure(Path(folder) / "ablation.png", size, len(panels), sharey=True) as columns:
            for axes, (title, data), colour in zip(columns, panels.items(), COLOURS, strict=False):
                values, errors = np.array(data), None
                if values.ndim == 2:
                    values, errors = values[:, 0], np.abs(values[:, 1:].T - values[:, 0])
                    axes.set_xlim(0, 1.02)
                axes.barh(range(len(names)), values, 0.65, xerr=errors, color=colour)
                axes.set_xlabel(title)
            columns[0].set_yticks(range(len(names)), names)
            columns[0].set_ylabel(", ".join(kinds))
            columns[0].invert_yaxis()
            columns[0].figure.suptitle("{}×{} numbers, with 95% intervals".format(*self.shape))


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
    filler_dim: int = 24,
    role_dim: int = 128,
    salts: int = 3,
    sample: int = 50,
    min_size: int | None = None,
    max_size: int | None = None,
    effort: float = 0.25,
    seed: int = 0,
    progress: Callable[[float], Any] = lambda _: None,
) -> Ablation:
    """Round-trip a sample of the values with every combination of some components.

    For example, `ablate(trees, hasher="shake256,crc32").save("ablation")`.

    Args:
        values: The data. The codec has all its labels. The sample's counts and pairs are left
            out if it is at most half of the values of its sizes.
        structure: As for `Codec.fit`.
        labeler, hasher, sampler, roles, binder, decoder: Each is a name, an object, a list of
            them, or names joined by commas. The labeler and binder default to the structure's.
        filler_dim, role_dim: Small by default, so that differences show.
        salts: How many independent sets of vectors to try.
        sample: How many values to try.
        min_size, max_size: Leave out values with fewer or more nodes.
        effort: As for `Codec.decode`.
        seed: Seeds the sample.
        progress: Called with each share of the work that is done.

    Returns:
        A row for each combination, with 95% intervals in which the value is the unit.

    Raises:
        CtprError: There are no salts, a list is empty, or `Codec.fit` would fail.
    """
    if salts < 1:
        raise CtprError("there must be at least one salt")
    decoders = [resolve("decoder", choice) for choice in _choices(decoder)]
    effort, labelers = checked_effort(effort), _choices(labeler)
    grid = [
        [
            Scheme.choose(
                structure=structure,
                filler_dim=filler_dim,
                role_dim=role_dim,
                labeler=walk,
                hasher=h,
                sampler=s,
                roles=role_scheme,
                binder=b,
            )
            for h, s, b in itertools.product(*map(_choices, (hasher, sampler, binder)))
        ]
        for walk, role_scheme in itertools.product(labelers, _choices(roles))
    ]
    for blank in itertools.chain(*grid):
        blank.pipeline.vectors([b""], blank.role_dim)  # such as a hasher that is not installed
    drawn = draw_sample(
        values, [row[0] for row in grid], sample, Selection(min_size, max_size), seed
    )
    schemes = []
    for blanks, census in zip(grid, drawn.censuses, strict=True):
        fitted, own = learn(blanks[0], census), drawn._replace(censuses=[census])
        vocabulary = without_the_sample(fitted, blanks[0], own).vocabulary
        if fitted.seen_positions is not None:
            blanks = [attrs.evolve(blank, seen_positions=fitted.seen_positions) for blank in blanks]
        schemes += [attrs.evolve(blank, vocabulary=vocabulary) for blank in blanks]
    for scheme in schemes:  # such as a labeler that is too narrow for these values
        scheme.check_decodes()
        book = Codec(scheme).codebook()
        for value in drawn.values:
            book.place(flatten(scheme.structure, value))
    share = 1 / (len(schemes) * salts * len(decoders))
    rows = [
        row
        for scheme in schemes
        for row in _measure(scheme, decoders, drawn.values, salts, effort, lambda: progress(share))
    ]
    return Ablation(rows, (filler_dim, role_dim))


def _choices(choice: Any) -> list[Any]:
    if isinstance(choice, str):
        choice = [name.strip() for name in choice.split(",") if name.strip()]
    if isinstance(choice, list | tuple) and not choice:
        raise CtprError("a list of components is empty")
    return list(choice) if isinstance(choice, list | tuple) else [choice]


def _measure(
    scheme: Scheme,
    decoders: Sequence[Decoder],
    values: Sequence[Any],
    salts: int,
    effort: float,
    step_done: Callable[[], Any],
) -> list[Row]:
    scores = np.zeros((len(decoders), salts, len(values), 2))  # exact, and F1
    seconds, correlations = np.zeros(len(decoders)), []
    for salt in range(salts):
        salted = attrs.evolve(scheme, salt=str(salt))
        correlations.append(_role_correlation(Codec(salted), values))
        for index, decoder in enumerate(decoders):
            codec = Codec(salted)  # or this decoder would find the last one's roles in the cache
            list(roundtrip(codec, values[:1], decoder, effort / 10))  # builds the tables
            start = time.perf_counter()
            scores[index, salt] = [
                (o.exact, o.f1) for o in roundtrip(codec, values, decoder, effort)
            ]
            seconds[index] += time.perf_counter() - start
            step_done()
    names = {kind: full_name(getattr(scheme, kind)) for kind in AXES[:-1]}
    count = salts * len(values)
    return [
        Row(
            {**names, "decoder": full_name(decoder)},
            count,
            repeated_proportion(score[..., 0]),
            repeated_mean(score[..., 1]),
            float(np.mean(correlations)),
            float(taken / count),
        )
        for decoder, score, taken in zip(decoders, scores, seconds, strict=True)
    ]


def _role_correlation(codec: Codec, values: Sequence[Any]) -> float:
    book, binder = codec.codebook(), codec.scheme.outer_binder
    used = dict.fromkeys(at for v in values for at in book.place(flatten(codec.structure, v)))
    roles = book.positions.roles(list(used)[:_MOST_ROLES])
    if binder is not None:
        roles = binder.factors(roles, codec.role_dim)[1]
    cosines = (roles @ roles.T)[np.triu_indices(len(roles), 1)]
    return math.sqrt(np.mean(cosines**2) * roles.shape[1]) if len(cosines) else math.nan
