"""The commands that run a job over a corpus: roundtrip, encode, decode and score."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Annotated

import typer

from ctpr._util import counted
from ctpr.cli import options as o
from ctpr.cli.terminal import UNVERIFIED, print_table, progress, tell
from ctpr.errors import CtprError


def roundtrip(
    paths: o.Paths,
    as_json: o.Json = False,
    *,
    reading: o.InputOptions,
    coding: o.CodecOptions,
    job: o.JobOptions,
) -> None:
    """Encode, decode from the tensor alone, compare, and report by size."""
    from ctpr.cli import inputs
    from ctpr.jobs import tasks
    from ctpr.jobs.roundtrip import Report
    from ctpr.jobs.runners import open_runner

    (decoder, effort), report = inputs.decoding(job), Report()
    with (
        inputs.open_sources(paths, reading) as sources,
        open_runner(job.workers, job.scheduler) as runner,
    ):
        codec, corpus = inputs.prepare(sources, reading, coding, False, runner)
        with progress("round trip", corpus.count) as advance:
            for place, outcome in tasks.roundtrip(corpus, codec, decoder, effort, runner):
                advance(1)
                report.add(outcome)
                if not outcome.verified:
                    tell(f"unverified: {place} ({counted(outcome.size, 'node')})")
                elif not outcome.exact:
                    name = codec.structure.name
                    tell(f"not exact: {place}: the structure {name} lost part of it")
    total, found = report.total, corpus.omissions
    if as_json:
        extras = {
            "filler_dim": codec.filler_dim,
            "role_dim": codec.role_dim,
            "skipped": found.skipped.count,
            "not_stored": dict(sorted(found.not_stored.items())),
            "hashed_labels": codec.vocabulary.hashed_count,
            "by_size": report.by_size(),
        }
        print(json.dumps(total.summary() | extras))
    else:
        rows = [
            [f"{low}-{high}" if high else f"{low}+", *rest]
            for low, high, *rest in (row.values() for row in report.by_size())
        ]
        print_table(
            ["nodes", "count", "exact", "verified", "F1"],
            [*rows, ["all", *total.summary().values()]],
        )
    _exit_if_unverified(total.count - total.verified, total.count)
    if total.exact < total.count:
        raise typer.Exit(UNVERIFIED)


def encode(
    paths: o.Paths,
    output: Annotated[Path, o.output("The store to write, or a .npy file.", "STORE")],
    overwrite: Annotated[bool, o.flag("Replace an existing store.", "--overwrite")] = False,
    dtype: Annotated[str, o.option("float32, or float16 for half the space.")] = "float32",
    *,
    reading: o.InputOptions,
    coding: o.CodecOptions,
    extend: Annotated[bool, o.flag("Add the input's labels to --codec's.", "--extend")] = False,
    verify: Annotated[
        bool, o.flag("Write nothing unless each value comes back.", "--verify/--no-verify")
    ] = True,
    job: o.JobOptions,
) -> None:
    """Encode structures into a store, which holds the tensors and the codec."""
    from ctpr.cli import inputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.jobs import tasks
    from ctpr.jobs.runners import open_runner
    from ctpr.store import check_target
    from ctpr.store.arrays import checked_dtype
    from ctpr.store.filling import Check

    decoder, effort = inputs.decoding(job)
    dtype = checked_dtype(dtype)
    check_target(output, overwrite)
    with inputs.open_sources(paths, reading) as sources:
        refuse_harm([output], [*paths, *inputs.files_read(sources), coding.saved, coding.vectors])
        with open_runner(job.workers, job.scheduler) as runner:
            codec, corpus = inputs.prepare(sources, reading, coding, extend, runner)
            check = Check.of(codec, decoder, effort) if verify else None
            with progress("encoding", corpus.count) as advance:
                tasks.encode(corpus, codec, output, dtype, overwrite, check, runner, advance)
    shape = f"{codec.filler_dim}×{codec.role_dim}"
    tell(f"wrote {counted(corpus.count, 'tensor')} of {shape} to {output}")


def decode(
    path: o.StorePath,
    output: Annotated[Path, o.output("The file to write; - is standard output.", "FILE")] = Path(
        "-"
    ),
    format: Annotated[str | None, o.option("By default, the suffix's or the input's.")] = None,
    saved: o.CodecPath = None,
    *,
    job: o.JobOptions,
    words: Annotated[
        Path | None,
        o.option("The known words: a gold file, or a line for each tensor.", metavar="FILE"),
    ] = None,
    words_format: Annotated[
        str | None, o.option("That of --words, if its suffix does not tell it.")
    ] = None,
    encoding: Annotated[str | None, o.option("That of --words, if it is not UTF-8.")] = None,
) -> None:
    """Decode a store, in the input's format and order: one record for each tensor."""
    from ctpr.cli import inputs, outputs
    from ctpr.cli.guards import refuse_harm
    from ctpr.io.word_lists import read_word_lists
    from ctpr.jobs import tasks
    from ctpr.jobs.runners import open_runner
    from ctpr.jobs.words import read_words, records
    from ctpr.store import Store

    refuse_harm([output], [path, saved, words])
    (decoder, effort), store = inputs.decoding(job), Store(path, saved)
    if output.is_dir():
        raise CtprError(f"{output} is a folder; name a file to write")
    writer = outputs.choose_format(store, format, output)
    with ExitStack() as stack:
        known = originals = None
        usual = [store.format, Store(saved).format if saved and saved.is_dir() else None, format]
        if words and (name := words_format or inputs.format_by_suffix(words, usual)):
            reading = o.InputOptions(name, encoding=encoding)
            sources = stack.enter_context(inputs.open_sources([words], reading))
            refuse_harm([output], inputs.files_read(sources))
            known = read_words(sources, len(store), store.codec.structure)
            if sources[0].format.name == writer.name and hasattr(writer, "with_tokens_of"):
                originals = (record.value for record, _ in records(sources))
        elif words:
            known = read_word_lists(words, len(store), encoding)
        runner = stack.enter_context(open_runner(job.workers, job.scheduler))
        results = stack.enter_context(closing(tasks.decode(store, decoder, effort, runner, known)))
        unverified = outputs.write_results(results, store, output, writer, originals)
    _exit_if_unverified(unverified, len(store))


