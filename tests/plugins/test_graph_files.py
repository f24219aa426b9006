"""GraphML and node-link files as other programs write them."""

import io
import json
import re
import tracemalloc
from pathlib import Path

import networkx as nx
import pytest

import ctpr
from ctpr.errors import InputError, StructureError
from ctpr_plugins.graphs import GraphML, Graphs, NodeLink

CASES = Path(__file__).parents[1] / "fixtures" / "cases"
MARKUP = "data in XML markup (but for yEd's labels, places and shapes)"


def xml(body, keys="", doctype=""):
    return f'{doctype}<graphml>{keys}\n<graph edgedefault="directed">{body}</graph></graphml>'


def written(*graphs, format=None):
    stream = io.StringIO()
    (format or GraphML()).write(graphs, stream)
    return stream.getvalue()


def record(text, format=None):
    """The one record, having checked that it is written so as to read back the same."""
    format = format or GraphML()
    [found] = format.read(io.StringIO(text))
    if isinstance(found, InputError):
        raise found
    [back] = format.read(io.StringIO(written(found.value, format=format)))
    assert Graphs().equal(back.value, found.value)
    assert not back.not_stored
    return found


def case(name):
    return record((CASES / f"{name}.graphml").read_text("utf-8"))


def test_values_in_files_from_the_field():
    yed = case("yed-empty-label").value
    assert dict(yed.nodes(data="label")) == {"a": "A", "b": ""}
    assert list(yed.edges) == [("a", "b")]
    assert case("graph-id-int").value.graph == {"id": 7}
    assert case("default-lost").value.graph["node_default"] == {"t": True, "colour": "yellow"}
    assert case("default-empty").value.graph["node_default"] == {"note": ""}
    assert case("key-no-name").value.nodes["a"] == {"weight": "3"}
    assert case("padded-boolean").value.nodes["a"]["lit"] is True


def test_a_default_for_all():
    keys = '<key id="w" attr.type="int"><default> 1 </default></key>'
    expected = {"w": 1, "node_default": {"w": 1}, "edge_default": {"w": 1}}
    assert record(xml("", keys)).value.graph == expected


def test_groups_and_descriptions_are_counted():
    group = case("yed-group")
    assert list(group.value) == ["n0", "n0::n0", "n1"]
    assert group.not_stored["nested graphs (their nodes and edges are kept)"] == 1
    assert group.not_stored[MARKUP] == 3
    assert case("desc").not_stored == {"descriptions": 1, "graph ids": 1}


@pytest.mark.parametrize(
    ("body", "head", "kind"),
    [
        ('<data key="k">hello <b>world</b></data>', "", MARKUP),
        ("", '<data key="k">x</data>', "data on the document"),
        ('<data key="k">x</data><data key="k">y</data>', "", "repeated attributes"),
        ('<node id="a"/><node id="a"/>', "", "repeated nodes"),
        ('<node id="a">x</node>', "", "text outside <data>"),
        ('<edge source="a" target="a" sourceport="p"/>', "", "other XML attributes"),
        ('<edge id="e" source="a" target="a"/>' * 2, "", "edge ids"),
        ('<node id="a"><port name="p"/></node>', "", "ports"),
        ("<locator/>", "", "other XML elements"),
        ("<!-- x -->", "", "comments"),
    ],
)
def test_what_is_left_out_is_counted(body, head, kind):
    assert record(xml(body, '<key id="k"/>' + head)).not_stored == {kind: 1}


def test_the_declared_encoding(cli, save, tmp_path):
    path = CASES / "declared-latin1.graphml"
    assert list(*ctpr.read(path)) == ["café"]
    assert list(*ctpr.read(path, encoding="cp1251")) == ["cafй"]
    assert list(record(path.read_text("latin-1")).value) == ["café"]
    cli("encode", path, "-o", tmp_path / "store")
    assert list(nx.parse_graphml(cli("decode", tmp_path / "store").stdout)) == ["café"]
    for name in ("shift_jis", "unheard-of"):
        with pytest.raises(InputError, match="--encoding"):
            list(ctpr.read(save("a.graphml", f'<?xml version="1.0" encoding="{name}"?>{xml("")}')))


@pytest.mark.parametrize("true", ["true", "1"])
def test_mixed_edges(true):
    text = (CASES / "mixed-edges.graphml").read_text("utf-8").replace("true", true)
    with pytest.raises(InputError, match=r"line 5: .*mix directed and undirected"):
        record(text)
    assert record(text.replace('<edge source="a" target="b"/>', "")).value.is_directed()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("<node/>", "no id"),
        ('<edge source="a"/>', "no target"),
        ("<hyperedge/>", "hyperedge"),
        ('<data key="k">x</data>', "type int"),
    ],
)
def test_faults_have_a_line(body, message):
    with pytest.raises(InputError, match=f"line 4: .*{message}"):
        record("\n\n" + xml(body, '<key id="k" attr.type="int"/>'))


