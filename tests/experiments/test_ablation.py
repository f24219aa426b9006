import csv
import json
import pickle

import numpy as np
import pytest

import ctpr
from ctpr import experiments
from ctpr.components.hashers import Shake256
from ctpr.reporting.spreadsheets import write_tex

WORDS = [[f"w{(n * k) % 11}" for k in range(1, 4 + n % 3)] for n in range(30)]


def small(**options):
    few = {"structure": "sequence", "decoder": "breadth-first", "salts": 3, "sample": 4}
    return experiments.ablate(WORDS, **few | options)


def rows_of(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.slow
def test_ablate(cli, sample, tmp_path):
    grid = ["--binder", "tensor,hadamard", "--decoder", "breadth-first,auto", "--salts", 2]
    grid += ["--sample", 6, "--effort", 0.05]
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
    means, differences = (part.splitlines() for part in table.split("\n\n"))
    assert len(rows) == len(means) - 1 == len(differences) - 1 == 4
    assert differences[0].startswith("3 comparisons")
    assert [(r["binder"], r["decoder"]) for r in rows[:2]] == [
        ("tensor", "breadth-first"),
        ("tensor", "auto"),
    ]
    assert float(rows[0]["exact"]) < float(rows[1]["exact"])
    assert float(rows[0]["role_correlation"]) == pytest.approx(1, abs=0.1)
    assert (tmp_path / "ablation.png").exists()


def test_trials_can_be_repeated_from_their_salt_and_value():
    found = small(filler_dim=4, role_dim=[3, 64])
    trials = found.trials()
    assert len({(t["role_dim"], t["salt"], t["value"]) for t in trials}) == len(trials) == 24
    for row, start in zip(found.rows, (0, 12), strict=True):
        assert row.f1.value == pytest.approx(np.mean([t["f1"] for t in trials[start:][:12]]))
    sizes = small(measure=lambda value, _: len(value))
    assert all(t["measure"] == len(WORDS[t["value"]]) for t in sizes.trials())
    assert 1 < sizes.rows[0].measure.low < sizes.rows[0].measure.high


def test_by_default_each_value_meets_three_of_many_salts():
    found = small(salts=None, sample=20, noise=[0, 50])
    trials = [t for t in found.trials() if not t["noise"]]
    assert len({t["salt"] for t in trials}) == 25
    assert len({(t["salt"], t["value"]) for t in trials}) == found.rows[0].count == 60
    assert found.differences()[0]["exact_high"] < -0.6


def test_the_seed_picks_both_salts_and_values():
    first, again, other = (small(seed=seed, noise=3).trials() for seed in (0, 0, 1))
    assert first == again
    assert not {t["salt"] for t in first} & {t["salt"] for t in other}
    assert {t["value"] for t in first} != {t["value"] for t in other}


def test_differences_are_paired_and_signed():
    found = small(hasher="shake256,shake256", noise=[0, 50], salts=6, sample=6)
    drowned, same, _ = found.differences()
    assert drowned["exact"] == -1 and drowned["exact_high"] < 0 and drowned["f1_high"] < 0
    assert same["exact_low"] < same["exact"] == 0 < same["exact_high"]
    assert same["hasher"] == "shake256 #2"


def test_noise_is_a_share_of_the_tensors_rms():
    [row] = small(noise=0.2, measure=lambda value, r: r.residual / len(value) ** 0.5).rows
    assert row.measure.value == pytest.approx(0.2, rel=0.1)


@pytest.mark.slow
def test_a_sweep_is_saved_with_what_repeats_it(cli, save, tmp_path):
    path = save("words.txt", "".join(" ".join(words) + "\n" for words in WORDS))
    sweep = ["--filler-dim", "4,8", "--role-dim", "4,8,32", "--noise", "0,0.5", "--seed", 3]
    few = ["--format", "tokens", "--decoder", "breadth-first", "--salts", 2, "--sample", 3]
    cli("ablate", path, *sweep, *few, "-o", tmp_path / "out")
    run = json.loads((tmp_path / "out/ablation.json").read_text("utf-8"))
    again = experiments.ablate(WORDS, **run["settings"]).trials()
    saved = rows_of(tmp_path / "out/trials.csv")
    assert len(saved) == 72 and run["version"] == ctpr.__version__
    assert [float(t["f1"]) for t in saved] == pytest.approx([t["f1"] for t in again], abs=1e-5)
    assert (tmp_path / "out/ablation.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
def test_an_ablation_pickled_by_0_3_is_saved(root, tmp_path):
    old = pickle.loads((root / "tests/fixtures/release-0.3/studies.pickle").read_bytes())
    old["ablation"].save(tmp_path)
    assert rows_of(tmp_path / "ablation.csv")[0]["role_dim"] == str(old["ablation"].shape[1])
    with pytest.raises(ctpr.CtprError, match="no trials"):
        old["ablation"].differences()


def test_users_text_stays_text_in_tex(tmp_path):
    write_tex(["a_b"], [["[1] 5% & $\\input{x}#^~<"]], 1, tmp_path / "table.tex")
    assert (tmp_path / "table.tex").read_text("utf-8").splitlines()[2:5:2] == [
        r"a\_b \\",
        r"{[}1] 5\% \& \$\textbackslash{}input\{x\}\#"
        r"\textasciicircum{}\textasciitilde{}\textless{} \\",
    ]


class Keyed:
    name = "keyed"

    def __init__(self, key):
        self.key = key

    def digest(self, data, size):
        return Shake256().digest(bytes([self.key]) + data, size)


def test_an_object_is_shown_with_its_settings():
    found = small(hasher=[Keyed(1), Keyed(2)])
    assert [row.components["hasher"] for row in found.rows] == ["keyed:key=1", "keyed:key=2"]


@pytest.mark.parametrize(("count", "left_out"), [(8, True), (7, False)])
def test_ablate_gives_each_decoder_a_codec_that_has_not_met_the_sample(
    monkeypatch, count, left_out
):
    calls, sample, decode_stream = [], [], ctpr.Codec.decode_stream

    def watched(codec, *arguments):
        calls.append(codec)
        return decode_stream(codec, *arguments)

    def measure(value, _):
        sample.append(value)
        return 0

    monkeypatch.setattr(ctpr.Codec, "decode_stream", watched)
    values = [[f"first{n}", f"last{n}"] for n in range(count)]
    found = experiments.ablate(
        values,
        structure="sequence",
        decoder="breadth-first,auto",
        salts=1,
        sample=4,
        measure=measure,
    )
    assert found.rows[1].exact.value == 1
    earlier, codec = calls[0], calls[-1]
    assert codec is not earlier
    counted = {label for (label, _), n in codec.vocabulary.counts.items() if n}
    paired = {label for label, _ in codec.vocabulary.pairs.classes}
    words = {word for value in sample for word in value}
    assert words & counted == words & paired == (set() if left_out else words)


class Lazy(Shake256):
    name = "=1+1 $\\frac$"

    def digest(self, data, size):
        return super().digest(data, size // 2) + super().digest(b"", size - size // 2)


@pytest.mark.slow
def test_an_object_takes_part_and_its_name_stays_text(trees, tmp_path):
    result = experiments.ablate(trees[:4], hasher=["shake256", Lazy()], salts=1, effort=0.01)
    assert result.rows[1].role_correlation > 3 * result.rows[0].role_correlation
    assert result.rows[1].filler_correlation > 2 * result.rows[0].filler_correlation
    result.save(tmp_path)
    assert rows_of(tmp_path / "ablation.csv")[1]["hasher"] == "'" + Lazy.name


@pytest.mark.parametrize(
    "options",
    [
        {"hasher": "shake256,nope"},
        {"noise": [0, -1]},
        {"role_dim": [8, 0]},
        {"filler_dim": []},
        {"measure": lambda value, result: None},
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
