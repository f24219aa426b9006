"""Real corpora, from the folder that CTPR_DATA names. The benchmark runs them in full."""

import json
import random

import attrs
import conllu
import penman
import pytest

import ctpr
from ctpr.jobs.roundtrip import roundtrip
from ctpr.plugin.registry import resolve
from ctpr_plugins.trees import Tree


def test_masc(data):
    trees = list(ctpr.read(data / "masc"))
    sizes = [tree.size for tree in trees]
    codec = ctpr.Codec.fit(trees)
    assert (len(trees), sum(sizes), len(codec.vocabulary)) == (35_841, 1_758_494, 39_620)

    def sample(low, high, count):
        return random.Random(0).sample(
            [t for t, n in zip(trees, sizes, strict=True) if low <= n <= high], count
        )

    def misses(values, **changes):
        outcomes = roundtrip(ctpr.Codec(attrs.evolve(codec.scheme, **changes)), values)
        return sum(not (outcome.exact and outcome.verified) for outcome in outcomes)

    assert sum(o.f1 for o in roundtrip(codec, sample(1, 149, 300), "breadth-first")) >= 0.99 * 300
    assert misses(sample(1, 149, 1000) + sample(150, 300, 150)) == 0
    assert misses(sample(125, 149, 25), filler_dim=8, role_dim=128) == 0
    assert misses([Tree("S", sample(100, 100, 10))], binder=resolve("binder", "scrambled")) == 0


def test_odd_copies_of_masc(data, save):
    odd = data / "masc-odd/117CWL009.mrg"
    plain = save("plain.mrg", odd.read_text(encoding="utf-8").replace("\xa0", " "))
    assert plain.read_bytes() != odd.read_bytes()
    assert list(ctpr.read(odd)) == list(ctpr.read(plain)) != []
    with pytest.raises(ctpr.InputError, match=r"ch5\.mrg, line 297"):
        list(ctpr.read(data / "masc-odd/ch5.mrg"))
    kept = list(ctpr.read(data / "masc-odd/ch5.mrg", skip_bad=True))
    assert len(kept) == len(list(ctpr.read(data / "masc/ch5.mrg"))) - 1


def test_unseen_words_in_masc(data):
    files = sorted((data / "masc").iterdir())
    codec = ctpr.Codec.fit(ctpr.read(files[: len(files) // 2]), open_vocabulary=True)
    later = [tree for tree in ctpr.read(files[len(files) // 2 :: 12]) if tree.size < 100][::3]
    assert sum(outcome.exact for outcome in roundtrip(codec, later)) >= 0.99 * len(later) > 100


def through(path, tmp_path, structure):
    """The text before and after, with no store, to be light on disk."""
    values = list(ctpr.read(path))
    codec = ctpr.Codec.fit(values, structure)
    results = list(codec.decode_stream(map(codec.encode, values)))
    assert all(result.verified for result in results)
    ctpr.write([result.value for result in results], tmp_path / path.name)
    return [each.read_text(encoding="utf-8") for each in (path, tmp_path / path.name)]


def test_universal_dependencies(data, tmp_path):
    before, after = (
        [
            [(t["form"], t["upos"], t["head"], t["deprel"]) for t in s if isinstance(t["id"], int)]
            for s in conllu.parse(text)
        ]
        for text in through(data / "ud/en_ewt-ud-dev.conllu", tmp_path, "dependency")
    )
    assert (after, len(after)) == (before, 2001)


def test_amr(data, tmp_path):
    before, after = (
        [(graph.top, sorted(graph.triples)) for graph in penman.loads(text)]
        for text in through(data / "amr/little-prince-3.0.amr", tmp_path, "graph")
    )
    assert (after, len(after)) == (before, 1562)


@pytest.mark.parametrize("glove", [False, True])
def test_reuters(cli, data, glove):
    options = ["--vectors", data / "glove/glove.6B.50d.subset.txt"] * glove
    report = json.loads(
        cli("roundtrip", data / "reuters", "--format", "tokens", "--json", *options).stdout
    )
    assert (report["exact"], report["filler_dim"]) == (4960, 50 if glove else 150)
