"""What the commands tell of values that will not come back, and of what they leave out."""

import json
import shlex
import tracemalloc

import pytest

import ctpr
from ctpr.encoding.symbols import flatten
from ctpr.interfaces import Record
from ctpr.io.sources import Source
from ctpr.jobs.capacity import difficulty
from ctpr.jobs.corpus import survey
from ctpr.jobs.findings import MOST_SHOWN
from ctpr.jobs.runners import InProcess
from ctpr.jobs.selection import Selection
from ctpr_plugins.sequences.tokens import Tokens

TOKENS = ["--format", "tokens"]
TINY = [*TOKENS, "--filler-dim", 12, "--role-dim", 32]
LONG_LINE = " ".join(f"w{n}" for n in range(300)) + "\n"


def difficulty_of(value, structure, known=None, **settings):
    codec = ctpr.Codec.fit([known or value], structure, **settings)
    return difficulty(codec.scheme, flatten(codec.structure, value))


@pytest.mark.parametrize(
    "value", [[0] * 500, [{"id": n, "name": f"n{n}", "ok": True} for n in range(85)]]
)
def test_repeats_are_too_much_only_for_the_plain_binder(value):
    assert difficulty_of(value, "json").only_crowded
    assert not difficulty_of(value, "json", binder="scrambled").too_much


def test_no_binder_helps_with_too_much_information():
    estimate = difficulty_of([f"w{n % 3000}" for n in range(9000)], "sequence")
    assert estimate.too_much
    assert not estimate.only_crowded


def test_spelling_counts_toward_the_load():
    settings = {"known": ["a"], "open_vocabulary": True}
    assert not difficulty_of(["b"], "sequence", **settings).too_much
    assert difficulty_of(["b" * 9000], "sequence", **settings).too_much


def test_encode_warns_and_its_advice_works(cli, save, sample, tmp_path):
    path = save("a.jsonl", f"[1]\n{[0] * 500}\n{[0] * 600}\n")
    told = cli("encode", path, "-o", tmp_path / "a").stderr
    for part in ("warning: 2 of 3", "a.jsonl, line 2", "ctpr plan", "--binder scrambled"):
        assert part in told
    assert "warning" not in cli("encode", path, "-o", tmp_path / "b", "--binder=scrambled").stderr
    assert "warning" not in cli("encode", sample, "-o", tmp_path / "c").stderr


@pytest.mark.parametrize("workers", [[], pytest.param(["--workers", 1], marks=pytest.mark.slow)])
def test_verify_names_the_misses_and_keeps_the_store(cli, save, tmp_path, workers):
    path = save("a.txt", "a b\n" * 5 + LONG_LINE + "b a\n" + LONG_LINE)
    options = [*TINY, "--verify", "--effort", 0.01, *workers]
    told = cli("encode", path, "-o", tmp_path / "a", *options, status=1).stderr
    assert f"tensor 5, from {path}, line 6" in told
    assert "2 of 8 did not come back" in told
    assert "scrambled" not in told
    assert len(ctpr.Store(tmp_path / "a")) == 8


def test_verify_reads_what_was_stored(cli, save, tmp_path, monkeypatch):
    command = ["encode", save("a.txt", "a b\nb a\n"), *TINY, "--verify", "-o"]
    cli(*command, tmp_path / "a.npy", "--dtype", "float16")
    fill = ctpr.jobs.tasks.fill
    monkeypatch.setattr("ctpr.jobs.tasks.fill", lambda *a: fill(*a[:3], list(a[3])[::-1]))
    assert "not exact: tensor 0" in cli(*command, tmp_path / "b.npy", status=1).stderr


def test_plan_prints_all_the_options_to_paste(cli, save, tmp_path):
    path = save("a.txt", "a b\nb a\n")
    given = [*TOKENS, "--salt", "it's $x", "--labeler", "from-right", "--binder", "scrambled"]
    options = shlex.split(cli("plan", path, *given).stdout.splitlines()[0])
    assert set(given) <= set(options)
    cli("encode", path, *options, "--verify", "-o", tmp_path / "a")


@pytest.mark.slow
def test_plan_chooses_the_binder_that_holds_repeats(cli, save):
    path = save("a.json", str([0] * 200))
    plan = json.loads(cli("plan", path, "--json", "--filler-dim", 64, "--decoder=feedback").stdout)
    assert plan["binder"] == "scrambled"
    cli("roundtrip", path, *shlex.split(plan["options"]))


@pytest.mark.parametrize("command", ["roundtrip", "plan", "ablate"])
def test_what_is_left_out_is_counted(cli, save, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    path = save("a.amr", "# ::snt Rain\n(r / rain)\n\n" + "(a / b :c)x)\n\n" * 30)
    sample = ["--salts", 1] if command == "ablate" else []
    told = cli(command, path, "--skip-bad", *sample).stderr
    assert told.count("a.amr, line") == MOST_SHOWN
    assert "bad records skipped: " in told
    assert "not stored: " in told


class Faulty(Tokens):
    """Each line is a number of bad records and of records with a note."""

    def read(self, stream):
        for line in range(1, int(stream.read()) + 1):
            yield ctpr.errors.InputError("bad", line)
            yield Record(["a"], line, notes={f"{{place}}: odd {{{line}}}": 1, "plain": 1})


def test_errors_and_placed_notes_take_flat_memory(save):
    codec = ctpr.Codec.fit([["a"]], "sequence")

    def run(count):
        source = Source(save("a.txt", str(count)), "a.txt", Faulty())
        tracemalloc.start()
        try:
            found = survey([source] * 2, codec, Selection(skip_bad=True), True, InProcess(), int)
            return found.omissions, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    (_, small), (found, large) = run(20), run(2000)
    assert large < small + 50_000
    assert found.skipped.count == found.placed_notes.count == found.notes["plain"] == 4000
    assert found.placed_notes.shown == [f"a.txt, line {n}: odd {{{n}}}" for n in range(1, 11)]


def test_no_command_harms_what_it_reads(cli, save, tmp_path):
    def refused(victim, *command):
        before = victim.read_bytes()
        assert victim.name in cli(*command, status=2).stderr
        assert victim.read_bytes() == before

    trees, array, store = save("a.mrg", "(S x)\n"), tmp_path / "a.npy", tmp_path / "s.zarr"
    cli("encode", trees, "-o", array)
    cli("encode", trees, "-o", store)
    refused(tmp_path / "a.codec.json", "decode", array, "-o", tmp_path / "a.codec.json")
    inside = save("s.zarr/in.mrg", "(S x)\n")
    refused(inside, "encode", inside, "-o", store, "--overwrite")
    table = save("out/ablation.csv", "a b\n")
    refused(table, "ablate", table, *TOKENS, "-o", table.parent)
    for name in ("report.md", "3-sentences.csv"):
        text = save(f"out/{name}", "a b\n")
        refused(text, "reproduce", "--sentences", text, "-o", text.parent)
