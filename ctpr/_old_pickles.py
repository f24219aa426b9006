"""Opens the pickles of earlier releases, which name classes where they then were.

Only loading calls this. Pickles that are written now name public classes alone.
"""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_METHODS = "ctpr.decoding.methods"

MOVED: dict[str, dict[str, str]] = {
    "ctpr.decoders.auto": {"Auto": f"{_METHODS}.auto"},
    "ctpr.decoders.breadth_first": {"BreadthFirst": f"{_METHODS}.greedy"},
    "ctpr.decoders.feedback": {"Feedback": f"{_METHODS}.greedy"},
    "ctpr.decoders.prediction.decoder": {"Prediction": f"{_METHODS}.prediction.decoder"},
    "ctpr.decoders.soft": {"Soft": f"{_METHODS}.soft.decoder"},
    "ctpr.decoders.soft.decoder": {"Soft": f"{_METHODS}.soft.decoder"},
    "ctpr.decoding": {"Result": "ctpr.decoding.results"},
    "ctpr.decoding.queries": {"Reading": "ctpr.decoding.edits"},
    "ctpr.editing": {"Reading": "ctpr.decoding.edits"},
    "ctpr.scheme": {"Scheme": "ctpr.encoding.scheme"},
    "ctpr.storage.arrays": {"Contents": "ctpr.store.arrays", "Layout": "ctpr.store.arrays"},
    "ctpr.storage.npy_file": {"NpyTensors": "ctpr.store.npy_file"},
    "ctpr.storage.zarr_store": {"ZarrTensors": "ctpr.store.zarr_store"},
    "ctpr.vocabulary": {"Vocabulary": "ctpr.encoding.vocabulary"},
}
"""For each module that a pickle may name, where each of its classes is now. After a colon comes
the new name, if it has one."""

_ADDED: dict[str, dict[str, Any]] = {
    "Scheme": {"roles": None},
    "Vocabulary": {"pairs": None, "kinds": {}},
}
_RENAMED = {"orthogonal_positions": "seen_positions"}


def upgraded(instance: object, state: dict[str, Any]) -> dict[str, Any]:
    """For a `__setstate__`: the state, with the fields that its class has had since."""
    renamed = {_RENAMED.get(field, field): value for field, value in state.items()}
    return _ADDED.get(type(instance).__name__, {}) | renamed


def moved_from(module: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which finds the classes that have left it."""

    def find(name: str) -> Any:
        if name not in MOVED.get(module, ()):
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        home, _, new_name = MOVED[module][name].partition(":")
        return getattr(import_module(home), new_name or name)

    return find


class _GoneModules:
    """The last resort of an import: an empty module for each one that is gone, and its parents."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if not any(f"{old}.".startswith(f"{name}.") for old in MOVED):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_from(module.__name__)


def install() -> None:
    """Let `pickle` import the modules that are gone."""
    sys.meta_path.append(_GoneModules())
