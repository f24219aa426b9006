"""Train a network to turn active sentences into passive ones, from tensor to tensor.

Usage: python examples/passive.py [STEPS]
"""

import random
import sys

import torch
from torch import Tensor, nn

import ctpr
from ctpr.torch import TPR
from ctpr_plugins.trees import Tree

NOUNS = ["heron", "pilot", "otter", "keeper", "gull", "diver", "seal", "cook", "crab", "mate"]
ADJECTIVES = ["grey", "old", "quick", "wet", "small", "calm"]
VERBS = {"saw": "seen", "took": "taken", "drew": "drawn", "woke": "woken", "hid": "hidden"}
FILLER_DIM, ROLE_DIM = 32, 96


def noun_phrase(chance: random.Random) -> Tree:
    adjectives = [Tree("JJ", [word]) for word in chance.sample(ADJECTIVES, chance.randrange(3))]
    determiner, noun = chance.choice(["the", "a"]), chance.choice(NOUNS)
    return Tree("NP", [Tree("DT", [determiner]), *adjectives, Tree("NN", [noun])])


def sentence_pair(chance: random.Random) -> tuple[Tree, Tree]:
    agent, patient, verb = noun_phrase(chance), noun_phrase(chance), chance.choice(list(VERBS))
    active = Tree("S", [agent, Tree("VP", [Tree("VBD", [verb]), patient])])
    done_by = Tree("VP", [Tree("VBN", [VERBS[verb]]), Tree("PP", [Tree("IN", ["by"]), agent])])
    return active, Tree("S", [patient, Tree("VP", [Tree("VBD", ["was"]), done_by])])


class Rewriter(nn.Module):
    """A map of roles moves fillers about, and a small dense layer changes the words."""

    def __init__(self) -> None:
        super().__init__()
        size = FILLER_DIM * ROLE_DIM
        self.move = nn.Linear(ROLE_DIM, ROLE_DIM, bias=False)
        self.change = nn.Sequential(
            nn.Flatten(), nn.Linear(size, 16), nn.Tanh(), nn.Linear(16, size)
        )

    def forward(self, tensors: Tensor) -> Tensor:
        return self.move(tensors) + self.change(tensors).view_as(tensors)


def main(steps: int = 1500) -> None:
    torch.manual_seed(0)
    chance = random.Random(0)
    pairs = list(dict.fromkeys(sentence_pair(chance) for _ in range(3300)))
    held_out, training = pairs[:300], pairs[300:]
    trees = [tree for pair in training for tree in pair]
    codec = ctpr.Codec.fit(trees, filler_dim=FILLER_DIM, role_dim=ROLE_DIM)
    encode = TPR(codec)
    actives, passives = encode(trees[0::2]), encode(trees[1::2])

    network = Rewriter()
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.005, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(actives), (64,))
        loss = nn.functional.mse_loss(network(actives[rows]), passives[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    predictions = network(encode(active for active, _ in held_out))
    results = codec.decode_batch(predictions, effort=0.1)
    exact = sum(r.value == passive for r, (_, passive) in zip(results, held_out, strict=True))
    print(" ".join(held_out[0][0].words()), "->", " ".join(results[0].value.words()))
    print(f"exact on held-out trees: {exact}/{len(held_out)} = {exact / len(held_out):.1%}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
