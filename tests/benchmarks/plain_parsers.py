"""Ordinary output layers for parsing, which make no tensor: a chart parser and a biaffine one.

Each is called for its loss, as Head is, and has `scores` for one sentence and a `search` in those.
"""

import networkx
import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, pad

from ctpr_plugins.dependencies.rows import BLANK, COLUMNS, to_sentence
from ctpr_plugins.trees import Tree

HIDDEN = 256  # as in Head
IGNORED = -100


def numbered(labels):
    return {label: number for number, label in enumerate(sorted(set(labels)))}


def constituents(tree):
    """Each word's tag, and each span's chain of labels from the inside out."""
    tags, chains, waiting = [], {}, [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, tuple):
            span = node[1], len(tags)
            chains[span] = (*chains.get(span, ()), node[0])
        elif isinstance(node, str) or node.is_preterminal:
            tags.append("" if isinstance(node, str) else node.label)
        else:
            waiting += [(node.label, len(tags)), *reversed(node.children)]
    return tags, chains


class Chart(nn.Module):
    """Labels each span from the difference of its fenceposts, after Stern et al. (2017).

    A unary chain is one label, the loss is each span's cross-entropy, and the search is CKY.
    """

    def __init__(self, trees, width):
        super().__init__()
        tags, chains = zip(*map(constituents, trees), strict=True)
        self.tags = numbered(tag for each in tags for tag in each)
        self.chains = numbered([(), *(chain for each in chains for chain in each.values())])
        self.names = list(self.tags), list(self.chains)
        self.tag = nn.Linear(width, len(self.tags))
        self.fencepost = nn.Linear(width, HIDDEN, bias=False)
        self.span = nn.Sequential(
            nn.LayerNorm(HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, len(self.chains))
        )
        self.span[-1].bias.data[0] = 7  # most spans are empty, as an untrained Head also assumes

    def logits(self, states):
        """The starts and ends of all spans, and (sentences, spans, chains)."""
        forward, backward = states.chunk(2, -1)
        posts = torch.cat([pad(forward, (0, 0, 1, 0)), -pad(backward, (0, 0, 0, 1))], -1)
        posts = self.fencepost(posts)
        starts, ends = torch.triu_indices(posts.shape[1], posts.shape[1], 1)
        return starts, ends, self.span(posts.index_select(1, ends) - posts.index_select(1, starts))

    def forward(self, states, words, trees):
        count, longest = states.shape[:2]
        tags, chains = (
            np.full((count, longest), IGNORED),
            np.zeros((count, *[longest + 1] * 2), int),
        )
        for row, (its_tags, its_chains) in enumerate(map(constituents, trees)):
            tags[row, : len(its_tags)] = [self.tags[tag] for tag in its_tags]
            chains[row, :, len(its_tags) + 1 :] = IGNORED
            for (start, end), chain in its_chains.items():
                chains[row, start, end] = self.chains[chain]
        starts, ends, logits = self.logits(states)
        total = summed(logits, torch.tensor(chains)[:, starts, ends]) + summed(
            self.tag(states), tags
        )
        return total / (tags != IGNORED).sum()

    def scores(self, states):
        starts, ends, logits = self.logits(states)
        starts, ends, size = starts.numpy(), ends.numpy(), states.shape[1] + 1
        gains, best = np.zeros((size, size)), np.zeros((size, size), int)
        gains[starts, ends] = 0.5 - logits[0].softmax(-1)[:, 0].numpy()
        best[starts, ends] = logits[0, :, 1:].argmax(-1).numpy() + 1
        return gains, best, self.tag(states[0]).argmax(-1).tolist()

    def search(self, words, gains, best, tags):
        count, (tag_names, chain_names) = len(words), self.names
        totals, splits = np.maximum(gains, 0), np.zeros(gains.shape, int)
        for width in range(2, count + 1):
            starts = np.arange(count + 1 - width)
            middles = starts + np.arange(1, width)[:, None]
            inside = totals[starts, middles] + totals[middles, starts + width]
            totals[starts, starts + width] += inside.max(axis=0)
            splits[starts, starts + width] = starts + 1 + inside.argmax(axis=0)

        def nodes(start, end):
            if end - start == 1:
                tag = tag_names[tags[start]]
                found = [Tree(tag, [words[start]]) if tag else words[start]]
            else:
                found = nodes(start, splits[start, end]) + nodes(splits[start, end], end)
            if gains[start, end] > 0 or (end - start == count and count > 1):
                for label in chain_names[best[start, end]]:
                    found = [Tree(label, found)]
            return found

        return nodes(0, count)[0]


