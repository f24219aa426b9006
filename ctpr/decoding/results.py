"""What comes out of a search: a value, and how far it can be trusted."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from ctpr._old_pickles import upgraded
from ctpr.decoding.model.confidence import confidence_in, tempered
from ctpr.decoding.search import Guess, Search
from ctpr.decoding.verify.verification import MAX_TOLERANCE
from ctpr.encoding.codebook import Flat
from ctpr.encoding.spelling import Letter
from ctpr.encoding.symbols import flatten
from ctpr.errors import CtprError, VocabularyError
from ctpr.plugin.bugs import rebuilt
from ctpr.reporting.notebook import result_html
from ctpr.structure import Structure

PLAN_ADVICE = (
    "The dimensions may be too small for the data (`ctpr plan` recommends some), "
    "or the tensor predicted, noisy, scaled, or from another codec"
)


@attrs.frozen(slots=False)
class Result:
    """What `Codec.decode` found in one tensor."""

    value: Any
    """The best guess, or None if the symbols found make no value of the structure."""
    verified: bool
    """A promise that the value is the one that was encoded."""
    residual: float
    """The distance from the tensor to the guess's encoding. One wrong binding adds about 1."""
    symbols: tuple[tuple[str, Any], ...] = attrs.field(repr=False)
    """What the value was built from: (label, marks) in preorder, or else (label, position)."""
    confidence: tuple[float, ...] = attrs.field(default=(), repr=False, eq=False)
    """For each of `symbols`, from 0 to 1: how likely it is to be right. All 1 if verified."""

    _structure = None  # for drawing and scoring; it is no field, and is not pickled

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(upgraded(self, state))

    @property
    def message(self) -> str:
        """The word "verified", or the residual and what to do next."""
        if self.verified:
            return "verified"
        return f"unverified (residual {self.residual:.3g}). {PLAN_ADVICE}"

    def _repr_html_(self) -> str:
        return result_html(self.message, self.value, self.symbols, self.confidence, self._structure)


def built(structure: Structure, flat: Flat, were_encoded: bool = False) -> Any:
    """The value, or None if the structure refuses to make one."""
    try:
        return rebuilt(structure, flat, were_encoded)
    except CtprError:
        return None


def result_of(search: Search, words: Sequence[str] | None = None) -> Result:
    """The result of a search's best guess. Any mending keeps the `words`."""
    guess, structure = search.best, search.codebook.scheme.structure
    assert guess is not None
    flat, is_well_formed = search.codebook.read(guess.bindings)
    # An odd value may really have been encoded, and then leaves nothing but noise.
    is_doubtful = not (search.solved or (search.settled and search.leftover.is_white))
    value, verified = _checked(
        structure, flat, guess.verified and is_well_formed, is_doubtful, words
    )
    confidence = (1.0,) * len(flat) if verified else _confidence(search, guess)
    return _result(structure, value, verified, guess.residual, tuple(flat), confidence)


def result_of_symbols(
    search: Search,
    flat: Flat,
    confidence: Sequence[float],
    words: Sequence[str] | None,
    residual: float = 0.0,
) -> Result:
    """The result of a guess that the search has not kept. Its labels may be any at all.

    If its `residual` is given, and rules out that it is verified, it is not measured again.
    """
    book, structure = search.codebook, search.codebook.scheme.structure
    fits = False
    if residual <= MAX_TOLERANCE:
        try:
            guess = search.measure(book.number(flat))
            residual, fits = guess.residual, guess.verified
        except VocabularyError:
            residual = search.distance_to(book.tensor_of_any(flat))
    value, verified = _checked(structure, flat, fits, True, words)
    chances = np.ones(len(flat)) if verified else tempered(np.array(confidence))
    return _result(structure, value, verified, residual, tuple(flat), tuple(chances.tolist()))


def _checked(
    structure: Structure, flat: Flat, fits: bool, is_doubtful: bool, words: Sequence[str] | None
) -> tuple[Any, bool]:
    """The value, mended if it is in doubt, and whether it is verified."""
    value, verified = None, False
    with suppress(CtprError):
        value = rebuilt(structure, flat, fits and bool(flat))  # zeros fit, and may be no value's
        # The promise is about the value, and `build` may have smoothed over the symbols.
        verified = fits and flatten(structure, value) == flat
        if is_doubtful and not verified:
            value = structure.mend(value, words)
    return value, verified


def _result(structure: Structure, *fields: Any) -> Result:
    result = Result(*fields)
    vars(result)["_structure"] = structure
    return result


def _confidence(search: Search, guess: Guess) -> tuple[float, ...]:
    own = guess.confidence
    with np.errstate(all="ignore"):
        chances = tempered(np.array(confidence_in(search, guess) if own is None else own))
    # The letters of a spelling are no symbols of the structure's.
    positions = map(search.codebook.positions.position, guess.bindings.positions)
    return tuple(chances[np.array([not isinstance(at, Letter) for at in positions], bool)].tolist())
