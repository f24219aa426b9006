"""Places the rows of an outline as a tree, for any kind of picture."""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from ctpr.io.display import printable

Outline = Sequence[tuple[int, str]]

# More nodes, or longer labels, make a picture too wide to read.
MOST_DRAWN = 400
_LONGEST_DRAWN = 24


class PlacedRow(NamedTuple):
    text: str
    x: float
    """Its middle, in characters from the left."""
    depth: int
    parent: int
    is_leaf: bool


def parents_in(outline: Outline) -> list[int]:
    """For each row, the nearest one above that is less deep, or -1."""
    parents: list[int] = []
    ancestors: list[int] = []
    for row, (depth, _) in enumerate(outline):
        while ancestors and outline[ancestors[-1]][0] >= depth:
            ancestors.pop()
        parents.append(ancestors[-1] if ancestors else -1)
        ancestors.append(row)
    return parents


def shortened(text: str, longest: int = _LONGEST_DRAWN) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def columns(text: str) -> int:
    """The width of a text in a monospace font."""
    spacing = (char for char in text if not unicodedata.combining(char))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in spacing)


def placed(outline: Outline, gap: float) -> tuple[list[PlacedRow], float]:
    """The first rows, each subtree in a band as wide as it needs, and the whole width."""
    outline = outline[:MOST_DRAWN]
    parents = parents_in(outline)
    texts = [printable(shortened(text)) or '""' for _, text in outline]
    widths = [columns(text) + gap for text in texts]
    below = [0.0] * (len(parents) + 1)  # the last entry, at -1, is for the top level
    for row in reversed(range(len(parents))):
        widths[row] = max(widths[row], below[row])
        below[parents[row]] += widths[row]
    free, rows = [0.0] * len(below), []
    for row, parent in enumerate(parents):
        x = free[parent] + widths[row] / 2
        free[row] = x - below[row] / 2
        free[parent] += widths[row]
        rows.append(PlacedRow(texts[row], x, outline[row][0], parent, is_leaf=not below[row]))
    return rows, below[-1]
