"""Roles for comparing values: the hash of the fragment under each node, cut at each depth.

A structure says what is under a node with `links(value)`, which gives a list of `Linked`.
Without that, its marks say so.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import attrs

from ctpr.kit import AddressedStructure, PluginError, Position, Structure, Symbol, limits, quoted
from ctpr_plugins.paths import SIBLING, ChildSiblingStructure
from ctpr_plugins.trees.spans import Spans
from ctpr_plugins.trees.structures import Trees
from ctpr_plugins.views import Linked, View, whole_of

_MAX_DEPTH = 100  # far past where two fragments still match; each level costs a binding a node
_HASH_BYTES = 16  # so that no two fragments of any corpus meet


@attrs.frozen
class Fragments:
    """The cosine of two tensors estimates a subtree, n-gram or Weisfeiler-Lehman kernel."""

    name = "fragments"
    depth: int = attrs.field(default=2)

    @depth.validator
    def _check_depth(self, _: Any, depth: Any) -> None:
        if type(depth) is not int or not 1 <= depth <= _MAX_DEPTH:
            raise PluginError(
                f"depth must be a whole number from 1 to {_MAX_DEPTH}, not {quoted(depth)}"
            )

    def adapt(self, structure: Structure) -> Structure:
        whole = whole_of(structure)
        if isinstance(whole, AddressedStructure) and not (
            hasattr(whole, "links") or isinstance(whole, Spans)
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
    depth: int

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        found = enumerate(_fragments(_links(self.view_of, value), self.depth))
        return (((count, fragment), label) for count, (fragment, label) in found)


def _fragments(nodes: Sequence[Linked], depth: int) -> Iterator[tuple[str, str]]:
    """Each fragment's hash and top label. They are sorted, since a sum's order rounds it."""
    hashes = [_hash(label, []) for label, _ in nodes]
    grown: Sequence[int] = range(len(nodes))
    for _ in range(depth):
        yield from sorted((hashes[node], nodes[node][0]) for node in grown)
        before = hashes.copy()
        for node in grown:  # a fragment that has stopped growing is whole
            label, links = nodes[node]
            hashes[node] = _hash(label, sorted((name, before[to]) for name, to in links))
        grown = [node for node in grown if hashes[node] != before[node]]
    yield from sorted((hashes[node], nodes[node][0]) for node in grown)


def _hash(label: str, parts: list[tuple[str, str]]) -> str:
    return hashlib.shake_256(json.dumps([label, parts]).encode()).hexdigest(_HASH_BYTES)


def _links(structure: Structure, value: Any) -> Sequence[Linked]:
    if hasattr(structure, "links"):
        return list(structure.links(value))
    return _opened(Trees() if isinstance(structure, Spans) else structure, value)


def _opened(structure: Structure, value: Any) -> list[Linked]:
    """Link each symbol to those that its marks open, but a next sibling to the same parent."""
    sibling = SIBLING if isinstance(structure, ChildSiblingStructure) else 0
    bits = range(len(structure.marks))[::-1]
    nodes: list[Linked] = []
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
