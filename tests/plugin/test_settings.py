"""Two components of one name that give different tensors are never taken for each other."""

import dataclasses
import enum
import functools
import hashlib
import json
import pickle
import threading
from types import SimpleNamespace

import attrs
import numpy as np
import pytest

import ctpr
from ctpr.errors import PluginError
from ctpr.plugin import registry
from ctpr.plugin.settings import configure, full_name

VALUES = [["a", "b"]]
Side = enum.Enum("Side", "LEFT RIGHT")


class Keyed:
    name = "keyed"

    def digest(self, data, size):
        return hashlib.shake_256(self.label(data).encode()).digest(size)

    def label(self, position):
        return repr((self.key(2) if callable(self.key) else self.key, position))


@attrs.frozen
class WithAttrs(Keyed):
    key: object = None


@dataclasses.dataclass
class WithDataclass(Keyed):
    key: object


class Plain(Keyed):
    def __init__(self, key):
        self.key, self.cache = key, {}


def fit(**components):
    return ctpr.Codec.fit(VALUES, "sequence", 8, 16, **components)


def adder(number):
    return lambda x: x + number


PAIRS = [
    (b"a:,", b"b"),
    (None, "None"),
    ("5", 5),
    ((1, 2), (1, 3)),
    (np.int64(1), np.int64(2)),
    (Side.LEFT, Side.RIGHT),
    (np.arange(3), np.arange(4)),
    ({"a": {1}}, {"a": {2}}),
    (lambda x: x + 1, lambda x: x - 1),
    (adder(1), adder(2)),
    (functools.partial(pow, 2), functools.partial(pow, 3)),
]


@pytest.mark.parametrize("kind", ["hasher", "labeler"])
@pytest.mark.parametrize("make", [WithAttrs, WithDataclass, Plain])
def test_another_key_is_unequal_and_refused(kind, make, tmp_path):
    for key, other in PAIRS:
        codec, different = fit(**{kind: make(key)}), fit(**{kind: make(other)})
        assert not np.array_equal(codec.encode(VALUES[0]), different.encode(VALUES[0]))
        assert codec != different
        codec.save(path := tmp_path / "codec.json")
        assert ctpr.Codec.load(path, **{kind: make(key)}) == codec
        with pytest.raises(PluginError, match="made with"):
            ctpr.Codec.load(path, **{kind: make(other)})


@pytest.mark.parametrize(
    ("default", "key"),
    [
        (b"", b"\xff:,%="),
        (None, b"a"),
        (None, 3),
        ("a", None),
        ((), (1, ("a,b", None))),
        ([], [0.5]),
        (0, np.int64(3)),
        (Side.LEFT, Side.RIGHT),
    ],
)
def test_a_setting_reads_back(default, key):
    name = full_name(WithAttrs(key))
    assert "," not in name
    assert configure(WithAttrs(default), name.split(":")[1:]) == WithAttrs(key)


def test_a_registered_component_gets_its_key_back_or_is_refused(monkeypatch, tmp_path):
    entries = (*registry.installed().entries, registry.Entry("hasher", WithAttrs(b""), "a:b"))
    monkeypatch.setattr(registry, "installed", lambda: registry.Registry(entries, {}))
    fit(hasher=WithAttrs(b"secret")).save(path := tmp_path / "codec.json")
    assert ctpr.Codec.load(path).scheme.hasher.key == b"secret"
    fit(hasher=WithAttrs(np.arange(3))).save(path)
    with pytest.raises(PluginError, match="hasher="):
        ctpr.Codec.load(path)


@pytest.mark.parametrize("key", [b"a", np.int64(3), np.arange(3)])
def test_a_file_that_lacks_the_setting_loads_with_the_object(key, tmp_path, root):
    (codec := fit(hasher=WithAttrs(key))).save(path := tmp_path / "codec.json")
    data = json.loads(path.read_text()) | {"hasher": "keyed", "format_version": 1}
    released = json.loads((root / "tests/fixtures/v1/codec.json").read_text("utf-8"))
    data = {name: data.get(name) for name in released}
    path.write_text(json.dumps(data))
    assert ctpr.Codec.load(path, hasher=WithAttrs(key)) == codec


def test_caches_cycles_and_locks():
    used = Plain(b"a")
    used.cache[0] = "something"
    assert pickle.loads(pickle.dumps(fit(labeler=used))) == fit(labeler=Plain(b"a"))
    loop = SimpleNamespace(lock=threading.Lock())
    loop.me = loop
    assert fit(labeler=Plain(loop)) == fit(labeler=Plain(loop))
    assert fit(labeler=Plain(threading.Lock())) != fit(labeler=Plain(threading.Lock()))
