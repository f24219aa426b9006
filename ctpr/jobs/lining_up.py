"""Decides which predictions stand for which gold values."""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from ctpr.errors import InputError, quoted
from ctpr.jobs.sides import Entry, Side

_EXCERPT = 20  # characters


def next_pairs(gold: Side, predicted: Side) -> Iterator[tuple[Entry, Entry]]:
    """The entries that are next on both sides. The caller takes them, perhaps with later ones.

    Raises:
        InputError: One side ends before the other, both are empty, or no prediction is readable.
    """
    failures = None
    while found := predicted.peek():
        if found.is_blank:
            if failures is None:
                failures = _blank_failures(gold, predicted)
            if not failures:
                predicted.take(1)
                continue
            failures -= 1
        if not (expected := gold.peek()):
            break
        yield expected, found
    if gold.peek() or found:
        # After a bad record, the reader may have lost its place.
        raise predicted.first_unreadable or _other_counts(gold.drained(), predicted.drained())
    if not gold.count:
        raise InputError(f"no structures were found in {gold.name} or {predicted.name}")
    if predicted.first_unreadable and predicted.unreadable == predicted.count:  # the wrong format?
        raise predicted.first_unreadable


def _blank_failures(gold: Side, predicted: Side) -> int:
    """Blank lines are layout, unless they are just as many as the predictions that lack."""
    whole = predicted.counted()
    lacking = gold.counted().count - whole.count
    return lacking if whole.inner_blanks <= lacking <= whole.blanks else 0


def _other_counts(gold: Side, predicted: Side) -> InputError:
    cause = (
        f"the numbers of structures differ: {gold.name} has {gold.count:,}, "
        f"and {predicted.name} has {predicted.count:,}"
    )
    if predicted.inner_blanks and predicted.count < gold.count:
        cause += f"; counting its blank lines ({predicted.blanks:,}) does not mend that"
    return InputError(cause)


def sizes_of_shared_text(
    structure: Any, gold: Side, predicted: Side, wrong_words: bool
) -> tuple[int, int]:
    """How many gold values and predictions it takes for the two to end at one character."""
    sides, sizes, places = (gold, predicted), [0, 0], ["", ""]
    unmatched = ["", ""]
    while not all(unmatched):  # once both sides have text left over, the texts differ
        behind = 1 if unmatched[0] or sizes == [1, 0] else 0
        entry = sides[behind].peek(sizes[behind])
        if entry is None or entry.value is None:
            break
        sizes[behind] += 1
        unmatched[behind], places[behind] = entry.given_to(structure.running_text), entry.place
        shared = sum(takewhile(bool, map(str.__eq__, *unmatched)))
        unmatched = [text[shared:] for text in unmatched]
        if all(sizes) and not any(unmatched):
            return sizes[0], sizes[1]
    if wrong_words:
        return 1, 1
    one, other = (quoted(text[:_EXCERPT]) if text else "no more" for text in unmatched)
    cause = f"the texts differ: {places[0]} has {one} where {places[1]} has {other}"
    if predicted.first_unreadable:
        raise InputError(f"{cause}, perhaps because of {predicted.first_unreadable}")
    raise InputError(
        f"{cause}. To score a decoder's wrong words, use --wrong-words (wrong_words=True)"
    )
