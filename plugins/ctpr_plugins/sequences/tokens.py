"""Sequences as lines of text."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, numbered_lines, quoted
from ctpr_plugins.sequences.items import as_items, listed
from ctpr_plugins.tallies import with_left_out

# Other spaces, such as the no-break one in "10 000", belong to their token.
_TOKEN = re.compile(r"[^ \t\r\n\f\v\0]+")
_UNWRITABLE = re.compile(r"[ \t\r\n\f\v\0\ud800-\udfff]|^\ufeff")
_BLANK_NOTE = {"blank lines read as empty sequences (the format tokens:skip_blank skips them)": 1}


def _as_text(value: Any) -> list[str]:
    return [str(item) for item in as_items(listed(value))]


@attrs.frozen
class Tokens:
    """One sequence a line, its tokens apart by spaces or tabs. A blank line is the empty one.

    An integer is written as its digits, which are read as a string.
    """

    name = "tokens"
    suffixes = ()
    structure = "sequence"
    skip_blank: bool = False

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        left_out: Counter[str] = Counter()
        records = self._records(stream, left_out)
        return with_left_out(records, left_out) if self.skip_blank else records

    def _records(self, stream: TextIO, left_out: Counter[str]) -> Iterator[Record]:
        for number, line in numbered_lines(stream):
            if tokens := _TOKEN.findall(line):
                yield Record(tokens, number)
            elif self.skip_blank:
                left_out["blank lines"] += 1
            else:
                yield Record([], number, notes=_BLANK_NOTE)

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for tokens in map(_as_text, values):
            line = " ".join(tokens)
            if line.startswith("\ufeff"):
                line = f" {line}"  # at the very start of a line, reading would drop a BOM
            if _TOKEN.findall(line) != tokens or (self.skip_blank and not tokens):
                raise StructureError(f"the tokens {quoted(tokens)} would not read back the same")
            stream.write(line + "\n")

    def nearest(self, value: Any) -> list[str]:
        """Without empty tokens, and with `_` for each character that a token cannot hold."""
        tokens = [_UNWRITABLE.sub("_", token) for token in _as_text(value) if token]
        return ["_"] if self.skip_blank and not tokens else tokens
