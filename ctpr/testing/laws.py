"""States a law, and tries to break it."""

import reprlib
from collections.abc import Callable
from typing import Any

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctpr.errors import CtprError

SEEDS = st.integers(0, 1000)  # plenty of different cases, each short enough to type again

# An example is cut to about a screenful.
_SHOWN = reprlib.Repr()
_SHOWN.maxstring = _SHOWN.maxother = 400
_SHOWN.maxlist = _SHOWN.maxtuple = _SHOWN.maxdict = 20


class LawError(CtprError, AssertionError):
    """A component breaks a law of its interface."""


def law(
    component: Any, statement: str, *strategies: st.SearchStrategy[Any]
) -> Callable[[Callable[..., Any]], None]:
    """Decorate a predicate, to test it at once. The number of examples is Hypothesis's setting."""

    def check(holds: Callable[..., Any]) -> None:
        @settings(
            deadline=None,
            database=None,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        )
        @given(st.tuples(*strategies))
        def test(example: tuple[Any, ...]) -> None:
            cause = None
            try:
                if holds(*example):
                    return
            except Exception as error:
                cause = error
            broken.append((example, cause))
            raise LawError

        broken: list[tuple[tuple[Any, ...], Exception | None]] = []
        try:
            test()
        except Exception:
            # A component with state makes Hypothesis report flakiness, which is the same fault.
            if not broken:
                raise
        if broken:
            example, cause = broken[-1]
            shown = f"\nExample: {', '.join(map(_show, example))}" if example else ""
            raised = f"\nIt raised {cause!r}" if cause else ""
            raise LawError(
                f'{component.name} breaks the law "{statement}"{shown}{raised}'
            ) from cause

    return check


def samples(strategy: st.SearchStrategy[Any], count: int) -> list[Any]:
    """Up to this many values at once, for a law that is about them all."""
    found: list[Any] = []
    law(None, "", strategy)(lambda value: [found.append(value)])  # type: ignore[func-returns-value]
    return found[-count:]  # the first are the simplest


def _show(value: Any) -> str:
    # A graph's repr is only its address.
    return str(value) if " object at " in repr(value) else _SHOWN.repr(value)
