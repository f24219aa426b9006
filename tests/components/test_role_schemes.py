"""Role schemes: the bundled ones, and users' own."""

import hashlib
import pickle
import tracemalloc

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.errors import LimitError, PluginError, StructureError
from ctpr.experiments import ablate, plan
from ctpr.plugin.registry import installed
from ctpr.testing import LawError, check_role_scheme
from ctpr_plugins.trees import Tree
from ctpr_plugins.trees import roles as composed

TREE = Tree("S", [Tree("NP", ["the", "cat"]), Tree("VP", ["saw", Tree("NP", ["a", "cat"])])])
DECODERS = [decoder.name for decoder in installed().components("decoder")]


@attrs.frozen(eq=False)
class Table:
    name = "table"
    rows: np.ndarray

    def vectors(self, positions, context):
        return self.rows[list(positions)]


def random_rows(count, length=64):
    return np.random.default_rng(0).normal(size=(count, length))


def table_codec(rows, **options):
    return ctpr.Codec.fit([list("abc")], "sequence", 32, 64, roles=Table(rows), **options)


@pytest.mark.parametrize("name", [each.name for each in installed().components("role_scheme")])
def test_a_bundled_scheme_conforms_decodes_and_travels(name, tmp_path):
    check_role_scheme(name, role_dim=64)
    codec = ctpr.Codec.fit([TREE], "tree", 32, 64, roles=name)
    codec.save(tmp_path / "codec.json")
    for copy in (ctpr.Codec.load(tmp_path / "codec.json"), pickle.loads(pickle.dumps(codec))):
        result = copy.decode(codec.encode(TREE))
        assert copy == codec and result.verified and result.value == TREE
    assert (codec == ctpr.Codec.fit([TREE], "tree", 32, 64)) == (name == "hashed")


def test_the_shortcut_for_hashed_roles_changes_no_bit():
    class Indirect:
        name = "indirect"
        vectors = installed().find("role_scheme", "hashed").vectors

    tensors = [
        ctpr.Codec.fit([], roles=roles, open_vocabulary=True, salt=3).encode(TREE)
        for roles in ("hashed", Indirect())
    ]
    assert np.array_equal(*tensors)


@pytest.mark.parametrize("decoder", DECODERS)
def test_decoders_stop_at_the_end_of_a_table(decoder):
    codec, value = table_codec(random_rows(6)), list("abcabc")
    assert codec.decode(codec.encode(value), decoder).value == value
    for noise in np.random.default_rng(1).normal(size=(5, 32, 64)):
        assert not codec.decode(noise, decoder, effort=0.1).verified
    with pytest.raises(StructureError, match="position 6 has no table role"):
        codec.encode([*value, "a"])


@pytest.mark.parametrize("count", [5, 64, 500])
@pytest.mark.parametrize("binder", ["tensor", "scrambled", "convolution", "hadamard"])
def test_a_sound_table_verifies(count, binder):
    length = installed().find("binder", binder).vector_dims(32, 64)[1]
    codec = table_codec(random_rows(count, length), binder=binder)
    assert codec.decode(codec.encode(list("abcab"))).verified


@pytest.mark.parametrize("blur", [0, 1e-7, 1e-5])
@pytest.mark.parametrize("fault", ["equal", "dependent"])
def test_roles_that_hide_a_difference_verify_nothing(fault, blur):
    rows = np.eye(64)[:8]
    if fault == "equal":
        rows[1], twins = rows[0], ["abccc", "baccc"]
    else:  # the first and fourth add up to the second and third
        rows[:4] = rows[[0, 0, 1, 1]] + rows[[2, 3, 2, 3]]
        twins = ["abbac", "baabc"]
    codec = table_codec(rows + blur * random_rows(8))
    first, second = (codec.encode(list(twin)) for twin in twins)
    assert np.allclose(first, second, atol=1e-3)

    class Oracle:
        name = "oracle"

        def decode(self, searches):
            book = codec.codebook()
            placed = book.number(list(codec.structure.flatten(list(twins[1]))))
            searches[0].propose(dict(zip(*placed, strict=True)))

    wrong = codec.decode(first, Oracle())
    assert wrong.value == list(twins[1]) and not wrong.verified
    assert not codec.decode(first).verified


