"""What the commands estimate and advise, and what they tell of all that they leave out."""

import json
import shlex
import tracemalloc

import pytest

import ctpr
from ctpr.encoding.symbols import flatten
from ctpr.experiments.difficulty import MOST_CROWDING, MOST_LOAD, difficulty
from ctpr.interfaces import Record
from ctpr.io.sources import Source
from ctpr.jobs.corpus import survey
from ctpr.jobs.findings import MOST_SHOWN
from ctpr.jobs.runners import InProcess
from ctpr.jobs.selection import Selection
from ctpr_plugins.sequences.tokens import Tokens

TOKENS = ["--format", "tokens"]


def difficulty_of(value, structure, known=None, **settings):
    codec = ctpr.Codec.fit([known or value], structure, **settings)
    return difficulty(codec.scheme, flatten(codec.structure, value))


@pytest.mark.parametrize(
    "value", [[0] * 500, [{"id": n, "name": f"n{n}", "ok": True} for n in range(85)]]
)
def test_repeats_are_too_much_only_for_the_plain_binder(value):
    plain = difficulty_of(value, "json")
    assert plain.crowding > MOST_CROWDING
    assert plain.load < MOST_LOAD
    assert difficulty_of(value, "json", binder="scrambled").crowding == 0


def test_information_is_load():
    assert difficulty_of([f"w{n % 3000}" for n in range(9000)], "sequence").load > MOST_LOAD


def test_spelling_counts_toward_the_load():
    settings = {"known": ["a"], "open_vocabulary": True}
    assert difficulty_of(["b"], "sequence", **settings).load < MOST_LOAD
    assert difficulty_of(["b" * 9000], "sequence", **settings).load > MOST_LOAD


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


@pytest.mark.slow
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
