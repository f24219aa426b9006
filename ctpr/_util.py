"""Small helpers that every layer may use."""

from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from itertools import islice
from typing import Any, Generic, TypeVar

from ctpr.errors import PluginError

T = TypeVar("T")

_PACKAGE_OF = {"sklearn": "scikit-learn"}  # where the name to install is not the one to import


def batches(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """`itertools.batched`, which Python 3.11 lacks."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class lazy(Generic[T]):
    """As `functools.cached_property`, which on Python 3.11 computes under a lock.

    A child that is forked meanwhile would wait on that lock for ever. Here, two threads may both
    compute the value instead.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """A number with words that agree: "1 tensor", "2,000 tensors", or the `plural` given."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def require(module: str, extra: str) -> Any:
    """Import an optional module, or give the command that installs it."""
    try:
        return import_module(module)
    except ImportError as error:
        top = module.partition(".")[0]
        package = _PACKAGE_OF.get(top, top)
        raise PluginError(
            f"this needs {package}, which could not be imported ({error}). Install it with "
            f'`pip install {package}`, or `pip install ".[{extra}]"` in a clone of ctpr'
        ) from error
