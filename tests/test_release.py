"""The last release's manual still runs, and what 0.1 and 0.2 pickled still loads."""

import pickle
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

import ctpr

RELEASES = [Path(__file__).parent / f"fixtures/release-0.{n}" for n in (1, 2, 3)]
_, SECOND, THIRD = RELEASES


def each(pattern):
    paths = [path for release in RELEASES for path in sorted(release.glob(pattern))]
    return [pytest.param(path, id="-".join(path.parts[-3:])) for path in paths]


@pytest.fixture
def in_a_clone(tmp_path, monkeypatch):
    (tmp_path / "examples").mkdir()
    shutil.copy(THIRD / "sample.mrg", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", each("manual/*.py"))
def test_the_manuals_examples(page, in_a_clone, monkeypatch):
    monkeypatch.setitem(sys.modules, "example", module := ModuleType("example"))
    # One example asserts the format's version, which rises with each new format.
    source = page.read_text("utf-8").replace('["format_version"] == ', '["format_version"] >= ')
    for library in ("torch", "sklearn"):
        if (
            f"ctpr.{library}" in source
            or f"import {library}" in source
            or f"from {library}" in source
        ):
            pytest.importorskip(library)
    exec(compile(source, page.name, "exec"), vars(module))


@pytest.mark.slow
@pytest.mark.parametrize("page", each("manual/*.commands"))
def test_the_manuals_commands(page, in_a_clone, cli):
    for command in page.read_text("utf-8").splitlines():
        cli(*shlex.split(command)[1:])


@pytest.mark.slow
@pytest.mark.parametrize("folder", each("terms"))
def test_the_tutorials_plugin(plugin, folder):
    environment = plugin("ctpr-terms", (folder / "ctpr_terms.py").read_text("utf-8"))
    program = (folder / "checks.py").read_text("utf-8") + "\ntest_conformance()"
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


@pytest.mark.parametrize("source", each("python_ast/*.py"))
def test_the_ast_plugin(source):
    hooks = runpy.run_path(str(source))
    [structure], [format] = hooks["ctpr_structures"](), hooks["ctpr_formats"]()
    statements = list(ctpr.read(source, format))[:12]
    codec = ctpr.Codec.fit(statements, structure)
    results = codec.decode_batch(codec.encode_batch(statements))
    assert all(result.verified for result in results)
    assert all(map(structure.equal, [result.value for result in results], statements))


@pytest.mark.parametrize("path", each("codecs.pickle"))
def test_pickled_codecs(path):
    for codec, value, tensor, result in pickle.loads(path.read_bytes()).values():
        np.testing.assert_allclose(codec.encode(value), tensor, atol=1e-6)
        again = codec.decode(tensor)
        assert again.verified
        assert (again.value, again.symbols) == (result.value, result.symbols)
        assert result.value == value
        assert pickle.loads(pickle.dumps(codec)) == codec


def test_a_pickled_reading_and_decoders():
    codec, value, tensor, _ = pickle.loads((SECOND / "codecs.pickle").read_bytes())["default"]
    saved = pickle.loads((SECOND / "answers.pickle").read_bytes())
    assert saved["reading"].label == codec.query(tensor, (0,)).label
    assert [codec.decode(tensor, decoder).value for decoder in saved["decoders"]] == [value] * 5


def test_a_pickled_vectorizer():
    pytest.importorskip("sklearn")
    vectorizer, trees, rows = pickle.loads((SECOND / "vectorizer.pickle").read_bytes())
    np.testing.assert_allclose(vectorizer.transform(trees), rows, atol=1e-6)
    assert vectorizer.inverse_transform(rows) == trees


def test_a_modules_state_and_a_whole_module():
    torch = pytest.importorskip("torch")
    from ctpr.torch import TPR

    codec = pickle.loads((SECOND / "codecs.pickle").read_bytes())["default"][0]
    trees, saved = list(ctpr.read(SECOND / "sample.mrg"))[:2], torch.load(SECOND / "tpr_state.pt")
    module = TPR(codec, learnable=True)
    module.load_state_dict(saved["state"])
    torch.testing.assert_close(module(trees), saved["tensors"])
    whole, batch = torch.load(SECOND / "tpr_module.pt", weights_only=False)
    torch.testing.assert_close(whole(batch), saved["tensors"])