def test_a_table_must_be_given_again_to_load(tmp_path):
    codec, path = table_codec(random_rows(6)), tmp_path / "codec.json"
    codec.save(path)
    assert ctpr.Codec.load(path, roles=Table(random_rows(6))) == codec
    with pytest.raises(PluginError, match="pass the object as roles="):
        ctpr.Codec.load(path)
    with pytest.raises(PluginError, match="held other values"):
        ctpr.Codec.load(path, roles=Table(-random_rows(6)))


def test_what_is_no_role_scheme():
    with pytest.raises(PluginError, match="wrap it in an object"):
        ctpr.Codec.fit([TREE], roles=np.eye(200))
    with pytest.raises(PluginError, match="no role scheme is named 'hash'; the choices are comp"):
        ctpr.Codec.fit([TREE], roles="hash")
    with pytest.raises(PluginError, match=r"shape \(1, 9\), not \(1, 64\)"):
        table_codec(random_rows(6, 9)).encode(["a"])
    with pytest.raises(PluginError, match="position 0 a vector that is all zeros or is not finite"):
        table_codec(np.full((6, 64), np.nan)).encode(["a"])


@pytest.mark.parametrize("first_bad", [0, 1])
def test_a_bug_in_a_scheme_is_chained_and_shown(first_bad):
    class Buggy(Table):
        def vectors(self, positions, context):
            return self.rows[[at if at < first_bad else context.cache["row"] for at in positions]]

    shown = rf"position {first_bad} has no table role.*KeyError\('row'\) in .*schemes.py, line \d+"
    for use in (lambda codec: codec.encode(["a", "b"]), lambda codec: codec.role(first_bad)):
        with pytest.raises(StructureError, match=shown) as caught:
            use(ctpr.Codec.fit([["a", "b"]], "sequence", 8, 64, roles=Buggy(random_rows(6))))
        assert isinstance(caught.value.__cause__, KeyError)


def test_a_row_of_zeros_is_no_role():
    codec = table_codec(np.vstack([random_rows(3), np.zeros((3, 64))]))
    assert codec.decode(codec.encode(list("abc"))).verified


def test_letters_stay_hashed():
    codec = table_codec(random_rows(3), open_vocabulary=True)
    result = codec.decode(codec.encode(["a", "zebra"]))
    assert result.verified and result.value == ["a", "zebra"]


class Stateful(Table):
    def vectors(self, positions, context):
        return self.rows[: len(positions)] if max(positions) < 6 else self.rows[99]


class Boastful(Table):
    exactly_orthogonal = True


class Careless(Table):
    def has_role(self, position, context):
        return True


@pytest.mark.parametrize(
    ("scheme", "law"),
    [
        (Table(random_rows(6)[[0, 1, 2, 1]]), "different directions"),
        (Stateful(random_rows(6)), "its position alone"),
        (Boastful(random_rows(6)), "exactly orthogonal"),
        (Careless(random_rows(6)), "says it has none"),
    ],
)
def test_the_check_names_the_broken_law(scheme, law):
    with pytest.raises(LawError, match=law):
        check_role_scheme(scheme, "sequence", 64)


def test_orthogonal_roles_are_the_axes_in_order():
    codec = ctpr.Codec.fit([["a", "b", "c"]], "sequence", 8, 4, roles="orthogonal")
    assert np.array_equal([codec.role(index) for index in range(3)], np.eye(3, 4))


def test_recursive_roles_are_products_of_axes():
    codec = ctpr.Codec.fit([TREE], role_dim=13, roles="recursive:branching=3")
    steps = np.eye(3)
    assert np.array_equal(codec.role((2, 1)), [0, 0, 0, 0, *np.kron(steps[2], steps[1])])
    with pytest.raises(StructureError, match="too deep for recursive roles"):
        codec.encode(TREE)
    with pytest.raises(StructureError, match="branching=4"):
        codec.encode(Tree("S", ["a"] * 4))


