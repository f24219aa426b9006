"""Checks the checks: plausible slips in each kind of component, and the law that each breaks."""

import hashlib
import itertools
import re
import sys
import zlib
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import strategies as st

from ctpr import testing
from ctpr.components.binders import TensorProduct
from ctpr.components.hashers import Shake256
from ctpr.components.samplers import Uniform
from ctpr.testing.members import MEMBERS
from ctpr_plugins import kit
from ctpr_plugins.sequences.tokens import Tokens
from ctpr_plugins.trees import Tree, Trees

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["a", "b", "likes"])


def nested(make):
    def calls(inner):
        return st.builds(make, NAMES, st.lists(inner, min_size=1, max_size=3))

    return st.recursive(st.builds(make, NAMES, st.just([])), calls, max_leaves=8)


def fails(check, component, message, *arguments):
    with pytest.raises(testing.LawError, match=message):
        check(component, *arguments)


class Terms(kit.NestedStructure):
    name = "term"

    def split(self, term):
        return term[0], term[1:]

    def assemble(self, label, children):
        return (label, *children)

    def examples(self):
        return nested(self.assemble)


class OneArgument(Terms):
    def split(self, term):
        return term[0], term[1:2]


class Initials(Terms):
    def split(self, term):
        return term[0][0], term[1:]


class Mirroring(Terms):
    def assemble(self, label, children):
        return (label, *children[::-1])

    def examples(self):
        return Terms().examples()


@dataclass
class Node:
    label: str
    children: list
    weight: int = 0


class Weightless(Terms):
    def split(self, node):
        return node.label, node.children

    def assemble(self, label, children):
        return Node(label, children)

    def examples(self):
        return nested(lambda label, children: Node(label, children, len(label)))


class EditsInPlace(Weightless):
    def examples(self):
        return nested(Node)

    def remove(self, node, position):
        node.children.clear()
        return node


class DropsThirdChild(Trees):
    def flatten(self, value):
        return super().flatten(Tree(value.label, value.children[:2]))


class OneOwnLabel(Terms):
    own_labels = "nil"


class Misspelt(Terms):
    def outlines(self, term):
        yield 0, term[0]


class Cells(kit.AddressedStructure):
    name = "cells"

    def place(self, cells):
        return cells.items()

    def candidates(self, placed):
        return range(6)

    def assemble(self, placed):
        return dict(placed)

    def examples(self):
        return st.dictionaries(st.integers(0, 5), NAMES, min_size=3)


class ShortSighted(Cells):
    def candidates(self, placed):
        return range(2)


class SkipsOddCells(Cells):
    def place(self, cells):
        return [(at, label) for at, label in cells.items() if at % 2 == 0]

    def equal(self, first, second):
        return sorted(self.place(first)) == sorted(self.place(second))


class AllRivals(Cells):
    def group(self, position):
        return "cells"


class ChoosesNothing(Cells):
    def choose(self, readings):
        return {}


class Heavy(Cells):
    def role_weight(self, position, is_letter):
        return 2.0 if is_letter else 1.0


class Wavering(Cells):
    calls = itertools.count(1)

    def role_weight(self, position, is_letter):
        return 0.5 + 0.5 / next(self.calls)


class FirstIsHeaviest(Cells):
    def __init__(self):
        self.weights = {}

    def role_weight(self, position, is_letter):
        return self.weights.setdefault(position, 1 - len(self.weights) / 20)


class RootedElsewhere(Cells):
    def root_among(self, positions):
        return 6


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (OneArgument(), "loses nothing"),
        (Initials(), "loses nothing(.|\n)*'likes' came back as 'l'"),
        (Mirroring(), r"build\(flatten\(value\)\)"),
        (Weightless(), "loses nothing"),
        (EditsInPlace(), "an edit leaves the value"),
        (DropsThirdChild(), r"build\(flatten\(value\)\).*\nExample: <Tree \(A [^\n]{5,12}\)>$"),
        (OneOwnLabel(), "tuples of strings"),
        (Misspelt(), "`outlines` for `outline`"),
        (ShortSighted(), "candidates"),
        (SkipsOddCells(), "loses nothing"),
        (AllRivals(), "at most one position of each `group`"),
        (ChoosesNothing(), "keeps some of the bindings"),
        (Heavy(), "`role_weight` is from 0.1 to 1"),
        (Wavering(), "`role_weight` is .* repeatable"),
        (FirstIsHeaviest(), "order of calls"),
        (RootedElsewhere(), "`root_among` gives one of"),
    ],
    ids=lambda each: "" if isinstance(each, str) else type(each).__name__,
)
def test_structures(structure, message, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)  # so that another process finds this module
    fails(testing.check_structure, structure, message)


