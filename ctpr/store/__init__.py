"""Tensors on disk: Zarr stores, and plain .npy files. docs/store.md has the formats."""

from ctpr.store.store import OutOfRangeError, Store, check_target, create_array, load_codec

__all__ = ["OutOfRangeError", "Store", "check_target", "create_array", "load_codec"]
