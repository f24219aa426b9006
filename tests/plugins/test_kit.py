"""The bundled plugins are held to what the manual offers an outside one."""

import ast
import graphlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ctpr import kit
from ctpr_plugins import kit as whole_kit

ROOT = Path(__file__).parents[2]
BUNDLED = {
    ".".join(path.relative_to(ROOT / "plugins").with_suffix("").parts).removesuffix(
        ".__init__"
    ): path
    for path in sorted(ROOT.glob("plugins/**/*.py"))
}
SOURCES = [*BUNDLED.values(), ROOT / "examples/python_ast/ctpr_python_ast.py"]


def imports(source):
    """The dotted name of all that a source imports, inside functions too."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide from these checks"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def outside_the_kit(source):
    allowed = {f"ctpr.kit.{name}" for name in [*kit.__all__, "*"]}
    return {name for name in imports(source) if name.split(".")[0] == "ctpr"} - allowed


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: "/".join(path.parts[-2:]))
def test_plugins_import_only_the_kit(path):
    assert not outside_the_kit(path.read_text("utf-8"))


@pytest.mark.parametrize(
    "source",
    [
        "import ctpr",
        "from ctpr.kit import annotations",
        "def f():\n import ctpr.errors",
    ],
)
def test_other_imports_would_be_noticed(source):
    assert outside_the_kit(source)


def test_the_plugins_import_in_no_circle():
    uses = {
        module: {
            name if name in BUNDLED else name.rpartition(".")[0]
            for name in imports(path.read_text("utf-8"))
        }
        for module, path in BUNDLED.items()
    }
    assert "ctpr_plugins.graphs.strategies" in uses["ctpr_plugins.graphs.structure"]
    graphlib.TopologicalSorter(uses).prepare()  # raises on a circle


def test_the_manual_lists_exactly_the_kit():
    page = (ROOT / "docs/plugins.md").read_text("utf-8")
    table = page.partition("| name in `ctpr.kit` |")[2].partition("\n\n")[0]
    first_cells = " ".join(re.findall(r"^\|([^|]*)", table, re.MULTILINE))
    assert sorted(re.findall(r"`(\w+)`", first_cells)) == sorted(kit.__all__)


@pytest.mark.parametrize("name", sorted(set(kit.__all__) - {"Array", "Position", "Symbol"}))
def test_each_name_but_the_type_aliases_has_a_docstring(name):
    # A protocol of one method may be described there.
    only_method = {"Decoder": kit.Decoder.decode, "Hasher": kit.Hasher.digest}.get(name)
    assert (only_method or getattr(kit, name)).__doc__


def test_one_import_gives_all_that_the_tutorial_needs():
    assert {*kit.__all__, "NestedStructure", "PathStructure"} <= vars(whole_kit).keys()
    page = (ROOT / "docs/tutorial.md").read_text("utf-8")
    source = "".join(re.findall(r"^# ctpr_terms.py\n(.*?)^```", page, re.MULTILINE | re.DOTALL))
    assert set(imports(source)) == {"ast", "ctpr_plugins.kit"}


def test_the_kit_is_light():
    program = "import sys, ctpr.kit; assert not {'numpy', 'hypothesis'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
