"""Reads the known words of each tensor."""

import re
from collections.abc import Iterable
from pathlib import Path

from ctpr.errors import InputError
from ctpr.io.text import name_of, numbered_lines, open_text

# Other spaces, such as the no-break one in "10 000", belong to their word.
_WORD = re.compile(r"[^ \t\r\n\f\v]+")


class WordLine(list[str]):
    """Words that know where they were read, so that an error can say, even from a worker."""

    def __init__(self, words: Iterable[str], line: int | None, path: str) -> None:
        super().__init__(words)
        self.line, self.path = line, path


def read_word_lists(path: Path, count: int, encoding: str | None = None) -> list[WordLine]:
    """The words on each of `count` lines. Blank lines count only where they are needed.

    Raises `InputError` if the file cannot be read, or has another number of lines.
    """
    name = name_of(path)
    with open_text(path, name, encoding) as stream:
        lines = [WordLine(_WORD.findall(text), at, name) for at, text in numbered_lines(stream)]
    filled = [words for words in lines if words]
    if len(filled) == count:
        return filled
    if len(lines) >= count and not any(lines[count:]):
        return lines[:count]
    blank = f", {len(lines) - len(filled):,} of them blank" if len(filled) < len(lines) else ""
    raise InputError(
        f"each tensor needs one line of words (tensors: {count:,}; lines: {len(lines):,}{blank})",
        path=name,
    )
