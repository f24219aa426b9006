"""Scores predicted values against gold ones."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import attrs

from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, LimitError, StructureError
from ctpr.interfaces import Format
from ctpr.io.sources import PathLike
from ctpr.io.text import STANDARD_STREAM
from ctpr.jobs.f1 import f1_of_parse, f1_score
from ctpr.jobs.pairing import PlacedValue, Side, in_step, runs_of_one_text
from ctpr.plugin.registry import resolve
from ctpr.structure import Structure

_MISSING = "predictions that are missing or unreadable, and count as wrong"
_ILL_FORMED = "ill-formed predictions, which count as wrong in exact and f1"
_OTHER_WORDS = "pairs whose words differ"
_REGROUPED = "gold structures that are split or joined, and count as wrong in exact and f1"


def score(
    gold: PathLike | Iterable[Any],
    predicted: PathLike | Iterable[Any],
    structure: str | Structure | None = None,
    *,
    format: str | Format | None = None,
    encoding: str | None = None,
    wrong_words: bool | None = None,
) -> dict[str, Any]:
    """Compare predictions with gold values, in order, and log what lowers the scores as warnings.

    Args:
        gold: Values, or the path of a file or folder.
        predicted: Likewise, or the `Result`s of decoding. None, for no value, counts as wrong.
        structure: A structure, or its name. By default, the results', the files', or `tree`.
        format: The files' format, or its name. By default, the suffixes name it.
        encoding: The files' text encoding, if it is not UTF-8.
        wrong_words: Whether to score a prediction whose text is not the gold text, in a structure
            that is aligned by its text. By default, yes for values and results, and no for files.

    Returns:
        `count`; `exact`, the share of equal values; `f1`, the mean F1 over the structure's
        `scored_parts`, in which a parse's right words earn nothing; and the structure's own
        measures, such as `bracket_f1`. Shares are from 0 to 1.

    Raises:
        InputError: The two do not line up, both are empty, or a file or gold record is bad.
        StructureError: A value does not suit the structure.
        LimitError: A pair is too large for a measure.
    """
    return compare(
        Side.of("gold", gold, format, encoding),
        Side.of("predicted", predicted, format, encoding),
        structure,
        wrong_words,
    )


def compare(
    gold: Side, predicted: Side, structure: str | Structure | None, wrong_words: bool | None = None
) -> dict[str, Any]:
    """What `score` returns. Afterwards the sides tell what their readers left out."""
    sources = [*gold.sources, *predicted.sources]
    if sum(source.path == STANDARD_STREAM for source in sources) > 1:
        raise CtprError("only one of the two can be standard input")
    if structure is None:
        structure = predicted.decoded_as() or gold.decoded_as()
    if structure is None:
        structure = sources[0].format.structure if sources else "tree"
    if wrong_words is None:
        wrong_words = not predicted.sources
    return _Comparison(resolve("structure", structure), gold, predicted, wrong_words).scores()


@attrs.define
class _Comparison:
    """Counts `exact` and `f1` while the pairs pass by on their way to the structure's measures."""

    structure: Structure
    gold: Side
    predicted: Side
    wrong_words: bool
    exact: int = 0
    f1_sum: float = 0.0
    measuring: str = ""
    """The places of the pair that `measures` has in hand."""
    remarks: Counter[str] = attrs.field(factory=Counter)
    firsts: dict[str, str] = attrs.field(factory=dict)

    def scores(self) -> dict[str, Any]:
        pairs = self._pairs()
        try:
            measures = self.structure.measures(pairs)
        except (StructureError, LimitError) as error:
            if not self.measuring:
                raise
            kind = LimitError if isinstance(error, LimitError) else StructureError
            raise kind(f"{self.measuring}: {error}") from error
        deque(pairs, maxlen=0)  # a structure need not read them all
        total = self.gold.count
        for remark, number in self.remarks.items():
            logging.getLogger("ctpr").warning(
                "%s", f"{remark}: {number:,} of {total:,}; the first is {self.firsts[remark]}"
            )
        return {"count": total, "exact": self.exact / total, "f1": self.f1_sum / total, **measures}

    def _pairs(self) -> Iterator[tuple[Any, Any]]:
        for expected, found in in_step(self.gold, self.predicted):
            pair = self._judged(expected, found)
            self.measuring = f"{expected.place} against {found.place}"
            yield pair
            self.measuring = ""

    def _judged(self, expected: PlacedValue, found: PlacedValue) -> tuple[Any, Any]:
        """Count a pair, and return what the structure is to measure for it."""
        structure = self.structure
        expected.given_to(partial(flatten, structure))  # gold must be well formed
        # None is also JSON's null.
        is_none = found.value is None and expected.value is not None
        if is_none or found.unreadable or found.is_blank:
            self._remark(_MISSING, str(found.unreadable or found.place))
            return expected.value, None
        words = self._words_of(expected.value)
        if words is not None and words != found.given_to(structure.scored_words):
            if structure.defines("running_text"):
                golds, predictions = runs_of_one_text(
                    structure, (expected, found), self.gold, self.predicted, self.wrong_words
                )
                if len(golds) > 1 or len(predictions) > 1:
                    return self._joined(golds, predictions)
            self._remark(_OTHER_WORDS, found.place)
        self._count(expected.value, found, is_parse=words is not None)
        return expected.value, found.value

    def _words_of(self, value: Any) -> Any:
        """None unless the value is a parse."""
        if self.structure.defines("scored_words"):
            with suppress(StructureError):  # a subclass may inherit it, and hold other values
                return self.structure.scored_words(value)
        return None

    def _joined(self, golds: list[PlacedValue], found: list[PlacedValue]) -> tuple[Any, Any]:
        """Where the sides split one text in different places, each side's run as one value."""
        for entry in golds:
            entry.given_to(partial(flatten, self.structure))
            self._remark(_REGROUPED, entry.place)
        join = self.structure.concatenate
        return join([entry.value for entry in golds]), join([entry.value for entry in found])

    def _count(self, gold: Any, found: PlacedValue, is_parse: bool) -> None:
        try:
            flatten(self.structure, found.value)
        except (StructureError, LimitError) as error:
            if not is_parse:  # then nothing says that `measures` can take it
                raise found.refusal(error) from error
            self._remark(_ILL_FORMED, f"{found.place}: {error}")
            return
        if self.structure.equal(gold, found.value):
            self.exact += 1
            self.f1_sum += 1
        else:
            f1 = f1_of_parse if is_parse else f1_score
            self.f1_sum += f1(self.structure, gold, found.value)

    def _remark(self, remark: str, place: str) -> None:
        self.remarks[remark] += 1
        self.firsts.setdefault(remark, place)
