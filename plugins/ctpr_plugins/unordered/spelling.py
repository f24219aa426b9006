"""A labelled graph as bindings that both compare and decode.

Each node's neighbourhood is spelt one link at a time, as in `[CH2](-[CH3])(-[OH])`. That is a good
fingerprint, and it also tells a decoder where to look next. Alike things are counted in unary, by
k, so that a dot product is the sum of the smaller counts.

    ("label", bucket, slot)                        a node's label, the first time
    ("again", label, k)                            AGAIN, for each later node with that label
    ("step", spelt, neighbour's label, is last, k) the link that comes next after what is spelt
    ("edge", spelt, rank, spelt, rank, k)          the link between two nodes, from the first's side

Only the last needs a canonical order, to rank the nodes that are spelt alike. Labels and links must
be such that it is clear where each ends. A link starts with > or < if it has a direction.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import combinations, groupby, product
from typing import Any, NamedTuple, TypeAlias

from ctpr.kit import AddressedStructure, Position, StructureError, limits, quoted
from ctpr_plugins.buckets import bucket_of, ranked, ranks_after
from ctpr_plugins.unordered.canonical import Links, Partition, Twist, canonical_order

AGAIN, LOOP = "again", "@"

_BUCKETS = 256  # a molecule's dozen labels then seldom share one, and a decoder tries them all
_LONGEST = 80  # characters of a spelling, past which it is hashed: any atom's stays readable
_HASH_BYTES = 16
_NEIGHBOURHOODS = 4096  # whose spellings are kept: most of those in a library of molecules
_LONG_RUN = 4  # equal links in a row, from which a decoder looks as far ahead again
_TURNED = {">": "<", "<": ">"}
_WEIGHTS = {"label": 1.0, "again": 1.0, "step": 0.7, "edge": 0.5, "twist": 0.5}

Name: TypeAlias = tuple[str, int]
"""A node's whole spelling, and its rank among those that have it."""


class Edge(NamedTuple):
    source: int
    target: int
    link: str


class Labelled(NamedTuple):
    """A graph whose nodes are numbered from 0."""

    labels: Sequence[str]
    edges: Sequence[Edge]
    twists: Sequence[Twist] = ()


def _turned(link: str) -> str:
    """The link as its other end sees it."""
    return _TURNED[link[0]] + link[1:] if link[:1] in _TURNED else link


def _short(text: str) -> str:
    if len(text) <= _LONGEST:
        return text
    return "#" + hashlib.shake_256(text.encode("utf-8", "surrogatepass")).hexdigest(_HASH_BYTES)


def _longer(spelt: str, neighbour: str, link: str) -> str:
    return _short(f"{spelt}({link}{neighbour})")


@lru_cache(_NEIGHBOURHOODS)
def _spelt_out(label: str, around: tuple[tuple[str, str], ...]) -> tuple[list[Any], str]:
    """Each step that a node takes, with its link, and then the node's whole spelling."""
    steps, spelt = [], label
    for count, (neighbour, link) in enumerate(around, 1):
        steps.append((("step", spelt, neighbour, count == len(around)), link))
        spelt = _longer(spelt, neighbour, link)
    return steps, spelt


