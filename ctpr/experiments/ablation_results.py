"""What an ablation found: its rows, their differences, the trials, and the files of them."""

import json
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr._old_pickles import upgraded
from ctpr.errors import CtprError
from ctpr.experiments.intervals import Estimate, crossed_mean
from ctpr.interfaces import Array
from ctpr.io.atomic import staged
from ctpr.io.display import printable
from ctpr.io.sources import PathLike
from ctpr.reporting.plotting import COLOURS, figure
from ctpr.reporting.spreadsheets import write_csv, write_tex

FILES = (*(f"ablation.{kind}" for kind in ("csv", "png", "pdf", "tex", "json")), "trials.csv")

_NUMBERS = ("filler_dim", "role_dim", "noise")
_TITLES = {"exact": "share exact", "f1": "mean F1", "measure": "mean measure"}
_SCORES = ("exact", "f1", "measure")


def estimate(scores: Array, first: Array | None = None) -> Estimate:
    """The mean of (salts, values) scores, or of their differences from the `first` row's."""
    are_shares = not any(((x < 0) | (x > 1)).any() for x in (scores, first) if x is not None)
    if first is None:
        return crossed_mean(scores, (0, 1) if are_shares else None)
    return crossed_mean(scores - first, (-1, 1) if are_shares else None)


@attrs.frozen(slots=False)
class Row:
    """One setting, and how it did."""

    components: dict[str, str]
    filler_dim: int
    role_dim: int
    noise: float
    count: int
    """How many trials there were."""
    role_correlation: float
    """The RMS cosine between different roles, over that of truly random ones: 1 is ideal."""
    filler_correlation: float
    """The same, between the fillers of different labels."""
    seconds: float
    """To encode and decode one value."""
    exact: Estimate
    f1: Estimate
    measure: Estimate | None = None
    scores: dict[str, Array] = attrs.field(factory=dict, repr=False, eq=False)
    """For each of the estimates, a (salts, values) array, with NaN where there was no trial."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(self, state))

    @property
    def setting(self) -> dict[str, Any]:
        """The components, the dimensions and the noise."""
        shape = {"filler_dim": self.filler_dim, "role_dim": self.role_dim}
        return {**self.components, **shape, "noise": self.noise}

    @property
    def estimates(self) -> dict[str, Estimate]:
        """`exact`, `f1` and, if there is one, `measure`."""
        return {name: getattr(self, name) for name in _SCORES if getattr(self, name)}


@attrs.frozen(slots=False)
class Ablation:
    """What `ablate` found, with a row for each setting."""

    rows: list[Row]
    shape: tuple[int, int]
    """Of the first row."""
    run: dict[str, Any] = attrs.field(repr=False)
    """The `version`, the `settings` that repeat the run, and the `salts` and `values` drawn."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(self, state))

    @property
    def varied(self) -> list[str]:
        """The settings that differ between rows."""
        settings = [row.setting for row in self.rows]
        return [key for key in settings[0] if len({each[key] for each in settings}) > 1]

    def records(self) -> list[dict[str, Any]]:
        """Flat rows, as in ablation.csv."""
        return [
            {
                **row.setting,
                "count": row.count,
                **_columns(row.estimates),
                "role_correlation": row.role_correlation,
                "filler_correlation": row.filler_correlation,
                "seconds": row.seconds,
            }
            for row in self.rows
        ]

    def differences(self) -> list[dict[str, Any]]:
        """Each later row less the first, paired by value and salt, with 95% intervals."""
        first = self.rows[0].scores
        if not first:
            raise CtprError("this ablation is from a release that kept no trials; run it again")
        return [
            row.setting | _columns({key: estimate(row.scores[key], first[key]) for key in first})
            for row in self.rows[1:]
        ]

    def trials(self) -> list[dict[str, Any]]:
        """A row for each setting, salt and value. `value` is its index in the data."""
        return [
            row.setting
            | {"salt": self.run["salts"][salt], "value": self.run["values"][value]}
            | {name: float(scores[salt, value]) for name, scores in row.scores.items()}
            for row in self.rows
            if row.scores
            for salt, value in np.argwhere(~np.isnan(row.scores["exact"]))
        ]

    def save(self, folder: PathLike) -> None:
        """Write ablation.csv, .png, .pdf, .tex and .json, and trials.csv."""
        _write_report(self, Path(folder))


def _columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {key: x for name, each in estimates.items() for key, x in each.columns(name).items()}


