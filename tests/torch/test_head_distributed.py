"""Head's loss under the wrappers that train it: two real processes, and transformers' Trainer."""

import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

import ctpr

torch = pytest.importorskip("torch")

from ctpr.torch import Head  # noqa: E402

pytestmark = pytest.mark.slow

# The halves differ in their words, and the second has no candidate for a digit or an item.
WORDS = [["Tea", "for", "2.75"], ["Two", "cakes", "for", "Ada"], ["Nothing"], []]
RECORDS = [{"item": "tea", "price": 2.75}, {"sizes": ["small", "large"]}, {}, {}]
TREES = ["(S (NN Rain) (VP (VBD fell) (RB hard)))", "(S (VB Go))"]


def cases(folder):
    """For each, a head, its inputs, and the row at which the second process's share starts."""
    torch.manual_seed(0)
    trees = list(ctpr.read(folder / "trees.mrg"))
    for structure, words, values, middle in [
        ("record", WORDS, RECORDS, 2),
        ("spans", [tree.words() for tree in trees], trees, 1),
        ("spans", [tree.words() for tree in trees], trees, 2),  # so that one process has nothing
    ]:
        head = Head(ctpr.Codec.fit(values, structure, 16, 32), 8, hidden=8)
        yield head, (torch.randn(len(values), 4, 8), words, values), middle


def gradients(module, inputs):
    for _ in range(2):  # a weight that was left out raises only in the next step
        module.zero_grad()
        module(*inputs).backward()
    return [weight.grad for weight in module.parameters()]


def train_a_share(rank, folder):
    address, patience = (folder / "rendezvous").as_uri(), timedelta(seconds=60)
    torch.distributed.init_process_group("gloo", address, patience, world_size=2, rank=rank)
    found = []
    for head, inputs, middle in cases(folder):
        share = [each[middle:] if rank else each[:middle] for each in inputs]
        found.append(gradients(torch.nn.parallel.DistributedDataParallel(head), share))
        if rank == 0:
            head.eval()(*share)  # one process may evaluate without waiting for the other
    torch.save(found, folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def test_two_processes_get_the_gradients_of_the_whole_batch(tmp_path):
    (tmp_path / "trees.mrg").write_text("\n".join(TREES), encoding="utf-8")
    command = [sys.executable, __file__, tmp_path]
    with subprocess.Popen([*command, "0"]) as first, subprocess.Popen([*command, "1"]) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    whole = [gradients(head, inputs) for head, inputs, _ in cases(tmp_path)]
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), whole)


def test_trainer(tmp_path):
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("accelerate")

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head = Head(ctpr.Codec.fit(RECORDS, "record", 16, 32), 8, hidden=32)

        def forward(self, states, words, values):
            return {"loss": self.head(states, words, values)}

    def collate(rows):
        words, values = [WORDS[row] for row in rows], [RECORDS[row] for row in rows]
        return {"states": states[rows], "words": words, "values": values}

    torch.manual_seed(0)
    model, states, rows = Model(), torch.randn(4, 4, 8), [0, 1, 2, 3]
    before = model(**collate(rows))["loss"].item()
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=20, learning_rate=0.03, use_cpu=True, report_to=[]
    )
    transformers.Trainer(model, arguments, collate, rows).train()
    assert model(**collate(rows))["loss"] < before / 2


if __name__ == "__main__":
    train_a_share(int(sys.argv[2]), Path(sys.argv[1]))
