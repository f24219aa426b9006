"""Attachment scores, as the CoNLL 2018 shared task defines them."""

from collections.abc import Iterable, Sequence
from typing import Any

from ctpr_plugins.dependencies.alignment import aligned, tokenised
from ctpr_plugins.dependencies.rows import BLANK, Row, is_word, to_rows, to_sentence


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
        partners = [(one.row, other.row) for one, other in aligned(expected, found)]
        gold_id = {"0": "0", BLANK: BLANK} | {row["id"]: true["id"] for true, row in partners}
        for true, row in partners:
            if gold_id.get(row["head"]) == true["head"]:
                attached += 1
                labelled += _relation(row) == _relation(true)
    return {"uas": 2 * attached / words, "las": 2 * labelled / words} if words else {}


class Attachments:
    """The scoring methods of a structure whose values are parses, with any heads at all."""

    def measures(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, float]:
        return attachment_scores(pairs)

    def scored_words(self, value: Any) -> list[str]:
        return [row["form"] for row in to_rows(value, any_heads=True) if is_word(row)]

    def running_text(self, value: Any) -> str:
        return "".join(word.text for word in tokenised(value))

    def concatenate(self, values: Sequence[Any]) -> Any:
        """One parse, with all the sentences' roots."""
        rows: list[Row] = []
        before = 0
        for words in map(tokenised, values):
            renumbered = {word.row["id"]: str(n) for n, word in enumerate(words, before + 1)}
            for number, word in enumerate(words, before + 1):
                if word.token_size > 1 and word.text:
                    span = f"{number}-{number + word.token_size - 1}"
                    rows.append(dict.fromkeys(word.row, BLANK) | {"id": span, "form": word.text})
                head = word.row["head"]
                # A head outside its own sentence must not land on a word of another.
                head = head if head in ("0", BLANK) else renumbered.get(head, "-1")
                rows.append(word.row | {"id": str(number), "head": head})
            before += len(words)
        return to_sentence(rows)


def _relation(row: Row) -> str:
    """Without a subtype: `obl:tmod` is `obl`."""
    return row["deprel"].partition(":")[0]
