"""Writes decoded values, and says which cannot be trusted."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, redirect_stdout
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

from ctpr.cli.terminal import progress, tell
from ctpr.decoding.results import Result
from ctpr.errors import CtprError
from ctpr.interfaces import Format, FormatOptions
from ctpr.io import files
from ctpr.io.display import printable
from ctpr.io.sources import formats_for, is_table
from ctpr.io.text import STANDARD_STREAM
from ctpr.jobs.substitutes import Substitutes
from ctpr.plugin.registry import installed, resolve
from ctpr.store import Store


class _EscapingStream(TextIOWrapper):
    """For writing data to a terminal, which must not act on what the labels hold."""

    def write(self, text: str) -> int:
        return super().write(printable(text, keep="\n\t"))


def choose_format(store: Store, name: str | None, target: Path) -> Format:
    """The one asked for, by name or by suffix; else the input's; else the structure's."""
    if name:
        return resolve("format", name)
    structure = store.codec.structure
    by_suffix = [
        each
        for each in formats_for(target)
        if not is_table(target) or each.structure == structure.name
    ]
    stored = (store.format or "").partition(":")[0]
    # .json names no one format, since node-link graphs are saved so too.
    if len(by_suffix) == 1 and by_suffix[0].name != stored:
        if not stored or by_suffix[0].structure == resolve("format", stored).structure:
            return by_suffix[0]
        tell(
            f"{by_suffix[0].name} does not hold a {structure.name}, so this is written as {stored}"
        )
    if name := store.format or store.codec.structure.format:
        return resolve("format", name)
    suited = [
        f for f in installed().components("format") if f.structure == store.codec.structure.name
    ]
    if len(suited) != 1:
        raise CtprError(f"{store.path} does not say what format to write; choose one with --format")
    return suited[0]


def write_results(
    results: Iterable[Result],
    store: Store,
    target: Path,
    format: Format,
    originals: Iterator[Any] | None,
) -> int:
    """Write one record for each result, in order, and return how many were unverified.

    A valid record stands in for an unverified guess that the format refuses.
    `originals` are the values that gave the words, for a format that has `with_tokens_of`.
    """
    unverified = 0
    substitutes = Substitutes(store.codec, format)
    to_terminal = target == STANDARD_STREAM and sys.stdout.isatty()

    def values() -> Iterator[Any]:
        nonlocal unverified
        with progress("decoding", len(store), shown=not to_terminal) as advance:
            for index, result in enumerate(results):
                advance(1)
                value = result.value
                if not result.verified:
                    unverified += 1
                    value, note = substitutes.choose(result)
                    if note:
                        note = f"; its best guess is not valid {format.name}, so {note} is written"
                    tell(f"unverified: tensor {index} (residual {result.residual:.3g}){note}")
                if originals:
                    value = cast(FormatOptions, format).with_tokens_of(value, next(originals))
                yield value

    with ExitStack() as stack:
        if to_terminal:
            escaping = _EscapingStream(sys.stdout.buffer, "utf-8", line_buffering=True)
            stack.callback(escaping.detach)
            stack.enter_context(redirect_stdout(escaping))
        files.write(values(), target, format)
    return unverified
