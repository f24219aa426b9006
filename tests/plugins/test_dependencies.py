import json

import conllu
import pytest

import ctpr


def sentence(*words):
    return (
        "".join(
            f"{id}\t{form}\tlemma\tX\t_\tA=b=c\t{head}\tdep\t_\t_\n" for id, form, head in words
        )
        + "\n"
    )


ODD = "# no equals sign\n" + sentence(
    (1, "_", 3),
    ("2-3", "ab", "_"),
    (2, "#", 4),
    (3, "10 000", 0),
    (4, "a  b", 0),
    ("4.1", "gap", "_"),
)


def through(cli, save, tmp_path, *options):
    cli("encode", save("a.conllu", ODD), "-o", tmp_path / "store", *options)
    return cli("decode", tmp_path / "store").stdout


def test_words_heads_and_forms_come_back(cli, save, tmp_path):
    rows = [line.split("\t") for line in through(cli, save, tmp_path).strip().split("\n")]
    assert [(r[0], r[1], r[6]) for r in rows] == [
        ("1", "_", "3"),
        ("2", "#", "4"),
        ("3", "10 000", "0"),
        ("4", "a  b", "0"),
    ]
    assert {(r[2], r[3], r[7]) for r in rows} == {("_", "X", "dep")}


def test_the_report_says_what_was_not_stored(cli, save):
    report = json.loads(
        cli("roundtrip", save("a.conllu", ODD), "--json", "--format", "conllu:columns=LEMMA").stdout
    )
    assert report["not_stored"] == {
        "FEATS values": 4,
        "comments": 1,
        "empty nodes": 1,
        "multiword tokens": 1,
    }


def test_everything_can_be_kept(cli, save, tmp_path):
    assert through(cli, save, tmp_path, "--format", "conllu:columns=all") == ODD.split("\n", 1)[1]


def test_the_librarys_own_sentences():
    [parsed] = conllu.parse("1\ta\ta\tX\tY\tA=b\t0\troot\t0:root\tSpaceAfter=No\n\n")
    codec = ctpr.Codec.fit([parsed], "dependency")
    assert codec.decode(codec.encode(parsed)).value == parsed


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (sentence((1, "a", 2), (2, "b", 1)), "line 3: .*cycle"),
        (sentence((1, "a", 0), (2, "b", 2)), "line 4: .*cycle"),
        (sentence((1, "a", 0), (2, "b", 3)), "line 4: the head '3'"),
        (sentence((1, "a", -1)), "line 3: the head '-1'"),
        (sentence((1, "a", 0), (1, "b", 0)), "line 4: .*blank line"),
        (sentence((1, "a", 0), ("x", "b", 0)), "line 4: the id 'x'"),
        ("1\ta\tb\n\n", "line 3: .*10 columns.* has 3"),
    ],
)
def test_bad_sentences(save, bad, message):
    good = sentence((1, "ok", 0))
    path = save("a.conllu", good + bad + good)
    with pytest.raises(ctpr.InputError, match=message):
        list(ctpr.read(path))
    assert len(list(ctpr.read(path, skip_bad=True))) == 2
