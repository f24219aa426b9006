"""Attachment scores, with two parses' words paired as in the CoNLL 2018 shared task.

A token is a stretch of the text without its spaces. Most are one word. A multiword token, such as
the French `du` for `de le`, has several, which need not spell it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ctpr.kit import limits
from ctpr_plugins.dependencies.rows import BLANK, LEFT_OUT_TOKENS, Row, is_word, to_rows

_MAX_WORD_PAIRS = 2000 * 2000  # compared by their forms: a few seconds


class Word(NamedTuple):
    row: Row
    text: str
    """Its token's characters, if it is that token's first word."""
    start: int
    end: int
    token_size: int
    """The number of words in its token, whose characters `start` and `end` bound."""


def attachment_scores(pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
    """`uas` and `las` over all the words, punctuation included.

    A word is right if it is aligned with a gold word, and its head with that word's head.
    Each score is an F1, which is the plain accuracy where the words are the same.
    """
    words = attached = labelled = 0
    for gold, predicted in pairs:
        expected = tokenised(gold)
        found = [] if predicted is None else tokenised(predicted)
        words += len(expected) + len(found)
        partners = [(one.row, other.row) for one, other in _aligned(expected, found)]
        gold_id = {"0": "0", BLANK: BLANK} | {row["id"]: true["id"] for true, row in partners}
        for true, row in partners:
            if gold_id.get(row["head"]) == true["head"]:
                attached += 1
                labelled += _relation(row) == _relation(true)
    return {"uas": 2 * attached / words, "las": 2 * labelled / words} if words else {}


def _relation(row: Row) -> str:
    """Without a subtype: `obl:tmod` is `obl`."""
    return row["deprel"].partition(":")[0]


def tokenised(sentence: Any) -> list[Word]:
    rows = to_rows(sentence, any_heads=True)
    tokens = {}
    for row in [*getattr(sentence, LEFT_OUT_TOKENS, ()), *rows]:
        first, dash, last = row["id"].partition("-")
        if dash:
            tokens[first] = row["form"], int(last) - int(first) + 1
    own = list(filter(is_word, rows))
    words: list[Word] = []
    while (index := len(words)) < len(own):
        form, size = tokens.get(own[index]["id"], (own[index]["form"], 1))
        members = own[index : index + max(size, 1)]
        text, start = "".join(form.split()), words[-1].end if words else 0
        for rank, row in enumerate(members):
            words.append(Word(row, "" if rank else text, start, start + len(text), len(members)))
    return words


def _aligned(gold: Sequence[Word], found: Sequence[Word]) -> Iterator[tuple[Word, Word]]:
    """Each gold word that has a partner, with it. If the texts differ, the forms must be equal."""
    same_forms = [pair for pair in zip(gold, found, strict=False) if _equal(*pair, str)]
    if len(same_forms) == len(gold) == len(found):
        return iter(same_forms)
    if "".join(word.text for word in gold) == "".join(word.text for word in found):
        return _by_characters(gold, found)
    return iter(same_forms) if len(gold) == len(found) else _by_forms(gold, found, str)


def _equal(one: Word, other: Word, fold: Callable[[str], str]) -> bool:
    return fold(one.row["form"]) == fold(other.row["form"])


def _by_characters(gold: Sequence[Word], found: Sequence[Word]) -> Iterator[tuple[Word, Word]]:
    i = j = 0
    while i < len(gold) and j < len(found):
        one, other = gold[i], found[j]
        if one.token_size > 1 or other.token_size > 1:
            end = one.end if one.token_size > 1 else other.end
            # A plain word that starts before the multiword token is no part of its stretch.
            i += one.token_size == 1 and one.start < other.start
            j += other.token_size == 1 and other.start < one.start
            next_i, next_j = _past_stretch(gold, found, i, j, end)
            yield from _by_forms(gold[i:next_i], found[j:next_j], str.lower)
            i, j = next_i, next_j
        elif (one.start, one.end) == (other.start, other.end):
            yield one, other
            i, j = i + 1, j + 1
        elif one.start <= other.start:
            i += 1
        else:
            j += 1


def _past_stretch(
    gold: Sequence[Word], found: Sequence[Word], i: int, j: int, end: int
) -> tuple[int, int]:
    """Each side's first word after the shortest stretch that cuts no multiword token."""
    places = [i, j]
    while True:
        fronts = [
            (words[at].start, side, words[at])
            for side, (words, at) in enumerate(zip((gold, found), places, strict=True))
            if at < len(words)
        ]
        if not any(w.end <= end or (w.token_size > 1 and w.start < end) for *_, w in fronts):
            return places[0], places[1]
        _, side, word = min(fronts)
        places[side] += 1
        if word.token_size > 1:
            end = max(end, word.end)


def _by_forms(
    gold: Sequence[Word], found: Sequence[Word], fold: Callable[[str], str]
) -> Iterator[tuple[Word, Word]]:
    """A longest common subsequence. difflib's matches are not always the longest."""
    limits.check("the number of pairs of words to align", len(gold) * len(found), _MAX_WORD_PAIRS)
    longest = [[0] * (len(found) + 1) for _ in range(len(gold) + 1)]  # of gold[i:] and found[j:]
    for i in reversed(range(len(gold))):
        row, below = longest[i], longest[i + 1]
        for j in reversed(range(len(found))):
            same = _equal(gold[i], found[j], fold)
            row[j] = below[j + 1] + 1 if same else max(below[j], row[j + 1])
    i = j = 0
    while longest[i][j]:
        if _equal(gold[i], found[j], fold):
            yield gold[i], found[j]
            i, j = i + 1, j + 1
        elif longest[i + 1][j] == longest[i][j]:
            i += 1
        else:
            j += 1
