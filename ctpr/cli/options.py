"""The arguments and options that several commands share."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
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


def as_typed(options: Mapping[str, Any]) -> str:
    """The options that are set, by their parameters' names, as one would type them in a shell."""
    words = []
    for name, value in options.items():
        if value is not None and value is not False:
            words.append("--" + name.replace("_", "-"))
            if value is not True:
                words.append(str(value))
    return shlex.join(words)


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
Roles = Annotated[str | None, option("Gives positions vectors.  [default: hashed]")]
Binder = Annotated[str | None, option("Binds fillers to roles. By default, the structure's own.")]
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
Words = Annotated[
    Path | None, option("The known words: a gold file, or a line for each tensor.", metavar="FILE")
]
Workers = Annotated[int | None, count("Run on a local Dask cluster of this many workers.")]
Scheduler = Annotated[str | None, option("Run on an existing Dask cluster.", metavar="ADDRESS")]
Json = Annotated[bool, flag("Print JSON.", "--json")]
Seed = Annotated[int, count("Seeds the random choices.", least=0)]


@dataclass(frozen=True)
class InputOptions:
    """How to read the files, and which of their structures to take."""

    format: Format = None
    min_size: MinSize = None
    max_size: MaxSize = None
    skip_bad: SkipBad = False
    encoding: Encoding = None


@dataclass(frozen=True)
class CodecOptions:
    """Which codec to use. A new field is offered by the commands, and goes to `Scheme.choose`."""

    structure: Structure = None
    filler_dim: FillerDim = None
    role_dim: RoleDim = None
    labeler: Labeler = None
    hasher: Hasher = None
    sampler: Sampler = None
    roles: Roles = None
    binder: Binder = None
    salt: Salt = None
    vectors: Vectors = None
    open_vocabulary: OpenVocabulary = False
    saved: CodecPath = None

    def settings(self) -> dict[str, Any]:
        return scheme_settings(vars(self))


def scheme_settings(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a command's arguments that go to `Scheme.choose`, and that the user set."""
    keys = [field.name for field in fields(CodecOptions) if field.name not in ("vectors", "saved")]
    return {key: arguments[key] for key in keys if arguments.get(key)}
