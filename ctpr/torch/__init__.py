"""PyTorch support: a module that binds and unbinds, and a dataset over a store."""

from ctpr.extras import require

require("torch", "torch")

from ctpr.torch.dataset import StoreDataset
from ctpr.torch.module import TPR, Batch

__all__ = ["TPR", "Batch", "StoreDataset"]
