"""Runs the manual's examples, page by page, each in a folder of its own."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), ROOT / "examples/README.md"]
TUTORIAL = ROOT / "docs" / "tutorial.md"
FENCED = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
IMPORTS_TORCH = re.compile(r"^\s*(import|from) (ctpr\.)?torch\b", re.MULTILINE)
IMPORTS_SKLEARN = re.compile(r"^\s*(import|from) (ctpr\.)?sklearn\b", re.MULTILINE)


def blocks(page, language):
    return [text for kind, text in FENCED.findall(page.read_text("utf-8")) if kind == language]


def needs_torch(page):
    return any(IMPORTS_TORCH.search(text) for text in blocks(page, "python"))


def having(language):
    pages = [
        pytest.param(page, id=page.name, marks=[pytest.mark.slow] if needs_torch(page) else [])
        for page in PAGES
        if page != TUTORIAL and blocks(page, language)
    ]
    return pytest.mark.parametrize("page", pages)


def run_console(page, environment=os.environ):
    """Each command must succeed, and print what the page shows after it, if anything."""
    for entry in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = entry.partition("\n")
        done = subprocess.run(
            [sys.executable, "-m", *shlex.split(command)],
            capture_output=True,
            encoding="utf-8",
            env={**environment, "PYTHONUTF8": "1"},
        )
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        assert not shown or done.stdout.split() == shown.split(), command


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch, sample):
    (tmp_path / "examples").mkdir()
    shutil.copy(sample, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@having("python")
def test_python_examples(page, in_a_clone, monkeypatch):
    if needs_torch(page):
        pytest.importorskip("torch")
    examples = blocks(page, "python")
    if any("rdkit" in text for text in examples):
        pytest.importorskip("rdkit")
    if not find_spec("sklearn"):
        examples = [text for text in examples if not IMPORTS_SKLEARN.search(text)]
    module = ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # so that its classes can be pickled
    exec(compile("\n".join(examples), page.name, "exec"), vars(module))


@pytest.mark.slow
@having("console")
def test_commands(page, in_a_clone):
    run_console(page)


@pytest.mark.slow
def test_tutorial(tmp_path, monkeypatch, plugin):
    files = {}
    for text in blocks(TUTORIAL, "toml") + blocks(TUTORIAL, "python"):
        name = text.splitlines()[0].removeprefix("# ")
        files[name] = files.get(name, "") + text
    project = tomllib.loads(files["pyproject.toml"])["project"]
    [(entry, module)] = project["entry-points"]["ctpr"].items()
    monkeypatch.chdir(tmp_path)
    Path("test_terms.py").write_text(files["test_terms.py"])
    Path("facts.terms").write_text(*blocks(TUTORIAL, "text"))
    run_console(TUTORIAL, plugin(project["name"], files[f"{module}.py"], entry))


@pytest.mark.slow
def test_the_tutorials_law_holds_and_fails_as_reported():
    [law] = [text for text in blocks(TUTORIAL, "python") if text.startswith("# test_law.py")]
    [report] = blocks(TUTORIAL, "pytb")
    name, tree = re.search(r"(test_\w+)\(\nE +tree=(.*),", report).groups()
    exec(law, ample := {})
    ample[name]()
    exec(law.replace("32, 64", "2, 4"), small := {})
    codec, tree = small["codec"], eval(tree, small)
    found = codec.decode(codec.encode(tree)).value
    assert found != tree and f"assert {found!r} == {tree!r}" in report


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
