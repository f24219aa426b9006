"""Studies: choose dimensions, compare components, take a network apart, and redraw the paper."""

from ctpr.experiments.ablation import ablate
from ctpr.experiments.ablation_results import Ablation
from ctpr.experiments.decomposing.decomposition import Decomposition, decompose
from ctpr.experiments.intervals import Estimate
from ctpr.experiments.planning import Plan, plan
from ctpr.experiments.probing import probe
from ctpr.experiments.probing_results import Probe, ProbeRow
from ctpr.experiments.reproduction import reproduce

__all__ = [
    "Ablation",
    "Decomposition",
    "Estimate",
    "Plan",
    "Probe",
    "ProbeRow",
    "ablate",
    "decompose",
    "plan",
    "probe",
    "reproduce",
]