class OwnsUp(Weightless):
    def not_stored(self, node):
        return {"weights": 1}


class WithHelper(Terms):
    """Its own member is near a declared name, but it is read."""

    def measure(self, term):
        return term[0]

    def split(self, term):
        return self.measure(term), term[1:]


@pytest.mark.parametrize("structure", [Cells, OwnsUp, WithHelper])
def test_sound_structures_pass(structure):
    testing.check_structure(structure())


class Digits:
    name = "digits"

    def label(self, position):
        return "".join(map(str, position))


class FirstComeFirstServed:
    name = "numbered"

    def __init__(self):
        self.numbers = {}

    def label(self, position):
        return str(self.numbers.setdefault(position, len(self.numbers)))


class PythonsHash:
    name = "hashed"

    def label(self, position):
        return str(hash(repr(position)))


@pytest.mark.parametrize(
    ("labeler", "message"),
    [
        (Digits, r"different positions get different role names.*\n.*\(1, 0\)"),
        (FirstComeFirstServed, "order of calls"),
        (PythonsHash, "another process"),
    ],
)
def test_labelers(labeler, message, monkeypatch, pytestconfig):
    monkeypatch.syspath_prepend(pytestconfig.rootpath)  # so that another process finds this module
    fails(testing.check_labeler, labeler(), message)


def test_a_check_says_when_another_process_cannot_import_the_component(monkeypatch):
    class Local(PythonsHash):
        pass

    with pytest.warns(UserWarning, match="hashed was not checked in another process.*local"):
        testing.check_labeler(Local())
    notebook = type("InNotebook", (PythonsHash,), {"__module__": "__main__"})
    monkeypatch.setattr(sys.modules["__main__"], "InNotebook", notebook, raising=False)
    with pytest.warns(UserWarning, match="not checked in another process.*InNotebook") as caught:
        testing.check_labeler(notebook())
    assert caught[0].filename == __file__


class Counting(Shake256):
    calls = itertools.count()

    def digest(self, data, size):
        return super().digest(data + b"%d" % next(self.calls), size)


class ReadsOnlyTheEnd(Shake256):
    """So it ignores the salt of a long role name."""

    def digest(self, data, size):
        return super().digest(data[-128:], size)


class Repeating(Shake256):
    def digest(self, data, size):
        return (hashlib.sha256(data).digest() * size)[:size]


class Hexadecimal(Shake256):
    def digest(self, data, size):
        return super().digest(data, size).hex().encode()[:size]


@pytest.mark.parametrize(
    ("hasher", "message"),
    [
        (Counting, "depends on its arguments alone.*\nExample: b'', b'', 1"),
        (ReadsOnlyTheEnd, "the salt's"),
        (Repeating, "repeat itself"),
        (Hexadecimal, "favour some bytes"),
    ],
)
def test_hashers(hasher, message):
    fails(testing.check_hasher, hasher(), message)


class Positive(Uniform):
    def sample(self, raw, dim):
        return np.abs(super().sample(raw, dim))


class OneBuffer(Uniform):
    buffer = np.zeros(10**4)

    def sample(self, raw, dim):
        draws = self.buffer[: len(raw) * dim].reshape(-1, dim)
        draws[:] = super().sample(raw, dim)
        return draws


class ShortSeed(Uniform):
    def sample(self, raw, dim):
        seeds = [int(row[0]) * 256 + int(row[1]) for row in raw]
        return np.array([np.random.default_rng(seed).normal(size=dim) for seed in seeds])


@pytest.mark.parametrize(
    ("sampler", "message"),
    [(Positive, "mean 0"), (OneBuffer, "leaves an earlier result"), (ShortSeed, "different rows")],
)
def test_samplers(sampler, message):
    fails(testing.check_sampler, sampler(), message)


class Roles:
    name = "roles"

    def vectors(self, positions, context):
        return context.hashed([context.label(position) for position in positions])


class MisspeltRoles(Roles):
    pseudo_random = True


class MisspeltSetting(Roles):
    def __init__(self):
        self.learns_position = True


class OnlyDepth(Roles):
    def vectors(self, positions, context):
        return context.hashed([str(len(position)) for position in positions])


class KeepsItsFirstSalt(Roles):
    def __init__(self):
        self.known = {}

    def vectors(self, positions, context):
        rows = zip(positions, super().vectors(positions, context), strict=True)
        return np.array([self.known.setdefault(at, row) for at, row in rows])


