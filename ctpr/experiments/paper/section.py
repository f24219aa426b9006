"""What an experiment is given, and where it puts what it finds."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import attrs

from ctpr.experiments.intervals import Estimate

T = TypeVar("T")

_VERDICTS = {True: "agrees", False: "**differs**", None: "no claim to test"}


class Setting(NamedTuple):
    quick: bool
    seed: int

    def pick(self, quick: T, full: T) -> T:
        return quick if self.quick else full


class Unsuited(Exception):
    """The data is of no use to an experiment, which is then skipped."""


@attrs.define
class Section:
    """One experiment's part of the report."""

    picture: Path
    method: str = ""
    claims: list[str] = attrs.Factory(list)
    rows: list[dict[str, Any]] = attrs.Factory(list)

    def claim(self, paper: str, measured: str, agrees: bool | None) -> None:
        self.claims.append(f"| {paper} | {measured} | {_VERDICTS[agrees]} |")

    def record(self, **cells: Any) -> None:
        """Add a row to the CSV. An estimate takes three columns."""
        row: dict[str, Any] = {}
        for name, cell in cells.items():
            row |= cell.columns(name) if isinstance(cell, Estimate) else {name: cell}
        self.rows.append(row)

    def markdown(self) -> list[str]:
        data = f"Data: [{self.picture.stem}.csv]({self.picture.stem}.csv)."
        table = ["| the paper | measured | verdict |", "|---|---|---|", *self.claims]
        return [f"{self.method} {data}", "", *table, "", f"![]({self.picture.name})"]
