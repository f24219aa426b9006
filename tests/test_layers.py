"""Holds the imports to the map in CONTRIBUTING.md, wherever in a file they stand."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import ctpr

ROOT = Path(__file__).parent.parent


def source_files(folder):
    def name(path):
        return ".".join(path.relative_to(folder.parent).with_suffix("").parts)

    return {name(path).removesuffix(".__init__"): path for path in folder.rglob("*.py")}


CORE, PLUGINS = source_files(ROOT / "ctpr"), source_files(ROOT / "plugins" / "ctpr_plugins")
MODULES = CORE | PLUGINS


def imports_in(text):
    """The project's modules that some source imports. `from a import b` may mean a.b or a."""
    found = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            inside = [f"{node.module}.{alias.name}" for alias in node.names]
            found |= {name if name in MODULES else node.module for name in inside}
    return {name for name in found if name.startswith("ctpr")}


IMPORTS = {name: imports_in(path.read_text("utf-8")) for name, path in MODULES.items()}


def rows_of_the_map():
    """The row of each file and folder in ctpr/."""
    table = (ROOT / "CONTRIBUTING.md").read_text("utf-8").split("## Map")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return {
        name: row
        for row, cell in enumerate(cells)
        for name in re.findall(r"`(\w+)(?:\.py|/)`", cell)
    }


def home(module):
    return [*module.split("."), "__init__"][1]


def test_the_map_lists_all_of_the_package():
    assert set(rows_of_the_map()) == set(map(home, CORE))


@pytest.mark.parametrize("module", sorted(CORE))
def test_a_row_uses_only_itself_and_the_rows_above(module):
    row = rows_of_the_map()
    assert IMPORTS[module] <= CORE.keys(), "a plugin, or a path that has moved"
    assert not [used for used in IMPORTS[module] if row[home(used)] > row[home(module)]]


def test_no_import_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()


def test_imports_inside_functions_are_seen():
    source = "def f():\n    from ctpr import cli, read\n    import ctpr.store"
    assert imports_in(source) == {"ctpr", "ctpr.cli", "ctpr.store"}


def test_only_the_public_names_and_old_pickles_are_imported_by_their_text():
    """The map could not see such an import. `require` takes other libraries alone."""
    hiding = {name for name, path in MODULES.items() if "import_module" in path.read_text("utf-8")}
    assert hiding == {"ctpr", "ctpr._old_pickles", "ctpr._util"}
    assert {f"ctpr.{module}" for module in ctpr._MODULE_OF.values()} <= IMPORTS["ctpr"]
