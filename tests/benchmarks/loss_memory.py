"""The peak memory of `TPR.loss`, for a small batch and a large one, and of `Head`'s loss."""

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
HEAD_STEP = """
import io, sys
import ctpr, torch
from ctpr.torch import Head
count = int(sys.argv[1])
rows = [f"{n}\\tw\\t_\\tX\\t_\\t_\\t{n - 1}\\tdep\\t_\\t_\\n" for n in range(1, count + 1)]
texts = {"ptb": "(S" + " (NN w)" * count + ")", "conllu": "".join(rows)}
for structure, (format, text) in zip(("spans", "arcs"), texts.items()):
    values = list(ctpr.read(io.StringIO(text), format)) * 8
    head = Head(ctpr.Codec.fit(values, structure, 48, 192), 384)
    head.loss(torch.randn(8, count, 384, requires_grad=True), values).backward()
"""


def peak_megabytes(count, step=STEP):
    """Of a fresh process that takes one loss and its gradient, at this size."""
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, "-c", step, str(count)]
    status, peak = map(int, subprocess.check_output(command).split())
    assert status == 0
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def loss_memory():
    small, large = peak_megabytes(64), peak_megabytes(640)
    print(
        f"  sequences of 40, 40,000 labels, 48×128: {small:.0f} MB for 64, "
        f"{large:.0f} MB for 640: {large / small:.2f}×"
    )
    short, long = peak_megabytes(20, HEAD_STEP), peak_megabytes(300, HEAD_STEP)
    print(
        f"  Head's loss on 8 sentences, the larger of spans and arcs: {short:.0f} MB for 20 words, "
        f"{long:.0f} MB for 300: {long / short:.2f}×"
    )
