"""Outside components that are unusual, unregistered or broken."""

import subprocess
import sys
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.components.binders import TensorProduct
from ctpr.errors import StructureError, TensorError
from ctpr.plugin import registry


@attrs.frozen
class Chain(ctpr.Structure):
    """A list, at the positions "", "1", "11" and so on, or with another letter."""

    name, marks, root = "chain", ("more",), ""
    letter: str = "1"

    def flatten(self, value):
        return [(word, int(at < len(value) - 1)) for at, word in enumerate(value)]

    def step(self, position, mark):
        return position + self.letter

    def build(self, symbols):
        return [label for label, _ in symbols]


@attrs.frozen
class Crashing:
    name = "crashing"

    def label(self, position):
        if len(position) > 3:
            raise ValueError("my own bug")
        return repr(position)


def install(monkeypatch, kind, component):
    entries = (*registry.installed().entries, registry.Entry(kind, component, "a:b"))
    monkeypatch.setattr(registry, "installed", lambda: registry.Registry(entries, {}))


@pytest.mark.parametrize("letter", ["1", "L"])
def test_string_positions(letter, monkeypatch, cli, tmp_path):
    install(monkeypatch, "structure", Chain())
    codec = ctpr.Codec.fit([list("abc")], Chain(letter), 24, 64)
    tensor = codec.encode(list("abc"))
    positions = ["", letter, repr(letter), 2 * letter, 3 * letter]
    assert [codec.query(tensor, at).label for at in positions] == ["a", "b", "b", "c", None]
    assert np.array_equal(codec.replace_label(tensor, letter, "a"), codec.encode(list("aac")))
    ctpr.Store.create(tmp_path / "a.npy", codec, [list("abc")])
    assert cli("query", tmp_path / "a.npy", 0, letter).stdout.startswith("b\t")


def test_a_labelers_crash_is_not_blamed_on_the_position(trees):
    codec = ctpr.Codec.fit(trees, labeler=Crashing())
    with pytest.raises(ValueError, match="my own bug"):
        codec.role((1, 0, 2, 0, 3, 1, 0, 0, 4, 1))
    with pytest.raises(StructureError, match="not a position"):
        codec.role(3)


@pytest.mark.parametrize("marked", [True, False])
def test_an_unmarked_hook_is_reported_and_marked_ones_load(marked):
    hooks = SimpleNamespace(ctpr_structures=lambda: [Chain()])
    if marked:
        hooks.ctpr_labelers = ctpr.hookimpl(lambda: [Crashing()])
    found = registry.discover([SimpleNamespace(name="p", dist=None, load=lambda: hooks)])
    assert "@ctpr.hookimpl on ctpr_structures" in found.failures["?:p"]
    assert [entry.component.name for entry in found.entries] == ["crashing"] * marked


def test_a_plugin_with_no_hooks_is_reported():
    found = registry.discover([SimpleNamespace(name="p", dist=None, load=SimpleNamespace)])
    assert "no hooks" in found.failures["?:p"]


class Unregistered(TensorProduct):
    name = "unregistered"


@pytest.mark.parametrize("name", ["a.zarr", "a.npy"])
def test_a_store_opened_with_a_given_codec(name, trees, tmp_path):
    codec = ctpr.Codec.fit(trees, filler_dim=32, role_dim=64, binder=Unregistered())
    path = ctpr.Store.create(tmp_path / name, codec, trees[1:2]).path
    assert [result.value for result in ctpr.Store(path, codec=codec).decode()] == trees[1:2]
    codec.save(tmp_path / "saved.json")
    assert ctpr.Store(path, tmp_path / "saved.json", binder=Unregistered()).codec == codec
    with pytest.raises(TensorError, match="shape"):
        ctpr.Store(path, codec=ctpr.Codec.fit(trees, filler_dim=64, role_dim=32))


def test_a_crash_exits_with_3(monkeypatch, cli, sample):
    class Dividing:
        name = "dividing"

        def decode(self, searches):
            return 1 / 0

    install(monkeypatch, "decoder", Dividing())
    message = cli("roundtrip", sample, "--decoder", "dividing", status=3).stderr
    assert "Traceback" in message
    assert "return 1 / 0" in message


CRASHING = """
import ctpr

class Endless:
    name = "endless"
    def decode(self, searches):
        self.decode(searches)

@ctpr.hookimpl
def ctpr_decoders():
    return [Endless()]
"""


@pytest.mark.slow
def test_a_crash_on_a_worker_exits_with_3(plugin, sample):
    command = [sys.executable, "-m", "ctpr", "roundtrip", sample, "--decoder", "endless"]
    result = subprocess.run(
        [*command, "--workers", "1"],
        env=plugin("endless", CRASHING),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 3
    assert "self.decode(searches)" in result.stderr
