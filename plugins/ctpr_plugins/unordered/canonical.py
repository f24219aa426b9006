"""A canonical order of a graph's nodes: isomorphic graphs are the same graph in that order.

Refine the nodes' colours until each cell's members have the same neighbours' colours. Where cells
remain, single out each member in turn and refine again, and keep the least outcome. Automorphisms
that turn up on the way spare most of the turns (McKay and Piperno, 2014).

Stored tensors depend on every choice made here, so none may change. Golden tensors hold them fixed.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from ctpr.kit import LimitError

MAX_WORK = 10_000_000
"""Links that may be looked at in the search for one graph's order: a few seconds."""

Links: TypeAlias = Sequence[Mapping[int, Any]]
"""For each node, its neighbours, each with what joins them, which can be hashed and sorted."""


class Twist(NamedTuple):
    """A handedness, which is reversed by swapping two nodes in one of its arms."""

    centre: tuple[int, ...]
    arms: tuple[tuple[int, ...], ...]
    is_odd: bool

    def is_odd_in(self, place: Sequence[int] | Mapping[int, int]) -> bool:
        """The handedness, if each arm were listed in the order of these places."""
        swaps = sum(place[a] > place[b] for arm in self.arms for a, b in combinations(arm, 2))
        return self.is_odd != bool(swaps % 2)


class Partition:
    """Nodes in ordered cells. A node's colour is the place at which its cell starts."""

    def __init__(self, links: Links, cells: dict[int, set[int]]) -> None:
        self._links, self.cells = links, cells
        self.colour = {node: start for start, cell in cells.items() for node in cell}
        self.work = len(self.colour)

    @classmethod
    def refined(cls, links: Links, nodes: Iterable[int], colours: Sequence[Any]) -> "Partition":
        """The coarsest partition of some nodes that their colours and their links allow."""
        alike = defaultdict(set)
        for node in nodes:
            alike[colours[node]].add(node)
        cells, start = {}, 0
        for colour in sorted(alike):
            cells[start] = alike[colour]
            start += len(alike[colour])
        partition = cls(links, cells)
        partition._refine(deque(cells), None)
        return partition

    def copy(self) -> "Partition":
        return Partition(self._links, {start: set(cell) for start, cell in self.cells.items()})

    def single_out(self, node: int, rival: list[Any] | None = None) -> list[Any] | None:
        """Give a node a cell of its own. Returns the splits made, or None if a rival's are less."""
        cell = self.cells[start := self.colour[node]]
        cell.remove(node)
        self.cells[own := start + len(cell)] = {node}
        self.colour[node] = own
        return self._refine(deque([own]), rival)

    def _refine(self, waiting: deque[int], rival: list[Any] | None) -> list[Any] | None:
        cells, colour, splits, is_waiting = self.cells, self.colour, list[Any](), set(waiting)
        while waiting and len(cells) < len(colour):
            is_waiting.remove(splitter := waiting.popleft())
            joins: dict[int, list[Any]] = {}
            for node in cells[splitter]:
                self.work += len(self._links[node])
                for other, link in self._links[node].items():
                    if len(cells[colour[other]]) > 1:
                        joins.setdefault(other, []).append(link)
            if not joins:
                continue
            touched: dict[int, dict[tuple[Any, ...], set[int]]] = {}
            for node, links in joins.items():
                touched.setdefault(colour[node], {}).setdefault(tuple(sorted(links)), set()).add(
                    node
                )
            for start in sorted(touched):
                starts = self._split(start, touched[start])
                splits.append((starts, sorted(touched[start])))
                if rival is not None and splits[-1:] != rival[len(splits) - 1 : len(splits)]:
                    if splits > rival:
                        return None
                    rival = None
                # What one piece would tell follows from the others, unless the whole was waiting.
                spared = start if start in is_waiting else max(starts, key=lambda s: len(cells[s]))
                new = [each for each in starts if each != spared]
                waiting += new
                is_waiting.update(new)
        return splits

    def _split(self, start: int, groups: dict[tuple[Any, ...], set[int]]) -> list[int]:
        """Part a cell into the nodes in no group, and then the groups. Returns their starts."""
        rest = self.cells[start]
        for group in groups.values():
            rest -= group
        starts, at = [start] * bool(rest), start + len(rest)
        for _, group in sorted(groups.items()):
            self.cells[at] = group
            self.colour.update(dict.fromkeys(group, at))
            starts.append(at)
            at += len(group)
        return starts

    def target(self, twisted: set[int]) -> set[int]:
        """The first of the largest cells in which the choice of a node may matter, if any."""
        starts = sorted({self.colour[node] for node in self._doubtful() | twisted})
        cell = max((self.cells[start] for start in starts), key=len, default=set())
        return cell if len(cell) > 1 else set()

    def _doubtful(self) -> set[int]:
        """The nodes that may differ from others of their cell, though refinement cannot tell.

        In a forest it can tell. So these are the nodes on or between cycles, not counting nodes
        that are alone in their cell, nor links that join all of one cell alike to all of another.
        """
        cells, colour, near = self.cells, self.colour, dict[int, set[int]]()
        for start, cell in cells.items():
            if len(cell) > 1:
                seen = Counter((colour[to], link) for to, link in self._links[min(cell)].items())
                telling = {at for (at, _), n in seen.items() if n < len(cells[at]) - (at == start)}
                for node in cell:
                    self.work += len(self._links[node])
                    near[node] = {other for other in self._links[node] if colour[other] in telling}
        leaves = [node for node, others in near.items() if len(others) < 2]
        for leaf in leaves:
            for other in near.pop(leaf):
                near[other].remove(leaf)
                leaves += [other] * (len(near[other]) == 1)
        return set(near)

    def finish(self) -> None:
        """Single out nodes until each is alone. With none doubtful, it does not matter which."""
        for start in range(len(self.colour)):
            while len(cell := self.cells[start]) > 1:
                node = cell.pop()  # far quicker than looking for one in a set that has shrunk
                cell.add(node)
                self.single_out(node)


