"""The format `top`, and what writing says of a value that it refuses."""

import io
import re
from pathlib import Path

import numpy as np
import pytest

import ctpr
from ctpr.errors import StructureError
from ctpr_plugins.trees import Tree
from ctpr_plugins.trees.top import Top

SAMPLE = Path(__file__).parents[2] / "fixtures" / "cases" / "square-brackets.txt"


def read(text):
    return list(ctpr.read(io.StringIO(text), "top"))


@pytest.mark.parametrize("structure", ["tree", "spans"])
def test_a_file_comes_back(cli, tmp_path, structure):
    assert read(SAMPLE.read_text())[1] == Tree("IN:STOP_KETTLE", ["stop", "it"])
    cli("encode", SAMPLE, "--format", "top", "--structure", structure, "-o", tmp_path / "s.npy")
    assert cli("decode", tmp_path / "s.npy").stdout == SAMPLE.read_text()


def test_trees_with_no_known_format_are_still_written_as_ptb(cli, tmp_path, codec, trees):
    np.save(tmp_path / "a.npy", codec.encode_batch(trees[1:2]))
    codec.save(tmp_path / "codec.json")
    done = cli("decode", tmp_path / "a.npy", "--codec", tmp_path / "codec.json")
    assert done.stdout == f"{trees[1]}\n"


def test_layout_and_other_columns():
    expected = [Tree("IN:A", ["(é)", Tree("SL:B"), "日本]"])] * 2
    tree = "[IN:A (é) [SL:B ] 日本] ]"
    assert read(f"\ufeff  {tree} \r\n\r\n{tree.replace(' ', chr(9))}") == expected
    table = f"\ndomain\tparse\nmusic\t{tree}\n7\tx [y\t{tree}\t{{}}\n"
    records = list(Top().read(io.StringIO(table)))
    assert [record.value for record in records] == expected
    assert [dict(record.not_stored) for record in records] == [
        {"headers": 1, "other columns": 1},
        {"other columns": 3},
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[IN:A [SL:B x]]", "the tree is never closed; each `]` needs a space"),
        ("[IN:A x ] ]", "']' follows the end"),
        ("[ IN:A x ]", "a label must follow"),
        ("no\ttree", "'no' stands outside"),
        pytest.param("[A " * 10_002, "", id="deep"),
        pytest.param("[A " + "x " * 100_000 + "]", "the tree has more nodes", id="wide"),
    ],
)
def test_a_bad_line_spoils_no_other(text, cause):
    lines = f"[IN:A x ]\n{text}\n[IN:B y ]\n"
    with pytest.raises(ctpr.InputError, match=re.escape(f"line 2: {cause}")):
        read(lines)
    assert len(list(ctpr.read(io.StringIO(lines), "top", skip_bad=True))) == 2


@pytest.mark.parametrize(
    "tree", [Tree("A", ["]"]), Tree("A", ["[x"]), Tree("A", ["x y"]), Tree("")]
)
def test_what_would_not_read_back_is_refused(tree):
    with pytest.raises(StructureError, match="value at index 0"):
        ctpr.write([tree], io.StringIO(), "top")
    ctpr.write([Top().nearest(tree)], stream := io.StringIO(), "top")
    assert [each.size for each in read(stream.getvalue())] == [tree.size]


def test_a_word_under_no_label_names_the_record_and_a_fix_that_works(tmp_path):
    trees, path = [Tree("A", ["x"]), Tree("", ["oh", Tree("B", ["y"])])], tmp_path / "a.mrg"
    with pytest.raises(StructureError, match=r"index 1: the word 'oh'.*a label.*ptb:strip_traces"):
        ctpr.write(trees, path)
    ctpr.write(trees, path, "ptb:strip_traces")
    assert list(ctpr.read(path, "ptb:strip_traces")) == trees


def test_an_error_in_making_the_values_blames_no_record():
    def values():
        yield Tree("A", ["x"])
        raise StructureError("mine")

    with pytest.raises(StructureError, match=r"^mine$"):
        ctpr.write(values(), io.StringIO(), "ptb")


@pytest.mark.parametrize("before", ["[x] hi", "[ x ] hi", "[IN:B hi ]", "[noise]\t[x] hi"])
def test_the_last_column_is_the_tree_whatever_the_first_starts_with(before):
    assert read(f"{before}\t[IN:A hi ]") == [Tree("IN:A", ["hi"])]


def test_a_piece_of_a_broken_tree_is_no_column():
    with pytest.raises(ctpr.InputError, match="never closed"):
        read("[IN:A x\t[SL:B y ]")
