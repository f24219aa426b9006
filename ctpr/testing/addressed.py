"""The laws that only an addressed structure has."""

from collections.abc import Callable, Mapping
from itertools import count, product, takewhile
from random import Random
from typing import Any

from hypothesis import strategies as st

from ctpr import limits
from ctpr.structure import AddressedStructure, Position
from ctpr.testing.laws import SEEDS, law, samples

Placed = Mapping[Position, str]

_MOST_STRAYS = 5  # labels at positions that the value leaves empty
_SAMPLES = 20
_LEAST_WEIGHT = 0.1  # as `role_weight` documents


def words_in(structure: AddressedStructure, placed: Placed) -> dict[Position, str]:
    """The bindings that are words, in reading order."""
    positions = map(structure.word_position, count())
    return {at: placed[at] for at in takewhile(placed.__contains__, positions)}


def _reached(
    structure: AddressedStructure, placed: Placed, key: Callable[[Position], Any] = lambda at: at
) -> dict[Position, str]:
    """What is found by adding, again and again, the candidates that are filled."""
    filled = {key(at): label for at, label in placed.items()}
    found: dict[Position, str] = {}
    while new := [
        at for at in structure.candidates(found) if key(at) in filled and at not in found
    ]:
        found |= {at: filled[key(at)] for at in new}
    return found


def check_addresses(structure: AddressedStructure, examples: st.SearchStrategy[Any]) -> None:
    """Check what decoding and `Head` ask of the structure, or raise a `LawError`."""

    def place(value: Any) -> dict[Position, str]:
        return dict(structure.place(value))

    @law(structure, "starting from nothing, `candidates` reaches every binding", examples)
    def _reachable(value: Any) -> bool:
        found = _reached(structure, placed := place(value))
        if missed := [at for at in placed if at not in found]:
            raise LookupError(f"the position {missed[0]!r} is never offered")
        return True

    # A role is made from a position's text, and 1, 1.0 and numpy's 1 are equal with other texts.
    @law(structure, "`place` and `candidates` give a position the same repr", examples)
    def _written_alike(value: Any) -> bool:
        return _reached(structure, place(value), repr) == place(value)

    @law(structure, "the order of `placed` does not matter", examples, SEEDS)
    def _unordered(value: Any, seed: int) -> bool:
        placed = place(value)
        mixed = dict(Random(seed).sample(list(placed.items()), len(placed)))
        same_offer = set(structure.candidates(mixed)) == set(structure.candidates(placed))
        return same_offer and structure.equal(structure.assemble(mixed), value)

    @law(
        structure, "`candidates` takes gaps and wrong labels, and each has a kind", examples, SEEDS
    )
    def _tolerant(value: Any, seed: int) -> bool:
        placed, random = place(value), Random(seed)
        labels, offered = [*placed.values(), "?"], list(structure.candidates(placed))
        kept = random.sample(list(placed), random.randint(0, len(placed)))
        strays = random.sample(offered, min(len(offered), _MOST_STRAYS))
        wrong = {at: random.choice(labels) for at in kept + strays}
        return all(isinstance(structure.kind(at), str) for at in set(structure.candidates(wrong)))

    @law(structure, "words fill `word_position` from index 0, with no gap", examples)
    def _gapless(value: Any) -> bool:
        later = range(len(words_in(structure, placed := place(value))), len(placed) + 1)
        positions = (structure.word_position(index) for index in later)
        return not any(at in placed for at in positions if at is not None)

    @law(structure, "a value fills at most one position of each `group`", examples)
    def _exclusive(value: Any) -> bool:
        groups = [key for key in map(structure.group, place(value)) if key is not None]
        return len(set(groups)) == len(groups)

    @law(structure, "a binding's anchors are indices of the value's words", examples)
    def _anchored(value: Any) -> bool:
        words = words_in(structure, placed := place(value))
        indices = range(len(words) if structure.has_words else limits.MAX_WORDS)
        return all(index in indices for at in placed for index in structure.anchors(at))

    @law(structure, "`root_among` gives one of the positions, or None", examples)
    def _rooted(value: Any) -> bool:
        return structure.root_among(iter(placed := place(value))) in (None, *placed)

    @law(structure, f"`role_weight` is from {_LEAST_WEIGHT} to 1, and repeatable", examples)
    def _weighted(value: Any) -> bool:
        offered = [*(placed := place(value)), *structure.candidates(placed)]
        asked = list(product(offered, (False, True)))
        first, again = ({x: structure.role_weight(*x) for x in way} for way in (asked, asked[::-1]))
        return first == again and all(_LEAST_WEIGHT <= each <= 1 for each in first.values())

    if structure.defines("choose"):

        @law(structure, "`choose` gives a value, which keeps the given words", examples, SEEDS)
        def _well_formed(value: Any, seed: int) -> bool:
            words = words_in(structure, placed := place(value))
            if not placed:
                return True
            chosen = structure.choose(_noisy_readings(structure, placed, Random(seed)))
            kept = words_in(structure, place(structure.assemble(chosen)))
            return list(kept.values()) == list(words.values())

        # It may repair any one value, so this is asked of many.
        @law(structure, "`choose` keeps some of the bindings that are certain, besides words")
        def _attentive() -> bool:
            kept = []
            for placed in map(place, samples(examples, _SAMPLES)):
                if others := placed.keys() - words_in(structure, placed).keys():
                    readings = dict.fromkeys(structure.candidates(placed), ("?", 0.0))
                    readings |= {at: (label, 1.0) for at, label in placed.items()}
                    kept.append(bool(others & structure.choose(readings).keys()))
            return any(kept) or not kept


def _noisy_readings(
    structure: AddressedStructure, placed: Placed, random: Random
) -> dict[Position, tuple[str, float]]:
    """What `choose` might get from a poor prediction of a value whose words are known."""
    offered, words = list(structure.candidates(placed)), words_in(structure, placed)
    word_positions = set(map(structure.word_position, range(len(offered) + len(placed))))
    labels: dict[str, list[str]] = {}
    for at, label in placed.items():
        labels.setdefault(structure.kind(at), []).append(label)
    readings = {
        at: (random.choice(labels.get(structure.kind(at), ["?"])), random.random())
        for at in [*placed, *offered]
        if at not in word_positions
    }
    return readings | {at: (word, 1.0) for at, word in words.items()}
