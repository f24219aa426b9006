"""Times whole commands, each in a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

# A child starts with its parent's peak memory on record, so a small go-between measures it.
GO_BETWEEN = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def children_time():
    """The CPU seconds of all the finished processes that this one started."""
    times = os.times()
    return times.children_user + times.children_system


def run(*arguments, clock=children_time, **environment):
    """Seconds, and peak megabytes."""
    command = [sys.executable, "-c", GO_BETWEEN, sys.executable, "-m", "ctpr", *map(str, arguments)]
    start = clock()
    status, peak = map(int, subprocess.check_output(command, env=os.environ | environment).split())
    assert status in (0, 1), arguments
    return clock() - start, peak / (2**20 if sys.platform == "darwin" else 2**10)


FIRST_RESULT = """
import sys, time
times = [time.process_time()]
import numpy
from ctpr import Codec
times.append(time.process_time())
codec = Codec.load(sys.argv[1])
times.append(time.process_time())
result = codec.decode(numpy.load(sys.argv[2]))
times.append(time.process_time())
assert result.verified
print(*numpy.diff(times))
"""


def first_result(codec, values):
    """Starts a process for each value, which loads the codec and decodes one tensor."""
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        codec_path, tensor_path = Path(folder) / "codec.json", Path(folder) / "tensor.npy"
        codec.save(codec_path)
        for value in values:
            np.save(tensor_path, codec.encode(value))
            command = [sys.executable, "-c", FIRST_RESULT, codec_path, tensor_path]
            start = children_time()
            parts = subprocess.check_output(command).split()
            rows.append([children_time() - start, *map(float, parts)])
    line = "  {:.2f} s in all: {:.2f} to import, {:.2f} to load the codec, {:.2f} to decode"
    print(line.format(*np.median(rows, axis=0)))


def plan(name, *arguments):
    start = children_time()
    command = [sys.executable, "-m", "ctpr", "plan", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    print(f"  {name}, {children_time() - start:.0f} s:")
    for line in (done.stderr if done.returncode else done.stdout).splitlines():
        print(f"    {line}")


def scale(files):
    def report(name, *arguments):
        print("  {}: {:.0f} s, {:.0f} MB".format(name, *run(*arguments)))

    # Few numbers keep ten copies small on disk. Every tree is still read, and counted in `fit`.
    small = ["--filler-dim", 32, "--role-dim", 64, "--max-size", 30]
    for name, copies, options in [("150×200", 1, []), ("32×64", 1, small), ("32×64", 10, small)]:
        with tempfile.TemporaryDirectory() as folder:
            store, paths = Path(folder) / "store", files * copies
            report(
                f"encode, {name}, ×{copies}", "encode", *paths, "-o", store, *options, "--no-verify"
            )
            report(f"decode, {name}, ×{copies}", "decode", store)
            report(f"roundtrip, {name}, ×{copies}", "roundtrip", *paths, *options)


def workers(files):
    one_thread = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    options = {"clock": time.monotonic, **one_thread}
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "store"
        run(
            "encode",
            *files,
            "-o",
            store,
            "--filler-dim",
            24,
            "--role-dim",
            128,
            "--max-size",
            99,
            "--no-verify",
        )
        one, two = (run("decode", store, "--workers", n, **options)[0] for n in (1, 2))
    print(f"  decode, 24×128, under 100 nodes: {one:.0f} s and {two:.0f} s: {one / two:.2f}×")
