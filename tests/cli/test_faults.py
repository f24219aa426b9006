"""Real processes, which are killed, starved and cut off."""

import os
import signal
import subprocess
import sys
import time

import pytest

import ctpr

pytestmark = pytest.mark.slow
resource = pytest.importorskip("resource")

SMALL = ["--filler-dim", "32", "--role-dim", "64"]


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.Popen([sys.executable, "-m", "ctpr", *map(str, arguments)], **options)


def finish(process):
    _, messages = process.communicate(timeout=100)
    assert "Traceback" not in messages
    assert "Exception" not in messages
    return process.returncode, messages


@pytest.fixture
def corpus(save):
    return save("input/big.mrg", "(S (NP rain) (VP falls))\n" * 8000)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT", "SIGTERM"])
def test_a_signal_in_mid_write(store, corpus, sample, trees, name):
    # A process that was started in the background inherits an ignored SIGINT.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    process = start("encode", corpus, "-o", store, "--overwrite", *SMALL, **heed)
    while not any(store.parent.glob(".*.partial/new/tensors/c")):
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(getattr(signal, name))
    assert finish(process)[0] not in (0, 1)
    assert [result.value for result in ctpr.Store(store).decode()] == trees
    leftovers = list(store.parent.glob(".*.partial"))
    assert len(leftovers) == (name == "SIGKILL")
    for leftover in leftovers:
        with pytest.raises(ctpr.CtprError):
            ctpr.Store(leftover / "new")
        assert finish(start("encode", sample, "-o", store, "--overwrite", *SMALL))[0] == 0
        assert not leftover.exists()


SIGNALLED_IN_A_FINALISER = """
import signal, time
from ctpr import cli

class Finalised:
    def __del__(self):
        signal.raise_signal({number})

def wait():
    Finalised()
    for _ in range(2000):
        time.sleep(0.01)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.app.command("wait")(cli.guarded(wait))
cli.main()
"""


@pytest.mark.parametrize("number", [signal.SIGINT.value, signal.SIGTERM.value])
def test_a_signal_that_lands_in_a_finaliser_still_stops_the_command(number):
    command = [sys.executable, "-c", SIGNALLED_IN_A_FINALISER.format(number=number), "wait"]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    assert finish(process)[0] == 128 + number


@pytest.mark.parametrize("name", ["store", "a.npy"])
def test_a_full_disk(store, corpus, name):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    process = start(
        "encode",
        corpus,
        "-o",
        store.parent / name,
        "--overwrite",
        *SMALL,
        preexec_fn=limit_file_size,
    )
    status, messages = finish(process)
    assert (status, "cannot write" in messages) == (2, True)
    assert sorted(path.name for path in store.parent.iterdir()) == ["input", "store"]
    assert len(ctpr.Store(store)) == 12


def test_a_closed_pipe(store):
    process = start("decode", store)
    process.stdout.close()
    process.stdout = None
    assert finish(process) == (141, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_output(store):
    with open("/dev/full", "w") as full:  # noqa: PTH123
        assert finish(start("decode", store, stdout=full))[0] == 2


def test_two_writers(tmp_path, corpus):
    writers = [start("encode", corpus, "-o", tmp_path / "store", *SMALL, "--salt", n) for n in "ab"]
    assert sorted(finish(writer)[0] for writer in writers) == [0, 2]
    opened = ctpr.Store(tmp_path / "store")
    assert all(result.verified for result in opened.codec.decode_batch(opened[::200]))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
def test_refusals_fit_in_two_gigabytes(save, sample):
    def limit_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    for arguments in ([save("a.mrg", "(" * 1_000_000)], [sample, "--role-dim", 10**9]):
        status, messages = finish(start("roundtrip", *arguments, preexec_fn=limit_memory))
        assert (status, "limit" in messages) == (2, True)


def test_a_terminal_gets_a_progress_bar_and_no_escapes_from_labels(save, tmp_path):
    def on_terminal(*arguments):
        ours, theirs = os.openpty()
        process = start(
            *arguments, stdout=theirs, stderr=theirs, env=os.environ | {"TERM": "xterm"}
        )
        assert process.wait(100) == 0
        shown = os.read(ours, 100_000)
        os.close(ours)
        os.close(theirs)
        return shown

    assert b"encoding" in on_terminal(
        "encode", save("a.mrg", "(S \x1b[2J)"), "-o", tmp_path / "store"
    )
    assert on_terminal("decode", tmp_path / "store") == b"(S \\x1b[2J)\r\n"
