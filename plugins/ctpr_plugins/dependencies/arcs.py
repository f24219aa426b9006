"""Parses by their arcs. Words are numbered from 1, as in CoNLL-U, and 0 is the root's head.

A form stands at its word's number, UPOS at (number, "upos"), and a relation at (dependent, head).
A word whose HEAD is blank has its relation at (dependent, dependent), where no arc can be.
"""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import attrs

from ctpr.kit import (
    AddressedStructure,
    LimitError,
    Position,
    StructureError,
    Symbol,
    limits,
    quoted,
)
from ctpr_plugins.dependencies import repairs
from ctpr_plugins.dependencies.parses import Parses
from ctpr_plugins.dependencies.rows import (
    BLANK,
    OTHER_COLUMNS,
    Row,
    faults,
    is_word,
    new_row,
    to_rows,
    to_sentence,
)
from ctpr_plugins.positions import BARE, checked_indices
from ctpr_plugins.words import Readings, likely_length, reach

UPOS = "upos"

_UNREAD = (BLANK, 0.0)


@attrs.frozen
class Arcs(Parses, AddressedStructure):
    """FORM, UPOS, HEAD and DEPREL, where a head is part of a position and not of a label."""

    name = "arcs"
    format = "conllu"
    own_labels = (BLANK, repairs.ROOT, repairs.UNSPECIFIED)

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        rows = to_rows(value)
        _check_held(rows)
        for word, row in enumerate(rows, 1):
            yield word, row["form"]
            yield (word, UPOS), row["upos"]
            yield (word, word if row["head"] == BLANK else int(row["head"])), row["deprel"]

    def candidates(self, placed: Mapping[Position, str]) -> list[Position]:
        words = [position for position in placed if isinstance(position, int)]
        among_words = map(_opened_by, range(1, max(words, default=1) + 1))
        return [*range(1, reach(len(words)) + 1), *chain.from_iterable(among_words)]

    def assemble(self, placed: Mapping[Position, str]) -> Any:
        words = sum(isinstance(position, int) for position in placed)
        heads = {p[0]: p[1] for p in placed if isinstance(p, tuple) and p[1] != UPOS}
        if len(placed) != 3 * words:
            raise StructureError("these make no parse: each word needs a form, UPOS and one arc")
        rows = [
            new_row(
                id=str(word),
                form=placed[word],
                upos=placed[word, UPOS],
                head=BLANK if heads[word] == word else str(heads[word]),
                deprel=placed[word, heads[word]],
            )
            for word in range(1, words + 1)
        ]
        for _, _, cause in faults(rows):
            raise StructureError(cause)
        return to_sentence(rows)

    def choose(self, readings: Readings) -> dict[Position, str]:
        """The tree with one root in which the most arcs are expected to be right."""
        from ctpr_plugins.dependencies.spanning import best_heads  # which loads numpy

        count = likely_length(readings, self.word_position)
        words, heads = range(1, count + 1), range(count + 1)
        chances = [[readings.get((word, head), _UNREAD)[1] for head in heads] for word in words]
        chosen: dict[Position, str] = {}
        for word, head in enumerate(best_heads(chances), 1):
            for position in (word, (word, UPOS), (word, head)):
                chosen[position] = readings.get(position, _UNREAD)[0]
            chosen[word, head] = repairs.fitting_relation(chosen[word, head], is_root=not head)
        return chosen

    def mend(self, value: Any, words: Sequence[str] | None = None) -> Any:
        """With one `root`, for a guess whose arcs were too clear to need choosing."""
        rows = to_rows(value)
        repairs.attach_to_one_root(rows)
        return to_sentence(rows)

    def kind(self, position: Position) -> str:
        if not isinstance(position, tuple):
            return "word"
        word, head = position
        return UPOS if head == UPOS else "no head" if head == word else "arc" if head else "root"

    def word_position(self, index: int) -> int:
        return index + 1

    def is_word(self, position: Position, symbol: Symbol) -> bool:
        return isinstance(position, int)

    def anchors(self, position: Position) -> tuple[int, ...]:
        """An arc's dependent and head, or the one word of any other column."""
        if not isinstance(position, tuple):
            return ()
        word, head = position
        return (word - 1,) if head in (UPOS, 0, word) else (word - 1, head - 1)

    def group(self, position: Position) -> Position:
        """A word has one arc, so its arcs are rivals. Its UPOS has no rival."""
        if not isinstance(position, tuple):
            return None
        return position if position[1] == UPOS else position[0]

    def parse_position(self, text: str) -> Position:
        match = re.fullmatch(r"""\(?([0-9]{1,9})(?:[.,] ?['"]?([0-9]{1,9}|upos)['"]?)?\)?""", text)
        if not match:
            raise StructureError(
                f"{quoted(text)} is not a position; write a word's number such as 2, its tag as "
                "2,upos, or its arc from a head as 2,3"
            )
        word, head = match.groups()
        return (int(word), head if head == UPOS else int(head)) if head else int(word)

    def resolve_position(self, position: Any, label_at: Any) -> Position:
        return checked_indices(self, position, [BARE, 2], names=[UPOS])

    def scored_parts(self, value: Any) -> Iterator[tuple[Position, str]]:
        """Without the blank that stands for a missing tag or arc."""
        for position, label in self.place(value):
            if label != BLANK or self.kind(position) not in (UPOS, "no head"):
                yield position, label


@functools.cache
def _opened_by(word: int) -> tuple[Position, ...]:
    """A word's UPOS, and its arcs from and to all that comes before it."""
    as_dependent = [(word, head) for head in range(word + 1)]
    return ((word, UPOS), *as_dependent, *((dependent, word) for dependent in range(1, word)))


def _check_held(rows: list[Row]) -> None:
    """Refuse what would not come back."""
    for row in rows:
        others = [column.upper() for column in OTHER_COLUMNS if row[column] != BLANK]
        if others or not is_word(row):
            extra = others[0] if is_word(row) else "multiword token or empty node"
            raise StructureError(
                f"arcs holds no {extra}, as in row {row['id']}; read the file with ctpr's format "
                "conllu and no `columns`, which leaves those out, or use the structure `dependency`"
            )
    if len(rows) > limits.MAX_WORDS:
        raise LimitError(
            f"the sentence has more than the {limits.MAX_WORDS} words that arcs allows; "
            "use the structure `dependency`"
        )
