import csv

import pytest

import ctpr
from ctpr import experiments
from ctpr.components.hashers import Shake256
from ctpr.experiments import ablation
from ctpr.experiments.intervals import (
    proportion,
)
from ctpr.jobs.roundtrip import roundtrip


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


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