class Spelling:
    """A graph's bindings, and the nodes that each stands for."""

    def __init__(self, graph: Labelled) -> None:
        size = len(graph.labels) + 3 * len(graph.edges)
        limits.check("the number of bindings", size, limits.MAX_NODES)
        self._graph = graph
        self.placed: dict[Position, str] = {}
        self._owners: dict[Position, Sequence[int]] = {}
        self._place_labels()
        self._spelt, self._links = self._place_steps(), _links_between(graph)
        self._place_edges(canonical_order(self._links, self._spelt, graph.twists))

    def _count(self, stem: tuple[Any, ...], labels: list[str], owners: Sequence[int]) -> None:
        """Place labels at (*stem, 0), (*stem, 1), ..., for some nodes together."""
        for k, label in enumerate(sorted(labels)):
            self.placed[at := (*stem, k)], self._owners[at] = label, owners

    def _place_labels(self) -> None:
        nodes = defaultdict(list)
        for node, label in enumerate(self._graph.labels):
            nodes[label].append(node)
        for slot, label in ranked(nodes, _BUCKETS):
            self.placed[at := ("label", *slot)], self._owners[at] = label, nodes[label]
            self._count(("again", _short(label)), [AGAIN] * (len(nodes[label]) - 1), nodes[label])

    def _place_steps(self) -> list[str]:
        """Returns each node's whole spelling."""
        labels = list(map(_short, self._graph.labels))
        around: list[list[tuple[str, str]]] = [[] for _ in labels]
        for source, target, link in self._graph.edges:
            if source == target:
                around[source].append((labels[source], LOOP + link))
            else:
                around[source].append((labels[target], link))
                around[target].append((labels[source], _turned(link)))
        alike = defaultdict(list)
        for node, label in enumerate(labels):
            alike[label, tuple(sorted(around[node]))].append(node)
        links, owners = defaultdict[Any, list[str]](list), defaultdict[Any, list[int]](list)
        whole = [""] * len(labels)
        for neighbourhood, nodes in alike.items():
            steps, spelt = _spelt_out(*neighbourhood)
            for step, link in steps:
                links[step] += [link] * len(nodes)
                owners[step] += nodes
            for node in nodes:
                whole[node] = spelt
        for step, taken in links.items():
            self._count(step, taken, owners[step])
        return whole

    def _place_edges(self, order: list[int]) -> None:
        place = {node: index for index, node in enumerate(order)}
        names = {
            node: (spelt, rank)
            for spelt, alike in groupby(order, self._spelt.__getitem__)
            for rank, node in enumerate(alike)
        }
        between = defaultdict(list)
        for source, target, link in self._graph.edges:
            if place[source] < place[target]:
                between[source, target].append(link)
            elif source != target:  # a loop is all told by its node's spelling
                between[target, source].append(_turned(link))
        for ends, links in between.items():
            self._count(("edge", *names[ends[0]], *names[ends[1]]), links, ends)
        for twist in self._graph.twists:
            at = ("twist", *sorted(names[node] for node in twist.centre))
            self.placed[at] = "odd" if twist.is_odd_in(place) else "even"
            self._owners[at] = twist.centre

    def shares(self, of_positions: Mapping[Position, float]) -> list[float]:
        """Each node's part of the positions' shares. Nodes that look alike get equal parts."""
        shares = [0.0] * len(self._spelt)
        for position, owners in self._owners.items():
            for node in owners:
                shares[node] += of_positions[position] / len(owners)
        for cell in Partition.refined(self._links, range(len(shares)), self._spelt).cells.values():
            mean = sum(shares[node] for node in cell) / len(cell)
            for node in cell:
                shares[node] = mean
        return shares


def _links_between(graph: Labelled) -> Links:
    between: list[dict[int, tuple[str, ...]]] = [{} for _ in graph.labels]
    for source, target, link in graph.edges:
        if target in between[source]:
            between[source][target] = tuple(sorted([*between[source][target], link]))
            between[target][source] = tuple(sorted([*between[target][source], _turned(link)]))
        elif source != target:
            between[source][target], between[target][source] = (link,), (_turned(link),)
    return between


class _Prefix(NamedTuple):
    """Some nodes whose spellings start alike."""

    spelt: str
    label: str
    nodes: int
    links: tuple[tuple[str, str], ...]
    """Each neighbour's label so far, and the link to it."""


