"""Fits a tensor product representation to a network's vectors, and puts it to use."""
