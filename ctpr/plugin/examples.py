"""The strategies of which a structure's `examples` are made. They obey `ctpr.testing.values`."""

from __future__ import annotations

from collections.abc import Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ctpr._util import require
from ctpr.errors import CtprError, quoted

if TYPE_CHECKING:
    from hypothesis.strategies import SearchStrategy


@dataclass
class Request:
    """What `values` asks of the example that is being drawn, and what the example took up."""

    alphabet: SearchStrategy[str] | None = None
    parts: int | None = None
    took_alphabet: bool = False
    took_parts: bool = False


REQUEST: ContextVar[Request] = ContextVar("request")


def labels(
    *,
    min_size: int = 0,
    max_size: int | None = None,
    alphabet: Iterable[str] | None = None,
    also: SearchStrategy[Any] | None = None,
) -> SearchStrategy[str]:
    """A Hypothesis strategy: mostly a few labels, so that they repeat, and sometimes any text.

    Args:
        min_size: The fewest characters in a label.
        max_size: The most characters.
        alphabet: The only labels to draw. By default, any that `ctpr.testing.values` allows.
        also: Other items to draw, unless there is an alphabet.

    Raises:
        CtprError: No label has such a size, or Hypothesis is not installed.
    """
    st = require("hypothesis.strategies", "testing")

    def fits(label: str) -> bool:
        return min_size <= len(label) and (max_size is None or len(label) <= max_size)

    if alphabet is not None:
        given = list(alphabet)
        if not all(isinstance(label, str) for label in given) or not any(map(fits, given)):
            raise CtprError(f"an alphabet needs strings, one of a size allowed: {quoted(given)}")
        return st.sampled_from(sorted(filter(fits, given)))
    longest = min_size + 5 if max_size is None else max_size
    if not 0 <= min_size <= longest:
        raise CtprError(f"no label has from {min_size} to {max_size} characters")
    awkward = ["A", "B", "the", "é", "日本", "\\", "(", "a b", "[/b]", "=1", ""]
    pools = [list(filter(fits, pool)) for pool in ("ABC", awkward)]
    usual = st.one_of(
        *map(st.sampled_from, filter(None, pools)),
        st.text(min_size=min_size, max_size=longest),
        st.nothing() if also is None else also,
    )

    def when_drawn(_: None) -> Any:  # since a plugin may make its strategies once, on import
        request = REQUEST.get(Request())
        request.took_alphabet = True
        if request.alphabet is None:
            return usual
        return (
            request.alphabet.filter(fits) if min_size or max_size is not None else request.alphabet
        )

    return st.none().flatmap(when_drawn)


def sizes(least: int, most: int) -> SearchStrategy[int]:
    """A Hypothesis strategy for an example's number of parts, such as words or nodes.

    It passes `most` only to meet the limits given to `ctpr.testing.values`.
    """
    st = require("hypothesis.strategies", "testing")

    def when_drawn(_: None) -> Any:
        request = REQUEST.get(Request())
        request.took_parts = True
        return st.integers(least, most) if request.parts is None else st.just(least + request.parts)

    return st.none().flatmap(when_drawn)
