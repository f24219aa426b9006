import csv
import io
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pytest

from ctpr import Codec, experiments
from ctpr.errors import CtprError
from ctpr.experiments import Decomposition, probe
from ctpr.experiments.decomposing import tuning
from ctpr.experiments.decomposing.model import _principal_axes

# Written apart from the labelers, so that these check them too.
ROLES = {
    "bag": lambda items, i: 0,
    "from-left": lambda items, i: i,
    "from-right": lambda items, i: len(items) - i,
    "bidirectional": lambda items, i: (i, len(items)),
    "wickel": lambda items, i: (tuple(items[:i][-1:]), tuple(items[i + 1 : i + 2])),
}
QUICK = {"structure": "sequence", "filler_dim": 6, "role_dim": 6, "seeds": 2}


def digits(count, longest=6):
    rng = np.random.default_rng(0)
    return [
        list(map(str, rng.integers(10, size=rng.integers(1, longest + 1)))) for _ in range(count)
    ]


def planted(sequences, scheme, dim=4, width=8):
    rng = np.random.default_rng(1)
    fillers, roles, tensors = {}, {}, np.zeros((len(sequences), dim, dim))
    for tensor, items in zip(tensors, sequences, strict=True):
        for i, item in enumerate(items):
            role = roles.setdefault(ROLES[scheme](items, i), rng.normal(size=dim))
            tensor += np.outer(fillers.setdefault(item, rng.normal(size=dim)), role)
    return tensors.reshape(len(sequences), -1) @ rng.normal(size=(dim * dim, width))


SEQUENCES = digits(300)
VECTORS = planted(SEQUENCES, "from-left")


def score(sequences, vectors, labeler="from-left", **settings):
    return probe(sequences, vectors, labeler=labeler, **QUICK | settings).rows[0].r2.value


@pytest.mark.slow
@pytest.mark.parametrize("scheme", ROLES)
def test_the_planted_scheme_comes_first(scheme):
    sequences = digits(2000 if scheme == "wickel" else 600)  # which has 121 roles
    vectors = planted(sequences, scheme, dim=12, width=32)
    found = probe(sequences, vectors, structure="sequence", labeler=list(ROLES)[::-1], seeds=2)
    best = found.rows[0]
    assert best.labeler == scheme
    assert best.r2.low <= best.r2.value <= best.r2.high <= 1
    assert best.r2.value > 0.95
    assert scheme == "bag" or found.rows[-1].r2.value < 0.7


def test_copies_do_not_leak_across_the_split():
    sequences = [[f"word{index}"] for index in range(60)]
    noise = np.random.default_rng(0).normal(size=(60, 8))
    assert score(sequences * 10, np.tile(noise, (10, 1))) < 0.1


