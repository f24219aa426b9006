"""Which outlines are drawn as trees, and which as lines in columns."""

from xml.etree import ElementTree

import numpy as np
import pytest

from ctpr.plugin.registry import resolve
from ctpr.reporting.drawing import draw
from ctpr_plugins.trees import Tree


@pytest.mark.slow
@pytest.mark.parametrize(
    ("structure", "value", "has_edges"),
    [
        ("spans", Tree("S", [Tree("NP", ["we"]), "ran"]), True),
        ("record", {"a": {"b": 1}}, True),
        ("record", {"points": [[index, 0.5] for index in range(60)]}, False),
        ("set", set(range(100)), False),
    ],
)
def test_no_picture_is_one_long_row(structure, value, has_edges, tmp_path):
    pytest.importorskip("matplotlib")
    outline = list(resolve("structure", structure).outline(value))
    draw(outline, None, np.eye(4), "", path := tmp_path / "value.svg")
    assert ("stroke: #a6a6a6" in path.read_text("utf-8")) == has_edges
    _, _, width, height = map(float, ElementTree.parse(path).getroot().get("viewBox").split())
    assert width < 3 * height
