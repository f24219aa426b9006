"""The bindings of some values, as tensors."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class Batch(NamedTuple):
    """The bindings of some values, padded to one length with zero roles."""

    symbols: Tensor
    """(values, length): the number of each symbol."""
    roles: Tensor
    """(values, length, role length)"""
    mask: Tensor
    """(values, length): which are not padding."""

    def to(self, device: torch.device | str | int, non_blocking: bool = False) -> "Batch":
        """The same batch on a device. `non_blocking` is as for `Tensor.to`."""
        return Batch(*(each.to(device=device, non_blocking=non_blocking) for each in self))


_from_fields = Batch.__new__


def _from_fields_or_iterable(cls: type[Batch], *fields: Any, **named: Any) -> Batch:
    """`transformers.Trainer` rebuilds every tuple as `type(batch)(an iterable)`."""
    return _from_fields(cls, *(fields[0] if len(fields) == 1 and not named else fields), **named)


# A NamedTuple may not define `__new__`, and older versions of PyTorch do not take a subclass of
# one for a container.
Batch.__new__ = staticmethod(_from_fields_or_iterable)  # type: ignore[assignment, method-assign]
torch.serialization.add_safe_globals([Batch])  # for the default `torch.load`