@pytest.mark.slow
@pytest.mark.parametrize(("scale", "offset"), [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_scale_and_offset_do_not_matter(scale, offset):
    assert score(SEQUENCES, VECTORS * scale + offset) > 0.95


def test_a_seed_fixes_the_result():
    first, again, other = (score(SEQUENCES, VECTORS, "bag", seed=seed) for seed in (0, 0, 1))
    assert first == again != other


def test_rare_labels_share_a_filler():
    sequences = [[*items, f"once{index}"] for index, items in enumerate(SEQUENCES)]
    [row] = probe(sequences, VECTORS, **QUICK).rows
    assert row.r2.value > 0.9
    assert 0.15 < row.rare < 0.3


def test_every_symbol_of_a_long_structure_counts():
    sequences = [items * 6 if index % 12 == 0 else items for index, items in enumerate(SEQUENCES)]
    assert score(sequences, planted(sequences, "bag"), "bag") > 0.99


def test_a_size_filter_drops_rows_with_their_structures():
    found = probe(SEQUENCES, VECTORS, min_size=3, **QUICK)
    assert found.count == sum(len(items) >= 3 for items in SEQUENCES)
    assert found.rows[0].r2.value > 0.95


def test_an_outside_labeler():
    class Parity:
        name = "parity"

        def labels(self, placed):
            return [str(index % 2) for index in range(len(placed))]

    rows = probe(SEQUENCES, VECTORS, labeler=["bag", Parity()], **QUICK).rows
    assert [(row.labeler, row.roles) for row in rows] == [("parity", 2), ("bag", 1)]


def test_a_dead_dimension_that_runs_away_costs_the_fit_no_others():
    scales = np.array([1, 1, 1e6], np.float32)
    slices = np.random.default_rng(0).standard_normal((3, 2, 5), np.float32)
    turned = _principal_axes(np.diag(scales), slices / scales[:, None, None])
    assert np.allclose(np.tensordot(*turned, 1), slices, atol=1e-4)


STACK = np.stack([np.ones_like(VECTORS), planted(SEQUENCES, "bag"), VECTORS])


@pytest.mark.slow
def test_each_layer_gets_its_own_scores(caplog, tmp_path):
    shares = []
    found = probe(SEQUENCES, STACK, labeler="bag,from-left", progress=shares.append, **QUICK)
    good = {(row.layer, row.labeler): row.r2.value > 0.95 for row in found.rows}
    assert good == {
        (1, "bag"): True,
        (1, "from-left"): True,
        (2, "bag"): False,
        (2, "from-left"): True,
    }
    assert "left out layer 0" in caplog.text
    assert sum(shares) == pytest.approx(1)
    assert [row.r2.value for row in found.rows if (row.layer, row.labeler) == (2, "bag")] == [
        score(SEQUENCES, VECTORS, "bag")
    ]
    pytest.importorskip("matplotlib")
    found.plot(tmp_path / "layers.svg")
    assert "shuffled rows" in (tmp_path / "layers.svg").read_text(encoding="utf-8")


def test_layers_may_be_tensors_of_any_widths():
    torch = pytest.importorskip("torch")
    layers = (torch.randn(300, 3), torch.tensor(STACK[1], requires_grad=True).bfloat16())
    found = probe(SEQUENCES, layers, labeler="bag", model=True, **QUICK)
    assert [row.layer for row in found.rows] == [1, 0]
    assert torch.allclose(found.model.predict(SEQUENCES), layers[1], atol=0.5)


def test_a_layer_may_be_a_list_of_tensors():
    torch = pytest.importorskip("torch")
    rows = list(torch.tensor(STACK[1], requires_grad=True).bfloat16())
    for given, layer in [(rows, None), ([rows], 0)]:
        [row] = probe(SEQUENCES, given, labeler="bag", **QUICK).rows
        assert row.layer == layer and row.r2.value > 0.99


def test_loud_rows_change_neither_the_scores_nor_the_control():
    loud = VECTORS.copy()
    loud[[7, 200], 0] = 100 * np.linalg.norm(VECTORS, axis=1).mean()
    settings = QUICK | {"labeler": "bag", "min_size": 2, "model": True}
    found = probe(SEQUENCES, [STACK[1], loud], **settings)
    others = [items for index, items in enumerate(SEQUENCES) if index not in (7, 200)]
    without = probe(others, np.delete(STACK[1:], [7, 200], axis=1), **settings)
    assert found.left_out == found.model.left_out == [7, 200]
    assert (found.rows, found.shuffled) == (without.rows, without.shuffled)
    assert (found.count, found.model.r2) == (without.count, without.model.r2)


def test_a_pickle_is_data_that_names_only_public_classes():
    named = set()

    class Watching(pickle.Pickler):
        def persistent_id(self, value):
            if isinstance(value, type):
                named.add(value)
            return "codec" if isinstance(value, Codec) else None  # which has a test of its own

    found = probe(SEQUENCES, VECTORS.astype(np.float32), model=True, **QUICK)
    read = found.model.read(VECTORS[:5])  # which fills its caches
    Watching(io.BytesIO()).dump(found)
    ours = {each.__name__ for each in named if each.__module__.startswith("ctpr")}
    assert "Decomposition" in ours and ours <= set(experiments.__all__)
    copy = pickle.loads(pickle.dumps(found))
    assert copy == found and copy.model.read(VECTORS[:5]) == read
    assert np.array_equal(copy.model.predict(SEQUENCES), found.model.predict(SEQUENCES))
    assert copy.model.predict(SEQUENCES).dtype == np.float32


def test_0_3s_pickles_left_nothing_out():
    stored = Path(__file__).parents[1] / "fixtures/release-0.3/studies.pickle"
    found = pickle.loads(stored.read_bytes())["probe"]
    assert found.left_out == found.model.left_out == []


def test_as_many_layers_as_values_need_the_flag():
    sequences = [[a, b] for a in "abcd" for b in "vwxyz"]
    cube = np.zeros((20, 20, 2))
    cube[3] = np.random.default_rng(0).normal(size=(20, 2))
    for layers, wanted in [(False, None), (True, 3)]:
        [row] = probe(sequences, cube, labeler="bag", layers=layers, **QUICK).rows
        assert row.layer == wanted


@pytest.mark.slow
def test_a_real_lead_holds_and_shuffled_rows_explain_nothing():
    found = probe(SEQUENCES, VECTORS, labeler="bag,from-left", **QUICK | {"seeds": 3})
    assert found.lead.value == pytest.approx(found.rows[0].r2.value - found.rows[1].r2.value)
    assert found.lead_holds
    assert abs(found.shuffled.value) < 0.1


def test_the_leads_interval_allows_for_splits_that_overlap(monkeypatch):
    scores = iter([0.59, 0.62, 0.65, 0.68, 0.71] + [0.575] * 5 + [0.0] * 5)
    monkeypatch.setattr(tuning, "fit", lambda *_: None)
    monkeypatch.setattr(tuning, "r2", lambda *_: next(scores))
    found = probe(SEQUENCES, VECTORS, structure="sequence", labeler="from-left,from-right")
    # Student's margin for five independent splits is 0.0589; here a ninth is added to the fifth.
    margin = 0.0589 * np.sqrt((1 / 5 + 1 / 9) / (1 / 5))
    assert found.lead == pytest.approx((0.075, 0.075 - margin, 0.075 + margin), abs=5e-4)


def test_the_lead_is_paired_and_a_tie_does_not_hold():
    noisy = STACK[1] + np.random.default_rng(0).normal(size=VECTORS.shape) * STACK[1].std()
    found = probe(SEQUENCES, noisy, labeler=["bag", "bag"], **QUICK)
    best = found.rows[0].r2
    assert found.lead.high - found.lead.low < 0.001 < 0.05 < best.high - best.low
    assert not found.lead_holds


def test_vectors_explain_labels_that_occur_once():
    inputs = np.random.default_rng(0).normal(size=(300, 4))
    sequences = [[f"word{index}"] for index in range(300)]
    vectors = {word: row for [word], row in zip(sequences, inputs, strict=True)}
    [row] = probe(sequences, inputs, vectors=vectors, **QUICK).rows
    assert score(sequences, inputs) < 0.1 < 0.95 < row.r2.value


@pytest.mark.parametrize(
    ("vectors", "settings", "message"),
    [
        ([VECTORS, VECTORS[1:]], {}, "layer 1: 299 rows for 300"),
        ([VECTORS, VECTORS * np.nan], {}, "layer 1: row 0 .* NaN"),
        (np.ones((2, 300, 8)), {}, "all the same"),
        (VECTORS, {"layers": True}, "layer 0: the shape is"),
        ([], {"layers": True}, "the shape must be"),
        ((VECTORS, None), {}, "tuple, like a layer's output"),
        (VECTORS[1:], {}, "299 rows for 300 structures"),
        (np.vstack([VECTORS[1:], [np.nan] * 8]), {}, "row 299 .* NaN"),
        (np.vstack([[np.inf] * 8, VECTORS[1:]]), {}, "row 0 .* infinity"),
        (np.full((300, 8), 0.1), {}, "all the same"),
        (VECTORS[:, 0], {}, "the shape is"),
        (VECTORS.astype(complex), {}, "not real numbers"),
        (VECTORS, {"max_size": 1}, "at least 20 different"),
        (VECTORS, {"seeds": 1}, "two seeds"),
        (VECTORS, {"labeler": ","}, "empty"),
    ],
)
def test_refusals(vectors, settings, message):
    with pytest.raises(CtprError, match=message):
        probe(SEQUENCES, vectors, **QUICK | settings)


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "digits.txt").write_text("".join(" ".join(items) + "\n" for items in SEQUENCES))
    np.save("states.npy", VECTORS)
    options = ["--format", "tokens", "--seeds", 2, "--role-dim", 6, "--labeler", "bag,from-left"]

    def run(*more, path="digits.txt", embeddings="states.npy", status=0):
        return cli("probe", path, "--embeddings", embeddings, *options, *more, status=status)

    return run


def test_the_command_writes_a_table_and_a_plot(run, tmp_path):
    pytest.importorskip("matplotlib")
    assert [line.split()[0] for line in run().stdout.splitlines()[1:]] == ["from-left", "bag"]
    assert (tmp_path / "probe/probe.png").read_bytes().startswith(b"\x89PNG")


def test_json_needs_no_matplotlib(run, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    np.save("states.npy", VECTORS * np.where(np.arange(300) == 7, 1000, 1)[:, None])
    result = run("--json", "-o", "out")
    assert '"left_out": [7], "left_out_count": 1' in result.stdout
    assert "left out 1 row far louder" in caplog.text
    best, worst = json.loads(result.stdout)["rows"]
    assert (best["labeler"], best["r2"] > 0.95, worst["r2"] < 0.7) == ("from-left", True, True)
    assert "no plot" in result.stderr
    with (tmp_path / "out/probe.csv").open(encoding="utf-8-sig") as table:
        assert [row["labeler"] for row in csv.DictReader(table)] == ["from-left", "bag"]


@pytest.mark.slow
def test_the_command_takes_layers_and_saves_the_best_model(run, tmp_path):
    np.save("stack.npy", STACK[::2])
    result = run("--json", "--min-size", 2, "--save-model", "best.npz", embeddings="stack.npy")
    found = json.loads(result.stdout)
    assert [(row["labeler"], row["layer"]) for row in found["rows"]] == [
        ("from-left", 1),
        ("bag", 1),
    ]
    assert found["lead"][0] > 0.3 > abs(found["shuffled"][0])
    assert np.allclose(Decomposition.load("best.npz").predict(SEQUENCES[:1]), VECTORS[:1], atol=0.5)


def test_the_model_may_replace_nothing_else(run, tmp_path):
    (tmp_path / "glove.txt").write_text("x 1 2\n")
    for name in ["states.npy", "digits.txt", "glove.txt"]:
        assert "damage" in run("--vectors", "glove.txt", "--save-model", name, status=2).stderr
    for name in [".", "-", "probe", "probe/probe.csv"]:
        assert "of its own" in run("--save-model", name, status=2).stderr
    assert "has a vector" in run("--vectors", "glove.txt", status=2).stderr


def test_the_command_refuses_bad_files(run, cli, tmp_path):
    assert "not a whole .npy" in run(embeddings="digits.txt", status=2).stderr
    assert "absent.npy" in run(embeddings="absent.npy", status=2).stderr
    (tmp_path / "digits.txt").rename("probe.csv")
    assert "damage" in run("-o", ".", path="probe.csv", status=2).stderr
    (tmp_path / "bad.jsonl").write_text("{\n" + "".join(f"[{n}]\n" for n in range(299)))
    result = cli("probe", "bad.jsonl", "--embeddings", "states.npy", "--skip-bad", status=2)
    assert "states.npy: 300 rows for 299 structures" in result.stderr
