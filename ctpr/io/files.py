"""Reads values from files, and writes them back."""

import gzip
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO, cast

from ctpr.errors import InputError, StructureError, quoted
from ctpr.interfaces import Format
from ctpr.io.atomic import staged
from ctpr.io.sources import (
    PathLike,
    Source,
    StreamSource,
    format_for_stream,
    format_of,
    list_sources,
)
from ctpr.io.streams import check_writable, is_stream, stream_name
from ctpr.io.text import STANDARD_STREAM, is_compressed
from ctpr.plugin.registry import resolve


def read(
    path: PathLike | Iterable[PathLike] | TextIO,
    format: str | Format | None = None,
    *,
    encoding: str | None = None,
    skip_bad: bool = False,
) -> Iterator[Any]:
    """Lazily read the values in files, folders or an open text stream; "-" is standard input.

    Args:
        path: One path, or several. Or a text stream, which needs a format and is left open.
        format: A format, or its name. By default, the suffix names it.
        encoding: The files' text encoding, if it is not UTF-8.
        skip_bad: Whether to log a bad record as a warning, and go on.

    Returns:
        An iterator over the values, in order.

    Raises:
        InputError: A file cannot be read or, as the iterator reaches it, a record is bad.
        PluginError: The format is unknown.
    """
    if is_stream(path):
        if encoding is not None:
            cause = "an open stream has its encoding already; give encoding= where you open it"
            raise InputError(cause, path=stream_name(path))
        return _values([StreamSource(path, format_for_stream(path, format))], skip_bad)
    return _values(list_sources(path, format, encoding).sources, skip_bad)


def _values(sources: Iterable[Source | StreamSource], skip_bad: bool) -> Iterator[Any]:
    for source in sources:
        for record in source.records():
            if not isinstance(record, InputError):
                yield record.value
            elif skip_bad:
                logging.getLogger("ctpr").warning("skipped %s", record)
            else:
                raise record


def write(
    values: Iterable[Any], path: PathLike | TextIO, format: str | Format | None = None
) -> None:
    """Write values as UTF-8, gzipped if the name ends in .gz; "-" is `sys.stdout`, as it is set up.

    Args:
        values: Any iterable.
        path: An existing file is replaced only once all the values are written. An open text
            stream needs a format, keeps its own encoding, and is left open.
        format: A format, or its name. By default, the suffix names it.

    Raises:
        StructureError: The format cannot hold a value, whose index the message gives.
        StoreError: The file cannot be written.
        PluginError: The format is unknown.
    """
    in_hand = ""  # which value the format took last, unless it has taken them all

    def numbered() -> Iterator[Any]:
        nonlocal in_hand
        for index, value in enumerate(values):
            in_hand = f"cannot write the value at index {index}: "
            yield value
            in_hand = ""

    try:
        if not is_stream(path):
            _write_file(numbered(), Path(cast("PathLike", path)), format)
        else:
            chosen = format_for_stream(path, format)
            check_writable(path)
            chosen.write(numbered(), path)
    except UnicodeEncodeError as error:
        culprit = quoted(error.object[error.start : error.end])
        raise StructureError(f"{in_hand}{culprit} cannot be written as {error.encoding}") from None
    except StructureError as error:
        error.args = (f"{in_hand}{error}",)
        raise


def _write_file(values: Iterable[Any], target: Path, format: str | Format | None) -> None:
    chosen = format_of(target) if format is None else resolve("format", format)
    opener: Any = gzip.open if is_compressed(target) else open
    if target == STANDARD_STREAM:
        chosen.write(values, sys.stdout)
        return
    with staged(target) as stage, opener(stage, "wt", encoding="utf-8", newline="\n") as stream:
        chosen.write(values, stream)
