"""A position is (row, 0) for a word's form, and (row, 1), (row, 2), ... for its other columns."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import attrs

from ctpr.kit import Structure, Symbol, bindings
from ctpr_plugins.dependencies import repairs
from ctpr_plugins.dependencies.parses import Parses
from ctpr_plugins.dependencies.rows import (
    BLANK,
    Row,
    faults,
    is_word,
    new_row,
    to_rows,
    to_sentence,
)
from ctpr_plugins.positions import checked_indices

COLUMN, WORD = 1, 2

# The usual columns come first, so that they keep their positions when others are added.
_ORDER = ("upos", "head", "deprel", "lemma", "xpos", "feats", "deps", "misc")
_COLUMN_LABELS = tuple(f"{column}=" for column in ("id", *_ORDER))
_NEAR = 100  # heads this near are in every vocabulary


@attrs.frozen
class Dependencies(Parses, Structure):
    """Words in order, each with its columns. A head is an offset, so arcs may cross freely."""

    name = "dependency"
    marks = ("has a further column", "has a next word")
    free_marks = WORD
    root = (0, 0)
    own_labels = ("head=0", *(f"head={offset:+}" for offset in range(-_NEAR, _NEAR + 1) if offset))

    def flatten(self, value: Any) -> Iterator[Symbol]:
        return _symbols(to_rows(value))

    def step(self, position: tuple[int, int], mark: int) -> tuple[int, int] | None:
        row, column = position
        if mark == COLUMN:
            return (row, column + 1) if column <= len(_ORDER) else None
        return None if column else (row + 1, 0)

    def resolve_position(self, position: Any, label_at: Any) -> Any:
        return checked_indices(self, position, [2])

    def build(self, symbols: Sequence[Symbol]) -> Any:
        """Symbols that no parse flattens to are surely damaged, and give a mended parse."""
        rows = _numbered(_rows(symbols))
        if not any(faults(rows)) and list(_symbols(rows)) == list(map(tuple, symbols)):
            return to_sentence(rows)
        return to_sentence(_mended(symbols))

    def mend(self, value: Any, words: Sequence[str] | None = None) -> Any:
        """A tree with one `root`, a head for each word, and no column's label as a form."""
        rows = _mended(list(_symbols(to_rows(value))))
        for row, word in zip(rows, words or (), strict=False):
            row["form"] = word  # which may really look like a column's label
        return to_sentence(rows)

    def is_word(self, position: tuple[int, int], symbol: Symbol) -> bool:
        """Each row's form, which includes any multiword tokens and empty nodes that are kept."""
        return position[1] == 0

    def scored_parts(self, value: Any) -> Iterator[Hashable]:
        """A column goes by its row alone, so that a blank one moves no other."""
        placed = bindings(self, self.flatten(value))
        return ((at[0] if at[1] else at, label) for at, (label, _) in placed)


def _symbols(rows: Sequence[Row]) -> Iterator[Symbol]:
    for index, row in enumerate(rows):
        if is_word(row) and row["head"] not in (BLANK, "0"):
            row = row | {"head": f"{int(row['head']) - int(row['id']):+}"}
        columns = _ORDER if is_word(row) else ("id", *_ORDER)
        labels = [f"{column}={row[column]}" for column in columns if row[column] != BLANK]
        yield row["form"], COLUMN * bool(labels) | WORD * (index + 1 < len(rows))
        yield from ((label, COLUMN * (n < len(labels))) for n, label in enumerate(labels, 1))


def _rows(symbols: Sequence[Symbol]) -> list[Row]:
    """Rows whose words have no ids yet, and offsets for heads."""
    rows: list[Row] = []
    in_row = False
    for label, marks in symbols:
        column, equals, text = label.partition("=")
        if not in_row:
            rows.append(new_row(form=label))
        elif equals and column in ("id", *_ORDER):
            rows[-1][column] = text
        in_row = bool(marks & COLUMN)
    return rows


def _numbered(rows: list[Row]) -> list[Row]:
    for number, row in enumerate((row for row in rows if row["id"] == BLANK), 1):
        row["id"], head = str(number), row["head"]
        if head.startswith(("+", "-")) and head[1:10].isdecimal() and len(head) < 10:
            row["head"] = str(number + int(head))
    return rows


def _mended(symbols: Sequence[Symbol]) -> list[Row]:
    rows = _rows(symbols)
    for row in rows:
        if row["form"].startswith(_COLUMN_LABELS):  # such as `upos=X`, where the word was lost
            row["form"] = BLANK
    repairs.clear_misplaced_ids(rows)
    repairs.attach_to_one_root(_numbered(rows))
    return rows