def test_output_keeps_to_the_schema():
    assert '<edge id="e7" source="a" target="b" />' in written(case("edge-id").value)
    multi = nx.MultiDiGraph(lit=True, far=float("inf"), text=" a\r\n")
    for ends in ("ab", "ba"):
        multi.add_edges_from([(*ends, key, {}) for key in (0, 1, "k", "007", ends)])
    simple = nx.DiGraph([("a", "b", {"id": "e"}), ("b", "a", {"id": "e"})])
    for graph, ids in [(multi, ["ab", "ba"]), (simple, [])]:
        assert re.findall('<edge id="(.*?)"', written(graph)) == ids
        assert Graphs().equal(record(written(graph)).value, graph)
    assert ">true<" in written(multi)


def test_graphs_in_one_file_share_their_defaults():
    red, blue = (nx.Graph(node_default={"colour": colour}) for colour in ("red", "blue"))
    assert [r.value.graph for r in GraphML().read(io.StringIO(written(red, red)))] == [
        red.graph
    ] * 2
    for other in (blue, nx.Graph()):
        with pytest.raises(StructureError, match="node_default"):
            written(red, other)


@pytest.mark.parametrize("place", ['<node id="{}"/>', "<desc>{}</desc>"])
def test_a_repeated_entity_is_refused_before_it_is_expanded(save, place):
    doctype = f'<!DOCTYPE graphml [<!ENTITY e "{"x" * 280}">]>'
    path = save("a.graphml", xml(place.format("&e;" * 2_700_000), doctype=doctype))
    values = ctpr.read(path)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=r"line 1: the entity 'e' .*limit"):
            list(values)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 * path.stat().st_size


def test_entities():
    ordinary = '<!DOCTYPE graphml SYSTEM "graphml.dtd" [<!ENTITY a "é"><!ENTITY b "&a;&amp;">]>'
    assert list(record(xml('<node id="&b;&lt;&#65;"/>', doctype=ordinary)).value) == ["é&<A"]
    for body in ("<desc>&other;</desc>", '<node id="caf&eacute;"/>'):
        with pytest.raises(InputError, match=r"line 2: .*not in this file"):
            record(xml(body, doctype=ordinary))
    assert record(xml("<!-- &x; --><desc><![CDATA[&x;]]></desc>")).not_stored["comments"] == 1
    tenfold = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    with pytest.raises(InputError, match="could expand"):
        record(xml('<node id="&e9;"/>', doctype=f'<!DOCTYPE graphml [<!ENTITY e0 "x">{tenfold}]>'))


def test_node_link_ids_and_names():
    nested = record((CASES / "nested-tuple-id.json").read_text("utf-8"), NodeLink()).value
    assert list(nested.edges) == [(((0, 1), 2), "z")]
    edge = {"source": 0, "target": 0, "key": [1, [2]], "self": 1}
    data = {"nodes": [{"node_for_adding": 1}], "links": [edge]}
    graph = record(json.dumps(data), NodeLink()).value
    assert list(graph.edges(keys=True, data=True)) == [(0, 0, (1, (2,)), {"self": 1})]
    with pytest.raises(InputError, match="not true or false"):
        record(json.dumps(data | {"directed": "false"}), NodeLink())


@pytest.mark.parametrize("key", ["edges", "links"])
def test_node_link(cli, save, tmp_path, key):
    graph = nx.grid_2d_graph(2, 2)
    path = save("a.json", json.dumps(nx.node_link_data(graph, edges=key), indent=1))
    cli("encode", path, "--format", "node-link", "-o", tmp_path / "store")
    cli("decode", tmp_path / "store", "-o", path)
    assert nx.utils.graphs_equal(
        nx.node_link_graph(json.loads(path.read_text()), edges="edges"), graph
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([], "an object"),
        ({"nodes": [{"id": 1}, {"id": 1}], "edges": []}, "same id"),
        ({"nodes": [{"id": "a"}], "links": [{"source": 0, "target": 0}]}, "not the id"),
        (
            {"multigraph": False, "nodes": [{"id": 1}], "edges": [{"source": 1, "target": 1}] * 2},
            "twice",
        ),
        ({"nodes": [3], "edges": []}, "not a node-link"),
    ],
)
def test_bad_node_link(save, data, message):
    with pytest.raises(ctpr.InputError, match=message):
        list(ctpr.read(save("a.json", json.dumps(data)), "node-link"))


def test_graphml(cli, tmp_path):
    graph = nx.MultiDiGraph(nx.karate_club_graph().subgraph(range(5)))
    graph.add_edge(0, 1, weight=2)
    nx.write_graphml(graph, tmp_path / "a.graphml")
    cli("encode", tmp_path / "a.graphml", "-o", tmp_path / "store")
    cli("decode", tmp_path / "store", "-o", tmp_path / "b.graphml")
    assert nx.utils.graphs_equal(*(nx.read_graphml(tmp_path / f"{n}.graphml") for n in "ab"))


@pytest.mark.parametrize(
    "text",
    [
        "<graphml>\n<graph>",
        "<html/>",
        '<graphml><graph><node id="a"><data key="x"/></node></graph></graphml>',
    ],
)
def test_bad_graphml(save, text):
    with pytest.raises(ctpr.InputError, match=r"a\.graphml"):
        list(ctpr.read(save("a.graphml", text)))
