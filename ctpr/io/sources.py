"""Turns the paths that a user gives into files to read, each with its format."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO, TypeAlias

import attrs

from ctpr.errors import InputError
from ctpr.interfaces import Format, Record
from ctpr.io.text import STANDARD_STREAM, format_suffix, name_of, open_text
from ctpr.plugin.registry import installed, resolve

PathLike: TypeAlias = str | os.PathLike[str]
_Reader: TypeAlias = Callable[[TextIO], Iterator[Record | InputError]]

_PAPERWORK = {"readme", "license", "licence", "copying", "changelog", "thumbs", "desktop"}
_PAPERWORK_SUFFIXES = {"", ".md", ".txt", ".rst", ".db", ".ini"}
_TABLE_SUFFIXES = {".csv", ".tsv"}


@attrs.frozen
class Source:
    path: Path
    name: str
    """What messages call it."""
    format: Format
    encoding: str | None = None

    @property
    def can_be_reread(self) -> bool:
        # /dev/stdin may be a link to a file, and yet share one place in it among all its readers.
        is_stream = self.path == STANDARD_STREAM or self.path.is_relative_to("/dev")
        return not is_stream and self.path.is_file()

    def records(self, read: _Reader | None = None) -> Iterator[Record | InputError]:
        with open_text(self.path, self.name, self.encoding) as stream:
            yield from named_records(read or self.format.read, stream, self.name)


def named_records(read: _Reader, stream: TextIO, name: str) -> Iterator[Record | InputError]:
    for record in read(stream):
        if isinstance(record, InputError):
            yield InputError(record.cause, record.line, name)
        else:
            yield record


@attrs.frozen
class Listing:
    sources: list[Source]
    passed_over: list[Path]
    """Files in the folders that are not of the format."""


def formats_for(path: Path) -> list[Format]:
    suffix = format_suffix(path)
    return [format for format in installed().components("format") if suffix in format.suffixes]


def is_table(path: Path) -> bool:
    """A table may hold anything, so its suffix names a format only if nothing else does."""
    return format_suffix(path) in _TABLE_SUFFIXES


def _ask_for_format(cause: str, path: Path, choices: Iterable[Format] = ()) -> InputError:
    installed().check_installed()
    names = sorted({format.name for format in choices or installed().components("format")})
    advice = f"choose one with --format (format= in Python): {', '.join(names)}"
    return InputError(f"{cause}; {advice}", path=name_of(path))


def format_of(path: Path) -> Format:
    """The one format that the file's suffix names."""
    formats = formats_for(path)
    if len(formats) != 1:
        raise _ask_for_format("its name does not tell its format", path, formats)
    return formats[0]


def list_sources(
    paths: PathLike | Iterable[PathLike],
    format: str | Format | None = None,
    encoding: str | None = None,
) -> Listing:
    chosen = None if format is None else resolve("format", format)
    sources, passed_over = [], []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        try:
            if path != STANDARD_STREAM:
                path.stat()
            if path != STANDARD_STREAM and path.is_dir():
                everything = _files_under(path)
                files = _pick(path, everything, chosen)
                passed_over += sorted(set(everything) - set(files))
            else:
                files = [path]
        except OSError as error:
            raise InputError(error.strerror or str(error), path=str(error.filename)) from error
        sources += [Source(f, name_of(f), chosen or format_of(f), encoding) for f in files]
    return Listing(sources, passed_over)


def _files_under(folder: Path) -> list[Path]:
    """In sorted order, without hidden files and folders."""
    files, waiting, visited = [], [folder], set()
    while waiting:
        path = waiting.pop()
        if not path.is_dir():
            files.append(path)
        elif (real := path.resolve()) not in visited:  # links can form a loop
            visited.add(real)
            visible = [p for p in path.iterdir() if not p.name.startswith((".", "~$"))]
            waiting += sorted(visible, reverse=True)
    return files


def _pick(folder: Path, files: list[Path], format: Format | None) -> list[Path]:
    if format is None:
        telling = [file for file in files if formats_for(file) and not is_table(file)] or files
        found = {each.name: each for file in telling for each in formats_for(file)}
        if len(found) != 1:
            cause = "it has files of several formats" if found else "no file in it names a format"
            raise _ask_for_format(cause, folder, found.values())
        [format] = found.values()
    if matching := [file for file in files if format_suffix(file) in format.suffixes]:
        return matching
    # The user named a format that no suffix here stands for, as with `tokens`.
    others = [file for file in files if not _is_paperwork(file)]
    if len(suffixes := {format_suffix(file) for file in others}) > 1 and not all(
        suffix[1:].isdigit() or suffix in {"", ".txt", ".train", ".dev", ".valid", ".test"}
        for suffix in suffixes
    ):
        listed = ", ".join(sorted(suffix or "none" for suffix in suffixes))
        cause = f"its files have several suffixes ({listed}); name the {format.name} files instead"
        raise InputError(cause, path=str(folder))
    if not others:
        raise InputError(f"it has no {format.name} files", path=str(folder))
    return others


def _is_paperwork(file: Path) -> bool:
    named = file.stem.lower() in _PAPERWORK and file.suffix.lower() in _PAPERWORK_SUFFIXES
    return named or file.name.endswith(("~", ".bak"))
