"""A binder's `factors`, for roles that are torch tensors."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from ctpr.components.binders import Scrambled
from ctpr.encoding.scheme import Scheme
from ctpr.errors import PluginError
from ctpr.interfaces import Array

Factors: TypeAlias = tuple[Tensor | None, Tensor]
"""The signs that flip each filler, if there are any, and the axis that it is bound to."""


def factoring(scheme: Scheme) -> Callable[[Scheme, Tensor], Factors]:
    """The way to factor this scheme's roles. It stays in torch if the binder's method is known."""
    if scheme.outer_binder is None:
        raise PluginError(
            f"ctpr.torch needs an outer-product binder, and {scheme.binder.name} is not "
            "one: it has no `factors` that agree with its `bind` and `unbind`"
        )
    factors = _through_numpy
    if scheme.plain_outer_product:
        factors = _plain
    elif getattr(scheme.outer_binder.factors, "__func__", None) is Scrambled.factors:
        factors = _scrambled
    return partial(_weighted, factors) if scheme.has_weights else factors


def weights_of(roles: Tensor) -> Tensor:
    """(..., k, 1): the length of each role, or 1 for padding."""
    lengths = torch.linalg.vector_norm(roles, dim=-1, keepdim=True)
    # A tiny floor would vanish in half precision, and give padding a huge gradient.
    return lengths.masked_fill(lengths == 0, 1)


def _weighted(
    factors: Callable[[Scheme, Tensor], Factors], scheme: Scheme, roles: Tensor
) -> Factors:
    signs, axes = factors(scheme, roles / weights_of(roles))
    return signs, axes * weights_of(roles)


def _plain(scheme: Scheme, roles: Tensor) -> Factors:
    return None, roles


def _scrambled(scheme: Scheme, roles: Tensor) -> Factors:
    axes, pattern = roles[..., : scheme.role_dim], roles[..., scheme.role_dim :].detach()
    return torch.ones_like(pattern).copysign(pattern), axes / weights_of(axes)


def _through_numpy(scheme: Scheme, roles: Tensor) -> Factors:
    binder, role_dim = scheme.outer_binder, scheme.role_dim
    assert binder is not None
    rows = roles.detach().cpu().float().reshape(-1, roles.shape[-1]).numpy()
    real = rows.any(axis=1)  # padding must bind to nothing, whatever a binder makes of zeros
    if not real.any():
        return None, roles.new_zeros((*roles.shape[:-1], role_dim))
    signs, axes = binder.factors(rows[real], role_dim)
    if signs is None and np.array_equal(axes, rows[real]):
        return None, roles  # which keeps any gradient

    def padded(factor: Array) -> Tensor:
        whole = np.zeros((len(rows), factor.shape[1]), np.float32)
        whole[real] = factor
        return torch.from_numpy(whole).to(roles).reshape(*roles.shape[:-1], -1)

    return None if signs is None else padded(signs), padded(axes)
