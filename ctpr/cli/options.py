"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ctpr.errors import CtprError, quoted
from ctpr.jobs.selection import Selection


def option(text: str, *names: str, metavar: str = "NAME", **settings: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, **settings)


def flag(text: str, name: str) -> Any:
    return typer.Option(name, help=text)


def names(kind: str) -> Any:
    return option(f"The {kind} to compare.", metavar="A,B")


def numbers(text: str) -> Any:
    return option(f"{text} Several make a sweep.", metavar="N,N")


def split_numbers(name: str, text: str, kind: type) -> list[Any]:
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError:
        wanted = "whole numbers" if kind is int else "numbers"
        raise CtprError(f"{name} takes {wanted} joined by commas, not {quoted(text)}") from None


def count(text: str, *names: str, least: int = 1) -> Any:
    return option(text, *names, metavar="N", min=least)


def output(text: str, metavar: str) -> Any:
    return option(text, "-o", "--output", metavar=metavar)


Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Files or folders, or - for standard input."),
]
StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="A store, or a .npy array.")]
Index = Annotated[int, typer.Argument(metavar="INDEX", help="Which tensor, counted from 0.")]

Format = Annotated[str | None, option("The format, if the suffix does not tell it.")]
Encoding = Annotated[str | None, option("The text encoding, if it is not UTF-8.")]
SkipBad = Annotated[bool, flag("Skip and count bad records, instead of stopping.", "--skip-bad")]

Structure = Annotated[str | None, option("By default, the format's own.")]
Labeler = Annotated[str | None, option("Names positions. By default, the structure's own.")]
Hasher = Annotated[str | None, option("Turns labels into bytes.  [default: shake256]")]
Sampler = Annotated[str | None, option("Turns bytes into vectors.  [default: box-muller]")]
Roles = Annotated[str | None, option("Gives positions vectors.  [default: hashed]")]
Salt = Annotated[str | None, option("Gives an independent set of vectors.", metavar="TEXT")]
Vectors = Annotated[
    Path | None, option("Pretrained fillers: GloVe, or word2vec (.bin if binary).", metavar="FILE")
]
CodecPath = Annotated[
    Path | None, option("Use this codec file, or this store's codec.", "--codec", metavar="FILE")
]

Decoder = Annotated[str, option("How to decode. `ctpr plugins` lists all components.")]
Effort = Annotated[float, option("Scales the work spent on a hard tensor.", metavar="X")]
Json = Annotated[bool, flag("Print JSON.", "--json")]
Seed = Annotated[int, count("Seeds the random choices.", least=0)]


@dataclass(frozen=True)
class InputOptions:
    """How to read the files, and which of their structures to take."""

    format: Format = None
    min_size: Annotated[int | None, count("Leave out structures with fewer nodes.", least=0)] = None
    max_size: Annotated[int | None, count("Leave out structures with more nodes.", least=0)] = None
    skip_bad: SkipBad = False
    encoding: Encoding = None

    @property
    def selection(self) -> Selection:
        return Selection(self.min_size, self.max_size, self.skip_bad)


@dataclass(frozen=True)
class CodecOptions:
    """Which codec to use. All but `vectors` and `saved` are settings of a new one."""

    structure: Structure = None
    filler_dim: Annotated[int | None, count("Rows of a tensor.  [default: 150]")] = None
    role_dim: Annotated[int | None, count("Columns of a tensor.  [default: 200]")] = None
    labeler: Labeler = None
    hasher: Hasher = None
    sampler: Sampler = None
    roles: Roles = None
    binder: Annotated[
        str | None, option("Binds fillers to roles. By default, the structure's own.")
    ] = None
    salt: Salt = None
    vectors: Vectors = None
    open_vocabulary: Annotated[
        bool, flag("Let the codec spell out labels that it has not seen.", "--open-vocabulary")
    ] = False
    saved: CodecPath = None


@dataclass(frozen=True)
class JobOptions:
    """How a whole corpus is decoded, and where the work runs."""

    decoder: Decoder = "auto"
    effort: Effort = 1.0
    workers: Annotated[int | None, count("Run on a local Dask cluster of this many workers.")] = (
        None
    )
    scheduler: Annotated[
        str | None, option("Run on an existing Dask cluster.", metavar="ADDRESS")
    ] = None


def settings_in(group: object) -> dict[str, Any]:
    """The settings of a new codec that are set in a group of options."""
    return {key: x for key, x in vars(group).items() if x and key not in ("vectors", "saved")}


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one argument, which Typer cannot do itself."""
    parameters: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        for name, group in groups.items():
            arguments[name] = group(*map(arguments.pop, inspect.signature(group).parameters))
        command(**arguments)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run
