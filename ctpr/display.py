"""Keeps users' text as text, wherever it is shown."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ctpr.atomic import staged

# Controls, marks that reorder text, and surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str, keep: str = "") -> str:
    """The text with anything that a terminal would act on written as an escape."""
    return _UNPRINTABLE.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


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