class _Outcome(NamedTuple):
    splits: list[Any]
    """Those of each step of the path. With `graph`, they rank the outcomes."""
    graph: Any
    path: list[int]
    place: dict[int, int]


class _Search:
    """For one graph, a connected component at a time."""

    def __init__(self, links: Links, colours: Sequence[Any], twists: Sequence[Twist]) -> None:
        self._links, self._colours = links, colours
        self._twists = defaultdict(list)
        for twist in twists:
            self._twists[twist.centre[0]].append(twist)
        self._work = 0

    def least(self, nodes: list[int]) -> _Outcome:
        twists = [twist for node in nodes for twist in self._twists.get(node, ())]
        twisted = _nodes_in(twists)
        automorphisms: list[dict[int, int]] = []
        best: _Outcome | None = None
        stack: list[tuple[Partition, Iterator[int]]] = []
        path: list[int] = []
        splits: list[Any] = []
        partition: Partition | None = Partition.refined(self._links, nodes, self._colours)
        while partition:
            cell = partition.target(twisted)
            self._spend(partition)
            if cell:
                stack.append((partition, self._turns(cell, set(path), automorphisms)))
            else:
                found = self._outcome(partition, twists, splits, path)
                if best is None or found[:2] < best[:2]:
                    best = found
                elif found[:2] == best[:2]:
                    node_at = {place: node for node, place in found.place.items()}
                    moves = ((node, node_at[place]) for node, place in best.place.items())
                    automorphisms.append({node: to for node, to in moves if node != to})
                    # All that lies under the first turn that differs has been seen in a mirror.
                    shared = next(i for i, node in enumerate(path) if node != best.path[i])
                    del stack[shared + 1 :]
            partition = None
            while stack and not partition:
                del path[len(stack) - 1 :], splits[len(stack) - 1 :]
                if (node := next(stack[-1][1], None)) is None:
                    stack.pop()
                    continue
                is_level = best is not None and best.splits[: len(splits)] == splits
                rivals = best.splits[len(splits) :] if best and is_level else []
                if is_level and not rivals:
                    continue
                child = stack[-1][0].copy()
                made = child.single_out(node, rivals[0] if rivals else None)
                self._spend(child)
                if made is not None:
                    partition, path, splits = child, [*path, node], [*splits, made]
        assert best is not None
        return best

    def _turns(
        self, cell: set[int], fixed: set[int], automorphisms: list[dict[int, int]]
    ) -> Iterator[int]:
        """A node of each orbit in the cell, under those found so far that leave the path fixed."""
        covered: set[int] = set()
        for node in sorted(cell):
            if node not in covered:
                yield node
                usable = [each for each in automorphisms if fixed.isdisjoint(each)]
                covered.add(node)
                waiting = list(covered) if usable else []
                for member in waiting:
                    images = {each.get(member, member) for each in usable} - covered
                    covered |= images
                    waiting += images
                self._work += len(waiting) * len(usable)

    def _outcome(
        self, partition: Partition, twists: list[Twist], splits: list[Any], path: list[int]
    ) -> _Outcome:
        partition.finish()
        place = partition.colour
        order = sorted(place, key=place.__getitem__)
        rows = [sorted([(place[to], link) for to, link in self._links[n].items()]) for n in order]
        hands = sorted((sorted(place[n] for n in t.centre), t.is_odd_in(place)) for t in twists)
        partition.work += sum(map(len, rows))
        self._spend(partition)
        graph = [self._colours[node] for node in order], rows, hands
        return _Outcome(list(splits), graph, list(path), place)

    def _spend(self, partition: Partition) -> None:
        self._work, partition.work = self._work + partition.work, 0
        if self._work > MAX_WORK:
            raise LimitError(
                f"the graph's nodes are so much alike that ordering them takes over the limit of "
                f"{MAX_WORK:,} steps; give some of them attributes, or use the structure `graph`"
            )


def canonical_order(links: Links, colours: Sequence[Any], twists: Sequence[Twist]) -> list[int]:
    """The nodes in their canonical order, in which their colours ascend.

    Raises:
        LimitError: The search passes `MAX_WORK`.
    """
    whole = Partition.refined(links, range(len(links)), colours)
    if not whole.target(_nodes_in(twists)):  # as for most graphs, which need no search
        whole.finish()
        return sorted(whole.colour, key=whole.colour.__getitem__)
    search = _Search(links, colours, twists)
    outcomes = sorted(map(search.least, _components(links)), key=lambda outcome: outcome.graph)
    nodes = [node for each in outcomes for node in sorted(each.place, key=each.place.__getitem__)]
    return sorted(nodes, key=colours.__getitem__)


def _nodes_in(twists: Iterable[Twist]) -> set[int]:
    return {node for twist in twists for part in (twist.centre, *twist.arms) for node in part}


def _components(links: Links) -> Iterator[list[int]]:
    seen: set[int] = set()
    for first in range(len(links)):
        if first not in seen:
            seen.add(first)
            component = [first]
            for node in component:
                component += (new := links[node].keys() - seen)
                seen |= new
            yield component
