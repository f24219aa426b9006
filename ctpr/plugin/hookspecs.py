"""The hooks that a plugin may implement. Each only lists components."""

from collections.abc import Iterable

import pluggy

from ctpr.interfaces import (
    Binder,
    ContextLabeler,
    Decoder,
    Format,
    Hasher,
    Labeler,
    RoleScheme,
    Sampler,
)
from ctpr.structure import Structure

hookspec = pluggy.HookspecMarker("ctpr")
hookimpl = pluggy.HookimplMarker("ctpr")


@hookspec
def ctpr_structures() -> Iterable[Structure] | None:
    """Return the plugin's structures."""


@hookspec
def ctpr_formats() -> Iterable[Format] | None:
    """Return the plugin's formats."""


@hookspec
def ctpr_labelers() -> Iterable[Labeler | ContextLabeler] | None:
    """Return the plugin's labelers."""


@hookspec
def ctpr_hashers() -> Iterable[Hasher] | None:
    """Return the plugin's hashers."""


@hookspec
def ctpr_samplers() -> Iterable[Sampler] | None:
    """Return the plugin's samplers."""


@hookspec
def ctpr_role_schemes() -> Iterable[RoleScheme] | None:
    """Return the plugin's role schemes."""


@hookspec
def ctpr_binders() -> Iterable[Binder] | None:
    """Return the plugin's binders."""


@hookspec
def ctpr_decoders() -> Iterable[Decoder] | None:
    """Return the plugin's decoders."""
