import io
import logging

import networkx as nx
import penman
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from penman.models import amr

import ctpr
from ctpr.errors import StructureError
from ctpr_plugins.graphs.penman_format import Penman
from ctpr_plugins.graphs.penman_graphs import triples
from ctpr_plugins.graphs.structure import Graphs


@pytest.fixture
def cases(root):
    return root / "tests" / "fixtures" / "cases"


def records(text):
    return list(Penman().read(io.StringIO(text)))


def graph(text):
    [record] = records(text)
    return record.value


def decoded(value):
    """The text that a perfect decoding gives."""
    stream = io.StringIO()
    Penman().write([Graphs().build(list(Graphs().flatten(value)))], stream)
    return stream.getvalue()


def test_a_variable_in_brackets_refers_to_its_node(cases):
    [value] = ctpr.read(cases / "bracketed-reentrancy.amr")
    assert list(value) == ["a", "b", "g"]
    assert Graphs().equal(value, graph("(a / want-01 :ARG0 (b / boy) :ARG1 (g / go-02 :ARG0 b))"))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("(a :r (b) :s (c) :t (b / x))", "(a :r b :s (c) :t (b / x))"),
        ("(a :r (b / x) :s (b :polarity -))", "(a :r (b / x :polarity -) :s b)"),
        ("(a\xa0/\xa0x\n\u3000:mod\xa0y\xa0:r\xa0z)", "(a / x :mod y :r z)"),
    ],
)
def test_other_spellings_of_a_graph(text, plain):
    assert Graphs().equal(graph(text), graph(plain))


def test_special_spaces_are_kept_in_a_symbol(cases):
    path = cases / "nbsp-symbol.amr"
    [value] = ctpr.read(path)
    assert set(triples(value)) == set(penman.decode(path.read_text("utf-8")).triples)
    assert ":quant 10\xa0000" in decoded(value)
    assert graph('(a / "x\u2028y\x85")').nodes["a"] == {":instance": '"x\u2028y\x85"'}


def test_series_are_written_in_numeric_order(cases):
    [value] = ctpr.read(cases / "op10-order.amr")
    assert '/ name :op1 "a" :op2 "b" :op10 "j" :wiki' in " ".join(decoded(value).split())
    mixed = "(a / and :op1 (b / x) :op2 3 :op3 a :op10 4)"
    assert decoded(graph(mixed)).split() == mixed.split()


def test_umr_is_named(cases):
    with pytest.raises(ctpr.InputError, match=r"umr\.amr, line 3: this is UMR"):
        list(ctpr.read(cases / "umr.amr"))
    assert [list(x) for x in ctpr.read(cases / "umr.amr", skip_bad=True)] == [["s1f", "s1r"]]
    [error] = records("# document level annotation:\n(s1s0 / sentence)\n")
    assert "UMR" in str(error)


def test_what_is_left_out_is_counted():
    first, last = records("# one\n(a / x\xa0)\n\n(b / y) # two\n\n# three\n")
    assert first.not_stored == {"comments": 1, "special spaces beside symbols": 1}
    assert last.not_stored == {"comments": 2}
    [error] = records("# one\n(a / x y)\n")
    assert "also not stored: comments (1)" in str(error)


def test_gaps_are_told_once_with_their_place(cli, save, tmp_path, caplog):
    path = save("a.amr", "(g / good)\n\n(a / :mod~1 :r (b / x))\n")
    with caplog.at_level(logging.WARNING):
        report = cli("encode", path, "-o", tmp_path / "store").stderr
        written = cli("decode", tmp_path / "store").stdout
    assert report.count("a.amr, line 3: a `/` has no concept") == 1
    assert report.count("a.amr, line 3: the role ':mod' has no target") == 1
    assert "(a :mod :r (b / x))" in " ".join(written.split())
    assert not [record for record in caplog.records if record.name.startswith("penman")]


def test_a_node_is_no_concept():
    [error] = records("(a :instance (b / y))")
    assert "concept of 'a' is a node" in str(error)


ROLES = st.sampled_from([":r", ":r-of", ":r-of-of", ":", ":instance", ":instance-of", ":op2~1"])
ATOMS = st.sampled_from(["", "a", "b", "x~e.1", '""', '"(#"', "1\xa02", "\u3000"])


