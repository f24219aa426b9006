"""The labeler `fragments`, against kernels that are computed here without it."""

import hashlib
import pickle
from collections import Counter

import conllu
import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, LimitError, PluginError
from ctpr_plugins.graphs.strategies import graphs
from ctpr_plugins.paths import NestedStructure
from ctpr_plugins.trees import Tree

TREE = Tree.fromstring("(S (NP (DT the) (NN tide)) (VP turned))")
ROWS = """1 the _ DET _ _ 2 det _ _
2 tide _ NOUN _ _ 3 nsubj _ _
3 turned _ VERB _ _ 0 root _ _
"""
PARSE = conllu.parse(ROWS.replace(" ", "\t"))[0]
VALUES = {
    **dict.fromkeys(["tree", "binary-tree", "spans"], TREE),
    **dict.fromkeys(["dependency", "arcs"], PARSE),
    "sequence": ["the", 1, "the"],
    "graph": nx.path_graph(3),
    "json": {"a": [1, None]},
}

letters, depths = st.sampled_from("ab"), st.integers(1, 4)
terms = st.recursive(
    st.tuples(letters),
    lambda inner: st.builds(lambda a, b: (a, *b), letters, st.lists(inner, min_size=1, max_size=3)),
    max_leaves=8,
)


class Terms(NestedStructure):
    name = "term"

    def split(self, term):
        return term[0], term[1:]

    def assemble(self, label, children):
        return (label, *children)


def as_tree(term):
    return Tree(term[0], [as_tree(each) if each[1:] else each[0] for each in term[1:]])


def bound(value, structure, depth=2):
    scheme = Scheme.choose(structure=structure, labeler=f"fragments:depth={depth}")
    symbols = flatten(scheme.structure, value)
    return Counter(zip(scheme.role_names(symbols), [s[0] for s in symbols], strict=True))


def gram(counts):
    return [
        [sum(n * second[key] for key, n in first.items()) for second in counts] for first in counts
    ]


def subtrees(term, depth, uncut=False):
    def cut(term, left):
        return (term[0], *(cut(child, left - 1) for child in term[1:] if left))

    own = Counter({cut(term, left) for left in range(depth + 1)} | ({term} if uncut else set()))
    return sum((subtrees(child, depth, uncut) for child in term[1:]), own)


def tensor(value, structure, labeler="fragments"):
    return ctpr.Codec.fit([value], structure, 8, 8, labeler=labeler).encode(value)


@given(st.lists(terms, min_size=2, max_size=4), depths)
def test_trees_and_outside_terms_give_the_subtree_kernel(values, depth):
    expected = gram([subtrees(term, depth) for term in values])
    assert gram([bound(as_tree(term), "tree", depth) for term in values]) == expected
    assert gram([bound(term, Terms(), depth) for term in values]) == expected
    expected = gram([subtrees(term, depth, uncut=True) for term in values])
    assert gram([bound(as_tree(term), "tree", f"{depth}+") for term in values]) == expected


@given(st.lists(st.text("ab", min_size=1, max_size=8), min_size=2, max_size=4), depths)
def test_sequences_give_the_kernel_of_n_grams(texts, depth):
    grams = [
        Counter(text[i : i + n] for n in range(1, depth + 2) for i in range(len(text) - n + 1))
        for text in texts
    ]
    backward = Scheme.choose(structure="sequence", labeler="from-right").structure
    assert gram([bound(list(text), "sequence", depth) for text in texts]) == gram(grams)
    assert bound(list(texts[0]), backward, depth) == bound(list(texts[0]), "sequence", depth)


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_graphs_give_the_weisfeiler_lehman_kernel(depth):
    values, features = [nx.gnm_random_graph(7, seed + 2, seed) for seed in range(8)], []
    for graph in values:
        colour = {node: node % 2 for node in graph}
        nx.set_node_attributes(graph, colour, "parity")
        features.append(Counter(colour.values()))
        for _ in range(depth):
            colour = {v: (colour[v], *sorted(colour[w] for w in graph[v])) for v in graph}
            features[-1].update(colour.values())
    assert gram([bound(graph, "graph", depth) for graph in values]) == gram(features)


def test_the_cosine_estimates_the_kernel_even_with_short_roles():
    trees = list(ctpr.read("examples/sample.mrg"))
    codec = ctpr.Codec.fit(trees, "tree", 512, 8, labeler="fragments")
    rows = codec.encode_batch(trees).reshape(len(trees), -1)
    found, exact = (
        kernel / np.sqrt(np.outer(kernel.diagonal(), kernel.diagonal()))
        for kernel in (rows @ rows.T, np.array(gram([bound(tree, "tree", "2+") for tree in trees])))
    )
    assert np.abs(found - exact).max() < 0.06


