"""The peak memory of `TPR.loss`, for a small batch and a large one."""

import subprocess
import sys

from commands import GO_BETWEEN

STEP = """
import sys
import numpy, torch
from ctpr import Codec
from ctpr.torch import TPR
count, labels = int(sys.argv[1]), [f"w{number}" for number in range(40_000)]
codec = Codec.fit(numpy.reshape(labels, (-1, 40)).tolist(), "sequence", 48, 128)
values = numpy.random.default_rng(0).choice(labels, (count, 40)).tolist()
outputs = torch.zeros(count, *codec.shape, requires_grad=True)
TPR(codec).loss(outputs, values).backward()
"""


def peak_megabytes(count):
    """Of a fresh process that takes one loss and its gradient, for this many sequences."""
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, "-c", STEP, str(count)]
    status, peak = map(int, subprocess.check_output(command).split())
    assert status == 0
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def loss_memory():
    small, large = peak_megabytes(64), peak_megabytes(640)
    print(
        f"  sequences of 40, 40,000 labels, 48×128: {small:.0f} MB for 64, "
        f"{large:.0f} MB for 640: {large / small:.2f}×"
    )
