import csv
import json
import math

import numpy as np
import pytest
from scipy import stats

import ctpr
from ctpr import experiments
from ctpr.components.hashers import Shake256
from ctpr.experiments import ablation
from ctpr.experiments.intervals import (
    Estimate,
    crossing,
    mean_share,
    proportion,
    repeated_mean,
    repeated_proportion,
)
from ctpr.experiments.paper.recursive import dimensions
from ctpr.jobs.roundtrip import roundtrip


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_intervals():
    assert proportion(8, 10) == pytest.approx((0.8, 0.490, 0.943), abs=1e-3)
    assert mean_share([0.4, 0.5, 0.6]) == pytest.approx((0.5, 0.2516, 0.7484), abs=1e-4)
    curve = [Estimate(0, 0, 0), Estimate(0.2, 0.05, 0.4)]
    assert crossing([1, 2], curve, 0.1) == (1.5, 1.25, math.inf)


@pytest.mark.slow
def test_reproduce(cli, save, sample, trees, tmp_path):
    sentences = save("s.txt", "".join(" ".join(tree.words()) + "\n" for tree in trees))
    words = sorted(set(sentences.read_text(encoding="utf-8").split()))
    vectors = save(
        "v.txt", "".join(f"{w} {' '.join(map(str, ctpr.embed(w, 20)))}\n" for w in words)
    )
    out = tmp_path / "out"
    report = cli(
        "reproduce",
        "-o",
        out,
        "--quick",
        "--trees",
        sample,
        "--sentences",
        sentences,
        "--vectors",
        vectors,
    ).stdout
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


def test_ablate(cli, sample, tmp_path):
    grid = ["--binder", "tensor,hadamard", "--decoder", "breadth-first,auto", "--salts", 2]
    table = cli(
        "ablate",
        sample,
        *grid,
        "--filler-dim",
        12,
        "--role-dim",
        64,
        "--max-size",
        60,
        "-o",
        tmp_path,
    ).stdout
    rows = rows_of(tmp_path / "ablation.csv")
    assert len(rows) == len(table.splitlines()) - 1 == 4
    assert [(r["binder"], r["decoder"]) for r in rows[:2]] == [
        ("tensor", "breadth-first"),
        ("tensor", "auto"),
    ]
    assert float(rows[0]["exact"]) < float(rows[1]["exact"])
    assert float(rows[0]["role_correlation"]) == pytest.approx(1, abs=0.1)
    assert (tmp_path / "ablation.png").exists()


@pytest.mark.parametrize("hits", [0, 1, 13, 20])
def test_more_salts_of_the_same_outcomes_do_not_narrow_an_interval(hits):
    once = np.array([np.arange(20) < hits], float)
    tenfold = once.repeat(10, axis=0)
    wilson = stats.binomtest(hits, 20).proportion_ci(method="wilson")
    assert repeated_proportion(once) == pytest.approx((hits / 20, *wilson))
    assert repeated_proportion(tenfold) == pytest.approx(repeated_proportion(once))
    assert repeated_mean(tenfold) == pytest.approx(repeated_mean(once))
    assert repeated_mean(once).high - repeated_mean(once).low > 0.15


def test_intervals_cover_the_truth_when_values_differ_in_difficulty():
    random = np.random.default_rng(0)
    chances = random.beta(0.18, 0.02, (200, 1, 30))  # their mean is 0.9, and most are near 0 or 1
    runs = (random.random((200, 3, 30)) < chances).astype(float)
    for estimate in (repeated_proportion, repeated_mean):
        assert np.mean([low <= 0.9 <= high for _, low, high in map(estimate, runs)]) > 0.92


def test_ablate_counts_a_value_once_however_many_salts():
    values = [["a", "b"], ["b", "c"], ["c"], ["a"]]
    [one], [three] = (
        experiments.ablate(values, structure="sequence", salts=n).rows for n in (1, 3)
    )
    assert (one.count, three.count) == (4, 12)
    for estimate in (one.exact, one.f1, three.exact, three.f1):
        assert estimate == pytest.approx(proportion(4, 4))


@pytest.mark.parametrize(("count", "left_out"), [(8, True), (7, False)])
def test_ablate_gives_each_decoder_a_codec_that_has_not_met_the_sample(
    monkeypatch, count, left_out
):
    calls = []

    def watched(codec, values, decoder, effort):
        calls.append((codec, values, decoder.name))
        return roundtrip(codec, values, decoder, effort)

    monkeypatch.setattr(ablation, "roundtrip", watched)
    values = [[f"first{n}", f"last{n}"] for n in range(count)]
    found = experiments.ablate(
        values, structure="sequence", decoder="breadth-first,auto", salts=1, sample=4
    )
    assert found.rows[1].exact.value == 1
    (earlier, *_), (codec, sample, _) = calls[0], calls[-1]
    assert codec is not earlier
    counted = {label for (label, _), n in codec.vocabulary.counts.items() if n}
    paired = {label for label, _ in codec.vocabulary.pairs.classes}
    words = {word for value in sample for word in value}
    assert words & counted == words & paired == (set() if left_out else words)


class Lazy(Shake256):
    name = "=1+1 $\\frac$"

    def digest(self, data, size):
        return super().digest(data, size // 2) + super().digest(b"", size - size // 2)


def test_an_object_takes_part_and_its_name_stays_text(trees, tmp_path):
    result = experiments.ablate(trees[:4], hasher=["shake256", Lazy()], salts=1, effort=0.01)
    assert result.rows[1].role_correlation > 3 * result.rows[0].role_correlation
    result.save(tmp_path)
    assert rows_of(tmp_path / "ablation.csv")[1]["hasher"] == "'" + Lazy.name


@pytest.mark.parametrize(
    "options",
    [
        {"hasher": "shake256,nope"},
        {"labeler": "elias-gamma,from-left"},
        {"labeler": "elias-gamma,fixed-width:bits=1"},
        {"binder": "tensor,convolution", "filler_dim": 300, "role_dim": 300},
    ],
)
def test_what_cannot_work_is_refused_before_the_run(trees, options):
    steps = []
    with pytest.raises(ctpr.CtprError):
        experiments.ablate(trees, progress=steps.append, **options)
    assert not steps


@pytest.mark.slow
def test_a_plan_holds_on_fresh_data_and_is_not_wasteful():
    random = np.random.default_rng(0)
    values = [
        [f"w{n}" for n in random.integers(200, size=random.integers(3, 14))] for _ in range(1500)
    ]
    plan = experiments.plan(values[:1000], 0.9, structure="sequence")
    assert plan.bytes == 4 * plan.filler_dim * plan.role_dim

    def share(role_dim, count):
        codec = ctpr.Codec.fit(values, "sequence", plan.filler_dim, role_dim, binder=plan.binder)
        return np.mean([each.exact for each in roundtrip(codec, values[-count:], effort=0.1)])

    assert share(plan.role_dim, 100) >= 0.9
    assert share(plan.role_dim // 3, 15) < 0.9  # few, since each miss uses all of its effort


@pytest.mark.slow
def test_plan_from_the_command_line(cli, sample):
    plan = json.loads(cli("plan", sample, "--json", "--max-size", 40).stdout)
    cli(
        "roundtrip",
        sample,
        "--max-size",
        40,
        "--filler-dim",
        plan["filler_dim"],
        "--role-dim",
        plan["role_dim"],
        "--binder",
        plan["binder"],
    )
    assert (
        json.loads(cli("plan", sample, "--json", "--max-size", 40, "--filler-dim", 50).stdout)[
            "filler_dim"
        ]
        == 50
    )
    cli("plan", sample, "--exact", 99, status=2)