def test_composed_roles_follow_their_specification():
    def matrix(index):
        made = []
        for column in range(24):
            key = b"\xfb" + f"composed {index} 0 {column}".encode()
            raw = hashlib.shake_256(key).digest(72)
            u = np.array([int.from_bytes(raw[at : at + 3]) for at in range(0, 72, 3)]) / 2**24
            turned = np.sqrt(-2 * np.log(1 - u[0::2])) * np.exp(2j * np.pi * u[1::2])
            vector = turned.view(float)
            for earlier in made:
                vector = vector - (vector @ earlier) * earlier
            made.append(vector / np.linalg.norm(vector))
        return np.array(made).T

    codec = ctpr.Codec.fit([TREE], role_dim=24, roles="composed")
    product = matrix(2) @ matrix(0) @ matrix(11)
    assert np.allclose(codec.scheme.role_matrix((2, 0, 11)), product, atol=1e-9)
    assert np.allclose(codec.role((2, 0, 11)), product @ ctpr.embed("", 24), atol=1e-6)


def test_singular_signs_are_drawn_again():
    scheme = ctpr.Codec.fit([TREE], role_dim=2, sampler="rademacher", roles="composed").scheme
    for index in range(20):
        first_try = scheme.role_context.numbers([f"composed {index} 0 {j}" for j in (0, 1)]).T
        taken = np.allclose(scheme.role_matrix((index,)) * 2**0.5, first_try)
        assert taken == (abs(np.linalg.det(first_try)) > 0.5)


@pytest.mark.parametrize(
    "options", [{"binder": "scrambled"}, {"sampler": "rademacher"}, {"open_vocabulary": True}]
)
def test_composed_roles_with_other_components(options):
    codec = ctpr.Codec.fit([TREE], "tree", 16, 64, roles="composed", **options)
    result = codec.decode(codec.encode(TREE))
    assert result.verified and result.value == TREE


def test_what_composed_roles_refuse():
    with pytest.raises(PluginError, match="need paths"):
        ctpr.Codec.fit([["a"]], "sequence", roles="composed")
    with pytest.raises(LimitError, match="past the limit of 2,048"):
        ctpr.Codec.fit([TREE], role_dim=60_000, roles="composed")
    with pytest.raises(PluginError, match='roles="composed"'):
        ctpr.Codec.fit([TREE]).scheme.role_matrix(())
    with pytest.raises(PluginError, match='binder="tensor"'):
        ctpr.Codec.fit([TREE], binder="scrambled", roles="composed").scheme.role_matrix(())


def test_a_wide_node_does_not_keep_every_matrix(monkeypatch):
    monkeypatch.setattr(composed, "_MATRIX_BYTES", 0)
    wide = Tree("S", ["a"] * 300)
    codec = ctpr.Codec.fit([wide], "tree", 4, 64, roles="composed")
    tracemalloc.start()
    try:
        codec.encode(wide)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300 * 64 * 64 * 8 / 3


def test_composed_roles_at_depth_1000():
    deep = "a"
    for _ in range(1000):
        deep = Tree("S", [deep])
    codec = ctpr.Codec.fit([deep], "tree", 4, 32, roles="composed")
    codec.encode(deep)
    power = np.linalg.matrix_power(codec.scheme.role_matrix((0,)), 1000)
    assert np.allclose(codec.role((0,) * 1000), power @ codec.role(()), atol=1e-6)


def test_ablate_compares_role_schemes():
    names = ["hashed", "orthogonal", "composed", "recursive:branching=2"]
    found = ablate([TREE] * 4, roles=",".join(names), salts=1, sample=2)
    assert found.varied == ["roles"]
    assert [(row["roles"], row["exact"]) for row in found.records()] == [(n, 1) for n in names]
    assert [row.role_correlation == 0 for row in found.rows] == [False, True, False, True]


def test_plan_refuses_orthogonal_roles():
    with pytest.raises(PluginError, match="a dimension for each position"):
        plan([TREE], roles="orthogonal")


@pytest.mark.parametrize("roles", ["orthogonal", "composed", "recursive:branching=3"])
def test_the_command_line_stores_the_role_scheme(cli, tmp_path, roles):
    ctpr.write([TREE], tmp_path / "tree.mrg")
    cli("encode", tmp_path / "tree.mrg", "-o", tmp_path / "store.zarr", "--roles", roles)
    store = ctpr.Store(tmp_path / "store.zarr")
    assert store.codec == ctpr.Codec.fit([TREE], roles=roles)
    assert [result.value for result in store.decode()] == [TREE]
