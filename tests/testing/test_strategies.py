"""The strategies keep to their limits, reach them, and say so when they cannot."""

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from ctpr import CtprError
from ctpr.plugin.registry import resolve
from ctpr.testing import labels, positions, values
from ctpr_plugins import kit

BUNDLED = ["tree", "binary-tree", "spans", "sequence", "set", "pairs", "json", "record"]
BUNDLED += ["dependency", "arcs", "graph", "unordered-graph"]


class Terms(kit.NestedStructure):
    name = "term"

    def split(self, term):
        return term[0], term[1:]

    def assemble(self, label, children):
        return (label, *children)

    def examples(self):
        leaves = st.lists(st.tuples(kit.labels()), max_size=2)
        return st.builds(self.assemble, kit.labels(), leaves)


def drawn(strategy, count=15):
    found = []

    @settings(max_examples=count, derandomize=True)
    @given(strategy)
    def collect(value):
        found.append(value)

    collect()
    return found


def symbols(structure, value):
    return list(resolve("structure", structure).flatten(value))


@pytest.mark.slow
@pytest.mark.parametrize("structure", [*BUNDLED, Terms()])
def test_sizes_are_kept_and_reached(structure):
    found = drawn(values(structure, min_size=5, max_size=40))
    sizes = [len(symbols(structure, value)) for value in found]
    assert min(sizes) >= 5 and 30 <= max(sizes) <= 40


@pytest.mark.parametrize("structure", ["tree", "spans", "sequence", Terms()])
def test_labels_come_from_the_alphabet(structure):
    found = drawn(values(structure, max_size=12, alphabet=["x", "yz"]))
    used = {label for value in found for label, _ in symbols(structure, value)}
    assert used - set(resolve("structure", structure).own_labels) == {"x", "yz"}
    assert not set(drawn(labels())) <= {"x", "yz"}


@pytest.mark.slow
def test_a_failure_shrinks():
    sequences = values("sequence", max_size=40, alphabet="ab")
    assert find(sequences, lambda value: len(value) >= 7) == ["a"] * 7


def test_labels_and_positions_take_limits():
    assert {len(label) for label in drawn(labels(min_size=2, max_size=3), 40)} == {2, 3}
    assert set(drawn(labels(max_size=1, alphabet=["x", "yz"]))) == {"x"}
    assert set(drawn(positions("sequence", max_size=3), 40)) == {0, 1, 2}


@pytest.mark.slow
def test_limits_that_cannot_be_met():
    with pytest.raises(CtprError, match="from 3 to 2 bindings"):
        values("tree", min_size=3, max_size=2)
    with pytest.raises(CtprError, match="an alphabet needs strings"):
        values("tree", alphabet=[])
    with pytest.raises(InvalidArgument, match="found no set of 10 to 20 bindings"):
        drawn(values("set", min_size=10, max_size=20, alphabet="ab"))
    with pytest.warns(UserWarning, match="no set had over 2 bindings"):
        drawn(values("set", max_size=20, alphabet="ab"), 45)