class Biaffine(nn.Module):
    """Dozat and Manning's (2017) scorers of heads and relations, and a maximum spanning tree."""

    def __init__(self, sentences, width):
        super().__init__()
        self.tags = numbered(token["upos"] for each in sentences for token in each)
        self.relations = numbered(token["deprel"] for each in sentences for token in each)
        self.names = list(self.tags), list(self.relations)
        self.root = nn.Parameter(torch.zeros(1, 1, width))
        self.tag = nn.Linear(width, len(self.tags))
        self.sizes = [HIDDEN, HIDDEN, HIDDEN // 4, HIDDEN // 4]
        self.views = nn.Sequential(
            nn.Linear(width, sum(self.sizes)), nn.LeakyReLU(0.1), nn.Dropout(0.25)
        )
        self.arc = nn.Parameter(torch.zeros(HIDDEN + 1, HIDDEN))
        self.relation = nn.Parameter(
            torch.zeros(HIDDEN // 4 + 1, len(self.relations), HIDDEN // 4 + 1)
        )

    def logits(self, states):
        """(sentences, words, 1 + words) for heads, and two factors of the relations' logits."""
        rooted = torch.cat([self.root.expand(len(states), -1, -1), states], 1)
        dependent, head, below, above = self.views(rooted).split(self.sizes, -1)
        dependent, below, above = (pad(x, (0, 1), value=1) for x in (dependent, below, above))
        arcs = (dependent @ self.arc @ head.mT).masked_fill(torch.eye(head.shape[1]).bool(), -1e4)
        return arcs[:, 1:], torch.einsum("swi,irj->swrj", below[:, 1:], self.relation), above

    def forward(self, states, words, sentences):
        gold = np.full((3, *states.shape[:2]), IGNORED)
        for row, tokens in enumerate(sentences):
            columns = [
                (t["head"], self.relations[t["deprel"]], self.tags[t["upos"]]) for t in tokens
            ]
            gold[:, row, : len(tokens)] = np.transpose(columns)
        heads, relations, tags = torch.tensor(gold)
        arcs, below, above = self.logits(states)
        arcs = arcs.masked_fill(pad(heads == IGNORED, (1, 0))[:, None], -1e4)
        above = above[torch.arange(len(above))[:, None], heads.clamp(min=0)]
        labels = (below * above[:, :, None]).sum(-1)
        total = summed(arcs, heads) + summed(labels, relations) + summed(self.tag(states), tags)
        return total / (heads != IGNORED).sum()

    def scores(self, states):
        arcs, below, above = (each[0] for each in self.logits(states))
        relations = below @ above.T
        relations[:, self.relations["root"], 0] = torch.inf
        relations[:, self.relations["root"], 1:] = -torch.inf
        tags = self.tag(states[0]).argmax(-1).tolist()
        return arcs.log_softmax(-1).double().numpy(), relations.argmax(1).numpy(), tags

    def search(self, words, arcs, relations, tags, shortcut=True):
        """With the shortcut, Edmonds's algorithm runs only if the likeliest heads make no tree."""
        heads = arcs.argmax(axis=1).tolist()
        if not (shortcut and is_tree(heads)):
            weights = arcs - arcs.min() + 1
            weights[:, 1:] += len(words) * weights.max()  # so that only one word takes the root
            graph = networkx.DiGraph()
            graph.add_weighted_edges_from(
                (head, word + 1, weight)
                for (word, head), weight in np.ndenumerate(weights)
                if head != word + 1
            )
            for head, word in networkx.maximum_spanning_arborescence(graph).edges:
                heads[word - 1] = head
        tag_names, relation_names = self.names
        rows = [
            dict.fromkeys(COLUMNS, BLANK)
            | {"id": str(index + 1), "form": word, "upos": tag_names[tags[index]]}
            | {"head": str(head), "deprel": relation_names[relations[index, head]]}
            for index, (word, head) in enumerate(zip(words, heads, strict=True))
        ]
        return to_sentence(rows)


def is_tree(heads):
    ancestors = np.array([0, *heads])
    for _ in range(len(heads).bit_length()):
        ancestors = ancestors[ancestors]
    return heads.count(0) == 1 and not ancestors.any()


def summed(logits, targets):
    targets = torch.as_tensor(targets).flatten()
    return cross_entropy(logits.flatten(0, -2), targets, ignore_index=IGNORED, reduction="sum")
