"""Turn a tree, sequence or graph into one fixed-size tensor, and turn it back."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ctpr import _old_pickles
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import Binder, Decoder, Format, Hasher, Labeler, Record, RoleScheme, Sampler
from ctpr.plugin.hookspecs import hookimpl
from ctpr.structure import Structure

if TYPE_CHECKING:
    from ctpr.codec import Codec
    from ctpr.decoding.results import Result
    from ctpr.decoding.search import Search
    from ctpr.encoding.pipeline import embed
    from ctpr.io.files import read, write
    from ctpr.jobs.score import score
    from ctpr.store import Store

__version__ = "0.4.0"  # the build reads it from here

__all__ = [
    "Binder",
    "Codec",
    "CtprError",
    "Decoder",
    "Format",
    "Hasher",
    "InputError",
    "Labeler",
    "Record",
    "Result",
    "RoleScheme",
    "Sampler",
    "Search",
    "Store",
    "Structure",
    "embed",
    "hookimpl",
    "read",
    "score",
    "write",
]

# Loaded on first use, so that `import ctpr` does not wait for numpy.
_MODULE_OF = {
    "Codec": "codec",
    "Result": "decoding.results",
    "Search": "decoding.search",
    "Store": "store",
    "embed": "encoding.pipeline",
    "read": "io.files",
    "score": "jobs.score",
    "write": "io.files",
}

_old_pickles.install()


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'ctpr' has no attribute {name!r}")
    return getattr(import_module(f"ctpr.{_MODULE_OF[name]}"), name)


def __dir__() -> list[str]:
    return __all__
