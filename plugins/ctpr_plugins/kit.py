"""The one import for an outside plugin: all of `ctpr.kit`, and the bases for nested values."""

from ctpr.kit import *  # noqa: F403
from ctpr_plugins.paths import NestedStructure as NestedStructure
from ctpr_plugins.paths import PathStructure as PathStructure
