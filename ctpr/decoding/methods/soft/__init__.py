"""The soft decoder. decoder.py opens with its idea."""

from ctpr.decoding.methods.soft.decoder import Soft

__all__ = ["Soft"]
