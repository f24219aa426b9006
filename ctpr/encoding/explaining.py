"""What each part of a value adds to a dot product with its tensor."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ctpr.encoding.codebook import Codebook
from ctpr.encoding.spelling import Letter
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import CtprError
from ctpr.interfaces import Array
from ctpr.io.atomic import staged
from ctpr.structure import Position, Structure


@attrs.frozen
class Explanation:
    """What `Codec.explain` gives. The shares in either dict sum to the dot product."""

    bindings: dict[tuple[Position, str], float]
    """The share of each (position, label)."""
    nodes: dict[Any, float]
    """The share of each of a graph's nodes, each atom's index, or else each position."""
    _structure: Structure = attrs.field(repr=False, eq=False)
    _value: Any = attrs.field(repr=False, eq=False)

    def save(self, path: str | Path) -> None:
        """Write a PNG of the value, coloured by `nodes`, or raise a `CtprError` if it has none."""
        if Path(path).suffix.lower() != ".png":
            raise CtprError(f"{path}: the picture's name must end in .png")
        if (picture := self._repr_png_()) is None:
            raise CtprError(f"a {self._structure.name} has no picture; its shares are in `nodes`")
        with staged(Path(path)) as stage:
            stage.write_bytes(picture)

    def _repr_png_(self) -> bytes | None:
        return self._structure.picture(self._value, self.nodes)


def explain(book: Codebook, value: Any, weights: Array) -> Explanation:
    """Unbinding is the transpose of binding, so a binding's share is its filler's reading."""
    structure = book.scheme.structure
    flat = flatten(structure, value)
    positions, symbols = book.number(flat)
    roles = book.positions.roles(positions)
    readings = np.vecdot(book.unbind(weights, roles), book.symbols.fillers(symbols))
    shares = (readings * np.square(book.weights(roles))).tolist()
    # The letters that spell a label count towards it.
    places = list(map(book.positions.position, positions))
    of_letters: dict[Position, float] = defaultdict(float)
    for at, share in zip(places, shares, strict=True):
        if isinstance(at, Letter):
            of_letters[at.owner] += share
    own = (share for at, share in zip(places, shares, strict=True) if not isinstance(at, Letter))
    of_bindings: dict[tuple[Position, str], float] = defaultdict(float)
    of_positions: dict[Position, float] = defaultdict(float)
    for (at, (label, _)), share in zip(bindings(structure, flat), own, strict=True):
        of_bindings[at, label] += share + of_letters[at]
        of_positions[at] += share + of_letters[at]
    return Explanation(dict(of_bindings), structure.shares(value, of_positions), structure, value)
