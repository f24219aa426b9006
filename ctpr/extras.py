"""Optional libraries, imported on first use."""

from importlib import import_module
from typing import Any

from ctpr.errors import PluginError


def require(module: str, extra: str) -> Any:
    """Import an optional module, or give the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise PluginError(
            f"this needs {package}, which could not be imported ({error}). Install it with "
            f'`pip install {package}`, or `pip install ".[{extra}]"` in a clone of ctpr'
        ) from error
