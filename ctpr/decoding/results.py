"""Runs a decoder on tensors, and turns what it found into results."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, cast

import attrs
import numpy as np

from ctpr._util import batches
from ctpr.arrays import as_tensor
from ctpr.decoding.model.confidence import confidence_in, tempered
from ctpr.decoding.search import Guess, Search, Tables
from ctpr.encoding.context import refuse_context
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.spelling import Letter, SpeltSymbol, unspell
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, PluginError, VocabularyError, quoted
from ctpr.interfaces import Decoder
from ctpr.plugin.registry import resolve
from ctpr.reporting.notebook import result_html
from ctpr.structure import Structure, Symbol

PLAN_ADVICE = (
    "The dimensions may be too small for the data (`ctpr plan` recommends some), "
    "or the tensor predicted, noisy, scaled, or from another codec"
)


class _KnowsStructure:
    """A slot that is no field, so a result is pickled, copied and compared without it."""

    __slots__ = ("_structure",)


@attrs.frozen
class Result(_KnowsStructure):
    """What `Codec.decode` found in one tensor."""

    value: Any
    """The best guess, or None if the symbols found make no value of the structure."""
    verified: bool
    """A promise that the value is the one that was encoded."""
    residual: float
    """The distance from the tensor to the guess's encoding. One wrong binding adds about 1."""
    symbols: tuple[Symbol, ...] = attrs.field(repr=False)
    """What the value was built from: (label, marks) in preorder, or else (label, position)."""
    confidence: tuple[float, ...] = attrs.field(default=(), repr=False, eq=False)
    """For each of `symbols`, from 0 to 1: how likely it is to be right. All 1 if verified."""

    def __getattr__(self, name: str) -> tuple[float, ...]:
        if name != "confidence":
            raise AttributeError(f"a Result has no attribute {name!r}")
        return (float(self.verified),) * len(self.symbols)  # release 0.1 pickled none

    @property
    def message(self) -> str:
        """The word "verified", or the residual and what to do next."""
        if self.verified:
            return "verified"
        return f"unverified (residual {self.residual:.3g}). {PLAN_ADVICE}"

    def _repr_html_(self) -> str:
        structure = getattr(self, "_structure", None)
        return result_html(self.message, self.value, self.symbols, self.confidence, structure)


def _drawn_as(structure: Structure, result: Result) -> Result:
    object.__setattr__(result, "_structure", structure)
    return result


def checked_effort(effort: Any) -> float:
    if not isinstance(effort, int | float | np.number) or not 0 < float(effort) < math.inf:
        raise CtprError(f"effort must be a positive number, not {quoted(effort)}")
    return float(effort)


def run_searches(
    tables: Tables, tensors: Iterable[Any], decoder: str | Decoder, effort: float
) -> Iterator[Search]:
    """Lazily decode tensors, a batch at a time. Each search has a best guess."""
    chosen, effort = checked_decoder(tables.books.scheme, decoder), checked_effort(effort)
    for batch in batches(tensors, tables.books.scheme.batch_size):
        book = tables.books.current()
        with np.errstate(all="ignore"):  # any tensor may come, and verification has the last word
            arrays = [as_tensor(each, book.scheme.shape) for each in batch]
            searches = [Search(array, book, tables, effort) for array in arrays]
            chosen.decode(list(searches))
        if not all(search.solved or search.best for search in searches):
            raise PluginError(f"the decoder {chosen.name} proposed nothing for a tensor")
        yield from searches


def checked_decoder(scheme: Scheme, decoder: str | Decoder) -> Decoder:
    """The decoder, or a `CtprError` if it cannot decode this scheme's tensors."""
    refuse_context(scheme)
    chosen: Decoder = resolve("decoder", decoder)
    if scheme.is_addressed and not getattr(chosen, "finds_addresses", False):
        raise PluginError(
            f"the decoder {chosen.name} follows marks, and {scheme.structure.name} is an addressed "
            "structure, which has none; use `auto`"
        )
    return chosen


def built(structure: Structure, symbols: Sequence[Symbol]) -> Any:
    try:
        return structure.build(symbols)
    except CtprError:
        return None


def result_of(search: Search, words: Sequence[str] | None = None) -> Result:
    """The result of a search's best guess. Any mending keeps the `words`."""
    guess, book = search.best, search.codebook
    assert guess is not None
    symbols, well_formed = book.read(guess.bindings)
    structure, value, verified = book.scheme.structure, None, False
    with suppress(CtprError):
        value = structure.build(symbols)
        # The promise is about the value, and `build` may have smoothed over the symbols.
        verified = guess.verified and well_formed and flatten(structure, value) == symbols
        # An odd value may really have been encoded, and then leaves nothing but noise.
        if not (search.solved or (search.settled and search.leftover.is_white)):
            value = structure.mend(value, words)
    confidence = (1.0,) * len(symbols) if verified else _confidence(search, guess)
    return _drawn_as(structure, Result(value, verified, guess.residual, tuple(symbols), confidence))


def _confidence(search: Search, guess: Guess) -> tuple[float, ...]:
    own = guess.confidence
    with np.errstate(all="ignore"):
        chances = tempered(np.array(confidence_in(search, guess) if own is None else own))
    # The letters of a spelling are no symbols of the structure's.
    positions = map(search.codebook.positions.position, guess.bindings.positions)
    return tuple(chances[np.array([not isinstance(at, Letter) for at in positions], bool)].tolist())


def result_of_symbols(
    search: Search,
    spelt: Sequence[SpeltSymbol],
    confidence: Sequence[float],
    words: Sequence[str] | None,
) -> Result:
    """The result of a guess that the search has not kept. Its labels may be any at all."""
    book, scheme = search.codebook, search.codebook.scheme
    symbols = list(cast(Sequence[Symbol], spelt))
    if not scheme.is_addressed:
        symbols = unspell(spelt, 1 << len(scheme.structure.marks))
    value, verified = built(scheme.structure, symbols), False
    try:
        guess = search.measure(book.number(symbols))
        residual = guess.residual
        verified = guess.verified and value is not None
        verified = verified and flatten(scheme.structure, value) == symbols
    except VocabularyError:
        residual = search.distance_to(book.tensor_of_any(symbols))
    if value is not None and not verified:
        with suppress(CtprError):
            value = scheme.structure.mend(value, words)
    chances = np.ones(len(symbols)) if verified else tempered(np.array(confidence))
    result = Result(value, verified, residual, tuple(symbols), tuple(chances.tolist()))
    return _drawn_as(scheme.structure, result)
