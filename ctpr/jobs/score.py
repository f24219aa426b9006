"""Scores predicted values against gold ones."""

import logging
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import count, takewhile
from typing import Any

import attrs

from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import CtprError, InputError, LimitError, StructureError, quoted
from ctpr.interfaces import Format, Structure, Symbol
from ctpr.io.sources import PathLike
from ctpr.io.text import STANDARD_STREAM
from ctpr.jobs.sides import Entry, Side
from ctpr.plugin.registry import resolve

_MISSING = "predictions that are missing or unreadable, and count as wrong"
_ILL_FORMED = "ill-formed predictions, which count as wrong in exact and f1"
_OTHER_WORDS = "pairs whose words differ"
_REGROUPED = "gold structures that are split or joined, and count as wrong in exact and f1"
_EXCERPT = 20  # characters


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
        `count`; `exact`, the share of equal values; `f1`, the mean F1 over (position, label)
        pairs; and the structure's own measures, such as `bracket_f1`. Shares are from 0 to 1.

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
        structure = _decoded_as(predicted) or _decoded_as(gold)
    if structure is None:
        structure = sources[0].format.structure if sources else "tree"
    if wrong_words is None:
        wrong_words = not predicted.sources
    return _Comparison(resolve("structure", structure), gold, predicted, wrong_words).scores()


def _decoded_as(side: Side) -> Structure | None:
    for index in count():
        entry = None if side.sources else side.peek(index)
        if entry is None or entry.structure is not None or entry.value is not None:
            break
    return entry.structure if entry else None


@attrs.define
class _Comparison:
    """Pairs the sides, and counts the scores that every structure has as the pairs pass by."""

    structure: Any  # for its optional members
    gold: Side
    predicted: Side
    wrong_words: bool
    exact: int = 0
    f1_sum: float = 0.0
    measuring: str = ""
    """The places of the pair that `measures` has in hand."""
    failures: int | None = None
    """How many more blank lines stand for predictions, once that has been worked out."""
    unreadable: int = 0
    first_unreadable: InputError | None = None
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
        gold, predicted = self.gold, self.predicted
        while (found := self._next_prediction()) and (expected := gold.peek()):
            pair = self._take_pair(expected, found)
            self.measuring = f"{expected.place} against {found.place}"
            yield pair
            self.measuring = ""
        if gold.peek() or found:
            gold.drained(), predicted.drained()
            cause = (
                f"the numbers of structures differ: {gold.name} has {gold.count:,}, "
                f"and {predicted.name} has {predicted.count:,}"
            )
            if predicted.inner_blanks and predicted.count < gold.count:
                cause += f"; counting its blank lines ({predicted.blanks:,}) does not mend that"
            # After a bad record, the reader may have lost its place.
            raise self.first_unreadable or InputError(cause)
        if not gold.count:
            raise InputError(f"no structures were found in {gold.name} or {predicted.name}")
        if self.first_unreadable and self.unreadable == predicted.count:  # the wrong format?
            raise self.first_unreadable

    def _next_prediction(self) -> Entry | None:
        """Blank lines are layout, unless they are just as many as the predictions that lack."""
        while (entry := self.predicted.peek()) and entry.is_blank:
            if self.failures is None:
                whole = self.predicted.counted()
                lacking = self.gold.counted().count - whole.count
                self.failures = lacking if whole.inner_blanks <= lacking <= whole.blanks else 0
            if self.failures:
                self.failures -= 1
                break
            self.predicted.take(1)
        if entry and entry.unreadable:
            self.unreadable += 1
            self.first_unreadable = self.first_unreadable or entry.unreadable
        return entry

    def _take_pair(self, expected: Entry, found: Entry) -> tuple[Any, Any]:
        """Take the next gold value and prediction, or as many of each as share a text."""
        structure, sizes = self.structure, (1, 1)
        truth = expected.given_to(partial(flatten, structure))
        # None is also JSON's null.
        missing = found.value is None and (expected.value is not None or found.unreadable)
        if missing or found.is_blank:
            self._remark(_MISSING, str(found.unreadable or found.place))
            self.gold.take(1), self.predicted.take(1)
            return expected.value, None
        words = None
        if hasattr(structure, "scored_words"):
            with suppress(StructureError):  # a subclass may inherit it, and hold other values
                words = structure.scored_words(expected.value)
        differ = words is not None and words != found.given_to(structure.scored_words)
        if differ and hasattr(structure, "running_text"):
            sizes = self._sizes_of_shared_text()
        golds, predictions = self.gold.take(sizes[0]), self.predicted.take(sizes[1])
        if sizes != (1, 1):
            for entry in golds:
                entry.given_to(partial(flatten, structure))
                self._remark(_REGROUPED, entry.place)
            joined = (structure.concatenate([e.value for e in run]) for run in (golds, predictions))
            return next(joined), next(joined)
        if differ:
            self._remark(_OTHER_WORDS, found.place)
        try:
            guess = flatten(structure, found.value)
        except (StructureError, LimitError) as error:
            if words is None:  # then nothing says that `measures` can take it
                raise found.refusal(error) from error
            self._remark(_ILL_FORMED, f"{found.place}: {error}")
        else:
            self.exact += bool(structure.equal(expected.value, found.value))
            self.f1_sum += f1_score(structure, truth, guess)
        return expected.value, found.value

    def _sizes_of_shared_text(self) -> tuple[int, int]:
        """How many gold values and predictions it takes for the two to end at one character."""
        sides, texts, sizes = (self.gold, self.predicted), ["", ""], [0, 0]
        places = {}
        while not all(texts):
            short = int(bool(texts[0]) or sizes == [1, 0])
            entry = sides[short].peek(sizes[short])
            if entry is None or entry.value is None:
                break
            sizes[short] += 1
            texts[short], places[short] = entry.given_to(self.structure.running_text), entry.place
            shared = sum(takewhile(bool, map(str.__eq__, *texts)))
            texts = [text[shared:] for text in texts]
            if all(sizes) and not any(texts):
                return sizes[0], sizes[1]
        if self.wrong_words:
            return 1, 1
        one, other = (quoted(text[:_EXCERPT]) if text else "no more" for text in texts)
        cause = f"the texts differ: {places[0]} has {one} where {places[1]} has {other}"
        if fault := self.first_unreadable or (entry and entry.unreadable):
            raise InputError(f"{cause}, perhaps because of {fault}")
        raise InputError(
            f"{cause}. To score a decoder's wrong words, use --wrong-words (wrong_words=True)"
        )

    def _remark(self, remark: str, place: str) -> None:
        self.remarks[remark] += 1
        self.firsts.setdefault(remark, place)


def f1_score(structure: Structure, truth: Sequence[Symbol], guess: Sequence[Symbol]) -> float:
    """F1 over (position, label) pairs."""
    if truth == guess:
        return 1.0
    if not guess:
        return 0.0
    expected = {position: label for position, (label, _) in bindings(structure, truth)}
    hits = sum(expected.get(at) == label for at, (label, _) in bindings(structure, guess))
    return 2 * hits / (len(truth) + len(guess))
