"""Runs the examples in docstrings, which may use their module's names and those given here."""

import doctest
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import ctpr
from ctpr.decoding.frontier import Frontier
from ctpr_plugins.trees import Tree

ROOT = Path(__file__).parent.parent
MODULES = [
    ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(".__init__")
    for package in (ROOT / "ctpr", ROOT / "plugins" / "ctpr_plugins")
    for path in sorted(package.rglob("*.py"))
    if ">>> " in path.read_text("utf-8")
]


def at_hand(module):
    """What the examples take for granted: the reader's own data."""
    values = [["a", "b"], ["b"]]
    if module == "ctpr.decoding.frontier":
        table = ctpr.Codec.fit(values, "sequence").codebook().positions
        return {"frontier": Frontier(table), "marks_read_at": np.zeros_like}
    if module == "ctpr.torch.dataset":
        ctpr.Store.create("store", ctpr.Codec.fit(values, "sequence"), values)
    if module == "ctpr.torch.moves":
        targets = [Tree("S", ["rain", "fell"])]
        tpr = import_module("ctpr.torch").TPR(ctpr.Codec.fit(targets, roles="composed"))
        return {"tpr": tpr, "inputs": tpr(targets), "targets": targets}
    return {}


@pytest.mark.parametrize("module", MODULES)
def test_examples(module, tmp_path, monkeypatch):
    if module.startswith(("ctpr.torch", "ctpr.sklearn")):
        pytest.importorskip(module.split(".")[1])
    monkeypatch.chdir(tmp_path)
    names = {"ctpr": ctpr, "Codec": ctpr.Codec, **at_hand(module)}
    failed, attempted = doctest.testmod(import_module(module), extraglobs=names, verbose=False)
    assert attempted and not failed
