import csv
import math
import re

import pytest
from scipy import stats

import ctpr
from ctpr import experiments
from ctpr.experiments import reproduction
from ctpr.experiments.paper import unbinding
from ctpr.experiments.paper.trees import dimensions
from ctpr_plugins.trees import Tree


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.slow
def test_reproduce(cli, save, sample, trees, tmp_path, monkeypatch):
    monkeypatch.setattr(unbinding, "_INTRUSION_DIMS", range(100, 501, 200))  # hashing is slow
    sentences = save("s.txt", "".join(" ".join(tree.words()) + "\n" for tree in trees))
    words = sorted(set(sentences.read_text(encoding="utf-8").split()))
    vectors = save(
        "v.txt", "".join(f"{w} {' '.join(map(str, ctpr.embed(w, 20)))}\n" for w in words)
    )
    out = tmp_path / "out"
    data = ["--trees", sample, "--sentences", sentences, "--vectors", vectors]
    report = cli("reproduce", "-o", out, "--quick", *data).stdout
    assert report == (out / "report.md").read_text(encoding="utf-8")
    assert len(list(out.glob("*.png"))) == len(list(out.glob("*.csv"))) == 7
    assert "Skipped" not in report
    assert "stand in for" in report
    assert all(
        float(r["error"]) == 0
        for r in rows_of(out / "1-orthogonal.csv")
        if r["roles"] == "orthogonal"
    )
    [at_two] = [row for row in rows_of(out / "2-random.csv") if row["bindings"] == "1000"]
    assert float(at_two["error"]) == pytest.approx(0.023, abs=0.006)
    for row in rows_of(out / "4-intrusion.csv"):
        expected = stats.norm.sf(math.sqrt(int(row["role_dim"]) / int(row["intruders"])))
        assert float(row["error"]) == pytest.approx(expected, abs=0.03)
    nodes = {
        name: [int(r["nodes"]) for r in rows_of(out / "5-trees.csv") if r["decoder"] == name]
        for name in ("auto", "breadth-first")
    }
    assert sum(nodes["auto"]) > sum(nodes["breadth-first"])
    assert "1.000 (" in report.partition("Recursive roles invert exactly")[2].splitlines()[0]

    # Without data it names what it skips, and the seed gives the rest the same numbers again.
    assert experiments.reproduce(tmp_path / "bare", quick=True).count("Skipped: it needs --") == 3
    tables = list((tmp_path / "bare").glob("*.csv"))
    assert len(tables) == 4
    assert all(rows_of(table) == rows_of(out / table.name) for table in tables)


def test_recursive_dimensions():
    assert dimensions(2, 3) == 15
    assert dimensions(98, 29) == pytest.approx(5.6e57, rel=0.01)


def test_data_that_does_not_suit_is_named(tmp_path, monkeypatch):
    pytest.importorskip("matplotlib")
    monkeypatch.setattr(reproduction, "_ITEMS", reproduction._ITEMS[4:6])
    report = experiments.reproduce(tmp_path, trees=[Tree("S", ["word"] * 300)])
    assert re.findall(r"Skipped: no tree has (\d+) nodes or fewer\.", report) == ["300", "183"]
    assert [path.name for path in tmp_path.iterdir()] == ["report.md"]