@given(graphs().filter(len), st.randoms())
def test_a_renamed_and_shuffled_graph_has_the_same_bits(graph, random):
    keys = {"keys": True} if graph.is_multigraph() else {}
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True, **keys))
    random.shuffle(nodes)
    random.shuffle(edges)
    ids = {node: object() for node in graph}
    other = type(graph)()
    other.add_nodes_from((ids[node], dict(reversed(data.items()))) for node, data in nodes)
    other.add_edges_from((ids[source], ids[target], *rest) for source, target, *rest in edges)
    codec = ctpr.Codec.fit([graph], "graph", 8, 8, labeler="fragments")
    assert codec.encode(other).tobytes() == codec.encode(graph).tobytes()


def test_an_amr_has_one_tensor_however_it_is_written(tmp_path):
    texts = [
        "(w / want :ARG0 (b / boy :quant 1 :quant 2) :ARG1 (g / go :ARG0 b :polarity -))",
        "(x / boy :quant 2 :quant 1 :ARG0-of (y / go :polarity - :ARG1-of (z / want :ARG0 x)))",
        "(w / want :ARG1 (b / boy :quant 1 :quant 2) :ARG0 (g / go :ARG0 b :polarity -))",
    ]
    (tmp_path / "a.amr").write_text("\n\n".join(texts), encoding="utf-8")
    first, same, other = (tensor(graph, "graph") for graph in ctpr.read(tmp_path / "a.amr"))
    assert first.tobytes() == same.tobytes()
    assert not np.allclose(first, other, atol=0.01)


def test_attributes_edges_and_directions_all_count():
    def graph(edges, kind=nx.MultiDiGraph, colour="red"):
        made = kind(edges)
        made.nodes[0]["colour"] = colour
        return made

    path = [(0, 1), (1, 2), (2, 3)]
    values = [
        graph(path),
        graph(path, nx.MultiGraph),
        *(graph(path, colour=colour) for colour in (1, "1", [1, 2], [2, 1])),
        graph([(0, 1), (0, 2), (0, 3)]),
        graph([(1, 0), *path[1:]]),
        *(graph([*path, extra]) for extra in [(0, 1), (0, 0)]),
        *(graph([(0, 1, {"weight": weight}), *path[1:]]) for weight in (1, 2)),
    ]
    assert len({frozenset(bound(value, "graph", 1).items()) for value in values}) == len(values)
    assert bound(graph([(0, 1, {"id": "e0"}), *path[1:]]), "graph") == bound(values[0], "graph")


@pytest.mark.parametrize("structure", ["dependency", "arcs"])
def test_a_parse_is_the_tree_of_its_heads(structure):
    tree = Tree.fromstring(
        "(deprel=root (deprel=nsubj (deprel=det (upos=DET the)) (upos=NOUN tide))"
        " (upos=VERB turned))"
    )
    assert bound(PARSE, structure, 3) == bound(tree, "tree", 3)


@pytest.mark.parametrize("depth", [2, "2+"])
def test_the_structures_of_trees_agree(depth):
    first, *others = (bound(TREE, each, depth) for each in ("spans", "binary-tree", "tree"))
    assert others == [first, first]


def test_the_hash_is_as_specified():
    def digest(text):
        return hashlib.shake_256(text.encode()).hexdigest(16)

    first, second = digest('["a", []]'), digest('["\\u00e9", []]')
    both = digest(f'["a", [["0", "{second}"]]]')
    assert bound(["a", "é"], "sequence") == {(first, "a"): 1, (second, "é"): 1, (both, "a"): 1}
    whole = digest('[null, [["a", [["0", 1]]], ["\\u00e9", []]]]')
    assert bound(["a", "é"], "sequence", "2+") - bound(["a", "é"], "sequence") == {(whole, "a"): 1}
    node = digest("""["'k': 1", []]""")
    links = f'[["", "{node}"], ["<\'w\': 2", "{node}"], [">\'w\': 2", "{node}"]]'
    loop = nx.DiGraph([(0, 0, {"w": 2})])
    loop.nodes[0]["k"] = 1
    assert {role for role, _ in bound(loop, "graph", 1)} == {node, digest(f"[\"'k': 1\", {links}]")}


def test_a_deep_tree_needs_no_recursion():
    tree = Tree("A", ["a"])
    for _ in range(2000):
        tree = Tree("A", [tree])
    assert sorted(bound(tree, "tree", 1).values()) == [1, 1, 2000, 2001]
    assert len(bound(tree, "tree", "1+")) == 4 + 2000


@pytest.mark.parametrize("structure", VALUES)
def test_a_codec_travels_and_does_not_decode(structure, tmp_path):
    value = VALUES[structure]
    codec = ctpr.Codec.fit([value], structure, 8, 8, labeler="fragments:depth=1")
    codec.save(tmp_path / "codec.json")
    expected = codec.encode(value)
    for each in (ctpr.Codec.load(tmp_path / "codec.json"), pickle.loads(pickle.dumps(codec))):
        assert each == codec
        assert np.array_equal(each.encode_batch([value])[0], expected)
    assert not np.allclose(tensor(value, structure), expected)
    with pytest.raises(CtprError, match="not decoded"):
        codec.decode(expected)