class Transcript:
    """What some bindings say of a graph. They may have gaps, and some may be wrong."""

    def __init__(self, placed: Mapping[Position, str]) -> None:
        self._placed = placed
        self._again, self._labels = Counter[str](), dict[str, str]()
        self._steps: dict[str, dict[tuple[str, bool], list[str]]] = defaultdict(dict)
        for at, label in placed.items():
            if at[0] == "step":
                self._steps[at[1]].setdefault(at[2:4], []).append(label)
            elif at[0] == "again":
                self._again[at[1]] += 1
            elif at[0] == "label" and bucket_of(label, _BUCKETS) == at[1]:
                self._labels[_short(label)] = label
        self._open = [
            _Prefix(each, each, 1 + self._again[each], ()) for each in sorted(self._labels)
        ]
        self.whole: list[_Prefix] = []
        for spelt, label, _, links in self._open:
            for (neighbour, is_last), taken in sorted(self._steps.get(spelt, {}).items()):
                for link, count in sorted(Counter(taken).items()):
                    longer = (
                        _longer(spelt, neighbour, link),
                        label,
                        count,
                        (*links, (neighbour, link)),
                    )
                    (self.whole if is_last else self._open).append(_Prefix(*longer))
        self.whole.sort()

    def candidates(self) -> Iterator[Position]:
        yield from (("label", bucket, 0) for bucket in range(_BUCKETS))
        for at in self._placed:
            if at[0] == "label":
                yield from ((*at[:-1], slot) for slot in ranks_after(at[-1]))
        for label in self._labels:
            yield from (("again", label, k) for k in range(2 * self._again[label] + 2))
        labels = sorted(self._labels)
        for prefix in self._open:
            yield from self._next_steps(prefix, labels)
        yield from self._edges()

    def _next_steps(self, prefix: _Prefix, labels: list[str]) -> Iterator[Position]:
        spelt, _, nodes, links = prefix
        taken, least = self._steps.get(spelt, {}), links[-1][0] if links else ""
        for step in product([label for label in labels if label >= least], (False, True)):
            yield "step", spelt, *step, 0
            if step in taken:
                yield from (
                    ("step", spelt, *step, k)
                    for k in range(1, min(3 * len(taken[step]), nodes) + 1)
                )
        run = links.count(links[-1]) if links and not taken else 0
        for _ in range(run if run >= _LONG_RUN else 0):  # or a hub would take a round for each link
            spelt = _longer(spelt, *links[-1])
            for is_last, k in product((False, True), range(nodes)):
                yield "step", spelt, least, is_last, k

    def _edges(self) -> Iterator[Position]:
        """Between any two nodes whose spellings allow it."""
        having = defaultdict(list)
        for prefix in self.whole:
            for neighbour, link in set(prefix.links):
                having[prefix.label, neighbour, link].append(prefix)
        for (label, neighbour, link), firsts in having.items():
            for first, second in product(firsts, having.get((neighbour, label, _turned(link)), ())):
                ranks: Iterable[tuple[int, int]] = ()
                if first is second:
                    ranks = combinations(range(first.nodes), 2)
                elif first.spelt < second.spelt:
                    ranks = product(range(first.nodes), range(second.nodes))
                yield from (("edge", first.spelt, i, second.spelt, j, 0) for i, j in ranks)
        for at in self._placed:
            if at[0] == "edge":
                yield from ((*at[:-1], k) for k in range(at[-1] + 1, 2 * at[-1] + 2))

    def graph(self) -> tuple[Labelled, dict[Name, int]]:
        """The graph, and the number of each node, which ascends with its name."""
        # A node with no links has taken no step.
        steps = Counter(
            {at: sum(map(len, self._steps.get(at, {}).values())) for at in self._labels}
        )
        alone = [
            each._replace(nodes=each.nodes - steps[each.spelt])
            for each in self._open
            if not each.links
        ]
        number: dict[Name, int] = {}
        labels, edges = list[str](), list[Edge]()
        for spelt, label, nodes, links in sorted(self.whole + alone):
            for rank in range(nodes):
                node = number[spelt, rank] = len(labels)
                labels.append(self._labels[label])
                edges += [Edge(node, node, link[1:]) for _, link in links if link[:1] == LOOP]
        for at, link in sorted(self._placed.items(), key=lambda item: repr(item[0])):
            if at[0] == "edge" and at[1:3] in number and at[3:5] in number:
                ends = number[at[1:3]], number[at[3:5]]
                edges.append(
                    Edge(*ends[::-1], _turned(link)) if link[:1] == "<" else Edge(*ends, link)
                )
        return Labelled(labels, edges), number


class SpeltStructure(AddressedStructure):
    """What the structures that are spelt have in common. A subclass gives `labelled`."""

    labeler = "ascii"

    def labelled(self, value: Any) -> Labelled:
        """The value as a labelled graph."""
        raise NotImplementedError

    def place(self, value: Any) -> Iterable[tuple[Position, str]]:
        return Spelling(self.labelled(value)).placed.items()

    def candidates(self, placed: Mapping[Position, str]) -> Iterator[Position]:
        return Transcript(placed).candidates()

    def resolve_position(self, position: Any, label_at: Any) -> Position:
        if not (isinstance(position, tuple) and position and position[0] in (*_WEIGHTS, "graph")):
            raise StructureError(
                f"{quoted(position)} is no position in a {self.name}, whose nodes have no order; "
                "decode it, or see the bindings of `explain`"
            )
        return position

    def kind(self, position: Position) -> str:
        return "link" if position[0] in ("step", "edge") else position[0]

    def role_weight(self, position: Position, is_letter: bool) -> float:
        return _WEIGHTS.get(position[0], 1.0)

    def scored_parts(self, value: Any) -> Iterator[Hashable]:
        """The nodes' labels, and each edge with those of its ends."""
        labels, edges, _ = self.labelled(value)
        yield from labels
        for source, target, link in edges:
            yield min(
                (labels[source], link, labels[target]),
                (labels[target], _turned(link), labels[source]),
            )