class Correlated(Roles):
    pseudorandom = True

    def vectors(self, positions, context):
        return super().vectors(positions, context) + 0.3 * context.hashed(["shared"])


class Buggy(Roles):
    def vectors(self, positions, context):
        return super().vectors([{(): ()}[position] for position in positions], context)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        (MisspeltRoles, "`pseudo_random` for `pseudorandom`"),
        (MisspeltSetting, "`learns_position` for `learns_positions`"),
        (OnlyDepth, "different"),
        (KeepsItsFirstSalt, "order of calls"),
        (Correlated, "pseudorandom"),
        (Buggy, "more than the root(.|\n)*KeyError"),
    ],
)
def test_role_schemes(roles, message):
    fails(testing.check_role_scheme, roles(), message)


class Seeded(Roles):
    def vectors(self, positions, context):
        seeds = [zlib.crc32(context.label(position).encode()) for position in positions]
        return np.array([np.random.default_rng(seed).normal(size=context.length) for seed in seeds])


def test_a_role_scheme_may_ignore_the_salt_unless_it_claims_to_be_random():
    testing.check_role_scheme(Seeded())  # as a table of learned roles does
    claims = type("Claims", (Seeded,), {"pseudorandom": True, "__qualname__": "<locals>"})
    fails(testing.check_role_scheme, claims(), "change with the salt")


class Squashing(TensorProduct):
    def bind(self, fillers, roles):
        return np.tanh(super().bind(fillers, roles))


class Averaging(TensorProduct):
    def bind(self, fillers, roles):
        return super().bind(fillers, roles) / max(len(fillers), 1)


class UnbindsBackwards(TensorProduct):
    def unbind(self, tensor, roles):
        return super().unbind(tensor, roles)[:, ::-1]


@pytest.mark.parametrize(
    ("binder", "message"),
    [
        (Squashing, "binding is linear"),
        (Averaging, "binding is linear"),
        (UnbindsBackwards, "transpose"),
    ],
)
def test_binders(binder, message):
    fails(testing.check_binder, binder(), message)


class Lowercasing(Tokens):
    def write(self, values, stream):
        super().write(([token.lower() for token in value] for value in values), stream)


class SkipsItsFirstLine(Tokens):
    def read(self, stream):
        return itertools.islice(super().read(stream), 1, None)


class CountsFromZero(Tokens):
    def read(self, stream):
        for record in super().read(stream):
            is_value = isinstance(record, kit.Record)
            yield kit.Record(record.value, record.line - 1) if is_value else record


@pytest.mark.parametrize(
    ("format", "message"),
    [
        (Lowercasing, r"reads back the same.*\nExample: \[\['A'\]\]"),
        (SkipsItsFirstLine, "reads back the same"),
        (CountsFromZero, "counted from 1"),
    ],
)
def test_formats(format, message):
    fails(testing.check_format, format(), message)


class RootOnly:
    name = "root-only"

    def decode(self, searches):
        for search in searches:
            search.propose({0: 0})


class Greedy:
    name = "greedy"

    def walk(self, search):
        fillers, chosen, waiting = search.fillers(search.symbols), {}, [search.root]
        while waiting and search.budget():
            position = waiting.pop()
            chosen[position] = int(
                search.symbols[np.argmax(fillers @ search.unbind([position])[0])]
            )
            waiting += self.opened(search, position, chosen[position])
        return chosen

    def opened(self, search, position, symbol):
        return search.opened(position, symbol)

    def decode(self, searches):
        for search in searches:
            search.propose(self.walk(search))


class DropsSiblings(Greedy):
    def opened(self, search, position, symbol):
        return search.opened(position, symbol)[:1]


class AnswersAllAsTheFirst(Greedy):
    def decode(self, searches):
        for search in searches:
            search.propose(self.walk(searches[0]))


@pytest.mark.parametrize(
    ("decoder", "message"),
    [
        (RootOnly, "inverts every structure"),
        (DropsSiblings, "inverts every structure"),
        (AnswersAllAsTheFirst, "each tensor of a batch"),
    ],
)
def test_decoders(decoder, message):
    fails(testing.check_decoder, decoder(), message, "tree")


def test_every_member_that_ctpr_looks_up_is_declared(root):
    lookup = re.compile(r'attr\([\w.]*(?:structure|format|labeler|roles|binder|decoder), "(\w+)"')
    sources = [*(root / "ctpr").rglob("*.py"), *(root / "plugins").rglob("*.py")]
    names = {name for path in sources for name in lookup.findall(path.read_text("utf-8"))}
    assert len(names) > 10 and names <= {name for each in MEMBERS.values() for name in each}
