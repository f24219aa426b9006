"""A sentence as rows of CoNLL-U text, and as the conllu library's objects."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ctpr.kit import StructureError, quoted, require

COLUMNS = ("id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
OTHER_COLUMNS = ("lemma", "xpos", "feats", "deps", "misc")
"""Those that are read only when they are asked for."""
BLANK = "_"
LEFT_OUT_TOKENS = "left_out_tokens"
"""Where a parse that was read without its multiword tokens keeps their rows, for its text."""

Row = dict[str, str]


def new_row(**fields: str) -> Row:
    """A row that is blank in all other columns."""
    return dict.fromkeys(COLUMNS, BLANK) | fields


def is_word(row: Row) -> bool:
    """Ranges such as 2-3, and empty nodes such as 4.1, are not words."""
    return row["id"].isdecimal()


def to_rows(sentence: Any, any_heads: bool = False) -> list[Row]:
    if not isinstance(sentence, list | tuple) or not all(isinstance(t, Mapping) for t in sentence):
        raise StructureError(f"a dependency parse must be a list of tokens, not {quoted(sentence)}")
    conllu = require("conllu", "conllu")
    text = conllu.serializer.serialize_field
    try:
        rows = [{column: text(token.get(column)) for column in COLUMNS} for token in sentence]
    except (TypeError, ValueError, IndexError, conllu.exceptions.ParseException):
        raise StructureError(f"{quoted(sentence)} has a value that CoNLL-U cannot hold") from None
    for _, _, cause in faults(rows, any_heads):
        raise StructureError(cause)
    return rows


def to_sentence(rows: Sequence[Row]) -> Any:
    conllu = require("conllu", "conllu")
    tokens = [conllu.Token({c: _parsed(conllu, c, row[c]) for c in COLUMNS}) for row in rows]
    return conllu.TokenList(tokens, default_fields=COLUMNS)


def _parsed(conllu: Any, column: str, text: str) -> Any:
    """The library's reading of a field, unless that would not be written back the same."""
    if column not in conllu.parser.DEFAULT_FIELD_PARSERS:
        return text
    try:
        value = conllu.parser.DEFAULT_FIELD_PARSERS[column]([text], 0)
    except (conllu.exceptions.ParseException, ValueError):
        return text
    return value if conllu.serializer.serialize_field(value) == text else text


def faults(rows: Sequence[Row], any_heads: bool = False) -> Iterator[tuple[int, str, str]]:
    """The row, the column and the cause of each bad id and, unless any will do, each bad head."""
    words = [index for index, row in enumerate(rows) if is_word(row)]
    if not words:
        yield 0, "id", "the sentence has no words"
    conllu = require("conllu", "conllu")
    for index, row in enumerate(rows):
        if not is_word(row) and not isinstance(_parsed(conllu, "id", row["id"]), tuple):
            yield index, "id", f"the id {quoted(row['id'])} is not a number, a range or a decimal"
    heads, numbers = [0], {str(number): number for number in range(len(words) + 1)}
    for number, index in enumerate(words, 1):
        name, head = rows[index]["id"], rows[index]["head"]
        if name != str(number):
            cause = f"word {number} has the id {quoted(name)}; a blank line goes between sentences"
            yield index, "id", cause
        if any_heads:
            continue
        if head != BLANK and head not in numbers:
            cause = f"the head {quoted(head)} is not 0 or one of the {len(words)} words"
            yield index, "head", cause
        heads.append(numbers.get(head, 0))
    first_reached_from: dict[int, int] = {0: 0}
    for start in range(1, len(heads)):
        word = start
        while word not in first_reached_from:
            first_reached_from[word], word = start, heads[word]
        if first_reached_from[word] == start:
            yield words[word - 1], "head", f"the heads form a cycle through word {word}"
