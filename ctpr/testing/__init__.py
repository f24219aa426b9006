"""Hypothesis strategies, and a conformance check for each kind of component.

Call a check from pytest with a component or its name: `check_hasher(Mine())`. A failure is a
`LawError` that names the broken law, and shows a shrunk example.
"""

from ctpr._util import require

require("hypothesis", "testing")

from ctpr.kit import labels
from ctpr.testing.binders import check_binder
from ctpr.testing.laws import LawError
from ctpr.testing.numeric import check_hasher, check_sampler
from ctpr.testing.roles import check_role_scheme
from ctpr.testing.strategies import positions, values
from ctpr.testing.symbolic import check_decoder, check_format, check_labeler, check_structure

__all__ = [
    "LawError",
    "check_binder",
    "check_decoder",
    "check_format",
    "check_hasher",
    "check_labeler",
    "check_role_scheme",
    "check_sampler",
    "check_structure",
    "labels",
    "positions",
    "values",
]
