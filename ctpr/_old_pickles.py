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
_STORE_PART = f"{__name__}:_StorePart"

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
    "ctpr.encoding.pairs": {"Pairs": "ctpr.encoding.pairs:PairCounts"},
    "ctpr.experiments.probing": {"Row": "ctpr.experiments.probing_results:ProbeRow"},
    "ctpr.experiments.probing_results": {"Row": "ctpr.experiments.probing_results:ProbeRow"},
    "ctpr.scheme": {"Scheme": "ctpr.encoding.scheme"},
    "ctpr.storage.npy_file": {"NpyTensors": _STORE_PART},
    "ctpr.storage.zarr_store": {"ZarrTensors": _STORE_PART},
    "ctpr.store.npy_file": {"NpyTensors": _STORE_PART},
    "ctpr.store.stamps": {"Stamp": _STORE_PART},
    "ctpr.store.zarr_store": {"ZarrTensors": _STORE_PART, "_Identity": _STORE_PART},
    "ctpr.vocabulary": {"Vocabulary": "ctpr.encoding.vocabulary"},
}
"""For each module that a pickle may name, where each of its classes is now. After a colon comes
the new name, if it has one."""


def upgraded(instance: object, state: dict[str, Any]) -> dict[str, Any]:
    """For a `__setstate__`: the state, with the fields that its class has gained since."""
    match type(instance).__name__:
        case "Scheme" if "roles" not in state:
            state = dict(state)
            seen, labels = state.pop("orthogonal_positions"), state["vocabulary"].labels
            return state | {
                "roles": "hashed" if seen is None else "orthogonal",
                "seen_positions": seen,
                "structure": state["structure"].of_version_1(labels),
            }
        case "Vocabulary":
            return {"pairs": None, "kinds": {}} | state
        case "Row":
            unknown = {"noise": 0.0, "filler_correlation": float("nan"), "measure": None}
            return {**unknown, "scores": {}, **state}
        case "Ablation" if "run" not in state:
            for row in state["rows"]:
                vars(row).update(zip(("filler_dim", "role_dim"), state["shape"], strict=True))
            return state | {"run": {}}
        case "Result":
            return {"confidence": (float(state["verified"]),) * len(state["symbols"])} | state
    return state


class _StorePart:
    """Takes the fields of any inner class of a store. Only `ZarrTensors` had arguments."""

    stamp: Any = None
    identity: Any = None

    def __init__(self, path: Any, name: str, identity: Any = None) -> None:
        self.path, self.name, self.identity = path, name, identity


def upgraded_store(state: dict[str, Any]) -> dict[str, Any]:
    """The state of a `Store`, as it is now pickled."""
    old = state["file"]
    if not isinstance(old, _StorePart):
        return state
    file = {"path": old.path, "name": old.name, "count": state["_count"]}
    file |= {"shape": state["codec"].shape, "format": state["format"]}
    if old.identity:
        file |= vars(old.identity)
    if stamp := file.get("stamp", old.stamp):
        file["stamp"] = stamp.host, stamp.size, stamp.modified_ns, stamp.inode
    return state | {"file": file}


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
