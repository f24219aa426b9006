import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, limits, numbered_lines, quoted
from ctpr_plugins.dependencies.lines import declared_columns, read_rows, trimmed
from ctpr_plugins.dependencies.repairs import renumber
from ctpr_plugins.dependencies.rows import (
    BLANK,
    COLUMNS,
    LEFT_OUT_TOKENS,
    USUAL_COLUMNS,
    Row,
    is_word,
    to_rows,
    to_sentence,
)
from ctpr_plugins.tallies import with_left_out

_WRITABLE = re.compile(r"[^\t\r\n\0]+")
_UNWRITABLE = re.compile(r"[\t\r\n\0\ud800-\udfff]")


def _lower(text: str) -> str:
    return text.lower()


@attrs.frozen
class ConllU:
    """Reads FORM, UPOS, HEAD and DEPREL, and any `columns` asked for, such as `lemma+xpos`.

    With `all`, it also keeps multiword tokens and empty nodes.
    """

    name = "conllu"
    suffixes = (".conllu", ".conllup")
    structure = "dependency"
    columns: str = attrs.field(default="", converter=_lower)

    @columns.validator
    def _check(self, _: Any, columns: str) -> None:
        if columns not in ("", "all") and not set(columns.split("+")) <= set(COLUMNS):
            raise ValueError(f"columns takes all, or some of {'+'.join(COLUMNS[1:])}")

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        left_out: Counter[str] = Counter()
        return with_left_out(self._items(stream, left_out, any_heads=False), left_out)

    def read_predictions(self, stream: TextIO) -> Iterator[Record | InputError]:
        """A parser's heads may form a cycle, or lie outside the sentence."""
        left_out: Counter[str] = Counter()
        return with_left_out(self._items(stream, left_out, any_heads=True), left_out)

    def _items(
        self, stream: TextIO, left_out: Counter[str], any_heads: bool
    ) -> Iterator[Record | InputError]:
        columns: tuple[str, ...] = COLUMNS
        for blank, group in groupby(numbered_lines(stream), key=lambda line: not line[1].strip()):
            if blank:
                continue
            block = list(islice(group, limits.MAX_NODES + 1))
            lines = []
            for number, text in block:
                if text.lstrip().startswith("#"):
                    left_out["comments"] += 1
                    columns = declared_columns(text) or columns
                else:
                    lines.append((number, text))
            try:
                _check_length(block)
                if lines:
                    not_stored: Counter[str] = Counter()
                    rows = read_rows(lines, columns, not_stored, any_heads)
                    sentence = to_sentence(self._kept(rows, not_stored))
                    if not_stored["multiword tokens"]:
                        setattr(sentence, LEFT_OUT_TOKENS, [r for r in rows if "-" in r["id"]])
                    yield Record(sentence, block[0][0], +not_stored)
            except InputError as error:
                yield error

    def _kept(self, rows: list[Row], not_stored: Counter[str]) -> list[Row]:
        if self.columns == "all":
            return rows
        dropped = set(COLUMNS) - USUAL_COLUMNS - set(self.columns.split("+"))
        for row in rows:
            if is_word(row):
                not_stored.update(f"{c.upper()} values" for c in dropped if row[c] != BLANK)
            else:
                not_stored["multiword tokens" if "-" in row["id"] else "empty nodes"] += 1
        return [row | dict.fromkeys(dropped, BLANK) for row in rows if is_word(row)]

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for value in values:
            rows = to_rows(value)
            for row in rows:
                for column, text in row.items():
                    if not _WRITABLE.fullmatch(text) or (
                        column == "misc" and text != trimmed(text)
                    ):
                        raise StructureError(f"{quoted(text)} cannot stand in CoNLL-U's {column}")
            sentence = to_sentence(rows)
            sentence.metadata = _comments(value)
            stream.write(sentence.serialize())

    def with_tokens_of(self, value: Any, original: Any) -> Any:
        """With the multiword tokens of the sentence that gave its words, which scorers need."""
        rows, given = to_rows(value), to_rows(original)
        if [row["form"] for row in rows] != [row["form"] for row in given]:
            return value  # a stand-in that lost words
        if [row["id"] for row in rows] != [row["id"] for row in given]:
            renumber(rows, [row["id"] for row in given])
        tokens = {
            row["id"].partition("-")[0]: row for row in getattr(original, LEFT_OUT_TOKENS, ())
        }
        return to_sentence([each for row in rows for each in (tokens.get(row["id"]), row) if each])

    def nearest(self, value: Any) -> Any:
        """With a space for each character that a field cannot hold, and `_` for an empty field."""
        return to_sentence(
            [
                {c: _UNWRITABLE.sub(" ", text).strip() or BLANK for c, text in row.items()}
                for row in to_rows(value)
            ]
        )


def _comments(sentence: Any) -> dict[Any, Any]:
    """The library's metadata, with any list of columns made true of the ten that are written."""
    comments = dict(getattr(sentence, "metadata", None) or {})
    for key, value in comments.items():
        if re.search(r"[\r\n\0]", f"{key}{value}"):
            raise StructureError(f"the comment {quoted(key)} does not fit on one line of CoNLL-U")
    if "global.columns" in comments:
        comments["global.columns"] = " ".join(COLUMNS).upper()
    return comments


def _check_length(block: list[tuple[int, str]]) -> None:
    if len(block) > limits.MAX_NODES:
        raise InputError(
            f"the sentence is longer than the limit of {limits.MAX_NODES:,} lines", block[0][0]
        )
