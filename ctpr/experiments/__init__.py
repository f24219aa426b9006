"""Studies on top of the codec: choose dimensions, compare components, and redraw the paper."""

from ctpr.experiments.ablation import Ablation, ablate
from ctpr.experiments.planning import Plan, plan
from ctpr.experiments.reproduction import reproduce

__all__ = ["Ablation", "Plan", "ablate", "plan", "reproduce"]
