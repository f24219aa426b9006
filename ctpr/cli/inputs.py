"""From a command's options to its files and its codec."""

import shutil
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import attrs

from ctpr._util import counted
from ctpr.cli.options import CodecOptions, InputOptions, JobOptions, settings_in
from ctpr.cli.terminal import progress, tell
from ctpr.codec import Codec
from ctpr.components.role_schemes import Hashed
from ctpr.decoding.decode import checked_effort
from ctpr.encoding.fitting import learn
from ctpr.encoding.scheme import Scheme
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import Decoder
from ctpr.io.sources import Source, is_table, list_sources
from ctpr.io.text import STANDARD_STREAM, open_bytes
from ctpr.jobs.corpus import Corpus, items, survey
from ctpr.jobs.findings import Omissions
from ctpr.jobs.runners import Runner
from ctpr.plugin.registry import resolve
from ctpr.store import load_codec


@contextmanager
def open_sources(paths: Sequence[Path], reading: InputOptions) -> Iterator[list[Source]]:
    """Files of one format that can be read twice, from any folder."""
    listing = list_sources(paths, reading.format, reading.encoding)
    if len(names := sorted({source.format.name for source in listing.sources})) > 1:
        raise CtprError(f"the files are of several formats ({', '.join(names)}); give one kind")
    if strays := listing.passed_over:
        more = f" and {len(strays) - 1:,} more" if len(strays) > 1 else ""
        tell(f"passed over {strays[0]}{more}: not of the format {names[0]}")
    with ExitStack() as stack:
        yield [_rereadable(source, stack) for source in listing.sources]


def _rereadable(source: Source, stack: ExitStack) -> Source:
    if source.path != STANDARD_STREAM and source.path.is_file():
        # A name such as /dev/stdin means another file to a worker.
        real = source.path.resolve()
        same_kind = real.suffixes[-1:] == source.path.suffixes[-1:]
        return attrs.evolve(source, path=real if same_kind else source.path.absolute())
    if source.path == STANDARD_STREAM and sys.stdin.isatty():
        tell("reading standard input")
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ctpr-"))) / "input"
    with open_bytes(source.path, source.name) as stream, copy.open("wb") as spool:
        shutil.copyfileobj(stream, spool)
    return attrs.evolve(source, path=copy)


def format_by_suffix(path: Path, usual: Iterable[str | None]) -> str | None:
    """The format that a file's suffix names, if any, with the settings of the first such usual."""
    try:
        source = list_sources(path).sources[0]
    except InputError:
        return None
    name, known = source.format.name, [each for each in usual if each]
    if is_table(source.path) and all(
        resolve("format", each).structure != source.format.structure for each in known
    ):
        return None
    return next((each for each in known if each.partition(":")[0] == name), name)


def files_read(sources: Sequence[Source]) -> list[Path]:
    """Each file both as it was named and where it really is, since either may be a link."""
    return [path for source in sources for path in {Path(source.name), source.path}]


def decoding(job: JobOptions) -> tuple[Decoder, float]:
    """The decoder and the effort, checked before any work."""
    return resolve("decoder", job.decoder), checked_effort(job.effort)


def _blank_codec(sources: Sequence[Source], settings: Mapping[str, Any]) -> Codec:
    return Codec(Scheme.choose(**{"structure": sources[0].format.structure, **settings}))


def prepare(
    sources: Sequence[Source],
    reading: InputOptions,
    coding: CodecOptions,
    extend: bool,
    runner: Runner,
) -> tuple[Codec, Corpus]:
    """Read the files once, to count their values and, unless a codec is saved, to fit one."""
    settings, vectors, saved = settings_in(coding), coding.vectors, coding.saved
    if saved and (clashes := [*settings, *["vectors"] * bool(vectors and not extend)]):
        raise CtprError(f"--codec fixes --{clashes[0].replace('_', '-')}; give one or the other")
    if extend and not saved:
        raise CtprError("--extend needs --codec")
    if vectors and not vectors.exists():
        raise InputError("No such file or directory", path=str(vectors))
    codec = load_codec(saved) if saved else _blank_codec(sources, settings)
    fitting, selection = extend or not saved, reading.selection
    with progress("reading", len(sources)) as advance:
        surveyor = _for_fitting(codec) if fitting else codec
        corpus = survey(sources, surveyor, selection, fitting, runner, advance)
    report(corpus.omissions)
    if not corpus.count:
        raise _nothing_in(sources, corpus.omissions.out_of_range)
    if fitting:
        infer = not saved and "filler_dim" not in settings
        codec = Codec(learn(codec.scheme, corpus.census, vectors, infer))
    if vectors:
        words = codec.vocabulary
        pretrained = counted(
            len(words.vectors), "label has a pretrained vector", "labels have pretrained vectors"
        )
        tell(f"{pretrained}, {words.hashed_count:,} hashed")
    return codec, corpus


def _for_fitting(codec: Codec) -> Codec:
    """A codec that refuses no value for a position whose role is about to be learned."""
    if codec.scheme.seen_positions is None:
        return codec
    return Codec(attrs.evolve(codec.scheme, roles=Hashed()))


def _nothing_in(sources: Sequence[Source], out_of_range: int) -> InputError:
    cause = "no structure is of the size asked for" if out_of_range else "no structures were found"
    return InputError(cause, path=sources[0].name if len(sources) == 1 else None)


def report(found: Omissions, prefix: str = "", unused: str = "not stored") -> None:
    """Tell all that reading left out. `prefix` says whose the counts are."""
    for error in found.skipped.shown:
        tell(f"skipped {error}")
    if found.skipped.count:
        rest = f" ({found.skipped.hidden:,} not shown)" if found.skipped.hidden else ""
        tell(f"bad records skipped: {found.skipped.count:,}{rest}")
    for note in found.placed_notes.shown:
        tell(note)
    if found.placed_notes.hidden:
        tell(f"{prefix}more notes, not shown: {found.placed_notes.hidden:,}")
    if found.out_of_range:
        tell(f"left out for their size: {found.out_of_range:,}")
    for note, count in found.notes.items():
        tell(f"{prefix}{note}: {count:,}")
    if found.not_stored:
        kinds = (f"{kind} ({count:,})" for kind, count in sorted(found.not_stored.items()))
        tell(f"{prefix}{unused}: {', '.join(kinds)}")


def study(
    sources: Sequence[Source], reading: InputOptions, coding: object, compares: bool
) -> tuple[Iterator[Any], dict[str, Any]]:
    """The values for an experiment, and the arguments that say which to use and with what codec.

    If it `compares` components, their options are lists, so only the structure may refuse a value.
    """
    settings = {"structure": sources[0].format.structure, **settings_in(coding)}
    fixed = {"structure": settings["structure"]} if compares else settings
    # The dimensions are not chosen yet, so the role scheme has no say.
    codec = _blank_codec(sources, {"role_dim": 1, **fixed, "roles": "hashed"})
    sizes = {"min_size": reading.min_size, "max_size": reading.max_size}
    return values_for(codec, sources, reading), settings | sizes


def values_for(codec: Codec, sources: Sequence[Source], reading: InputOptions) -> Iterator[Any]:
    """Each value that suits the codec, of any size and labels. Then tell what was left out."""
    omissions, empty = Omissions(), True
    for source in sources:
        for item in items(source, codec, reading.selection, fitting=True, omissions=omissions):
            empty = False
            yield item.record.value
    report(omissions)
    if empty:
        raise _nothing_in(sources, 0)
