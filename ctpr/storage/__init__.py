"""Arrays of tensors on disk: Zarr stores, and plain .npy files. docs/store.md has the formats."""
