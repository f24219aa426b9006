"""From a tensor to its value. docs/decoding.md explains the ideas."""

from ctpr.decoding.results import (
    PLAN_ADVICE,
    Result,
    built,
    checked_effort,
    result_of,
    run_searches,
)

__all__ = ["PLAN_ADVICE", "Result", "built", "checked_effort", "result_of", "run_searches"]
