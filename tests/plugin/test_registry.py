import multiprocessing
import subprocess
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import ctpr
from ctpr.errors import PluginError
from ctpr.plugin.registry import discover, resolve
from ctpr.plugin.settings import full_name

HASHER = """
import hashlib, ctpr

class Mine:
    name = "{name}"
    def digest(self, data, size):
        return hashlib.shake_256(b"mine" + data).digest(size)

@ctpr.hookimpl
def {hook}():
    return [Mine()]
"""


def hasher(name, hook="ctpr_hashers"):
    return HASHER.format(name=name, hook=hook)


def run(environment, *arguments):
    command = [sys.executable, "-m", "ctpr", *map(str, arguments)]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_entry_points_of_the_same_name_all_load(plugin):
    plugin("one", hasher("first"), entry="trees")
    listing = run(plugin("two", hasher("second"), entry="trees"), "plugins").stdout
    assert all(text in listing for text in ("one:trees", "two:trees", "ctpr:trees"))


@pytest.mark.slow
def test_a_clash_names_both_distributions(plugin, sample):
    plugin("one", hasher("mine"))
    environment = plugin("two", hasher("mine"))
    result = run(environment, "roundtrip", sample, "--hasher", "mine")
    assert result.returncode == 2
    assert "one:entry and two:entry" in result.stderr
    assert run(environment, "roundtrip", sample).returncode == 0


def test_broken_plugins_are_reported_and_the_rest_work(plugin, sample):
    plugin("crashes", "import not_a_module")
    plugin("misspelt", hasher("typo", hook="ctpr_hasher"))
    plugin("incomplete", hasher("half").replace("def digest", "def digets"))
    result = run(plugin("good", hasher("mine")), "roundtrip", sample, "--hasher", "mine")
    assert result.returncode == 0
    for text in ("crashes:entry", "not_a_module", "unknown hook 'ctpr_hasher'", "lacks digest"):
        assert text in result.stderr


@pytest.mark.slow
def test_an_outside_plugin_in_a_store_an_ablation_and_workers(plugin, sample, tmp_path):
    environment, store = plugin("my-hashers", hasher("mine")), tmp_path / "store"
    assert (
        run(
            environment, "encode", sample, "-o", store, "--hasher", "mine", "--workers", 1
        ).returncode
        == 0
    )
    assert run(environment, "decode", store).returncode == 0
    with pytest.raises(PluginError, match="needs the plugin 'my-hashers'"):
        ctpr.Store(store)
    table = run(
        environment, "ablate", sample, "--hasher", "mine,crc32", "--sample", 2, "-o", tmp_path
    )
    assert "mine" in table.stdout


def test_the_version_has_one_source(cli, root):
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))
    assert "version" in project["project"]["dynamic"]
    assert project["tool"]["hatch"]["version"]["path"] == "ctpr/__init__.py"
    assert cli("--version").stdout.split() == ["ctpr", ctpr.__version__]


def test_with_no_structures_the_package_is_not_installed():
    with pytest.raises(PluginError, match="not installed"):
        discover([]).find("hasher", "shake256")


@pytest.mark.parametrize(
    ("kind", "choice", "message"),
    [
        ("hasher", "md5", "the choices are blake3, crc32"),
        ("hasher", object(), "lacks name, digest"),
        ("structure", dict, "not the class"),
        ("labeler", "fixed-width:width=2", "it has bits"),
        ("labeler", "fixed-width:bits=x", "type int"),
        ("labeler", "fixed-width:bits=0", ">= 1"),
        ("format", "conllu:columns=colour", "columns takes"),
    ],
)
def test_bad_choices(kind, choice, message):
    with pytest.raises(PluginError, match=message):
        resolve(kind, choice)


def test_settings_are_spelt_and_read_back():
    format = resolve("format", "ptb:escapes")
    assert full_name(format).startswith("ptb:escapes=true:strip_function_tags=false")
    assert resolve("format", full_name(format)) == format != resolve("format", "ptb")


def test_a_codec_works_in_a_spawned_process(codec, trees):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(codec.decode, codec.encode(trees[0])).result().value == trees[0]
        with pytest.raises(ctpr.CtprError, match="shape"):
            pool.submit(codec.decode, np.zeros(3)).result()


def test_a_missing_extra_gives_the_command(monkeypatch, trees):
    monkeypatch.setitem(sys.modules, "nltk", None)
    with pytest.raises(PluginError, match="pip install nltk"):
        trees[0].to_nltk()


@pytest.mark.parametrize(
    "code", ["import ctpr", "from ctpr.cli import app; app(['--help'], standalone_mode=False)"]
)
def test_starting_up_loads_nothing_heavy(code):
    output = subprocess.check_output(
        [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"], text=True
    )
    heavy = {"numpy", "scipy", "zarr", "torch", "dask", "matplotlib", "networkx", "ctpr_plugins"}
    assert not heavy & set(output.splitlines()[-1].split())
