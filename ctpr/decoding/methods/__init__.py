"""The built-in decoders. docs/decoding.md explains them."""

from ctpr.decoding.methods.auto import Auto
from ctpr.decoding.methods.greedy import BreadthFirst, Feedback
from ctpr.decoding.methods.prediction.decoder import Prediction
from ctpr.decoding.methods.soft.decoder import Soft
from ctpr.interfaces import Decoder
from ctpr.plugin.hookspecs import hookimpl


@hookimpl
def ctpr_decoders() -> list[Decoder]:
    return [Auto(), BreadthFirst(), Feedback(), Soft(), Prediction()]
