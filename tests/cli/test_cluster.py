"""A real Dask scheduler and workers, on loopback."""

import json
import subprocess
import sys
import time

import distributed
import pytest

pytestmark = pytest.mark.slow

SMALL = ["--filler-dim", 32, "--role-dim", 256]


@pytest.fixture
def corpus(save, tmp_path):
    for part, count in enumerate([70, 0, 1, 129]):
        save(
            f"corpus/{part}.mrg",
            "".join(f"(S (P p{part}) (N n{n}))\n" for n in range(count)) + "(())\n",
        )
    return [tmp_path / "corpus", "--skip-bad", *SMALL]


def files_of(store):
    return {
        path.relative_to(store): path.read_bytes() for path in store.rglob("*") if path.is_file()
    }


def test_local_workers_give_the_same_output(cli, corpus, tmp_path):
    cli("encode", *corpus, "-o", tmp_path / "one")
    cli("encode", *corpus, "-o", tmp_path / "two", "--workers", 2)
    assert files_of(tmp_path / "one") == files_of(tmp_path / "two")
    assert (
        cli("decode", tmp_path / "one", "--workers", 2).stdout
        == cli("decode", tmp_path / "one").stdout
    )


def test_a_refused_value_on_a_cluster_writes_nothing(cli, save, tmp_path):
    too_long = " ".join(f"w{n}" for n in range(60))
    path = save("a.txt", "a\n" * 20 + too_long + "\n" + "a\n" * 20)
    options = ["--format", "tokens", "--filler-dim", 8, "--role-dim", 8, "--effort", 0.01]
    before = sorted(tmp_path.rglob("*"))
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, processes=False, **loopback) as cluster:
        options += ["--scheduler", cluster.scheduler_address]
        told = cli("encode", path, "-o", tmp_path / "store", *options, status=2).stderr
    assert "a.txt, line 21: this value" in told and "nothing was written" in told
    assert sorted(tmp_path.rglob("*")) == before


# The worker that first meets this word dies on the spot, in the middle of a task.
SABOTEUR = """
import os, signal
from ctpr.codec import Codec

encode = globals().get("encode", Codec.encode_symbols)  # Dask loads this twice

def encode_or_die(self, symbols):
    if ("n100", 0) in symbols and not os.path.exists({marker!r}):
        open({marker!r}, "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return encode(self, symbols)

Codec.encode_symbols = encode_or_die
"""


@pytest.fixture
def cluster(tmp_path, save):
    saboteur = save("saboteur.py", SABOTEUR.format(marker=str(tmp_path / "killed")))
    loopback = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    details, processes = tmp_path / "scheduler.json", []

    def spawn(module, *options):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.{module}",
            *loopback,
            "--scheduler-file",
            details,
            *options,
        ]
        processes.append(
            subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL, cwd=tmp_path)
        )

    try:
        spawn("dask_scheduler", "--port", 0)
        for _ in range(2):
            spawn("dask_worker", "--no-nanny", "--nthreads", 1, "--preload", saboteur)
        deadline = time.monotonic() + 60
        while not (details.exists() and details.stat().st_size):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        with distributed.Client(scheduler_file=str(details)) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(details.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_killed_worker_loses_and_doubles_nothing(cli, corpus, cluster, tmp_path):
    address, workers = cluster
    cli("encode", *corpus, "-o", tmp_path / "one")
    cli("encode", *corpus, "-o", tmp_path / "two", "--scheduler", address)
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert files_of(tmp_path / "one") == files_of(tmp_path / "two")
    here, there = (
        cli("roundtrip", *corpus, "--json", *more) for more in ([], ["--scheduler", address])
    )
    assert (here.stdout, json.loads(there.stdout)["count"]) == (there.stdout, 200)
    assert "0.mrg, line 71" in cli("roundtrip", corpus[0], "--scheduler", address, status=2).stderr
