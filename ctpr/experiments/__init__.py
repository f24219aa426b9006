"""Studies: choose dimensions, compare components, take a network apart, and redraw the paper."""

from ctpr.experiments.ablation import Ablation, ablate
from ctpr.experiments.decomposing.decompose import decompose
from ctpr.experiments.decomposing.decomposition import Decomposition
from ctpr.experiments.planning import Plan, plan
from ctpr.experiments.probing import Probe, probe
from ctpr.experiments.reproduction import reproduce

__all__ = [
    "Ablation",
    "Decomposition",
    "Plan",
    "Probe",
    "ablate",
    "decompose",
    "plan",
    "probe",
    "reproduce",
]
