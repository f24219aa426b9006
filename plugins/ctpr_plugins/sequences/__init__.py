"""Sequences of tokens, one to a line, sets, and lists of (role, filler) pairs."""

from ctpr.kit import ContextLabeler, Format, Labeler, Structure, hookimpl
from ctpr_plugins.fragments import Fragments
from ctpr_plugins.sequences.context import Bidirectional, Wickel, WordBag
from ctpr_plugins.sequences.pairs import GivenRoles, Pairs
from ctpr_plugins.sequences.sets import Sets
from ctpr_plugins.sequences.structure import FromLeft, FromRight, Sequences
from ctpr_plugins.sequences.tokens import Tokens


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [Sequences(), Pairs(), Sets()]


@hookimpl
def ctpr_labelers() -> list[Labeler | ContextLabeler]:
    return [
        FromLeft(),
        FromRight(),
        Bidirectional(),
        Wickel(),
        WordBag(),
        GivenRoles(),
        Fragments(),
    ]


@hookimpl
def ctpr_formats() -> list[Format]:
    return [Tokens()]
