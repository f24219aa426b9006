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
    wrong_words: Annotated[
        bool, o.flag("Score parses whose text is not the gold text.", "--wrong-words")
    ] = False,
) -> None:
    """Score predicted structures against gold ones, by the field's usual measures."""
    from ctpr.jobs.score import compare
    from ctpr.jobs.sides import Side

    sides = (
        Side.of("gold", gold, format, encoding),
        Side.of("predicted", predicted, format, encoding),
    )
    scores = compare(*sides, structure, wrong_words)
    for side in sides:
        omissions = side.omissions
        for note in omissions.placed_notes.shown:
            tell(note)
        if omissions.placed_notes.hidden:
            tell(f"{side.name}: more such notes: {omissions.placed_notes.hidden:,}")
        for note, count in omissions.notes.items():
            tell(f"{side.name}: {note}: {count:,}")
        if left_out := sorted(omissions.not_stored.items()):
            kinds = (f"{kind} ({count:,})" for kind, count in left_out)
            tell(f"{side.name}: not scored: {', '.join(kinds)}")
    if as_json:
        print(json.dumps(scores))
    else:
        print_table(list(scores), [list(scores.values())], text_columns=0)
