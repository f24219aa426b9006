"""Accepts whatever array a user has as a tensor."""

from typing import Any

import numpy as np

from ctpr.errors import TensorError
from ctpr.interfaces import Array


def is_torch(given: Any) -> bool:
    """Whether this is a torch tensor, told without importing torch."""
    return hasattr(type(given), "detach")


def to_numpy(given: Any, name: str = "the tensor") -> Array:
    """An array from any array-like, such as a torch tensor or a list of them, on any device."""
    if _is_layer_output(given):
        raise TensorError(
            f"{name}: this is a tuple, like a layer's output; pass its states, such as output[0]"
        )
    try:
        is_list = isinstance(given, list | tuple)
        return np.asarray([_detached(each) for each in given] if is_list else _detached(given))
    except (RuntimeError, TypeError, ValueError) as error:
        raise TensorError(f"{name}: this is not an array ({error})") from None


def _is_layer_output(given: Any) -> bool:
    """States alone or with one thing more, or else with things that could not be further rows."""
    if not (isinstance(given, tuple) and given and getattr(given[0], "ndim", 0) > 1):
        return False
    return len(given) <= 2 or any(getattr(each, "shape", None) != given[0].shape for each in given)


def _detached(given: Any) -> Any:
    if not is_torch(given):
        return given
    given = given.detach().cpu()
    is_short = given.is_floating_point() and given.element_size() < 4  # numpy has no bfloat16
    return (given.float() if is_short else given).numpy()


def as_tensor(tensor: Any, shape: tuple[int, int]) -> Array:
    """A real array of the codec's shape, from numpy, torch or nested lists. It may be flat."""
    array = to_numpy(tensor)
    if array.dtype.kind not in "fiu":
        hint = "; codec.encode gives a value's tensor" if array.dtype.kind in "OU" else ""
        raise TensorError(f"a tensor must hold real numbers, not {array.dtype}{hint}")
    if array.shape == _flat(shape):
        array = array.reshape(shape)
    if array.shape != shape:
        hint = _shape_hint(array.shape, shape)
        raise TensorError(f"the tensor's shape is {array.shape}, not the codec's {shape}{hint}")
    return array if array.dtype.kind == "f" else array.astype(np.float32)


def _flat(shape: tuple[int, int]) -> tuple[int]:
    return (shape[0] * shape[1],)


def _shape_hint(given: tuple[int, ...], shape: tuple[int, int]) -> str:
    if given == shape[::-1]:
        return "; it looks transposed, so pass tensor.T"
    if given[1:] in (shape, _flat(shape)):
        return "; pass one tensor of the batch, or use decode_batch for several"
    if len(given) == 1:
        return f"; a flat one must be of length {_flat(shape)[0]:,}"
    return ""


def refuse_single(tensors: Any, shape: tuple[int, int]) -> None:
    """Raise a `TensorError` for one tensor where several are wanted."""
    given = getattr(tensors, "shape", None)
    if given not in (shape, _flat(shape)) or given[1:] == _flat(shape):
        return
    if str(getattr(tensors, "dtype", "object")) != "object":  # a column may hold whole tensors
        raise TensorError("this is one tensor, not several; use decode, or pass [tensor]")


def check_finite(tensor: Array, name: str = "the tensor") -> None:
    if not np.isfinite(tensor).all():
        raise TensorError(f"{name} holds {'NaN' if np.isnan(tensor).any() else 'an infinity'}")


def frozen(array: Array) -> Array:
    """The same array, made read-only."""
    array.flags.writeable = False
    return array
