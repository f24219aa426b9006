"""The arguments and options that several commands share."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer


def option(text: str, *names: str, metavar: str = "NAME", **settings: Any) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, **settings)


def flag(text: str, name: str) -> Any:
    return typer.Option(name, help=text)


def names(kind: str) -> Any:
    return option(f"The {kind} to compare.", metavar="A,B")


def count(text: str, *names: str, least: int = 1) -> Any:
    return option(text, *names, metavar="N", min=least)


Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Files or folders, or - for standard input."),
]
StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="A store, or a .npy array.")]
Index = Annotated[int, typer.Argument(metavar="INDEX", help="Which tensor, counted from 0.")]

Format = Annotated[str | None, option("The format, if the suffix does not tell it.")]
Encoding = Annotated[str | None, option("The text encoding, if it is not UTF-8.")]
SkipBad = Annotated[bool, flag("Skip and count bad records, instead of stopping.", "--skip-bad")]
MinSize = Annotated[int | None, count("Leave out structures with fewer nodes.", least=0)]
MaxSize = Annotated[int | None, count("Leave out structures with more nodes.", least=0)]

Structure = Annotated[str | None, option("By default, the format's own.")]
FillerDim = Annotated[int | None, count("Rows of a tensor.  [default: 150]")]
RoleDim = Annotated[int | None, count("Columns of a tensor.  [default: 200]")]
Labeler = Annotated[str | None, option("Names positions. By default, the structure's own.")]
Hasher = Annotated[str | None, option("Turns labels into bytes.  [default: shake256]")]
Sampler = Annotated[str | None, option("Turns bytes into vectors.  [default: box-muller]")]
Binder = Annotated[str | None, option("Binds fillers to roles.  [default: tensor]")]
Salt = Annotated[str | None, option("Gives an independent set of vectors.", metavar="TEXT")]
Vectors = Annotated[
    Path | None, option("Pretrained fillers: GloVe, or word2vec (.bin if binary).", metavar="FILE")
]
OpenVocabulary = Annotated[
    bool, flag("Let the codec spell out labels that it has not seen.", "--open-vocabulary")
]
CodecPath = Annotated[
    Path | None, option("Use this codec file, or this store's codec.", "--codec", metavar="FILE")
]

Decoder = Annotated[str, option("How to decode. `ctpr plugins` lists all components.")]
Effort = Annotated[float, option("Scales the work spent on a hard tensor.", metavar="X")]
Workers = Annotated[int | None, count("Run on a local Dask cluster of this many workers.")]
Scheduler = Annotated[str | None, option("Run on an existing Dask cluster.", metavar="ADDRESS")]
Json = Annotated[bool, flag("Print JSON.", "--json")]
Seed = Annotated[int, count("Seeds the random choices.", least=0)]

_SCHEME_OPTIONS = (
    "structure",
    "filler_dim",
    "role_dim",
    "labeler",
    "hasher",
    "sampler",
    "binder",
    "salt",
    "open_vocabulary",
)


def scheme_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that shape the codec, and that the user set."""
    return {key: arguments[key] for key in _SCHEME_OPTIONS if arguments.get(key)}
