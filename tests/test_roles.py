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


def test_another_process_gives_the_same_tensors(sample, codec, trees):
    script = (
        "import ctpr, sys; trees = list(ctpr.read(sys.argv[1]));"
        "sys.stdout.buffer.write(ctpr.Codec.fit(trees).encode_batch(trees).tobytes())"
    )
    for seed in ("1", "2"):
        environment = os.environ | {"PYTHONHASHSEED": seed, "OPENBLAS_NUM_THREADS": seed}
        output = subprocess.check_output([sys.executable, "-c", script, sample], env=environment)
        assert output == codec.encode_batch(trees).tobytes()
