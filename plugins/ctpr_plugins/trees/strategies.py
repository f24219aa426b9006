from hypothesis import strategies as st

from ctpr.kit import labels
from ctpr_plugins.trees.tree import GAP, Tree


def trees(width: int = 5) -> st.SearchStrategy[Tree]:
    """Trees with words, empty constituents and empty labels. With width 2, also gaps."""
    words = labels().filter(bool)

    def parents(nodes: st.SearchStrategy[Tree | str]) -> st.SearchStrategy[Tree]:
        return st.builds(Tree, labels(), st.lists(nodes, max_size=width))

    return parents(st.recursive(words | st.just(GAP), parents, max_leaves=8))


def trees_over_words() -> st.SearchStrategy[Tree]:
    """Trees with no empty constituent, but with bare words, unary chains and empty labels."""

    def parents(nodes: st.SearchStrategy[Tree | str]) -> st.SearchStrategy[Tree]:
        return st.builds(Tree, labels(), st.lists(nodes, min_size=1, max_size=4))

    return parents(st.recursive(labels().filter(bool), parents, max_leaves=4))
