"""Draws an outline as SVG, for notebooks."""

import html
from collections.abc import Iterable, Mapping
from itertools import islice

from ctpr.io.display import printable
from ctpr.io.layout import MOST_DRAWN, columns, placed

DOUBT_FILL, DOUBT_EDGE = "#FFE2C2", "#D55E00"
_LEAF_COLOUR = "#0072B2"

# In pixels. A monospace character is 0.6 of the font's size, so no font needs measuring.
_FONT, _COLUMN, _LEVEL, _BOX, _MARGIN = 13, 7.8, 40, 18, 6


def as_markup(text: str) -> str:
    """A user's text as it must stand in SVG or HTML to stay text."""
    return html.escape(printable(text))


def outline_svg(outline: Iterable[tuple[int, str]], marked: Mapping[int, str] | None = None) -> str:
    """Draw the first 400 rows of an outline as a tree.

    Args:
        outline: Rows of (depth, text) in preorder, as from `Structure.outline`.
        marked: The numbers of the rows to highlight, each with a note for its tooltip.

    Returns:
        An SVG element, such as `_repr_svg_` returns.
    """
    first = list(islice(outline, MOST_DRAWN + 1))
    caption = f"the first {MOST_DRAWN} nodes" if len(first) > MOST_DRAWN else ""
    rows, characters = placed(first, gap=2)
    top = _MARGIN + _BOX / 2 + (_BOX if caption else 0)
    xs = [round(_MARGIN + row.x * _COLUMN, 1) for row in rows]
    ys = [top + row.depth * _LEVEL for row in rows]
    width = round(max(characters, len(caption)) * _COLUMN + 2 * _MARGIN)
    height = round(max(ys, default=top) + _BOX / 2 + _MARGIN)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="{_FONT}" '
        'text-anchor="middle" style="max-width:none">',
        '<rect width="100%" height="100%" fill="white"/>',  # legible in a dark theme too
    ]
    if caption:
        parts.append(f'<text x="{_MARGIN}" y="{_BOX}" text-anchor="start">{caption}</text>')
    for row, (text, _, _, parent, is_leaf) in enumerate(rows):
        x, y = xs[row], ys[row]
        if parent >= 0:
            line = f"M{xs[parent]} {ys[parent] + _BOX / 2}L{x} {y - _BOX / 2}"
            parts.append(f'<path d="{line}" stroke="#999"/>')
        parts.append(_node(text, x, y, is_leaf, (marked or {}).get(row)))
    return "".join(parts) + "</svg>"


def _node(text: str, x: float, y: float, is_leaf: bool, note: str | None) -> str:
    colour = _LEAF_COLOUR if is_leaf else "black"
    label = f'<text x="{x}" y="{y}" dy="0.35em" fill="{colour}">{as_markup(text)}</text>'
    if note is None:
        return label
    width = (columns(text) + 1) * _COLUMN
    return (
        f'<g><title>{as_markup(note)}</title><rect x="{x - width / 2:.1f}" y="{y - _BOX / 2}" '
        f'width="{width:.1f}" height="{_BOX}" rx="3" fill="{DOUBT_FILL}" stroke="{DOUBT_EDGE}"/>'
        f"{label}</g>"
    )
