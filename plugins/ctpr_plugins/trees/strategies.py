from hypothesis import strategies as st

from ctpr.kit import labels, sizes
from ctpr_plugins.trees.tree import GAP, Tree


def trees(width: int = 5) -> st.SearchStrategy[Tree]:
    """Trees with words, empty constituents and empty labels. With width 2, also gaps."""
    words = labels(min_size=1, also=st.just(GAP))

    def parents(nodes: st.SearchStrategy[Tree | str]) -> st.SearchStrategy[Tree]:
        return st.builds(Tree, labels(), st.lists(nodes, max_size=width))

    return parents(st.recursive(words, parents, max_leaves=8))


@st.composite
def trees_over_words(draw: st.DrawFn) -> Tree:
    """Trees with no empty constituent, but with bare words, unary chains and empty labels."""
    words, names = labels(min_size=1), labels()
    nodes: list[Tree | str] = []
    for _ in range(draw(sizes(1, 12))):
        if nodes and (width := draw(st.sampled_from([0, 0, 0, 1, 1, 2, 3]))):
            nodes[-width:] = [Tree(draw(names), nodes[-width:])]
        else:
            nodes.append(draw(words))
    return Tree(draw(names), nodes)
