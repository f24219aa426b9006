"""What a probe found, as a table and as a picture."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr._old_pickles import moved_from
from ctpr._util import counted
from ctpr.experiments.decomposing.decomposition import Decomposition
from ctpr.experiments.intervals import Estimate
from ctpr.io.display import printable
from ctpr.io.sources import PathLike
from ctpr.reporting.plotting import COLOURS, figure
from ctpr.reporting.spreadsheets import write_csv

TIE = 0.001
"""Scores this close differ by no more than the fit's noise."""


@attrs.frozen
class ProbeRow:
    """How well one labeler explains one layer."""

    labeler: str
    r2: Estimate
    """The mean held-out R² over the seeds, with Student's 95% interval."""
    roles: int
    """How many different role names the labeler gave."""
    rare: float
    """The share of held-out symbols whose label or role occurs under twice in training."""
    layer: int | None = None
    """The index in a stack of layers."""


__getattr__ = moved_from(__name__)


@attrs.frozen(slots=False)
class Probe:
    """What `probe` found."""

    rows: list[ProbeRow]
    """Best first. Among scores within `TIE` of each other, fewer roles come first."""
    count: int
    distinct: int
    """How many of the `count` structures are different."""
    seeds: int
    shuffled: Estimate | None = None
    """The best row's R² when the vectors are dealt to the values at random."""
    lead: Estimate | None = None
    """The best row's R² less that of the next labeler in its layer, split by split."""
    model: Decomposition | None = attrs.field(default=None, eq=False)
    """What `decompose` gives for the best row, if `probe` was asked for it."""
    left_out: list[int] = attrs.Factory(list)
    """The indices of the rows far louder than the rest in some layer. They are not in `count`."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"left_out": []} | state)  # 0.3's pickles have none

    @property
    def lead_holds(self) -> bool:
        """Whether the lead is more than a tie, and its interval is above zero."""
        return self.lead is not None and self.lead.value > TIE and self.lead.low > 0

    def records(self) -> list[dict[str, Any]]:
        """Flat rows, as in the CSV."""
        return [
            {"labeler": row.labeler, **row.r2.columns("r2"), "roles": row.roles, "rare": row.rare}
            | ({} if row.layer is None else {"layer": row.layer})
            for row in self.rows
        ]

    def save(self, folder: PathLike) -> None:
        """Write probe.csv and probe.png."""
        write_csv(self.records(), Path(folder) / "probe.csv")
        self.plot(Path(folder) / "probe.png")

    def plot(self, path: PathLike) -> None:
        """Draw the scores, against the layers if there are any, in a .png, .svg or .pdf file."""
        names = list(dict.fromkeys(printable(row.labeler) for row in self.rows))
        by_layer = self.rows[0].layer is not None
        height = 4.2 if by_layer else min(1.4 + 0.35 * len(self.rows), 100)
        with figure(Path(path), (6 + 0.07 * max(map(len, names)), height)) as axes:
            label = f"held-out R², with 95% intervals over {counted(self.seeds, 'seed')}"
            axes.set_title(f"How well each labeler explains {self.count:,} vectors")
            if by_layer:
                self._draw_lines(axes, names)
                axes.set(xlabel="layer", ylabel=label)
            else:
                self._draw_bars(axes)
                axes.set(xlabel=label)

    def _draw_bars(self, axes: Any) -> None:
        places = range(len(self.rows))
        scores, lows, highs = np.array([row.r2 for row in self.rows]).T
        bars = axes.barh(places, scores, 0.65, xerr=[scores - lows, highs - scores])
        axes.bar_label(bars, [f"{score:.3f}" for score in scores], padding=4)
        axes.set_yticks(places, [printable(row.labeler) for row in self.rows])
        axes.invert_yaxis()
        axes.set_xlim(lows.min() - 0.15 if scores.min() < 0 else 0, 1.12)  # room for the labels

    def _draw_lines(self, axes: Any, names: list[str]) -> None:
        lines = []
        for index, name in enumerate(names):
            points = [(row.layer, *row.r2) for row in self.rows if printable(row.labeler) == name]
            layers, scores, lows, highs = np.array(sorted(points)).T
            [line] = axes.plot(layers, scores, marker="os^"[index // len(COLOURS) % 3])
            axes.fill_between(layers, lows, highs, color=line.get_color(), alpha=0.2, linewidth=0)
            lines.append(line)
        if self.shuffled:
            lines.append(axes.axhline(self.shuffled.value, color="grey", linestyle="--"))
            names = [*names, "shuffled rows"]
        axes.set_ylim(min(0, *(row.r2.value for row in self.rows)) - 0.05, 1.03)
        axes.locator_params("x", integer=True, min_n_ticks=1)
        axes.legend(lines, names, loc="upper left", bbox_to_anchor=(1, 1))
