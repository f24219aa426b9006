"""Finds a misspelt member, which ctpr would pass over in silence."""

import dis
import inspect
import sys
from collections.abc import Iterator
from difflib import SequenceMatcher
from types import CodeType
from typing import Any

from ctpr import interfaces
from ctpr.structure import AddressedStructure, Structure

_DECLARATIONS: dict[str, tuple[type, ...]] = {
    "structure": (Structure,),
    "addressed structure": (AddressedStructure,),
    "format": (interfaces.Format, interfaces.FormatOptions),
    "labeler": (interfaces.Labeler, interfaces.ContextLabeler, interfaces.LabelerOptions),
    "hasher": (interfaces.Hasher,),
    "sampler": (interfaces.Sampler,),
    "role_scheme": (interfaces.RoleScheme, interfaces.RoleSchemeOptions),
    "binder": (interfaces.BinderOptions,),
    "decoder": (interfaces.Decoder, interfaces.DecoderOptions),
}

MEMBERS: dict[str, dict[str, Any]] = {
    kind: {
        name: getattr(base, name, None)
        for declaration in declarations
        for base in reversed(declaration.__mro__)
        for name in [*getattr(base, "__annotations__", ()), *vars(base)]
        if not name.startswith("_")
    }
    for kind, declarations in _DECLARATIONS.items()
}
"""For each kind of component, all that ctpr may ask of one, required or not: by name, the method,
property or default that declares it, or None."""


_ALIKE = 0.8  # as difflib measures it; "lines" and "links" are just this alike, and both are words


def misspelt(kind: str, component: Any) -> Iterator[tuple[str, str]]:
    """Pairs of a member, and the declared one that it was most likely meant to be.

    A component may have members of its own. So one counts only if it could stand in for the
    declared one, which is not beside it, and if no class or function of its module reads it.
    """
    classes = type(component).__mro__
    declared = {name for members in MEMBERS.values() for name in members}
    for space in [getattr(component, "__dict__", {}), *map(vars, classes)]:
        for name in sorted(space.keys() - declared):
            for meant, declaration in MEMBERS[kind].items():
                if (
                    meant not in space
                    and _alike(name, meant)
                    and _fits(getattr(component, name, None), declaration)
                    and name not in _names_read(classes)
                ):
                    yield name, meant


def _alike(name: str, meant: str) -> bool:
    if name.startswith("_"):
        return False
    one, other = (each.replace("_", "").lower() for each in (name, meant))
    is_near = abs(len(one) - len(other)) <= 1 and SequenceMatcher(None, one, other).ratio() > _ALIKE
    return is_near or sorted(one) == sorted(other)


def _fits(member: Any, declaration: Any) -> bool:
    """Whether both are data, or both are methods and the member takes the declared arguments."""
    if not inspect.isfunction(declaration):
        return not callable(member)
    try:
        inspect.signature(member).bind(*list(inspect.signature(declaration).parameters)[1:])
    except (TypeError, ValueError):
        return False
    return True


def _names_read(classes: tuple[type, ...]) -> set[str]:
    """The attributes that these classes, and their neighbours in their modules, read."""
    waiting: list[Any] = list(classes)
    for module in {each.__module__ for each in classes}:
        held = getattr(sys.modules.get(module), "__dict__", {}).values()
        waiting += [each for each in held if getattr(each, "__module__", None) == module]
    names, seen = set(), set()
    while waiting:
        if id(held := waiting.pop()) in seen:
            continue
        seen.add(id(held))
        if isinstance(held, CodeType):
            steps = dis.get_instructions(held)
            names |= {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
            waiting += [each for each in held.co_consts if isinstance(each, CodeType)]
        elif isinstance(held, type):
            # The `__eq__` and `__repr__` that attrs writes read every field.
            waiting += [v for k, v in vars(held).items() if "init" in k or not k.startswith("__")]
        else:
            inner = (
                getattr(held, way, None) for way in ("__code__", "__wrapped__", "fget", "func")
            )
            waiting += [
                each for each in inner if isinstance(each, CodeType) or inspect.isfunction(each)
            ]
    return names
