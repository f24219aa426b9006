"""An outside plugin's bug reaches its author, and its refusal of a wrong guess does not."""

import errno

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.experiments import Decomposition, decompose
from ctpr.jobs import runners
from ctpr.plugin import bugs, registry
from ctpr_plugins import kit

VALUE = ("a", ("b",), ("c",))


@attrs.frozen
class Terms(kit.NestedStructure):
    name = "terms"

    def split(self, value):
        return value[0], value[1:]

    def assemble(self, label, children):
        fail("assemble")
        return (label, *children)

    def flatten(self, value):
        fail("flatten")
        return super().flatten(value)


@attrs.frozen
class Row(kit.AddressedStructure):
    name = "row"

    def place(self, value):
        return enumerate(value)

    def candidates(self, placed):
        return range(4)

    def assemble(self, placed):
        fail("assemble")
        return [placed[0], *(placed[at] for at in range(1, len(placed)))]


class Labels:
    name = "labels"

    def adapt(self, structure):
        fail("adapt")
        return structure

    def label(self, position):
        fail("label")
        return repr(position)


class Lines:
    name, suffixes, structure = "rows", (".rows",), "row"

    def read(self, stream):
        return (kit.Record(line.split()) for line in stream)

    def write(self, values, stream):
        fail("write")
        stream.writelines(" ".join(value) + "\n" for value in values)


faults = {}
each_base = pytest.mark.parametrize(
    ("structure", "value"), [(Terms(), VALUE), (Row(), list("abc"))]
)


def fail(member):
    if member in faults:
        raise faults[member]("my own bug")


@pytest.fixture(autouse=True)
def _installed(monkeypatch):
    own = [("structure", Row()), ("format", Lines()), ("labeler", Labels())]
    entries = (*registry.installed().entries, *(registry.Entry(*each, "a:b") for each in own))
    monkeypatch.setattr(registry, "installed", lambda: registry.Registry(entries, {}))
    monkeypatch.setattr(bugs, "_reported", set())
    yield
    faults.clear()


@each_base
@pytest.mark.parametrize("error", [NameError, KeyError, StopIteration])
def test_a_clean_tensor_shows_the_bug(structure, value, error):
    codec = ctpr.Codec.fit([value], structure, 32, 64)
    faults["assemble"] = error
    with pytest.raises(RuntimeError if error is StopIteration else error) as caught:
        codec.decode_batch([codec.encode(value)])
    assert error is StopIteration or caught.traceback[-2].name == "assemble"


@each_base
@pytest.mark.parametrize("error", [NameError, UnboundLocalError, KeyError])
def test_a_guess_may_be_refused_in_any_way(structure, value, error, caplog):
    codec = ctpr.Codec.fit([value], structure, 32, 64)
    noise = np.random.default_rng(0).normal(0, 0.02, codec.shape)
    faults["assemble"] = error
    for tensor in (codec.encode(value) + noise, noise, 0 * noise):
        assert codec.decode(tensor, effort=0.05).value is None
    assert caplog.text.count("seems to have a bug") == (error is NameError)


@pytest.mark.parametrize("error", [NameError, FileNotFoundError])
def test_the_commands_exit_with_3(error, cli, tmp_path):
    (data := tmp_path / "a.rows").write_text("a b c\n")
    given = data, "--format", "rows"
    cli("encode", *given, "-o", tmp_path / "a.npy")
    faults["assemble"] = error
    assert "in assemble" in cli("decode", tmp_path / "a.npy", status=3).stderr
    assert "in assemble" in cli("roundtrip", *given, status=3).stderr
    assert "in assemble" in cli("encode", *given, "-o", tmp_path / "b.npy", status=3).stderr


def test_a_full_disk_is_not_the_formats_bug(cli, tmp_path):
    codec = ctpr.Codec.fit([["a"]], Row(), 16, 32)
    ctpr.Store.create(tmp_path / "a.npy", codec, [["a"]])
    faults["write"] = lambda text: OSError(errno.ENOSPC, text)
    cli("decode", tmp_path / "a.npy", "--format", "rows", status=2)


@pytest.mark.parametrize("error", [NameError, FileNotFoundError])
def test_a_worker_sends_the_traceback(error):
    codec = ctpr.Codec.fit([VALUE], Terms(), 32, 64)
    faults["assemble"] = error
    with pytest.raises(runners.WorkerError, match="in assemble"):
        runners._collect(codec, runners._Sealed((ctpr.Codec.decode_batch, [codec.encode(VALUE)])))


def test_a_small_shape_is_not_blamed_for_the_bug(tmp_path):
    value = ("a", *((str(number),) for number in range(30)))
    codec = ctpr.Codec.fit([value], Terms(), 4, 8)
    faults["assemble"] = KeyError
    with pytest.raises(KeyError, match="my own bug"):
        ctpr.Store.create(tmp_path / "a.npy", codec, [value], effort=0.01)


@each_base
def test_check_structure_gives_the_bug_as_the_cause(structure, value):
    st = pytest.importorskip("hypothesis.strategies")
    from ctpr.testing import check_structure

    faults["assemble"] = NameError
    with pytest.raises(AssertionError, match="my own bug") as caught:
        check_structure(structure, st.just(value))
    assert isinstance(caught.value.__cause__, NameError)


@pytest.mark.parametrize("name", ["a.json", "a.npy", "a.zarr"])
def test_a_sound_file_is_not_called_damaged(name, tmp_path):
    codec = ctpr.Codec.fit([["a"]], Row(), 16, 32, labeler=Labels())
    path, is_codec = tmp_path / name, name == "a.json"
    codec.save(path) if is_codec else ctpr.Store.create(path, codec, [["a"]])
    faults["adapt"] = AttributeError
    with pytest.raises(AttributeError, match="my own bug"):
        (ctpr.Codec.load if is_codec else ctpr.Store)(path)


def test_a_slip_is_not_blamed_on_the_argument():
    codec = ctpr.Codec.fit([VALUE], Terms(), 16, 32)
    row = ctpr.Codec.fit([["a"]], Row(), 16, 32, labeler=Labels())
    faults.update(flatten=NameError, label=NameError)
    with pytest.raises(NameError):
        codec.encode_batch(type("Lazy", (), {"__getitem__": None})())
    with pytest.raises(NameError):
        row.role(9)


@pytest.mark.slow
def test_check_structure_finds_a_slip_that_only_a_guess_reaches():
    st = pytest.importorskip("hypothesis.strategies")
    from ctpr.testing import check_structure

    class Strict(Terms):
        def assemble(self, label, children):
            if children and label != "a":
                raise NameError("my own bug")
            return (label, *children)

    with pytest.raises(AssertionError, match=r"(?s)labels in the wrong places.*my own bug"):
        check_structure(Strict(), st.just(VALUE))


def test_a_sound_decomposition_is_not_called_damaged(tmp_path):
    values = [[one, other] for one in "abcde" for other in "abcde"]
    embeddings = np.random.default_rng(0).normal(size=(len(values), 4))
    decompose(values, embeddings, structure=Row(), labeler=Labels()).save(tmp_path / "a.npz")
    faults["adapt"] = AttributeError
    with pytest.raises(AttributeError, match="my own bug"):
        Decomposition.load(tmp_path / "a.npz")
