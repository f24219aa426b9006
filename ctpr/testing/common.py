"""The laws that every kind of component has."""

import os
import pickle
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

import numpy as np

from ctpr.encoding.symbols import flatten
from ctpr.plugin.registry import installed
from ctpr.plugin.settings import full_name
from ctpr.structure import Structure
from ctpr.testing import answers as script
from ctpr.testing.answers import Question, answers
from ctpr.testing.laws import LawError, law
from ctpr.testing.members import misspelt

_IN_CHILD = "CTPR_CHECKING"  # a module that runs a check as it is imported must start no more
_PATIENCE = 120  # seconds for the other process, which may have to import a large library
_ROUNDING = 1e-5


def begin(kind: str, component: Any) -> Callable[[Sequence[Question]], None]:
    """Check the names of a component's members, and return the function that ends its check.

    That takes questions, whose answers must not depend on what was asked before, or where.
    """
    if slips := [f"`{name}` for `{meant}`" for name, meant in misspelt(kind, component)]:
        raise LawError(
            f'{component.name} breaks the law "its members are spelt as ctpr spells them"\n'
            f"It has {', '.join(slips)}. Begin the name of a member of your own with _"
        )
    unused = []
    with suppress(Exception):  # the law of pickling reports what cannot be copied
        unused.append(deepcopy(component))

    def end(questions: Sequence[Question]) -> None:
        # Workers get components by pickle. A class that is local to a test cannot be asked this.
        if "<locals>" not in type(component).__qualname__:
            law(component, "it survives pickling")(
                lambda: full_name(pickle.loads(pickle.dumps(component))) == full_name(component)
            )
        if not (questions and unused):
            return
        backwards = unused[0], deepcopy(questions[::-1])
        elsewhere = _asked_elsewhere(*backwards)
        own = list(answers(component, questions))[::-1]
        law(component, "its answers do not depend on the order of calls")(
            lambda: all(map(_agree, own, answers(*backwards)))
        )
        advice = "`hash` of a string, the order of a set and unseeded random numbers all vary"
        law(component, f"it gives the same answers in another process ({advice})")(
            lambda: all(map(_agree, own, elsewhere))
        )

    return end


def _agree(one: Any, other: Any) -> bool:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray):
        return one.shape == other.shape and np.allclose(one, other, atol=_ROUNDING)
    return type(one) is type(other) and bool(one == other)


def _asked_elsewhere(component: Any, questions: Sequence[Question]) -> list[Any]:
    """A new process's answers, or a warning and none if it cannot be asked, as from a notebook."""
    # Stored tensors already hold ctpr's own components to their output.
    own = {type(each.component) for each in installed().entries if each.plugin.startswith("ctpr:")}
    if type(component) in own or _IN_CHILD in os.environ:
        return []
    seed = "2" if os.environ.get("PYTHONHASHSEED") == "1" else "1"
    try:
        done = subprocess.run(
            [sys.executable, "-P", script.__file__],
            input=pickle.dumps(sys.path) + pickle.dumps((component, questions)),
            env=os.environ | {"PYTHONHASHSEED": seed, _IN_CHILD: "1"},
            capture_output=True,
            check=True,
            timeout=_PATIENCE,
        )
        return pickle.loads(done.stdout)
    except Exception as error:  # each thing that cannot be pickled fails in its own way
        told = (getattr(error, "stderr", None) or b"").decode(errors="replace").splitlines()
        warnings.warn(
            f"{component.name} was not checked in another process ({told[-1] if told else error}). "
            "Define it at the top level of a module that can be imported.",
            stacklevel=4,  # the caller of the check
        )
        return []


def check_adapt(component: Any, structure: Structure, values: Any = None) -> None:
    """Check any `adapt` of a labeler or role scheme, on values that are by default the examples."""
    if not hasattr(component, "adapt"):
        return
    variant = component.adapt(structure)
    law(component, "`adapt` returns a structure")(lambda: isinstance(variant, Structure))
    if values is None and structure.defines("examples"):
        values = structure.examples()
    decodes = variant.whole is variant and not hasattr(component, "labels")
    if variant is not structure and decodes and values is not None:
        # The variant's own `equal` may be as blind as its `flatten`.
        law(component, "the structure that `adapt` returns keeps all of a value", values)(
            lambda value: structure.equal(variant.build(flatten(variant, value)), value)
        )
