"""Ordered trees, in round brackets and in square ones."""

from ctpr.kit import ContextLabeler, Format, Labeler, RoleScheme, Structure, hookimpl
from ctpr_plugins.trees.labelers import EliasGamma, FixedWidth, Parent, WordPath
from ctpr_plugins.trees.ptb import PennTreebank
from ctpr_plugins.trees.recursive import Recursive
from ctpr_plugins.trees.roles import Composed
from ctpr_plugins.trees.spans import Spans
from ctpr_plugins.trees.structures import BinaryTrees, Trees
from ctpr_plugins.trees.top import Top
from ctpr_plugins.trees.tree import GAP, Tree

__all__ = ["GAP", "Tree", "Trees"]


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Trees(), BinaryTrees(), Spans()]


@hookimpl
def ctpr_labelers() -> list[Labeler | ContextLabeler]:
    return [EliasGamma(), FixedWidth(), Parent(), WordPath()]


@hookimpl
def ctpr_role_schemes() -> list[RoleScheme]:
    return [Composed(), Recursive()]


@hookimpl
def ctpr_formats() -> list[Format]:
    return [PennTreebank(), Top()]
