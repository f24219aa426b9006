import hashlib
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr
from ctpr.components.hashers import Shake256
from ctpr.components.samplers import BoxMuller
from ctpr.structure import Structure


@pytest.mark.parametrize(
    ("label", "vector"),
    [
        ("", [0.263816, 0.466916, 0.098183, 0.838302]),
        ("0110", [0.521807, 0.213420, 0.154491, 0.344884, 0.734410]),
    ],
)
def test_specified_vectors(label, vector):
    role = ctpr.embed(label, len(vector))
    assert role.dtype == np.float32
    np.testing.assert_allclose(role, vector, atol=1e-6)


@given(st.text(), st.integers(1, 40))
def test_matches_the_specification_step_by_step(label, dim):
    raw = hashlib.shake_256(label.encode()).digest(3 * (dim + dim % 2))
    uniform = [int.from_bytes(raw[i : i + 3]) / 2**24 for i in range(0, len(raw), 3)]
    normal = [
        math.sqrt(-2 * math.log(1 - u1)) * wave(2 * math.pi * u2)
        for u1, u2 in zip(uniform[0::2], uniform[1::2], strict=True)
        for wave in (math.cos, math.sin)
    ][:dim]
    np.testing.assert_allclose(
        ctpr.embed(label, dim), np.divide(normal, math.hypot(*normal)), atol=1e-7
    )


@given(st.lists(st.text(), min_size=1), st.integers(1, 40))
def test_batch_size_and_order_do_not_matter(labels, dim):
    together = ctpr.embed(labels, dim)
    assert np.array_equal(together, [ctpr.embed(label, dim) for label in labels])
    assert np.array_equal(together[::-1], ctpr.embed(labels[::-1], dim))


def test_roles_are_unit_and_nearly_orthogonal():
    roles = ctpr.embed(map(str, range(600)), 200)
    np.testing.assert_allclose(np.linalg.norm(roles, axis=1), 1, atol=1e-6)
    products = (roles @ roles.T)[np.triu_indices(600, 1)]
    assert abs(products.mean()) < 1e-3
    assert products.var() == pytest.approx(1 / 200, rel=0.02)


def test_a_salt_gives_independent_vectors():
    plain, one, two = (ctpr.embed("x", 2000, salt=salt) for salt in (None, 1, "2"))
    assert max(abs(plain @ one), abs(one @ two)) < 0.1


def test_a_filler_is_never_the_role_of_the_same_text():
    codec = ctpr.Codec.fit([["0"]], "sequence", 500, 500)
    assert np.array_equal(codec.role(0), ctpr.embed("0", 500))
    assert abs(codec.filler("0") @ codec.role(0)) < 0.2


def test_a_zero_draw_gives_a_unit_vector():
    class Zeros:
        name = "zeros"

        def digest(self, data, size):
            return bytes(size)

    assert ctpr.embed("x", 2, hasher=Zeros()).tolist() == [1, 0]


@pytest.mark.parametrize(("label", "dim"), [("x", 0), ("x", 2.5), ("x", 10**9), (5, 4), ([1], 4)])
def test_bad_arguments(label, dim):
    with pytest.raises(ctpr.CtprError):
        ctpr.embed(label, dim)


@pytest.mark.slow
def test_another_process_gives_the_same_tensors(sample, codec, trees):
    script = (
        "import ctpr, sys; trees = list(ctpr.read(sys.argv[1]));"
        "sys.stdout.buffer.write(ctpr.Codec.fit(trees).encode_batch(trees).tobytes())"
    )
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed, "OPENBLAS_NUM_THREADS": seed}
        output = subprocess.check_output([sys.executable, "-c", script, sample], env=environment)
        assert output == codec.encode_batch(trees).tobytes()


def test_components_may_reuse_and_overwrite_their_buffers():
    class Hasher(Shake256):
        buffer = bytearray()

        def digest(self, data, size):
            self.buffer[:] = super().digest(data, size)
            return self.buffer

    class Sampler(BoxMuller):
        buffer = np.zeros((2, 8))

        def sample(self, raw, dim):
            self.buffer[:] = super().sample(raw, dim)
            raw[:] = 0
            return self.buffer

    first = ctpr.embed(["a", "b"], 8, hasher=Hasher(), sampler=Sampler())
    ctpr.embed(["c", "d"], 8, hasher=Hasher(), sampler=Sampler())
    assert np.array_equal(first, ctpr.embed(["a", "b"], 8))


def test_writing_to_a_role_leaves_the_cache_alone():
    codec = ctpr.Codec.fit([["a"]], "sequence", 8, 8)
    before, table = codec.encode(["a"]), codec.codebook().positions
    for role in (codec.role(0), table.roles([0]), table.roles(np.arange(1)), table.role_of(0)):
        role[:] = 0
    assert np.array_equal(codec.encode(["a"]), before)


class Chain(Structure):
    """A value is the list of its symbols."""

    name, marks, root = "chain", ("next",), 0
    flatten = build = staticmethod(list)

    def step(self, position, mark):
        return position + 1


@pytest.mark.parametrize("kind", [KeyError, IndexError, TypeError, ValueError])
@pytest.mark.parametrize("culprit", ["label", "step"])
def test_a_plugin_error_passes_through_with_its_traceback(kind, culprit):
    class Labeler:
        name = "faulty"

        def label(self, position):
            if position and culprit == "label":
                raise kind("mine")
            return str(position)

    class Faulty(Chain):
        def step(self, position, mark):
            if culprit == "step":
                raise kind("mine")
            return position + 1

    codec = ctpr.Codec.fit([[("a", 0)]], Faulty(), 8, 8, labeler=Labeler())
    with pytest.raises(kind, match="mine") as caught:
        codec.encode([("a", 1), ("a", 0)])
    assert caught.traceback[-1].name == culprit


@pytest.mark.parametrize("marks", [[], [1], [0, 0], [0, 1, 0], [2, 0], [-1, 0], ["1", 0], [[1], 0]])
def test_inconsistent_marks_are_blamed_on_the_structure(marks):
    codec = ctpr.Codec.fit([[("a", 0)]], Chain(), 8, 8)
    with pytest.raises(ctpr.CtprError, match="chain gave symbols that do not match"):
        codec.encode([("a", each) for each in marks])