def _write_report(ablation: Ablation, folder: Path) -> None:
    """Write all of `FILES`. The pictures come last, since they need an extra."""
    summary, png, pdf, tex, record, trials_file = (folder / name for name in FILES)
    write_csv(ablation.records(), summary)
    if trials := ablation.trials():
        write_csv(trials, trials_file)
    write_tex(*table(ablation), tex)
    with staged(record) as stage:
        stage.write_text(json.dumps(ablation.run, indent=2) + "\n", encoding="utf-8")
    draw = _curves if set(ablation.varied) & set(_NUMBERS) else _bars
    for path in (png, pdf):
        draw(ablation, path)


def table(ablation: Ablation) -> tuple[list[str], list[list[str]], int]:
    """The header, the rows, and how many of the columns name the setting."""
    keys = ablation.varied or ["decoder"]
    scores = [f"{name.replace('f1', 'F1')} (95% interval)" for name in ablation.rows[0].estimates]
    rows = [
        [
            *(str(row.setting[key]) for key in keys),
            *(f"{each:.2f}" for each in row.estimates.values()),
            *(f"{each:.2f}" for each in (row.role_correlation, row.filler_correlation)),
            f"{1000 * row.seconds:.1f}",
        ]
        for row in ablation.rows
    ]
    return [*keys, *scores, "role corr.", "filler corr.", "ms"], rows, len(keys)


def _name(row: Row, keys: list[str]) -> str:
    parts = (f"{key} {row.setting[key]}" if key in _NUMBERS else row.setting[key] for key in keys)
    return printable(", ".join(parts))


def _title(ablation: Ablation) -> str:
    fixed = [
        key for key in _NUMBERS if key not in ablation.varied and ablation.rows[0].setting[key]
    ]
    return ", ".join(filter(None, [_name(ablation.rows[0], fixed), "95% intervals"]))


def _bars(ablation: Ablation, path: Path) -> None:
    rows, keys = ablation.rows, ablation.varied or ["decoder"]
    names = [_name(row, keys) for row in rows]
    panels: dict[str, list[Any]] = {
        **{_TITLES[name]: [row.estimates[name] for row in rows] for name in rows[0].estimates},
        "role correlation\n(1 = random)": [row.role_correlation for row in rows],
        "filler correlation\n(1 = random)": [row.filler_correlation for row in rows],
        "milliseconds\na structure": [1000 * row.seconds for row in rows],
    }
    size = (1.9 * len(panels) + 0.07 * max(map(len, names)), min(1.7 + 0.3 * len(names), 100))
    with figure(path, size, len(panels), sharey=True) as columns:
        for axes, (title, data), colour in zip(columns, panels.items(), COLOURS, strict=False):
            values, errors = np.array(data), None
            if values.ndim == 2:
                values, errors = values[:, 0], np.abs(values[:, 1:].T - values[:, 0])
            axes.barh(range(len(names)), values, 0.65, xerr=errors, color=colour)
            axes.set_xlabel(title)
        for axes in columns[:2]:
            axes.set_xlim(0, 1.02)
        columns[0].set_yticks(range(len(names)), names)
        columns[0].set_ylabel(", ".join(keys))
        columns[0].invert_yaxis()
        columns[0].figure.suptitle(_title(ablation))


def _curves(ablation: Ablation, path: Path) -> None:
    """The number with the most levels runs along, and each setting of the rest is a curve."""
    along = max(_NUMBERS, key=lambda key: len({row.setting[key] for row in ablation.rows}))
    others = [key for key in ablation.varied if key != along]
    curves: dict[str, list[Row]] = {}
    for row in sorted(ablation.rows, key=lambda row: row.setting[along]):
        curves.setdefault(_name(row, others), []).append(row)
    scores = list(ablation.rows[0].estimates)
    size = (4 * len(scores) + 0.08 * max(map(len, curves)), max(3.6, 0.25 * len(curves)))
    with figure(path, size, len(scores)) as columns:
        for axes, score in zip(columns, scores, strict=True):
            for index, (name, rows) in enumerate(curves.items()):
                xs = [row.setting[along] for row in rows]
                means, lows, highs = zip(*(row.estimates[score] for row in rows), strict=True)
                style = ("o-", "s--", "^:", "D-.")[index // len(COLOURS) % 4]
                # The space keeps a name that starts with an underscore in the legend.
                [line] = axes.plot(xs, means, style, label=f" {name}")
                axes.fill_between(xs, lows, highs, color=line.get_color(), alpha=0.15, linewidth=0)
            axes.set(xlabel=along, ylabel=_TITLES[score])
            axes.locator_params("x", integer=along != "noise")
        for axes in columns[:2]:
            axes.set_ylim(-0.02, 1.02)
        if others:
            columns[-1].legend(loc="upper left", bbox_to_anchor=(1, 1))
        columns[0].figure.suptitle(_title(ablation))
