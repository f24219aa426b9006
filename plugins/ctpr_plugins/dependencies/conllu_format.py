"""CoNLL-U and CoNLL-U Plus.

The conllu library's own splitting would cut white space from fields, and break them at two spaces.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Any, TextIO

import attrs

from ctpr.kit import InputError, Record, StructureError, limits, numbered_lines, quoted
from ctpr_plugins.dependencies.repairs import renumber
from ctpr_plugins.dependencies.rows import (
    BLANK,
    COLUMNS,
    LEFT_OUT_TOKENS,
    OTHER_COLUMNS,
    Row,
    faults,
    is_word,
    new_row,
    to_rows,
    to_sentence,
)
from ctpr_plugins.tallies import with_left_out

_DECLARATION = re.compile(r"\s*#\s*global\.columns\s*=(.*)")
_OLD_NAMES = {"upostag": "upos", "xpostag": "xpos"}
_MAY_BE_CUT_OFF = {"deps", "misc"}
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
                    columns = _declared_columns(text) or columns
                else:
                    lines.append((number, text))
            if len(block) > limits.MAX_NODES:
                cause = f"the sentence is longer than the limit of {limits.MAX_NODES:,} lines"
                yield InputError(cause, block[0][0])
            elif lines:
                not_stored: Counter[str] = Counter()
                try:
                    rows = _read_rows(lines, columns, not_stored, any_heads)
                except InputError as error:
                    yield error
                    continue
                sentence = to_sentence(self._kept(rows, not_stored))
                if not_stored["multiword tokens"]:
                    setattr(sentence, LEFT_OUT_TOKENS, [row for row in rows if "-" in row["id"]])
                yield Record(sentence, block[0][0], +not_stored)

    def _kept(self, rows: list[Row], not_stored: Counter[str]) -> list[Row]:
        if self.columns == "all":
            return rows
        dropped = set(OTHER_COLUMNS) - set(self.columns.split("+"))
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
                    would_be_cut = column == "misc" and text != _trimmed(text)
                    if would_be_cut or not _WRITABLE.fullmatch(text):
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


def _declared_columns(comment: str) -> tuple[str, ...]:
    """The columns that a `# global.columns` comment names. Any other comment names none."""
    match = _DECLARATION.match(comment)
    names = match.group(1).lower().split() if match else []
    return tuple(_OLD_NAMES.get(name, name) for name in names)


def _trimmed(field: str) -> str:
    """Without the plain spaces that editors leave at a line's end, unless they are a value."""
    bare = field.rstrip(" ")
    return field if bare.endswith("=") else bare


def _read_rows(
    lines: list[tuple[int, str]],
    columns: tuple[str, ...],
    not_stored: Counter[str],
    any_heads: bool,
) -> list[Row]:
    """One sentence in the ten standard columns, or an `InputError`. The rest is counted."""
    if len(set(columns)) < len(columns):
        raise InputError("`# global.columns` names a column twice", lines[0][0])
    rows = []
    for index, (number, text) in enumerate(lines, 1):
        row = new_row(id=str(index))
        fields = _fields(text, columns, number)
        last = columns[len(fields) - 1]
        for column, written in zip(columns, fields, strict=False):
            field = written
            if column == "misc" or (column == last and column not in ("form", "lemma")):
                field = _trimmed(written)
                not_stored["spaces after the last field"] += field != written
            if column in ("id", "head"):
                field = field.strip()
            if column in row:
                row[column] = field or BLANK
            elif field not in ("", BLANK):
                not_stored[f"{column.upper()} values"] += 1
        rows.append(row)
    for index, _, cause in faults(rows, any_heads):
        raise InputError(cause, lines[index][0])
    return rows


def _fields(text: str, columns: tuple[str, ...], number: int) -> list[str]:
    if columns[0] == "id":
        text = text.lstrip()
    fields = text.split("\t")
    if len(fields) < len(columns) and "\t" not in text.strip():
        # The library also splits at two spaces, which is safe only where there are no tabs.
        fields = re.split(" {2,}", text.strip(" \t"))
    while len(fields) > len(columns) and not fields[-1].strip():
        fields.pop()
    if len(fields) > len(columns) or not _MAY_BE_CUT_OFF.issuperset(columns[len(fields) :]):
        source = "CoNLL-U has" if columns == COLUMNS else "`# global.columns` names"
        raise InputError(
            f"{source} {len(columns)} columns, apart by tabs, and this line has {len(fields)}",
            number,
        )
    return fields
