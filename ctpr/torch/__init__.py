"""PyTorch support: an output layer, the arithmetic of tensors, a loss, and a dataset."""

from ctpr._util import require

require("torch", "torch")

from ctpr.torch.batch import Batch
from ctpr.torch.dataset import StoreDataset
from ctpr.torch.head import Head
from ctpr.torch.module import TPR
from ctpr.torch.moves import Moves

__all__ = ["TPR", "Batch", "Head", "Moves", "StoreDataset"]
