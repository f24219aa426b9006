"""`ctpr decode` writes one valid record for each tensor."""

import gzip
import pickle

import numpy as np
import pytest

import ctpr
from ctpr.decoding.results import Result
from ctpr.errors import StructureError
from ctpr.io.word_lists import read_word_lists
from ctpr.jobs.substitutes import Substitutes
from ctpr_plugins.sequences.tokens import Tokens

pytestmark = pytest.mark.slow

AMR = '(w / want-01 :ARG0 (b / boy :name "A b") :ARG1 (g / go-02 :polarity - :ARG0 b))\n'
CONLLU = "".join(
    f"{n}\t{form}\t_\t{tag}\t_\t_\t{head}\tdep\t_\t_\n"
    for n, (form, tag, head) in enumerate(
        [("It", "PRON", 2), ("is", "AUX", 0), (".", "PUNCT", 2)], 1
    )
)
SAMPLES = {
    "penman": AMR,
    "conllu": CONLLU,
    "ptb": "(S (NP (D the) (N cat)) (VP sat))\n",
    "tokens": "the cat sat\n",
    "jsonl": '{"a": [1, null]}\n',
}


def damaged_store(save, tmp_path, source):
    """Eight tensors, from a zero one to pure noise."""
    [value] = ctpr.read(save("sample", SAMPLES[source]), source)
    structure = {"penman": "graph", "conllu": "dependency", "ptb": "tree", "tokens": "sequence"}
    codec = ctpr.Codec.fit([value], structure.get(source, "json"), 8, 12)
    path = ctpr.Store.create(tmp_path / "a.npy", codec, [value] * 8, format=source).path
    tensors = np.load(path)
    tensors += np.random.default_rng(0).normal(size=tensors.shape) * np.arange(8)[:, None, None] / 4
    tensors[0] = 0
    np.save(path, tensors)
    return path


@pytest.mark.parametrize(
    ("source", "target"),
    [*((name, name) for name in SAMPLES), ("penman", "graphml"), ("penman", "node-link")],
)
def test_damaged_tensors_give_a_record_each(cli, save, tmp_path, source, target):
    path, out = damaged_store(save, tmp_path, source), tmp_path / "out"
    cli("decode", path, "-o", out, "--format", target, "--effort", 0.003, status=1)
    assert len(list(ctpr.read(out, target))) == 8


class Picky:
    """An outside format, with no `nearest`."""

    name, suffixes, structure = "picky", (), "sequence"
    read = Tokens().read

    def __init__(self, accepts):
        self.accepts = accepts

    def write(self, values, stream):
        if not all(map(self.accepts, values)):
            raise StructureError("no")
        Tokens().write(values, stream)


@pytest.mark.parametrize("has_value", [True, False])
def test_last_resorts(has_value):
    value = ["a", "b", "c"]
    codec = ctpr.Codec.fit([value], "sequence")
    result = Result(value if has_value else None, False, 1, tuple(codec.structure.flatten(value)))

    def chosen(accepts):
        return Substitutes(codec, Picky(accepts)).choose(result)

    assert chosen(lambda v: True) == (value, "")
    assert chosen(lambda v: "c" not in v) == (["a", "b"], "its first part")
    assert chosen(lambda v: v == ["c", "c"]) == (["c", "c"], "a placeholder")
    with pytest.raises(StructureError, match="found no sequence that picky can hold"):
        chosen(lambda v: False)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("w.txt", "\ufeffé  b\r\n\r\n10\xa0000\r\n\r\n", None),
        ("w.TXT.GZ", gzip.compress("é\tb\n10\xa0000".encode()), None),
        ("w.txt", "é b\n10\xa0000\n".encode("utf-16"), "utf-16"),
    ],
    ids=["windows", "gzip", "utf-16"],
)
def test_files_of_words(save, name, content, encoding):
    assert read_word_lists(save(name, content), 2, encoding) == [["é", "b"], ["10\xa0000"]]


def test_a_blank_line_may_be_an_empty_sequence(save):
    assert read_word_lists(save("w", "a\n\nb\n\n"), 3) == [["a"], [], ["b"]]


@pytest.mark.parametrize("lines", [7, 9])
def test_a_wrong_count_of_lines_is_refused(cli, save, tmp_path, lines):
    path = damaged_store(save, tmp_path, "tokens")
    result = cli("decode", path, "--words", save("w", "a\n" * lines), status=2)
    assert f"tensors: 8; lines: {lines}" in " ".join(result.stderr.split())
    assert not result.stdout
    with pytest.raises(ctpr.CtprError, match=f"lists: {lines}"):
        ctpr.Store(path).decode(words=[["a"]] * lines)


@pytest.mark.parametrize("options", [[], pytest.param(["--workers", 1], marks=pytest.mark.slow)])
def test_parses_are_trees_over_the_known_words(cli, save, tmp_path, options):
    path, out = damaged_store(save, tmp_path, "conllu"), tmp_path / "out.conllu"
    words = [["It", f"new{index}", "upos=X", "."][: 2 + index % 3] for index in range(8)]
    known = save("w", "".join(" ".join(line) + "\n" for line in words))
    cli("decode", path, "-o", out, "--words", known, "--effort", 0.003, *options, status=1)
    parses = list(ctpr.read(out))
    assert [[token["form"] for token in parse] for parse in parses] == words
    for parse in parses:
        heads = [token["head"] for token in parse]
        assert (heads.count(0), heads.count(None)) == (1, 0)


@pytest.mark.parametrize("labeler", ["from-left", "from-right"])
def test_no_words_are_the_empty_sequence(cli, save, tmp_path, labeler):
    codec = ctpr.Codec.fit([["a", "b"]], "sequence", 16, 32, labeler=labeler)
    store = ctpr.Store.create(tmp_path / "s.npy", codec, [["a"], ["b"], []])
    results = list(store.decode(words=[["a"], [], []]))
    assert [(each.value, each.verified) for each in results] == [
        (["a"], True),
        ([], False),
        ([], True),
    ]
    assert [each.value for each in codec.alternatives(store[0], 3, words=[])] == [[]]
    assert cli("decode", store.path, "--words", save("w", "a\n\n\n"), status=1).stdout == "a\n\n\n"


@pytest.mark.parametrize(
    ("structure", "format", "text"),
    [
        ("spans", "ptb", "(S a)\n"),
        ("arcs", "conllu", "1\ta\t_\tX\t_\t_\t0\troot\t_\t_\n\n"),
        ("dependency", "conllu", "1\ta\t_\tX\t_\t_\t0\troot\t_\t_\n\n"),
    ],
)
def test_words_that_fit_no_value_are_named(cli, save, tmp_path, structure, format, text):
    values = list(ctpr.read(save("in", 3 * text), format))
    store = ctpr.Store.create(tmp_path / "s.npy", ctpr.Codec.fit(values, structure, 16, 32), values)
    words = save("w", "a\n\na\n")
    assert f"{words}, line 2: no " in cli("decode", store.path, "--words", words, status=2).stderr
    with pytest.raises(StructureError, match=r"^tensor 1: no "):
        list(store.decode(words=[["a"], [], ["a"]]))
    as_a_worker_gets_them = pickle.loads(pickle.dumps(read_word_lists(words, 3)[1:]))
    with pytest.raises(ctpr.InputError, match="line 2: no "):
        store.codec.decode_batch(store[1:], words=as_a_worker_gets_them)