def test_the_vectorizer_takes_unseen_labels():
    pytest.importorskip("sklearn")
    from ctpr.sklearn import TensorVectorizer

    vectorizer = TensorVectorizer("tree", 8, 8)
    vectorizer.set_params(labeler="fragments").fit([Tree("S", ["rain"])])
    assert np.array_equal(vectorizer.transform([TREE])[0], tensor(TREE, "tree").ravel())


@pytest.mark.parametrize("depth", ["0", "101", "1.5", "True", "deep", "0+", "+", "2++"])
def test_a_bad_depth_is_refused(depth):
    with pytest.raises(PluginError, match="depth"):
        Scheme.choose(structure="tree", labeler=f"fragments:depth={depth}")


def test_a_structure_with_nothing_under_its_nodes_is_refused():
    with pytest.raises(PluginError, match="needs marks or links, which pairs lacks"):
        Scheme.choose(structure="pairs", labeler="fragments")


def bit(subject, thing, levels=0):
    def phrase(noun):
        return f"(NP (DT the) {'(N ' * levels}(NN {noun}){')' * levels})"

    return Tree.fromstring(f"(S {phrase(subject)} (VP (VBD bit) {phrase(thing)}))")


def parse(*rows):
    lines = (f"{n} {form} _ X _ _ {head} dep _ _" for n, (form, head) in enumerate(rows, 1))
    return conllu.parse("\n".join(lines).replace(" ", "\t"))[0]


CROSSING = parse(("a", 3), ("b", 4), ("c", 4), ("d", 0))
NESTED = parse(("b", 4), ("a", 3), ("c", 4), ("d", 0))


@pytest.mark.parametrize(
    ("structure", "first", "second"),
    [
        ("tree", bit("dog", "man"), bit("man", "dog")),
        ("tree", bit("dog", "man", 150), bit("man", "dog", 150)),
        ("spans", bit("dog", "man"), bit("man", "dog")),
        ("sequence", list("xxaxxbxx"), list("xxbxxaxx")),
        ("json", [[[[1]]], [[[2]]]], [[[[2]]], [[[1]]]]),
        ("dependency", NESTED, CROSSING),
        ("arcs", NESTED, CROSSING),
    ],
)
def test_values_with_the_same_fragments_differ_by_default(structure, first, second):
    assert bound(first, structure) == bound(second, structure)
    assert np.linalg.norm(tensor(first, structure) - tensor(second, structure)) > 0.5


def edge(*keys, **attributes):
    graph = nx.MultiDiGraph()
    graph.add_edges_from((0, 1, key, attributes) for key in keys or [None])
    graph.nodes[0].update(attributes)
    return graph


def test_an_edges_key_counts_unless_it_only_numbers_the_edge():
    named = [edge(key) for key in (None, "buys", "sells", 1999, 2004, ("a", 1))]
    assert len({tensor(graph, "graph").tobytes() for graph in named}) == len(named)
    assert not named[1].edges[0, 1, "buys"]
    thinned = edge(None, None)
    thinned.remove_edge(0, 1, 0)
    for graph in (thinned, edge("e7"), edge(np.int64(0))):
        assert np.array_equal(tensor(graph, "graph"), tensor(edge(), "graph"))
    assert bound(edge(*[None] * 1500), "graph", "1+") == bound(edge(*[None] * 1500), "graph", 1)


EQUAL_ATTRIBUTES = [
    (0.0, -0.0),
    (0.0, np.float32(-0.0)),
    ([({0.0},)], [({-0.0},)]),
    ({"a": 1, 2: [{"x": 1, "y": 2}]}, {2: [{"y": 2, "x": 1}], "a": 1}),
]


@pytest.mark.parametrize(("first", "second"), EQUAL_ATTRIBUTES)
def test_equal_attributes_give_one_tensor(first, second):
    assert np.array_equal(tensor(edge(x=first), "graph"), tensor(edge(x=second), "graph"))


def test_a_plain_depth_reads_graphs_as_saved_codecs_did():
    assert bound(edge("buys"), "graph") == bound(edge("sells"), "graph")
    for first, second in EQUAL_ATTRIBUTES:
        assert bound(edge(x=first), "graph") != bound(edge(x=second), "graph")


def test_too_many_fragments_are_named_as_the_cause(monkeypatch):
    monkeypatch.setattr(ctpr.limits, "MAX_NODES", 100)
    with pytest.raises(LimitError, match="40 nodes give more fragments than the limit of 100;"):
        tensor(list(range(40)), "sequence")
