"""Shows a decoded value in a notebook, with its doubtful symbols marked."""

import reprlib
from base64 import b64encode
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from ctpr.errors import CtprError
from ctpr.io.layout import MOST_DRAWN, Outline, shortened
from ctpr.io.svg import DOUBT_EDGE, DOUBT_FILL, as_markup, outline_svg
from ctpr.reporting.drawing import text_lines
from ctpr.structure import AddressedStructure, Structure, Symbol

# A symbol is marked if it has over one chance in ten of being wrong.
_SURE = 0.9
_LONGEST_LINE = 100

_SYMBOL_STYLE = "display:inline-block;margin:2px;padding:0 4px;border:1px solid"
_MARK_STYLE = f"{_SYMBOL_STYLE} {DOUBT_EDGE};background:{DOUBT_FILL};color:black"


def result_html(
    message: str,
    value: Any,
    symbols: Sequence[Symbol],
    confidence: Sequence[float],
    structure: Structure | None,
) -> str:
    """The verdict and the value. Doubts are marked in its tree, or else in a list of symbols."""
    doubts = {
        index: f"confidence {chance:.2f}"
        for index, chance in enumerate(confidence)
        if not chance >= _SURE
    }
    parts = [f"<p>{as_markup(message)}</p>"]
    if doubts:
        count = f"{len(doubts):,} of {len(symbols):,}"
        parts.append(f"<p>Doubtful symbols (confidence under {_SURE}): {count}</p>")
    labels = [label for label, _ in symbols[: MOST_DRAWN + 1]]
    if isinstance(structure, AddressedStructure):  # whose order does not say where a label stands
        labels = [f"{position!r}: {label}" for label, position in symbols[: MOST_DRAWN + 1]]
    if structure is not None and value is not None:
        with suppress(CtprError):  # a guess may be no sound value
            if picture := structure.picture(value):
                parts.append(f'<img src="data:image/png;base64,{b64encode(picture).decode()}">')
    outline = _outline(structure, value)
    is_nested = any(depth for depth, _ in outline)
    has_row_per_symbol = [text for _, text in outline] == labels
    if is_nested and has_row_per_symbol:
        parts.append(outline_svg(outline, doubts))
    elif has_row_per_symbol:
        parts.append(_symbol_list(labels, doubts))
    else:
        parts.append(_as_text(outline, value))
        if doubts or not outline:
            parts.append(_symbol_list(labels, doubts))
    return f'<div style="overflow:auto;max-height:50em">{"".join(parts)}</div>'


def _outline(structure: Structure | None, value: Any) -> Outline:
    if structure is None or value is None:
        return []
    try:
        return list(islice(structure.outline(value), MOST_DRAWN + 1))
    except CtprError:  # a guess may be no sound value
        return []


def _as_text(outline: Outline, value: Any) -> str:
    rows = [(depth, shortened(text, _LONGEST_LINE)) for depth, text in outline[:MOST_DRAWN]]
    lines = list(text_lines(rows))
    if len(outline) > MOST_DRAWN:
        lines.append(f"… (the first {MOST_DRAWN} rows)")
    if not outline:
        brief = reprlib.Repr()
        brief.maxother = brief.maxstring = _LONGEST_LINE
        lines = [brief.repr(value)]
    return "<pre>" + "\n".join(map(as_markup, lines)) + "</pre>"


def _symbol_list(labels: Sequence[str], doubts: dict[int, str]) -> str:
    parts = []
    for index, label in enumerate(labels[:MOST_DRAWN]):
        text = as_markup(shortened(label, _LONGEST_LINE) or '""')
        if index in doubts:
            parts.append(f'<mark title="{doubts[index]}" style="{_MARK_STYLE}">{text}</mark>')
        else:
            parts.append(f'<span style="{_SYMBOL_STYLE} #999">{text}</span>')
    if len(labels) > MOST_DRAWN:
        parts.append(f" … (the first {MOST_DRAWN} symbols)")
    # Notebooks look for formulas between dollar signs, but not inside <code>.
    return f'<p><code style="background:none">{"".join(parts)}</code></p>'
