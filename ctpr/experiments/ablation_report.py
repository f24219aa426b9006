"""The files of an ablation: its tables, its figure and the record of its run."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ctpr.io.atomic import staged
from ctpr.io.display import printable
from ctpr.reporting.plotting import COLOURS, figure
from ctpr.reporting.spreadsheets import write_csv, write_tex

if TYPE_CHECKING:
    from ctpr.experiments.ablation_results import Ablation, Row

FILES = (*(f"ablation.{kind}" for kind in ("csv", "png", "pdf", "tex", "json")), "trials.csv")

_NUMBERS = ("filler_dim", "role_dim", "noise")
_TITLES = {"exact": "share exact", "f1": "mean F1", "measure": "mean measure"}


def write_report(ablation: "Ablation", folder: Path) -> None:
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


def table(ablation: "Ablation") -> tuple[list[str], list[list[str]], int]:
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


def _name(row: "Row", keys: list[str]) -> str:
    parts = (f"{key} {row.setting[key]}" if key in _NUMBERS else row.setting[key] for key in keys)
    return printable(", ".join(parts))


def _title(ablation: "Ablation") -> str:
    fixed = [
        key for key in _NUMBERS if key not in ablation.varied and ablation.rows[0].setting[key]
    ]
    return ", ".join(filter(None, [_name(ablation.rows[0], fixed), "95% intervals"]))


def _bars(ablation: "Ablation", path: Path) -> None:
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


def _curves(ablation: "Ablation", path: Path) -> None:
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
