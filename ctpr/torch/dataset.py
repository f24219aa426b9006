"""A store as a PyTorch dataset."""

from typing import Any

import torch
from torch.utils.data import Dataset

from ctpr.errors import CtprError
from ctpr.io.sources import PathLike
from ctpr.store import Store


class StoreDataset(Dataset[torch.Tensor]):
    """The tensors of a store, in float32. Each DataLoader worker reads the files for itself.

    Args:
        store: An open `Store`, or the path of one.
        **options: With a path, what `Store` needs to open it, such as `codec=`.

    Raises:
        StoreError: The path is not a store, or the store is damaged. Reading an item raises it
            too, in any worker, if the store has been replaced since it was opened.

    Example:
        >>> loader = torch.utils.data.DataLoader(StoreDataset("store"), batch_size=32)
    """

    def __init__(self, store: Store | PathLike, **options: Any) -> None:
        if options and isinstance(store, Store):
            raise CtprError(f"{min(options)}= is for opening a path, and this store is open")
        self.store = store if isinstance(store, Store) else Store(store, **options)
        self.codec = self.store.codec

    def __len__(self) -> int:
        return len(self.store)

    def __getitem__(self, index: int) -> torch.Tensor:
        """A new (filler_dim, role_dim) tensor."""
        return torch.tensor(self.store[index], dtype=torch.float32)
