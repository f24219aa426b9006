"""Draws a value from its structure's outline: as text, or as a picture beside its tensor."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np

from ctpr._util import require
from ctpr.interfaces import Array
from ctpr.io.display import printable
from ctpr.io.layout import MOST_DRAWN, Outline, columns, parents_in, placed, shortened
from ctpr.reporting.plotting import COLOURS, figure

_DEEPEST_INDENT = 40
_PICTURE_INCHES = 5.5, 4.0
# In characters for each level. Parse trees stay under it, and long lists and graphs do not.
_WIDEST_TREE = 50
_COLUMN_LINES, _LONGEST_LINE = 50, 60
_CHARACTER_INCHES, _LINE_INCHES = 0.078, 0.18  # of a monospace font at 9 points


def text_lines(outline: Outline) -> Iterator[str]:
    parents = parents_in(outline)
    last_child = {parent: row for row, parent in enumerate(parents)}
    margins: list[str] = []  # what stands to the left of each row's children
    for row, ((depth, text), parent) in enumerate(zip(outline, parents, strict=True)):
        margin, branch, trunk = "", "", ""
        if parent >= 0:
            margin = margins[parent]
            branch, trunk = ("└─ ", "   ") if last_child[parent] == row else ("├─ ", "│  ")
        if depth > _DEEPEST_INDENT:
            branch, trunk = f"[depth {depth}] ", ""
        margins.append(margin + trunk)
        yield margin + branch + (printable(text) or '""')


def _in_columns(outline: Outline) -> list[list[str]]:
    rows = [(depth, shortened(text, _LONGEST_LINE)) for depth, text in outline[:MOST_DRAWN]]
    lines = list(text_lines(rows))
    return [lines[start : start + _COLUMN_LINES] for start in range(0, len(lines), _COLUMN_LINES)]


def draw(outline: Outline, picture: bytes | None, tensor: Array, title: str, path: Path) -> None:
    """Draw a tree, or indented lines if it is flat or too wide, or a structure's own picture."""
    outline = [] if picture else outline
    if len(outline) > MOST_DRAWN:
        title = f"{title} (first {MOST_DRAWN} nodes)"
    rows, width = placed(outline, gap=2.5)
    height = max((row.depth for row in rows), default=0) + 1
    inches = float(np.clip(0.085 * width, 3.5, 60)), float(np.clip(0.5 * height + 0.8, 3.6, 40))
    listed = _in_columns(outline) if height == 1 or width > _WIDEST_TREE * height else []
    lefts = np.cumsum([0, *(max(map(columns, lines)) + 3 for lines in listed)])
    if listed:
        rows, width = [], max(float(lefts[-1]), 30)
        inches = _CHARACTER_INCHES * width + 0.5, max(_LINE_INCHES * len(listed[0]) + 0.6, 3.6)
    inches = _PICTURE_INCHES if picture else inches
    with figure(path, (inches[0] + 5, inches[1]), 2, width_ratios=(inches[0], 4.2)) as axes:
        left, right = axes
        box = {"facecolor": "white", "edgecolor": "none", "pad": 2}
        for text, x, depth, parent, is_leaf in rows:
            if parent >= 0:
                left.plot([rows[parent].x, x], [rows[parent].depth, depth], color="0.65", lw=1)
            colour = COLOURS[0] if is_leaf else "black"
            left.text(x, depth, text, ha="center", va="center", color=colour, bbox=box, size=9)
        for x, lines in zip(lefts, listed, strict=False):
            left.text(x, -0.5, "\n".join(lines), va="top", family="monospace", size=9)
        left.set(xlim=(0, max(width, 1)), ylim=(height - 0.5, -0.5), title=printable(title))
        if picture:
            left.imshow(require("matplotlib.image", "plot").imread(BytesIO(picture)))
            left.autoscale()
        left.set_axis_off()
        reach = float(np.abs(tensor.astype(np.float64)).max()) or 1.0
        image = right.imshow(tensor, cmap="RdBu_r", vmin=-reach, vmax=reach, aspect="auto")
        right.set_box_aspect(float(np.clip(tensor.shape[0] / tensor.shape[1], 0.4, 1.5)))
        shape = "×".join(map(str, tensor.shape))
        right.set(xlabel="role dimension", ylabel="filler dimension", title=f"its {shape} tensor")
        right.figure.colorbar(image, cax=right.inset_axes((1.03, 0, 0.04, 1)))
