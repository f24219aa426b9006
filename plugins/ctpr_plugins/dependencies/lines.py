"""Divides lines of CoNLL-U, and of CoNLL-U Plus, into their columns.

The conllu library's own splitting would cut white space from fields, and break them at two spaces.
"""

import re
from collections import Counter

from ctpr.kit import InputError
from ctpr_plugins.dependencies.rows import BLANK, COLUMNS, Row, faults

_DECLARATION = re.compile(r"\s*#\s*global\.columns\s*=(.*)")
_OLD_NAMES = {"upostag": "upos", "xpostag": "xpos"}
_MAY_BE_CUT_OFF = {"deps", "misc"}


def declared_columns(comment: str) -> tuple[str, ...]:
    """The columns that a `# global.columns` comment names. Any other comment names none."""
    match = _DECLARATION.match(comment)
    names = match.group(1).lower().split() if match else []
    return tuple(_OLD_NAMES.get(name, name) for name in names)


def trimmed(field: str) -> str:
    """Without the plain spaces that editors leave at a line's end, unless they are a value."""
    bare = field.rstrip(" ")
    return field if bare.endswith("=") else bare


def read_rows(
    lines: list[tuple[int, str]],
    columns: tuple[str, ...],
    not_stored: Counter[str],
    any_heads: bool = False,
) -> list[Row]:
    """One sentence in the ten standard columns, or an `InputError`. The rest is counted."""
    if len(set(columns)) < len(columns):
        raise InputError("`# global.columns` names a column twice", lines[0][0])
    rows = []
    for index, (number, text) in enumerate(lines, 1):
        row = dict.fromkeys(COLUMNS, BLANK) | {"id": str(index)}
        fields = _fields(text, columns, number)
        last = columns[len(fields) - 1]
        for column, written in zip(columns, fields, strict=False):
            field = written
            if column == "misc" or (column == last and column not in ("form", "lemma")):
                field = trimmed(written)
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
