"""Writes tables as CSV or TeX, so that users' text is shown as text."""

import csv
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ctpr.io.atomic import staged
from ctpr.io.display import printable

_TEX_ESCAPES = str.maketrans(
    {char: "\\" + char for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[*"}  # which the line break before a row would take
    | {char: char + "{}" for char in "-`'"}  # which would join in ligatures
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
)


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.6g}"
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    with staged(path) as stage, stage.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(map(_cell, rows[0]))
        writer.writerows(map(_cell, row.values()) for row in rows)


def write_tex(
    header: Sequence[str], rows: Sequence[Sequence[str]], text_columns: int, path: Path
) -> None:
    """A `tabular` for LaTeX's booktabs. The first columns are text, and the rest numbers."""
    head, *body = (
        " & ".join(printable(cell).translate(_TEX_ESCAPES) for cell in row) + r" \\"
        for row in [header, *rows]
    )
    begin = rf"\begin{{tabular}}{{{('l' * text_columns).ljust(len(header), 'r')}}}"
    lines = [begin, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    with staged(path) as stage:
        stage.write_text("\n".join(lines) + "\n", encoding="utf-8")
