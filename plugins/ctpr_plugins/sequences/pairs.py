"""Lists of (role, filler) strings, for those who name the roles themselves."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs

from ctpr.kit import PluginError, Position, Structure, StructureError, Symbol, labels, quoted
from ctpr_plugins.views import Undecoded


@attrs.frozen
class Pairs(Undecoded):
    """A filler stands at (index, role), so that roles may repeat."""

    name = "pairs"
    labeler = "pairs"
    format = "jsonl"

    def place(self, value: Any) -> Iterator[tuple[Position, str]]:
        if not isinstance(value, list | tuple):
            raise StructureError(f"expected a list of (role, filler) pairs, not {quoted(value)}")
        for index, pair in enumerate(value):
            match pair:
                case [str(role), str(filler)]:
                    yield (index, str(role)), str(filler)
                case _:
                    raise StructureError(
                        f"a pair must be two strings, a role and a filler, not {quoted(pair)}"
                    )

    def assemble(self, placed: Mapping[Position, str]) -> list[tuple[str, str]]:
        return [(role, filler) for (_, role), filler in sorted(placed.items())]

    def equal(self, first: Any, second: Any) -> bool:
        return Counter(self.scored_parts(first)) == Counter(self.scored_parts(second))

    def scored_parts(self, value: Any) -> Iterator[tuple[str, str]]:
        return ((role, filler) for (_, role), filler in self.place(value))

    def outline(self, value: Any) -> Iterator[tuple[int, str]]:
        return ((0, f"{role}: {filler}") for role, filler in self.scored_parts(value))

    def examples(self) -> Any:
        from hypothesis import strategies

        return strategies.lists(strategies.tuples(labels(), labels()), max_size=8)


@attrs.frozen
class GivenRoles:
    """Each pair's own role, whatever its place in the list."""

    name = "pairs"

    def adapt(self, structure: Structure) -> Structure:
        if not isinstance(structure, Pairs):
            raise PluginError(f"the labeler pairs is for the structure pairs, not {structure.name}")
        return structure

    def labels(self, placed: Sequence[tuple[Position, Symbol]]) -> list[str]:
        return [role for (_, role), _ in placed]

    def restore(self, named: Sequence[tuple[str, str]]) -> list[tuple[str, Position]]:
        return list(Pairs().flatten(list(named)))
