"""`ctpr decode --words` takes a file of any format that has words."""

import numpy as np
import pytest

import ctpr


def conllu(*rows):
    return "".join("{}\t{}\t_\t{}\t_\t_\t{}\t{}\t_\t_\n".format(*row) for row in rows) + "\n"


SPACED = conllu((1, "Học sinh", "NOUN", 2, "nsubj"), (2, "đọc", "VERB", 0, "root"))
CONTRACTED = conllu(
    (1, "Vive", "VERB", 0, "root"),
    ("2-3", "du", "_", "_", "_"),
    (2, "de", "ADP", 4, "case"),
    (3, "le", "DET", 4, "det"),
    (4, "pain", "NOUN", 1, "obl"),
)
TRACED = "(S (NP (-NONE- *)) (VP (V Go) (ADV home)))\n"


def ids_and_forms(path):
    parses = ctpr.read(path, "conllu:columns=all")
    return [[(token["id"], token["form"]) for token in parse] for parse in parses]


@pytest.mark.parametrize(
    "options", [[], ["--structure", "arcs"], ["--format", "conllu:columns=all"]]
)
def test_spaced_words_and_multiword_tokens_are_written_back(cli, save, tmp_path, options):
    gold, array, out = save("gold.conllu", SPACED + CONTRACTED), tmp_path / "a.npy", save("o", "")
    cli("encode", gold, *options, "--filler-dim", 32, "--role-dim", 64, "-o", array)
    assert cli("decode", array, "--words", gold).stdout == SPACED + CONTRACTED

    np.save(array, np.load(array)[::-1])  # wrong predictions
    cli("decode", array, "--words", gold, "--effort", 0.003, "-o", out, status=1)
    assert ids_and_forms(out) == ids_and_forms(gold)
    for parse in ctpr.read(out, "conllu"):
        heads = [token["head"] for token in parse]
        assert (heads.count(0), heads.count(None)) == (1, 0)


def test_the_file_is_read_as_the_store_was(cli, save, tmp_path):
    gold, store, array = save("gold/a.MRG", TRACED), tmp_path / "s", tmp_path / "bare.npy"
    cli("encode", gold, "--format", "ptb:strip_traces", "-o", store)
    np.save(array, ctpr.Store(store)[:])
    ctpr.Store(store).codec.save(codec := tmp_path / "codec.json")
    expected = cli("decode", store).stdout
    for tensors in (
        [store],
        [array, "--codec", store],
        [array, "--codec", codec, "--format", "ptb:strip_traces"],
    ):
        assert cli("decode", *tensors, "--words", gold).stdout == expected
    assert cli("decode", store, "--words", gold.parent).stdout == expected
    piped = ["--words", "-", "--words-format", "ptb:strip_traces"]
    assert cli("decode", store, *piped, input=TRACED).stdout == expected
    cli("decode", store, "--words", gold.parent, "-o", gold, status=2)
    assert gold.read_text() == TRACED


@pytest.mark.parametrize("labeler", ["from-left", "from-right"])
def test_the_format_need_not_be_the_stores(cli, save, tmp_path, labeler):
    values = [["Go", "home"], ["10 000", 5]]
    codec = ctpr.Codec.fit(values, "sequence", 16, 32, labeler=labeler)
    one, both = (ctpr.Store.create(tmp_path / f"{n}.npy", codec, values[:n]).path for n in (1, 2))
    assert cli("decode", one, "--words", save("w.mrg", "(S (V Go) home)")).stdout == "Go home\n"
    lists = save("w.jsonl", '["Go", "home"]\n["10 000", 5]\n')
    cli("decode", both, "--words", lists, "-o", tmp_path / "out.jsonl")
    assert list(ctpr.read(tmp_path / "out.jsonl")) == values


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("w.mrg", "(S a)\n", "tensors: 12; ptb records: 1"),
        ("w.conllu", SPACED + "1\ta\n", "w.conllu, line 4: "),
        ("w.amr", "(r / rain)\n", "w.amr, line 1: it has no words"),
    ],
)
def test_an_unfit_file_is_refused(cli, save, store, name, text, cause):
    result = cli("decode", store, "--words", save(name, text), status=2)
    assert cause in result.stderr
    assert not result.stdout
