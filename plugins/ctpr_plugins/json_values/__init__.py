"""Any JSON value."""

from ctpr.kit import Format, Labeler, Structure, hookimpl
from ctpr_plugins.json_values.formats import Json, JsonLines
from ctpr_plugins.json_values.records import Ascii, Records
from ctpr_plugins.json_values.structure import JsonValues


@hookimpl
def ctpr_structures() -> list[Structure]:
    return [JsonValues(), Records()]


@hookimpl
def ctpr_labelers() -> list[Labeler]:
    return [Ascii()]


@hookimpl
def ctpr_formats() -> list[Format]:
    return [Json(), JsonLines()]
