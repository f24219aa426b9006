import json

import numpy as np
import pytest

import ctpr

STARVED = ["--filler-dim", 4, "--role-dim", 16]
COMMANDS = [
    "roundtrip",
    "encode",
    "decode",
    "show",
    "query",
    "similar",
    "score",
    "plan",
    "ablate",
    "probe",
    "reproduce",
    "plugins",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(cli, command):
    assert f"Example: ctpr {command}" in cli(command, "--help").stdout


def test_roundtrip(cli, sample):
    assert cli("roundtrip", sample).stdout.splitlines()[-1].split() == [
        "all",
        "12",
        "12",
        "12",
        "1.0000",
    ]
    report = json.loads(
        cli("roundtrip", sample, "--json", "--min-size", 25, "--max-size", 99).stdout
    )
    assert [report[key] for key in ("count", "exact", "verified", "f1")] == [4, 4, 4, 1.0]
    assert [row["count"] for row in report["by_size"]] == [3, 1]


def test_unverified_results_are_named(cli, sample):
    result = cli("roundtrip", sample, "--json", "--effort", 0.01, *STARVED, status=1)
    report = json.loads(result.stdout)
    assert report["verified"] <= report["exact"] < report["count"]
    assert 0 < report["f1"] < 1
    assert result.stderr.count("sample.mrg, line") == report["count"] - report["verified"]
    assert "ctpr plan" in result.stderr


def test_encode_and_decode(cli, sample, trees, tmp_path):
    cli("encode", sample, "-o", tmp_path / "store")
    cli("decode", tmp_path / "store", "-o", tmp_path / "out.mrg")
    assert list(ctpr.read(tmp_path / "out.mrg")) == trees
    assert cli("decode", tmp_path / "store").stdout == (tmp_path / "out.mrg").read_text(
        encoding="utf-8"
    )
    cli("encode", sample, "-o", tmp_path / "store", status=2)
    cli("encode", sample, "-o", tmp_path / "store", "--overwrite", "--dtype", "float16")
    assert (
        "damage"
        in cli("decode", tmp_path / "store", "-o", tmp_path / "store/zarr.json", status=2).stderr
    )


def test_best_guesses_are_written(cli, sample, tmp_path):
    cli("encode", sample, "-o", tmp_path / "store", *STARVED, "--no-verify")
    result = cli("decode", tmp_path / "store", "--effort", 0.01, status=1)
    assert len(result.stdout.splitlines()) == 12
    assert "unverified: tensor 11" in result.stderr


def test_npy(cli, sample, trees, tmp_path):
    cli("encode", sample, "-o", tmp_path / "a.npy")
    tensors, saved = np.load(tmp_path / "a.npy"), tmp_path / "a.codec.json"
    assert np.array_equal(tensors, ctpr.Codec.load(saved).encode_batch(trees))
    clean = cli("decode", tmp_path / "a.npy").stdout
    np.save(tmp_path / "model.npy", 3.0 * tensors.reshape(12, -1).astype(float))
    assert cli("decode", tmp_path / "model.npy", "--codec", saved, status=1).stdout == clean
    assert "--codec" in cli("decode", tmp_path / "model.npy", status=2).stderr
    np.save(tmp_path / "model.npy", tensors[:, :3])
    assert "shape" in cli("decode", tmp_path / "model.npy", "--codec", saved, status=2).stderr


def test_reusing_a_codec(cli, sample, save, tmp_path):
    new, a, b = save("new.mrg", "(S rain)\n(S zebra)\n"), tmp_path / "a", tmp_path / "b"
    cli("encode", sample, "-o", a, "--max-size", 20)
    assert "line 1: the label 'rain'" in cli("encode", new, "-o", b, "--codec", a, status=2).stderr
    assert (
        "--role-dim" in cli("encode", new, "-o", b, "--codec", a, "--role-dim", 9, status=2).stderr
    )
    cli("encode", new, "-o", b, "--codec", a, "--extend")
    assert cli("decode", a, "--codec", b).stdout == cli("decode", a).stdout
    cli("encode", sample, "-o", a, "--overwrite", "--open-vocabulary", "--max-size", 20)
    cli("encode", new, "-o", b, "--overwrite", "--codec", a)
    assert cli("decode", b).stdout == new.read_text()
    assert "zebra" not in (b / "zarr.json").read_text()


def test_skip_bad_counts_what_is_unreadable_or_unsuitable(cli, save):
    path = save("a.mrg", "(A x)\n(())\n(A x y z)\n(A y)\n")
    assert "a.mrg, line 2" in cli("roundtrip", path, status=2).stderr
    result = cli("roundtrip", path, "--json", "--skip-bad", "--structure", "binary-tree")
    assert [json.loads(result.stdout)[key] for key in ("count", "skipped")] == [2, 2]
    assert "line 3: 'A' has 3 children" in result.stderr


def test_standard_input(cli):
    assert (
        json.loads(cli("roundtrip", "-", "--format", "ptb", "--json", input="(S é)").stdout)[
            "exact"
        ]
        == 1
    )
    assert (
        "standard input, line 2"
        in cli("roundtrip", "-", "--format", "ptb", input="\n(S", status=2).stderr
    )


def test_vectors(cli, save):
    options = ["--format", "tokens", "--vectors", save("v.txt", "a 1 2 3 4 5 6\n"), "--json"]
    report = json.loads(cli("roundtrip", save("a.txt", "a b c\n"), *options).stdout)
    assert (report["filler_dim"], report["hashed_labels"], report["verified"]) == (6, 2, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--role-dim", 1_000_000_000], "limit"),
        (["--role-dim", 0], "role-dim"),
        (["--decoder", "psychic"], "breadth-first"),
        (["--structure", "graph"], "line 1"),
        (["--labeler", "from-right"], "not decoded"),
        (["--labeler", "from-right", "--structure", "json"], "needs words"),
        (["--min-size", 9999], "size"),
        (["--workers", 1, "--scheduler", "x"], "not both"),
    ],
)
def test_bad_usage(cli, sample, options, message):
    assert message in cli("roundtrip", sample, *options, status=2).stderr


