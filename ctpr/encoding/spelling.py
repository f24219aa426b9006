"""An open vocabulary: a label that the codec lacks is spelt out, a byte at a position.

The label's place is taken by `UNKNOWN` with one extra mark, the highest. That mark opens the
first byte, and on a byte it opens the next. These made-up labels are `bytes`, so that no label of
a user's can equal one.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import attrs

from ctpr.encoding.vocabulary import check_label
from ctpr.io.text import utf8
from ctpr.structure import Position, Symbol

SpeltSymbol: TypeAlias = tuple[str | bytes, int]

UNKNOWN = b""
BYTES = tuple(bytes([byte]) for byte in range(256))


@attrs.frozen
class Letter:
    """The position of one byte of the label that belongs at `owner`."""

    owner: Position
    index: int


def letters(label: str, mark: int) -> list[SpeltSymbol]:
    data = utf8(label)
    return [(BYTES[byte], mark * (index + 1 < len(data))) for index, byte in enumerate(data)]


def spell(symbols: Iterable[Symbol], known: Container[str], mark: int) -> Iterator[SpeltSymbol]:
    """Rewrite symbols in preorder so that all their labels have fillers."""
    waiting: list[list[SpeltSymbol] | None] = []  # None is a position, still to be filled
    for label, marks in symbols:
        del waiting[-1:]
        if label in known:
            yield label, marks
        else:
            check_label(label)
            yield UNKNOWN, marks | mark * bool(label)
            waiting.append(letters(label, mark))
        waiting += [None] * marks.bit_count()
        # The highest mark comes last in preorder, after all that the others open.
        while waiting and (spelling := waiting[-1]) is not None:
            waiting.pop()
            yield from spelling


def unspell(spelt: Sequence[SpeltSymbol], mark: int) -> list[Symbol]:
    """Invert `spell`. Symbols that it could not have made give the nearest that it could."""
    nodes: list[tuple[str | bytearray, int]] = []
    waiting: list[bytearray | None] = []
    for label, marks in spelt:
        spelling = waiting.pop() if waiting else None  # the next address
        if spelling is None:
            spelling = bytearray()
            nodes.append((label if isinstance(label, str) else spelling, marks & ~mark))
        elif isinstance(label, bytes):
            spelling += label
        waiting += [spelling] * bool(marks & mark) + [None] * (marks & ~mark).bit_count()
    return [(label if isinstance(label, str) else _text(label), marks) for label, marks in nodes]


def is_well_formed(spelt: Sequence[SpeltSymbol], symbols: Sequence[Symbol], mark: int) -> bool:
    """Whether `spell` turns the symbols into these, under today's vocabulary or an earlier one."""
    written_whole = {label for label, _ in spelt if isinstance(label, str)}
    return list(spell(symbols, written_whole, mark)) == list(spelt)


def _text(spelling: bytearray) -> str:
    try:
        return spelling.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:
        return spelling.decode("utf-8", "replace")


def expected_counts(counts: Mapping[Symbol, int], mark: int) -> Counter[SpeltSymbol]:
    """A prior for spellings: new labels are taken to resemble those that were seen once."""
    expected: Counter[SpeltSymbol] = Counter((byte, marks) for byte in BYTES for marks in (0, mark))
    for (label, marks), count in counts.items():
        if count == 1:
            expected[UNKNOWN, marks | mark] += 1
            expected.update(letters(label, mark))
    return expected
