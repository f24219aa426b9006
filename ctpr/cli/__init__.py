"""The command line: parse, call the library, print. Commands import the library when they run."""

import logging
import sys
from collections.abc import Callable
from io import TextIOWrapper
from typing import Annotated

import typer

from ctpr import __version__
from ctpr.cli import coding, inspecting, studies
from ctpr.cli.options import with_groups
from ctpr.cli.terminal import LogHandler, guarded, stop_on_signals

app = typer.Typer(
    help="Turn trees, sequences and graphs into fixed-size tensors, and turn them back.\n\n"
    "Exit status: 0, all verified; 1, done but some results are unverified; "
    "2, bad input or usage; 3, an unexpected error, such as a crash in a plugin.",
    epilog="Example: ctpr roundtrip examples/sample.mrg",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

_COMMANDS: list[tuple[Callable[..., None], str]] = [
    (coding.roundtrip, "roundtrip corpus/ --filler-dim 24 --role-dim 128"),
    (coding.encode, "encode corpus/ -o corpus.zarr"),
    (coding.decode, "decode corpus.zarr -o trees.mrg"),
    (coding.score, "score gold.mrg predicted.mrg --json"),
    (inspecting.show, "show corpus.zarr 0 -o tree.png"),
    (inspecting.query, "query corpus.zarr 0 1.0"),
    (inspecting.similar, "similar corpus.zarr 0 -k 5"),
    (studies.plan, "plan corpus/ --exact 0.99"),
    (studies.ablate, "ablate corpus/ --hasher shake256,crc32 -o ablation/"),
    (
        studies.probe,
        "probe digits.txt --format tokens --embeddings states.npy --labeler bag,wickel",
    ),
    (studies.reproduce, "reproduce -o figures/ --trees corpus/ --quick"),
    (inspecting.plugins, "plugins"),
]
for command, example in _COMMANDS:
    # So that -1 may be an index or a position. A misspelt option is then an argument too many.
    takes_index = command in (inspecting.show, inspecting.query, inspecting.similar)
    app.command(
        epilog=f"Example: ctpr {example}", context_settings={"ignore_unknown_options": takes_index}
    )(guarded(with_groups(command)))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"ctpr {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as in the files that ctpr writes
    stop_on_signals()
    logging.getLogger("ctpr").addHandler(LogHandler())
    app(prog_name="ctpr")
