"""A cross-entropy over many symbols, in little memory."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

_SCORES_AT_ONCE = 2**22  # 16 MiB in float32, and enough rows for a fast matrix product


def mean_cross_entropy(
    queries: Tensor,
    targets: Tensor,
    rivals: Tensor,
    listed: Tensor,
    mask: Tensor,
    weights: Tensor | None = None,
) -> Tensor:
    """The mean of -log P(target), where a filler's score is its dot product with the query.

    Args:
        queries: (..., filler_dim)
        targets: (..., filler_dim): the right filler for each query.
        rivals: (count, filler_dim): the fillers that compete.
        listed: (...): whether the target is one of the rivals. If not, it joins them.
        mask: (...): which queries count.
        weights: (...): what multiplies each query's loss.
    """
    # The loss is a small difference of large scores, which half precision would round away.
    dtype = torch.promote_types(queries.dtype, torch.float32)
    queries, targets, rivals = queries.to(dtype), targets.to(dtype), rivals.to(dtype)
    rows = max(1, _SCORES_AT_ONCE // max(1, len(rivals)))
    with _without_autocast(queries.device.type):
        if mask.numel() <= rows:
            # Cheaper than picking the rows out, which would make a GPU wait.
            total = (queries @ rivals.T).logsumexp(dim=-1)
        else:
            weights = None if weights is None else weights[mask]
            queries, targets, listed, mask = queries[mask], targets[mask], listed[mask], mask[mask]
            total = _LogTotals.apply(queries, rivals, rows)  # type: ignore[no-untyped-call]
        right = (queries * targets).sum(dim=-1)
        losses = torch.where(listed, total, torch.logaddexp(total, right)) - right
        losses = losses if weights is None else losses * weights
        return losses.masked_fill(~mask, 0).sum() / mask.sum().clamp(min=1)


class _LogTotals(torch.autograd.Function):
    """`(queries @ rivals.T).logsumexp(-1)`, some rows at a time in both passes.

    Nothing that a chunk allocates may outlive it. Even a node of the graph, left in the space of
    its freed scores, keeps malloc from using that space for the next chunk's.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(queries: Tensor, rivals: Tensor, rows: int) -> Tensor:
        totals = queries.new_empty(len(queries))
        for start in range(0, len(queries), rows):
            chunk = slice(start, start + rows)
            totals[chunk] = (queries[chunk] @ rivals.T).logsumexp(dim=-1)
        return totals

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
        queries, rivals, ctx.rows = inputs
        ctx.save_for_backward(queries, rivals, output)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor | None, None]:
        queries, rivals, totals = ctx.saved_tensors
        weighted = gradient[:, None] * queries  # under `vmap`, a batch if either is
        of_queries = torch.zeros_like(weighted)
        of_rivals = weighted.new_zeros(rivals.shape) if ctx.needs_input_grad[1] else None
        with _without_autocast(queries.device.type):
            for start in range(0, len(queries), ctx.rows):
                chunk = slice(start, start + ctx.rows)
                chances = (queries[chunk] @ rivals.T).sub_(totals[chunk, None]).exp_()
                of_queries[chunk] = gradient[chunk, None] * (chances @ rivals)
                if of_rivals is not None:
                    of_rivals += chances.T @ weighted[chunk]
        return of_queries, of_rivals, None


def _without_autocast(device_type: str) -> AbstractContextManager[object]:
    if torch.amp.is_autocast_available(device_type):
        return torch.autocast(device_type, enabled=False)
    return nullcontext()
