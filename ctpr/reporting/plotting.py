"""Figures in one style, drawn without touching pyplot's global state."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctpr._util import require
from ctpr.errors import CtprError
from ctpr.io.atomic import staged

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""


def require_matplotlib() -> Any:
    return require("matplotlib", "plot")


@contextmanager
def figure(
    path: Path, size: tuple[float, float] = (6.4, 4.2), columns: int = 1, **layout: Any
) -> Iterator[Any]:
    """Yield the axes (a list, for several columns), and save the figure when the block ends."""
    matplotlib = require_matplotlib()
    style = {
        "text.parse_math": False,  # a label such as $\frac$ is just text
        "text.usetex": False,
        "pdf.fonttype": 42,  # publishers refuse the default, Type 3
        "axes.prop_cycle": matplotlib.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        drawing = require("matplotlib.figure", "plot").Figure(size, layout="constrained")
        kind = path.suffix.lower().lstrip(".") or "png"
        if kind not in ("png", "svg", "pdf"):
            raise CtprError(f"{path}: a picture's name must end in .png, .svg or .pdf")
        yield drawing.subplots(1, columns, **layout)
        with staged(path) as stage:
            drawing.savefig(stage, format=kind, dpi=120)


def log_scale(axes: Any) -> None:
    """A logarithmic y axis, whose ticks need no mathematical markup."""
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(lambda value, _: f"{value:g}")
    axes.yaxis.set_minor_formatter(lambda *_: "")
