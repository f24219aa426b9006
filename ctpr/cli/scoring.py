"""score."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ctpr.cli import options as o
from ctpr.cli.terminal import print_table, tell


def score(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="A file or folder.")],
    predicted: Annotated[
        Path,
        typer.Argument(metavar="PREDICTED", help="The same, in order, or - for standard input."),
    ],
    as_json: o.Json = False,
    format: o.Format = None,
    structure: Annotated[str | None, o.option("By default, the format's own.")] = None,
    encoding: o.Encoding = None,
) -> None:
    """Score predicted structures against gold ones, by the field's usual measures."""
    from ctpr.jobs.score import Side, compare

    sides = (
        Side.of("gold", gold, format, encoding),
        Side.of("predicted", predicted, format, encoding),
    )
    scores = compare(*sides, structure)
    for side in sides:
        for note, count in side.notes.items():
            tell(f"{side.name}: {note}: {count:,}")
        if side.left_out:
            kinds = (f"{kind} ({count:,})" for kind, count in sorted(side.left_out.items()))
            tell(f"{side.name}: not scored: {', '.join(kinds)}")
    if as_json:
        print(json.dumps(scores))
    else:
        print_table(list(scores), [list(scores.values())], text_columns=0)
