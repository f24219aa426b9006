"""Treebanks and token files as they are found: nothing is lost unsaid, and all can be written."""

import io
from collections import Counter
from pathlib import Path

import conllu
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import ctpr
from ctpr.errors import StructureError
from ctpr.kit import Record
from ctpr.plugin.registry import resolve
from ctpr_plugins.trees import Tree

CASES = Path(__file__).parents[2] / "fixtures" / "cases"
RAIN = "1\train\t_\tNOUN\t_\t_\t0\troot\t_\t_\n\n"


def read(text, format):
    """The values, all that was counted, and the errors."""
    items = list(resolve("format", format).read(io.StringIO(text)))
    records = [item for item in items if isinstance(item, Record)]
    counts = sum((Counter(r.not_stored) + Counter(r.notes) for r in records), Counter())
    errors = [str(item) for item in items if not isinstance(item, Record)]
    return [record.value for record in records], counts, errors


def written(values, format):
    stream = io.StringIO()
    resolve("format", format).write(values, stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "output", "said"),
    [
        (
            "sgml-tags.mrg",
            "(IP (NP (NN 雨)) (VP (VV 停) (AS 了)))\n(IP (VP (VV 走)))\n",
            "not stored: SGML tags (9)",
        ),
        ("numbered.mrg", "(NP (NN rain))\n(VP (VB go))\n", "not stored: tree numbers and ids (2)"),
        (
            "corpussearch-comments.psd",
            "( (IP (NP (N rain)) (VBP falls)) (ID T,1))\n",
            "not stored: comments (6)",
        ),
        (
            "raw-brackets.mrg",
            "(S (NP (NN rain) (-LRB- () (NN wet) (-RRB- ))) (VP (VBZ falls)))\n",
            None,
        ),
        ("ideographic-space.mrg", "(IP (NN 雨) (PU \u3000) (NR 山\u3000川))\n", None),
        (
            "plus.conllu",
            "1\train\t_\tNOUN\t_\t_\t2\tnsubj\t_\t_\n2\tfalls\t_\tVERB\t_\t_\t0\troot\t_\t_\n\n",
            "not stored: comments (1)",
        ),
        ("space-form.conllu", None, None),
        ("misc-nbsp.conllu", None, None),
        ("empty-misc.conllu", RAIN, None),
        (
            "eight-columns.conllu",
            "1\train\t_\tN\tNN\t_\t2\tSBJ\t_\t_\n2\tfalls\t_\tV\tVBZ\t_\t0\tROOT\t_\t_\n\n",
            None,
        ),
    ],
)
def test_a_case_goes_through_a_store(cli, tmp_path, name, output, said):
    format = "conllu:columns=all" if name.endswith("conllu") else "ptb"
    told = cli("encode", CASES / name, "-o", tmp_path / "a.npy", "--format", format).stderr
    assert said in told if said else "not stored" not in told
    expected = output or (CASES / name).read_text(encoding="utf-8")
    assert cli("decode", tmp_path / "a.npy").stdout == expected


@pytest.mark.parametrize(
    ("text", "words", "counts"),
    [
        ("(A a)\n# one\n  /* :) */\n", [["a"]], {"comments": 2}),
        ("/* ( */\n/~*\n(B b\n*~/\n(A\na)", [["a"]], {"comments": 4}),
        ("<S ID=1>(A\n a)</S>", [["a"]], {"SGML tags": 2}),
        ("s1\t(A\n  a)\n2. (B b)", [["a"], ["b"]], {"tree numbers and ids": 2}),
        ("(A\n<unk>\n/*\n1 (B b))", [["<unk>", "/*", "1", "b"]], {}),
        ("(S\n\u3000\u3000(A a)\n \u3000(B b)\n \u3000)", [["a", "b"]], {}),
        ("(S (A a\u2009b) (B \xa0))", [["a\u2009b", "\xa0"]], {}),
        ("(S (A () a) (B () b))", [["a", "b"]], {}),
    ],
)
def test_what_stands_around_trees(text, words, counts):
    trees, counted, errors = read(text, "ptb")
    assert ([tree.words() for tree in trees], counted, errors) == (words, counts, [])


def test_a_space_that_may_have_been_text_is_noted():
    [tree], counts, _ = read("( S\u3000(A a\u3000))", "ptb")
    assert tree == Tree("S", [Tree("A", ["a"])])
    assert [count for note, count in counts.items() if "unusual spaces" in note] == [2]


