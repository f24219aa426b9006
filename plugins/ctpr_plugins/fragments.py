"""Roles for comparing values: the hash of the fragment under each node, cut at each depth.

A structure's `links` say what is under a node. Without them, its marks do.
"""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, TypeAlias

import attrs

from ctpr.kit import (
    AddressedStructure,
    LimitError,
    PluginError,
    Position,
    Structure,
    Symbol,
    limits,
    quoted,
)
from ctpr_plugins.paths import SIBLING, ChildSiblingStructure
from ctpr_plugins.trees.spans import Spans
from ctpr_plugins.trees.structures import Trees
from ctpr_plugins.views import View

_Nodes: TypeAlias = Sequence[tuple[str, Sequence[tuple[str, int]]]]
"""As `Structure.links` gives them."""

_MAX_DEPTH = 100  # far past where two fragments still match; each level costs a binding a node
_HASH_BYTES = 16  # so that no two fragments of any corpus meet


@attrs.frozen
class Fragments:
    """The cosine of two tensors estimates a subtree, n-gram or Weisfeiler-Lehman kernel.

    A depth with a plus, such as "2+", also binds each deeper subtree uncut, or a whole sequence or
    parse, and reads a graph in its canonical form. A plain number does none of that, since codecs
    were saved with one.
    """

    name = "fragments"
    depth: int | str = "2+"

    def __attrs_post_init__(self) -> None:
        found = re.fullmatch(r"([1-9][0-9]{0,8})(\+?)", str(self.depth))
        if not found or int(found[1]) > _MAX_DEPTH:
            raise PluginError(
                f"depth must be a whole number from 1 to {_MAX_DEPTH}, with or without a + after "
                f"it, not {quoted(self.depth)}"
            )
        object.__setattr__(self, "depth", found[0] if found[2] else int(found[1]))

    def adapt(self, structure: Structure) -> Structure:
        whole = structure.whole
        if isinstance(whole, AddressedStructure) and not (
            whole.defines("links") or isinstance(whole, Spans)
        ):
            raise PluginError(
                f"the labeler fragments needs marks or links, which {whole.name} lacks; "
                "compare the tensors of its own labeler"
            )
        return _Fragmented(whole, self.depth)

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        return [fragment for (_, fragment), _ in placed]


@attrs.frozen
class _Fragmented(View):
    """A node's label stands at (a count, a hash) for each different fragment under it."""

    # Under `tensor`, the fragments of one label would share a filler, and so be role_dim numbers.
    binder = "scrambled"
    depth: int | str

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        return ((position, label) for position, label, _ in self._placed(value))

    def shares(self, value: Any, of_positions: Mapping[Position, float]) -> dict[Any, float]:
        """A fragment's share goes to its top node: a graph's own, or else by its number."""
        names = list(self.view_of.shares(value, {})) if self.view_of.defines("links") else []
        shares: dict[Any, float] = defaultdict(float)
        for position, _, node in self._placed(value):
            shares[names[node] if names else node] += of_positions[position]
        return dict(shares)

    def _placed(self, value: Any) -> Iterator[tuple[Position, str, int]]:
        whole = Trees() if isinstance(self.view_of, Spans) else self.view_of
        has_plus, has_links = isinstance(self.depth, str), whole.defines("links")
        if has_plus:
            value = whole.canonical_for_links(value)
        nodes: _Nodes = list(whole.links(value)) if has_links else _marked_links(whole, value)
        depth = int(str(self.depth).rstrip("+"))
        found = _fragments(nodes, depth)
        if has_plus and not has_links:
            found = chain(found, _subtrees(nodes, depth))
        elif has_plus and nodes and whole.has_words:
            # The words fix the nodes' order, of which links say too little where arcs cross.
            listed = [(label, sorted(links)) for label, links in nodes]
            found = chain(found, [(_hash(None, listed), 0)])
        for count, (fragment, node) in enumerate(found):
            if count == limits.MAX_NODES:
                raise LimitError(
                    f"at depth {self.depth}, the value's {len(nodes):,} nodes give more fragments "
                    f"than the limit of {limits.MAX_NODES:,}; split it, or use a smaller depth"
                )
            yield (count, fragment), nodes[node][0], node


def _marked_links(structure: Structure, value: Any) -> _Nodes:
    """Link each symbol to those that its marks open, but a next sibling to the same parent."""
    sibling = SIBLING if isinstance(structure, ChildSiblingStructure) else 0
    bits = range(len(structure.marks))[::-1]
    nodes = []
    waiting: list[tuple[list[tuple[str, int]], int]] = [([], 0)]  # a parent's links, and an index
    for number, (label, marks) in enumerate(structure.flatten(value)):
        limits.check("the number of nodes", number + 1, limits.MAX_NODES)
        above, index = waiting.pop()
        above.append((str(index), number))
        own: list[tuple[str, int]] = []
        nodes.append((label, own))
        for bit in (bit for bit in bits if marks >> bit & 1):
            waiting.append((above, index + 1) if 1 << bit == sibling else (own, bit))
    return nodes


def _fragments(nodes: _Nodes, depth: int) -> Iterator[tuple[str, int]]:
    """Each fragment's hash and top node. They are sorted, since a sum's order rounds it."""
    hashes = [_hash(label, []) for label, _ in nodes]
    grown: Sequence[int] = range(len(nodes))
    for _ in range(depth):
        yield from sorted((hashes[node], node) for node in grown)
        before = hashes.copy()
        for node in grown:  # a fragment that has stopped growing is whole
            label, links = nodes[node]
            hashes[node] = _hash(label, sorted((name, before[to]) for name, to in links))
        grown = [node for node in grown if hashes[node] != before[node]]
    yield from sorted((hashes[node], node) for node in grown)


def _subtrees(nodes: _Nodes, depth: int) -> list[tuple[str, int]]:
    """The hash and top node of each whole subtree past the depth. The nodes are in preorder."""
    hashes, heights = [""] * len(nodes), [0] * len(nodes)
    for node, (label, links) in reversed(list(enumerate(nodes))):
        hashes[node] = _hash(label, sorted((name, hashes[to]) for name, to in links))
        heights[node] = max((heights[to] + 1 for _, to in links), default=0)
    return [(hashes[node], node) for node, height in enumerate(heights) if height > depth]


def _hash(label: str | None, parts: Sequence[tuple[str, Any]]) -> str:
    return hashlib.shake_256(json.dumps([label, parts]).encode()).hexdigest(_HASH_BYTES)
