"""Dependency parses, as the conllu library's token lists."""

from ctpr.kit import Format, Structure, hookimpl
from ctpr_plugins.dependencies.arcs import Arcs
from ctpr_plugins.dependencies.conllu_format import ConllU
from ctpr_plugins.dependencies.structure import Dependencies


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Dependencies(), Arcs()]


@hookimpl
def ctpr_formats() -> list[Format]:
    return [ConllU()]