def test_an_empty_file(cli, save):
    assert "a.mrg: no structures" in cli("roundtrip", save("a.mrg", ""), status=2).stderr


def test_similar_to_a_file_with_new_labels(cli, sample, tmp_path):
    store, file = tmp_path / "store", tmp_path / "queries"
    cli("encode", sample, "-o", store, "--format", "ptb:strip_function_tags")
    trees = sample.read_text("utf-8")
    file.write_bytes(
        b"\xef\xbb\xbf" + trees.replace("Rain", "Sleet").replace("\n", "\r\n").encode()
    )
    result = cli("similar", store, "--to", file, "-k", 1)
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    assert [row[:2] for row in rows] == [[str(index)] * 2 for index in range(12)]
    # The file is read as the store's was, so only the new word makes a difference.
    assert [index for index, row in enumerate(rows) if row[2] != "1.0000"] == [1]
    assert "new to the store: 1" in result.stderr
    file.write_text("(S a)\n(S b))\n")
    assert "line 2" in cli("similar", store, "--to", file, status=2).stderr
    for arguments in ([], [0, "--to", file]):
        assert "either" in cli("similar", store, *arguments, status=2).stderr


def test_query_and_similar(cli, store):
    assert cli("query", store, 0, "0.1.0").stdout == "ferry\tscore 1.000\n"
    assert json.loads(cli("query", store, 0, "9", "--json").stdout)["empty"]
    cli("query", store, 99, "0", status=2)
    rows = [line.split() for line in cli("similar", store, 0, "-k", 2).stdout.splitlines()[1:]]
    assert [int(row[0]) for row in rows] == [
        i for i, _ in ctpr.Store(store).nearest(ctpr.Store(store)[0], 3)[1:]
    ]


def test_show(cli, store):
    assert cli("show", store, 1).stdout.splitlines()[:5] == [
        "S",
        "├─ NP-SBJ",
        "│  └─ NN",
        "│     └─ Rain",
        "├─ VP",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("structure", ["binary-tree", "sequence", "graph", "dependency", "json"])
def test_every_structure_is_shown_and_written(cli, root, tmp_path, structure):
    store = root / f"tests/fixtures/v1/{structure}.zarr"
    assert len(cli("show", store, 0).stdout.splitlines()) > 1
    assert cli("decode", store).stdout
    cli("show", store, 0, "-o", tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_labels_stay_text(cli, save, tmp_path):
    store = tmp_path / "[bold]\x1b[31m"
    message = cli("encode", save("a.mrg", "([/bold] $\\frac$ =1+1 \x1b[2J)"), "-o", store).stderr
    assert "[bold]\\x1b[31m" in message
    assert cli("show", store, 0).stdout.split() == [
        "[/bold]",
        "├─",
        "$\\frac$",
        "├─",
        "=1+1",
        "└─",
        "\\x1b[2J",
    ]
    assert cli("query", store, 0, "2").stdout.startswith("\\x1b[2J")
    cli("show", store, 0, "-o", tmp_path / "a.svg")
    assert "$\\frac$" in (tmp_path / "a.svg").read_text(encoding="utf-8")


def test_plugins(cli):
    assert ["hasher", "shake256", "ctpr:components"] in [
        line.split() for line in cli("plugins").stdout.splitlines()
    ]


def test_a_negative_number_is_no_option(cli, tmp_path):
    values = [["a", -5], [-5, "b"]]
    for name in ("sequence", "set"):
        ctpr.Store.create(tmp_path / f"{name}.npy", ctpr.Codec.fit(values, name, 16, 32), values)
    sequences, sets = tmp_path / "sequence.npy", tmp_path / "set.npy"
    assert cli("query", sequences, -1, -1).stdout.startswith("b\t")
    assert json.loads(cli("query", sets, 0, -5, "--json").stdout)["label"] == -5
    assert cli("show", sequences, -2).stdout == cli("show", sequences, 0).stdout
    assert cli("similar", sets, -1, "-k", 1).stdout == cli("similar", sets, 1, "-k", 1).stdout
    assert "--jsn" in cli("query", sets, 0, "a", "--jsn", status=2).stderr
