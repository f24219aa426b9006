"""Graphs with no order of nodes, in a tensor that both compares and decodes."""

from ctpr.kit import Structure, hookimpl
from ctpr_plugins.unordered.structure import UnorderedGraphs


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [UnorderedGraphs()]