def score(
    gold: Annotated[Path, typer.Argument(metavar="GOLD", help="A file or folder.")],
    predicted: Annotated[
        Path,
        typer.Argument(metavar="PREDICTED", help="The same, in order, or - for standard input."),
    ],
    as_json: o.Json = False,
    format: o.Format = None,
    structure: o.Structure = None,
    encoding: o.Encoding = None,
    wrong_words: Annotated[
        bool, o.flag("Score parses whose text is not the gold text.", "--wrong-words")
    ] = False,
) -> None:
    """Score predicted structures against gold ones, by the field's usual measures."""
    from ctpr.cli import inputs
    from ctpr.jobs.pairing import Side
    from ctpr.jobs.score import compare

    sides = (
        Side.of("gold", gold, format, encoding),
        Side.of("predicted", predicted, format, encoding),
    )
    scores = compare(*sides, structure, wrong_words)
    for side in sides:
        inputs.report(side.omissions, f"{side.name}: ", "not scored")
    if as_json:
        print(json.dumps(scores))
    else:
        print_table(list(scores), [list(scores.values())], text_columns=0)


def _exit_if_unverified(unverified: int, count: int) -> None:
    from ctpr.decoding.results import PLAN_ADVICE

    if unverified:
        verb = "is" if unverified == 1 else "are"
        tell(f"{unverified:,} of {counted(count, 'result')} {verb} unverified. {PLAN_ADVICE}")
        raise typer.Exit(UNVERIFIED)