def test_comments_after_a_bad_tree_are_still_comments():
    text = "(S (A a)\n(B b)\n</S>\n/~*\n(not a tree)\n*~/\n(C c)\n"
    trees, counts, errors = read(text, "ptb")
    assert list(map(str, trees)) == ["(B b)", "(C c)"]
    assert (counts, len(errors)) == ({"SGML tags": 1, "comments": 3}, 1)


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("ptb", "(A a)\n/*\n(B b)\n", "line 2: the comment that opens here is never closed"),
        ("ptb", "(S (PU () (A a))", "as -LRB- or -RRB-"),
        ("ptb", "(S (PU () (A a) (PU )))", "line 1: some brackets in this tree may be words"),
        ("ptb", "# one\n(())\n# two\n", "also not stored: comments (2)"),
        ("conllu", "# one\n1\tbad\n", "also not stored: comments (1)"),
        ("conllu", "# global.columns = ID FORM\n" + RAIN, "line 2: `# global.columns` names 2"),
        ("conllu", "# global.columns = FORM FORM\na\tb\n", "line 2: `# global.columns` names a"),
    ],
)
def test_errors_name_their_cause(format, text, message):
    [error] = read(text, format)[2]
    assert message in error


def test_what_follows_the_last_record_is_counted():
    assert read(RAIN + "# the end\n", "conllu")[1] == {"comments": 1}
    assert read("\na\n\n", "tokens:skip_blank")[:2] == ([["a"]], {"blank lines": 2})


def test_a_record_comes_before_a_later_fault_in_the_file(save):
    sentences = ctpr.read(save("a.conllu", RAIN + "\0"))
    assert next(sentences)[0]["form"] == "rain"
    with pytest.raises(ctpr.InputError, match="NUL"):
        next(sentences)


def test_plus_columns_in_any_order(save):
    header = "#global.columns = FORM HEAD PARSEME:MWE UPOS DEPREL\n"
    text = header + "rain\t0\t1:VID\tNOUN\troot\n\nrain\t0\t_\tNOUN\troot\n"
    sentences, counts, _ = read(text, "conllu:columns=all")
    assert written(sentences, "conllu") == RAIN * 2
    assert counts == {"comments": 1, "PARSEME:MWE values": 1}
    assert list(ctpr.read(save("a.conllup", text))) == sentences


def test_the_librarys_comments_cannot_spoil_the_output():
    [sentence] = conllu.parse((CASES / "plus.conllu").read_text())
    [back], _, _ = read(written([sentence], "conllu"), "conllu")
    assert [(word["upos"], word["head"]) for word in back] == [("NOUN", 2), ("VERB", 0)]
    sentence.metadata["text"] = "rain\nfalls"
    with pytest.raises(StructureError, match="one line"):
        written([sentence], "conllu")


def assert_can_be_written(text, format):
    values = read(text, format)[0]
    assert read(written(values, format), format)[0] == values


@given(st.lists(st.sampled_from([*"(()) a\n\\\u3000\xa0", "(A ", "(-NONE- *)"])).map("".join))
@example("(UH oh) (NN rain)")
@example("(-NONE- *) (-NONE- *)")
@example("(-NONE- *) a b")
@example(" NN\xa0rain")
def test_any_tree_that_is_read_can_be_written(inside):
    for format in ("ptb", "ptb:escapes", "ptb:strip_traces", "ptb:strip_traces:tags_as_words"):
        trees = read(f"({inside})", format)[0]
        text = written(trees, format)
        if "tags_as_words" not in format:
            assert read(text, format)[0] == trees


def test_tags_under_an_unlabelled_root_read_back():
    assert_can_be_written("( (UH oh) (NP (NN rain)))", "ptb:tags_as_words")


@given(st.lists(st.text(" \xa0\u3000\u2028_=|a#", max_size=3), min_size=8, max_size=8))
def test_any_fields_that_are_read_can_be_written(fields):
    line = "\t".join(["1", *fields[:5], "0", *fields[5:]])
    [sentence], _, _ = read(line, "conllu:columns=all")
    assert sentence[0]["form"] == (fields[0] or "_")
    assert_can_be_written(line, "conllu:columns=all")


@given(st.text(" \t\n\f\xa0\ufeff\u2028a"))
@example(" \ufeffa")
def test_any_tokens_that_are_read_can_be_written(text):
    assert_can_be_written(text, "tokens")


@pytest.mark.parametrize("format", ["ptb", "ptb:escapes"])
def test_raw_brackets_are_words(format):
    text = "(S (-LRB- () (NN a) (-RRB- )))\n(S (LS 1) (-RRB- )))\n(S\n (-LRB- ())\n"
    trees, counts, errors = read(text, format)
    assert [tree.words() for tree in trees] == [["(", "a", ")"], ["1", ")"], ["("]]
    assert not counts and not errors and read(written(trees, format), format)[0] == trees


@pytest.mark.parametrize("format", ["ptb", "ptb:escapes"])
@pytest.mark.parametrize("tags", [("-LRB-", "-RRB-"), ("A", "B")])
def test_empty_constituents_do_not_read_back_as_raw_brackets(format, tags):
    tree = Tree("S", [Tree(tags[0], [Tree(""), "a"]), Tree(tags[1])])
    assert read(written([tree], format), format)[0] == [tree]