def nodes(targets):
    branches = st.lists(st.tuples(ROLES, targets).map(" ".join), max_size=3).map(" ".join)
    concepts = st.sampled_from(["", "", "/", "/ x", "/ a"])
    return st.builds("({} {} {})".format, st.sampled_from("abcde"), concepts, branches)


@settings(max_examples=100)
@given(nodes(ATOMS | nodes(ATOMS | nodes(ATOMS))))
def test_whatever_is_read_can_be_written(text):
    [record] = records(text)
    if isinstance(record, ctpr.InputError):
        assert "declared twice" in str(record) or "is a node" in str(record)
    else:
        assert triples(graph(decoded(record.value))) == triples(record.value)


AMR = """# ::snt with a ( in a comment
(w / want-01 :polarity - :mod 1 :mod 2
   :ARG0 (b / boy :ARG0-of (s / sing-01 :ARG1 w) :name "a (b) #")
   :ARG1 (g / group :consist-of (p / C#~e.2) :ARG0 b :part (x)))
"""


@pytest.mark.parametrize("model", [None, amr.model])
def test_penman_keeps_the_top_and_the_triples(cli, save, tmp_path, model):
    report = cli("encode", save("a.amr", AMR), "-o", tmp_path / "store").stderr
    assert "alignments (1), comments (1)" in report
    before, after = (
        penman.decode(text, model) for text in (AMR, cli("decode", tmp_path / "store").stdout)
    )
    assert after.top == before.top
    assert sorted(after.triples, key=str) == sorted(before.triples, key=str)


def test_penman_edges_point_forward(save):
    [graph] = ctpr.read(save("a.amr", AMR))
    assert {("s", "b", ":ARG0"), ("g", "p", ":consist-of")} <= set(graph.edges(data="role"))


def test_a_graph_built_by_hand_is_laid_out(tmp_path):
    graph = nx.DiGraph([("a", "b", {"role": ":ARG0"}), ("c", "b", {"role": ":ARG1"})], top="a")
    ctpr.write([graph], tmp_path / "a.amr")
    assert (tmp_path / "a.amr").read_text().split() == ["(a", ":ARG0", "(b", ":ARG1-of", "(c)))"]
    graph.add_node("apart")
    with pytest.raises(StructureError, match="connected"):
        ctpr.write([graph], tmp_path / "a.amr")


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ("(a / x :mod (a / y))", "line 2: .*declared twice"),
        ("(a / x\n  :mod (b / y)", "line 2: .*never closed"),
        ("(a / x))", "line 2: .*too many"),
        ("(a / x\n  y z)", "line 3"),
        ("()", "line 2: .*no variable"),
        ('(a :r\n  ("b" / x))', "line 3: .*no variable"),
        ("(a :r b\n  / x)", "line 3: expected a role"),
        ("(a / x\n  (b / y))", "line 3: expected a role"),
        ("(a / x :r\n  ~y)", "line 3: expected a role"),
    ],
)
def test_bad_penman(save, bad, message):
    path = save("a.amr", f"(g / good)\n{bad}\n\n(g / good)\n")
    with pytest.raises(ctpr.InputError, match=message):
        list(ctpr.read(path))
    assert len(list(ctpr.read(path, skip_bad=True))) == 2


def test_deep_penman(save, monkeypatch):
    monkeypatch.delattr("sys.setrecursionlimit")  # not even for a moment, as threads share it
    path = save("a.amr", "".join(f"(v{i} / c :r " for i in range(1500)) + "1" + ")" * 1500)
    ctpr.write(list(ctpr.read(path)), path)
    assert [len(graph) for graph in ctpr.read(path)] == [1500]


def test_penman_is_laid_out_as_the_library_does(save):
    path = save("a.amr", AMR)
    ctpr.write(list(ctpr.read(path)), path)
    text = path.read_text("utf-8")
    assert text == "".join(penman.format(t, indent=4) + "\n\n" for t in penman.iterparse(text))


def test_penman_counts_alignments():
    text = '(a / x~e.1 :r~2 (b :name "p~q"~3 :url "u~v") :s b~4)'
    [record] = Penman().read(io.StringIO(text))
    assert record.not_stored == {"alignments": 4}
    assert record.value.nodes["b"] == {":instance": None, ":name": '"p~q"', ":url": '"u~v"'}
    assert list(record.value.edges(data="role")) == [("a", "b", ":r"), ("a", "b", ":s")]
