"""What an ablation found: its rows, their differences, and the trials behind them."""

from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr._old_pickles import upgraded
from ctpr.errors import CtprError
from ctpr.experiments.ablation_report import write_report
from ctpr.experiments.intervals import Estimate, crossed_mean
from ctpr.interfaces import Array
from ctpr.io.sources import PathLike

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
        write_report(self, Path(folder))


def _columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {key: x for name, each in estimates.items() for key, x in each.columns(name).items()}
