import pytest
from hypothesis import settings
from hypothesis import strategies as st

from ctpr import testing
from ctpr.plugin.registry import installed
from ctpr.testing.laws import samples
from ctpr_plugins.graphs.strategies import amr_graphs, graphs

pytestmark = pytest.mark.slow


def bundled(kind):
    return [
        e.component.name
        for e in installed().entries
        if e.kind == kind and e.plugin.startswith("ctpr:")
    ]


@pytest.mark.parametrize("name", bundled("structure"))
def test_bundled_structures(name):
    # Drawing a value takes longer than most laws do, so all of them share one draw.
    values = samples(testing.values(name), settings().max_examples)
    testing.check_structure(name, st.sampled_from(values))


@pytest.mark.parametrize(
    ("kind", "name"),
    [(kind, name) for kind in ("hasher", "sampler", "binder", "decoder") for name in bundled(kind)],
)
def test_bundled_components(kind, name):
    getattr(testing, f"check_{kind}")(name)


@pytest.mark.parametrize("name", bundled("labeler"))
def test_bundled_labelers(name):
    linear = ("from-left", "from-right", "bidirectional", "wickel", "word-bag")
    suited = dict.fromkeys(linear, ("sequence", "tree"))
    suited |= {"pairs": ("pairs",), "word-path": ("tree",), "ascii": ("record", "tree")}
    suited["fragments"] = ("tree", "sequence", "graph", "dependency")
    for structure in suited.get(name, ("tree", "binary-tree", "json")):
        testing.check_labeler(name, structure)


@pytest.mark.parametrize("name", [*bundled("format"), "ptb:escapes", "conllu:columns=all"])
def test_bundled_formats(name):
    words = st.sampled_from(["a", "é <b>", "1", " "])
    # GraphML has only text for ids, and does not say whether a graph may have parallel edges.
    simple = graphs(words, words | st.booleans() | st.integers()).filter(
        lambda g: not g.is_multigraph()
    )
    testing.check_format(name, {"penman": amr_graphs(), "graphml": simple}.get(name))
