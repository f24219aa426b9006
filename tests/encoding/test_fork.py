"""A child that is forked while other threads encode can encode, with BLAS as the user set it."""

import os
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys, threading, warnings
import ctpr
from ctpr.blas import one_thread
from ctpr.components.binders import TensorProduct
from ctpr.components.hashers import Shake256

warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
inside, leave = threading.Event(), threading.Event()
os.register_at_fork(after_in_parent=leave.set)


def pause(place):
    if place == sys.argv[1] and threading.current_thread().name == "other" and not inside.is_set():
        inside.set()
        leave.wait(0.2 if place == "lock" else None)  # a fork waits for the lock


class Library:
    num_threads = 3

    def set_num_threads(self, count):
        self.num_threads = count
        pause("lock")


class Binder(TensorProduct):
    def bind(self, fillers, roles):
        if library.num_threads == 1:
            pause("binding")
        return super().bind(fillers, roles)


class Hasher(Shake256):
    def digest(self, data, size):
        pause("hashing")
        return super().digest(data, size)


one_thread._libraries = [library := Library()]
codec = ctpr.Codec.fit([["a"]], "sequence", 4, 4, binder=Binder(), hasher=Hasher())
other = threading.Thread(target=codec.encode, args=(["a"],), name="other")
other.start()
assert inside.wait(20)
if not os.fork():
    signal.alarm(20)
    at_first = library.num_threads
    codec.encode(["a"])
    print(at_first, library.num_threads, flush=True)
    os._exit(0)
os.wait()
other.join()
print(library.num_threads)
"""


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("place", ["lock", "binding", "hashing"])
def test_a_fork_while_another_thread_encodes(place):
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, place], text=True, timeout=60)
    assert output.split() == ["3", "3", "3"]
