"""Finds the installed components, and looks them up by name."""

import functools
import logging
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import attrs
import pluggy

from ctpr.errors import PluginError, quoted
from ctpr.plugin import hookspecs
from ctpr.plugin.settings import configure
from ctpr.structure import Structure

KINDS = {
    "structure": ("marks", "root"),
    "format": ("suffixes", "structure", "read", "write"),
    "labeler": ("label",),
    "hasher": ("digest",),
    "sampler": ("byte_count", "sample"),
    "role_scheme": ("vectors",),
    "binder": ("vector_dims", "bind", "unbind"),
    "decoder": ("decode",),
}
"""Each kind of component, and what it must have besides a name."""


def spoken(kind: str) -> str:
    """A kind as a message writes it."""
    return kind.replace("_", " ")


@attrs.frozen
class Entry:
    kind: str
    component: Any
    plugin: str
    """Where it came from, as `distribution:entry point`."""


@attrs.frozen
class Registry:
    entries: tuple[Entry, ...]
    failures: dict[str, str]
    """Why each broken plugin did not load, or loaded only in part."""

    def components(self, kind: str) -> list[Any]:
        return [entry.component for entry in self.entries if entry.kind == kind]

    def check_installed(self) -> None:
        if not self.components("structure"):
            raise PluginError("ctpr is not installed: run `pip install .` in its folder")

    def find(self, kind: str, name: str) -> Any:
        found = [e for e in self.entries if e.kind == kind and e.component.name == name]
        if len(found) == 1:
            return found[0].component
        noun = spoken(kind)
        if found:
            plugins = " and ".join(entry.plugin for entry in found)
            raise PluginError(f"the {noun} {name!r} is defined by {plugins}; uninstall one")
        self.check_installed()
        choices = ", ".join(sorted({component.name for component in self.components(kind)}))
        broken = "".join(f"; {plugin} failed to load" for plugin in self.failures)
        raise PluginError(f"no {noun} is named {quoted(name)}; the choices are {choices}{broken}")


def discover(points: Iterable[EntryPoint]) -> Registry:
    """Load plugins, each by itself, so that a broken one takes no other with it."""
    entries, failures = [], {}
    named = {f"{point.dist.name if point.dist else '?'}:{point.name}": point for point in points}
    for plugin, point in sorted(named.items()):
        try:
            module = point.load()
            manager = _manager_of(plugin, module)
            entries += _entries_of(plugin, manager)
            _check_hooks(module, manager)  # last, since the hooks that are marked still count
        except (Exception, SystemExit) as error:
            failures[plugin] = f"{type(error).__name__}: {error}"
            logging.getLogger("ctpr").warning(
                "the plugin %s failed to load: %s", plugin, failures[plugin]
            )
    return Registry(tuple(entries), failures)


def _manager_of(plugin: str, module: object) -> pluggy.PluginManager:
    manager = pluggy.PluginManager("ctpr")
    manager.add_hookspecs(hookspecs)
    manager.register(module, plugin)
    manager.check_pending()
    return manager


def _check_hooks(module: object, manager: pluggy.PluginManager) -> None:
    hooks = [f"ctpr_{kind}s" for kind in KINDS]
    idle = [name for name in hooks if not getattr(manager.hook, name).get_hookimpls()]
    unmarked = [name for name in idle if callable(getattr(module, name, None))]
    if unmarked:
        raise PluginError(f"put @ctpr.hookimpl on {' and '.join(unmarked)}, or nothing is listed")
    if idle == hooks:
        raise PluginError(f"it has no hooks; mark one of {', '.join(hooks)} with @ctpr.hookimpl")


def _entries_of(plugin: str, manager: pluggy.PluginManager) -> list[Entry]:
    return [
        Entry(kind, _checked(kind, component), plugin)
        for kind in KINDS
        for components in getattr(manager.hook, f"ctpr_{kind}s")()
        for component in components
    ]


def _checked(kind: str, component: Any) -> Any:
    noun = spoken(kind)
    if kind == "role_scheme" and (hasattr(component, "shape") or type(component) in (list, dict)):
        raise PluginError(
            "a table of vectors is not yet a role scheme: wrap it in an object with a `name` and "
            "a method `vectors(positions, context)` that returns their rows, as in docs/plugins.md"
        )
    if isinstance(component, type):
        raise PluginError(f"give an instance of {component.__name__} as a {noun}, not the class")
    if kind == "structure" and not isinstance(component, Structure):
        hint = "; give a size by name, as filler_dim=" if isinstance(component, int) else ""
        raise PluginError(f"{quoted(component)} does not subclass ctpr.Structure{hint}")
    members = ("labels",) if kind == "labeler" and hasattr(component, "labels") else KINDS[kind]
    missing = [name for name in ("name", *members) if not hasattr(component, name)]
    if missing:
        raise PluginError(f"{quoted(component)} is not a {noun}: it lacks {', '.join(missing)}")
    if not isinstance(component.name, str) or set(component.name) & set(":,"):
        raise PluginError(f"the name of a {noun} must be a string with no colon or comma")
    return component


@functools.cache
def installed() -> Registry:
    """The components of every installed plugin, found on first use."""
    return discover(entry_points(group="ctpr"))


def resolve(kind: str, choice: Any) -> Any:
    """Get a component from an object, a name, or a name with settings: `fixed-width:bits=4`."""
    if not isinstance(choice, str):
        return _checked(kind, choice)
    name, *settings = choice.split(":")
    return configure(installed().find(kind, name), settings)


def origin(kind: str, component: Any) -> str | None:
    """The distribution that provides a component, if an installed one does."""
    for entry in installed().entries:
        if entry.kind == kind and entry.component.name == component.name:
            return entry.plugin.partition(":")[0]
    return None
