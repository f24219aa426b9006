"""From a tensor to its value. docs/decoding.md explains the ideas."""

from ctpr._old_pickles import moved_from

__getattr__ = moved_from(__name__)
