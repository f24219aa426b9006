"""Splits bracketed text into blocks of lines, so that one bad tree does not spoil the next."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from ctpr.kit import limits

_COMMENT_STARTS = ("*x*", "#", ";", "//", "%")


class Line(NamedTuple):
    number: int
    text: str
    balance: int
    """Opening brackets less closing ones."""
    outdented: bool
    """No further in than the first line of its block."""
    after_blank: bool


def is_comment(text: str) -> bool:
    return text.lstrip().startswith(_COMMENT_STARTS)


def blocks(
    lines: Iterable[tuple[int, str]],
    balance_of: Callable[[str], int],
    stands_alone: Callable[[str], bool] = is_comment,
) -> Iterator[list[Line]]:
    """Group lines so that each block starts where a tree, or a comment between trees, does.

    Layout decides only where the brackets cannot: text that balances is always read by them.
    Between trees, a line for which `stands_alone` holds is a block to itself.
    """
    block: list[Line] = []
    depth = length = margin = 0
    after_blank = False
    for number, text in lines:
        content = text.lstrip()
        if not content:
            after_blank = True
            continue
        indent = len(text) - len(content)
        # Lines further in, after the brackets have closed, are what an extra `)` leaves over.
        starts = content[0] != ")" and (indent <= margin or after_blank)
        if (
            block
            and depth <= 0
            and (starts or stands_alone(content) or length > limits.MAX_LINE_LENGTH)
        ):
            yield block
            block, depth, length = [], 0, 0
        if not block:
            if stands_alone(content):
                yield [Line(number, text, 0, True, after_blank)]
                continue
            margin = indent
        block.append(line := Line(number, text, balance_of(text), indent <= margin, after_blank))
        depth, length, after_blank = depth + line.balance, length + len(content), False
        if depth > 0 and (len(block) > 2 * limits.MAX_NODES or length > limits.MAX_LINE_LENGTH):
            *pieces, block = _split(block)
            if not pieces:
                pieces, block = [block], []
            yield from pieces
            depth, length = sum(x.balance for x in block), sum(len(x.text) for x in block)
    yield from _split(block) if depth > 0 else [block] if block else []


def _split(block: list[Line]) -> list[list[Line]]:
    """Cut a block that never closes at the lines that look like the starts of trees."""
    starts = [i for i, line in enumerate(block) if i and line.outdented and "(" in line.text]
    if all(line.outdented for line in block):
        starts = [i for i in starts if block[i].after_blank] or starts
    return [block[a:b] for a, b in zip([0, *starts], [*starts, len(block)], strict=True)]
