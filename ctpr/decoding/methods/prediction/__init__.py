"""Decoding a network's output. decoder.py opens with the idea."""

from ctpr.decoding.methods.prediction.decoder import Prediction

__all__ = ["Prediction"]
