import itertools

import numpy as np
import pytest
from hypothesis import strategies as st

from ctpr import testing
from ctpr.components.binders import TensorProduct
from ctpr.components.hashers import Shake256
from ctpr.components.samplers import Uniform
from ctpr.plugin.registry import installed
from ctpr_plugins.graphs.strategies import amr_graphs, graphs
from ctpr_plugins.sequences.tokens import Tokens
from ctpr_plugins.trees import Tree, Trees

pytestmark = pytest.mark.slow


def bundled(kind):
    return [
        e.component.name
        for e in installed().entries
        if e.kind == kind and e.plugin.startswith("ctpr:")
    ]


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (kind, name)
        for kind in ("structure", "hasher", "sampler", "binder", "decoder")
        for name in bundled(kind)
    ],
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


class Digits:
    name = "digits"

    def label(self, position):
        return "".join(map(str, position))


class Counting(Shake256):
    calls = itertools.count()

    def digest(self, data, size):
        return super().digest(data + b"%d" % next(self.calls), size)


class DropsThirdChild(Trees):
    def flatten(self, value):
        return super().flatten(Tree(value.label, value.children[:2]))


class Positive(Uniform):
    def sample(self, raw, dim):
        return np.abs(super().sample(raw, dim))


class OneBuffer(Uniform):
    buffer = np.zeros(10**4)

    def sample(self, raw, dim):
        draws = self.buffer[: len(raw) * dim].reshape(-1, dim)
        draws[:] = super().sample(raw, dim)
        return draws


class Squashing(TensorProduct):
    def bind(self, fillers, roles):
        return np.tanh(super().bind(fillers, roles))


class Lowercasing(Tokens):
    def write(self, values, stream):
        super().write(([token.lower() for token in value] for value in values), stream)


class RootOnly:
    name = "root-only"

    def decode(self, searches):
        for search in searches:
            search.propose({0: 0})


@pytest.mark.parametrize(
    ("check", "component", "message"),
    [
        (
            testing.check_labeler,
            Digits(),
            r"different positions get different role names.*\n.*\(1, 0\)",
        ),
        (
            testing.check_hasher,
            Counting(),
            "depends on its arguments alone.*\nExample: b'', b'', 1",
        ),
        (
            testing.check_structure,
            DropsThirdChild(),
            r"build\(flatten\(value\)\).*\nExample: <Tree \(A [^\n]{5,12}\)>$",
        ),
        (testing.check_sampler, Positive(), "mean 0"),
        (testing.check_sampler, OneBuffer(), "leaves an earlier result"),
        (testing.check_binder, Squashing(), "binding is linear"),
        (testing.check_format, Lowercasing(), r"reads back the same.*\nExample: \[\['A'\]\]"),
        (testing.check_decoder, RootOnly(), "inverts every structure"),
    ],
)
def test_a_faulty_component_is_caught(check, component, message):
    with pytest.raises(testing.LawError, match=message):
        check(component)
