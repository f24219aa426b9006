"""All that a plugin may import from ctpr. docs/plugins.md describes each name.

docs/api.md says what else is public. Importing this loads neither numpy nor Hypothesis.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ctpr import limits
from ctpr._util import require
from ctpr.encoding.symbols import bindings
from ctpr.errors import CtprError, InputError, LimitError, PluginError, StructureError, quoted
from ctpr.interfaces import (
    Array,
    Binder,
    ContextLabeler,
    Decoder,
    Format,
    Hasher,
    Labeler,
    Record,
    RoleContext,
    RoleScheme,
    Sampler,
)
from ctpr.io.svg import outline_svg
from ctpr.io.text import numbered_lines, whole_document, whole_text
from ctpr.plugin.examples import labels, sizes
from ctpr.plugin.hookspecs import hookimpl
from ctpr.structure import AddressedStructure, Position, Structure, Symbol

if TYPE_CHECKING:
    from ctpr.decoding.search import Search

__all__ = [
    "AddressedStructure",
    "Array",
    "Binder",
    "ContextLabeler",
    "CtprError",
    "Decoder",
    "Format",
    "Hasher",
    "InputError",
    "Labeler",
    "LimitError",
    "PluginError",
    "Position",
    "Record",
    "RoleContext",
    "RoleScheme",
    "Sampler",
    "Search",
    "Structure",
    "StructureError",
    "Symbol",
    "bindings",
    "hookimpl",
    "labels",
    "limits",
    "numbered_lines",
    "outline_svg",
    "quoted",
    "require",
    "sizes",
    "whole_document",
    "whole_text",
]


def __getattr__(name: str) -> type[Search]:
    """`Search` needs numpy, so it is loaded only for those who ask."""
    if name != "Search":
        raise AttributeError(f"module 'ctpr.kit' has no attribute {name!r}")
    from ctpr.decoding.search import Search

    return Search
