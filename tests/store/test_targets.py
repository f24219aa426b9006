"""Writing harms neither the input, nor another writer, nor what is kept beside the target."""

import errno
import os
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ctpr
from ctpr.cli.guards import refuse_harm
from ctpr.errors import StoreError
from ctpr.io import atomic
from ctpr.store import load_codec


@pytest.fixture
def here(tmp_path, store, trees, save, monkeypatch):
    """A store, an array, a corpus, and links to them, in the current folder."""
    monkeypatch.chdir(tmp_path)
    ctpr.Store.create("a.npy", ctpr.Store(store).codec, trees[:1])
    os.link(save("corpus/in.mrg", "(S rain)"), "hard.mrg")
    Path("soft.png").symlink_to("a.codec.json")
    Path("linked").symlink_to("store")
    return tmp_path


@pytest.mark.parametrize(
    ("target", "source"),
    [
        ("a.codec.json", "a.npy"),
        ("soft.png", "a.npy"),
        ("hard.mrg", "corpus/in.mrg"),
        ("linked/out.mrg", "store"),
        ("store", "linked/in.mrg"),
    ],
)
def test_harm_is_refused(here, target, source):
    with pytest.raises(ctpr.CtprError, match="damage the input"):
        refuse_harm([None, Path(target)], [None, Path(source)])


def test_commands_keep_their_input(here, cli):
    before = Path("a.codec.json").read_bytes()
    assert "damage" in cli("decode", "a.npy", "-o", "a.codec.json", status=2).stderr
    assert "damage" in cli("show", "a.npy", 0, "-o", "soft.png", status=2).stderr
    assert Path("a.codec.json").read_bytes() == before


@pytest.mark.parametrize(
    ("target", "codec"), [("store", "store"), ("a.npy", "a.codec.json"), ("corpus/x.zarr", "store")]
)
def test_harmless_targets(here, cli, target, codec):
    cli("encode", "corpus", "--codec", codec, "--extend", "-o", target, "--overwrite")
    assert cli("decode", target).stdout == "(S rain)\n"


@pytest.mark.parametrize("name", ["notes.txt", "tensors/c/0/notes.txt"])
def test_foreign_files_in_a_store_are_kept(store, codec, trees, save, name):
    notes = save(f"store/{name}", "mine")
    with pytest.raises(StoreError, match=r"notes\.txt"):
        ctpr.Store.create(store, codec, trees, overwrite=True)
    assert notes.read_text() == "mine"


@pytest.mark.parametrize(
    ("target", "protected"),
    [
        ("store", "store"),
        ("store", "store/zarr.json"),
        ("a.npy", "a.npy"),
        ("a.npy", "a.codec.json"),
    ],
)
def test_a_read_only_store(here, codec, trees, target, protected):
    Path(protected).chmod(0o555)
    with pytest.raises(StoreError, match="read-only"):
        ctpr.Store.create(target, codec, trees, overwrite=True)
    assert ctpr.Store(target).codec != codec


def test_a_read_only_file(save, trees):
    path = save("a.mrg", "mine")
    path.chmod(0o444)
    with pytest.raises(StoreError, match="read-only"):
        ctpr.write(trees, path)
    assert path.read_text() == "mine"


@pytest.mark.parametrize("name", ["loop", "loop.npy"])
def test_a_loop_of_links(tmp_path, store, sample, cli, name):
    loop = tmp_path / name
    loop.symlink_to(name)
    for arguments in (
        ["decode", loop],
        ["decode", store, "-o", loop],
        ["decode", store, "--codec", loop],
        ["encode", sample, "-o", loop / "inside"],
        ["encode", sample, "-o", loop],
    ):
        assert "symbolic links" in cli(*arguments, status=2).stderr


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_a_file_system_without_locks(tmp_path, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    target = tmp_path / "file"
    with atomic.staged(target) as slow:
        slow.write_text("slow")
        for _ in ("a rival without locks", "a rival with them"):
            with atomic.staged(target) as quick:
                quick.write_text("quick")
            monkeypatch.undo()
    assert target.read_text() == "slow"
    assert list(tmp_path.iterdir()) == [target]


def test_the_stage_follows_the_umask(tmp_path):
    before = os.umask(0o002)
    try:
        with atomic.staged(tmp_path / "file") as path:
            path.touch()
            assert path.parent.stat().st_mode & 0o777 == 0o775
    finally:
        os.umask(before)


def test_a_writer_cannot_come_between_anothers_two_files(tmp_path, trees, monkeypatch):
    path, replace = tmp_path / "a.npy", Path.replace
    first, second = (ctpr.Codec.fit(trees[:1], salt=salt) for salt in "ab")
    rivals = []

    def dawdle(self, target):
        replace(self, target)
        if threading.current_thread() is threading.main_thread() and not rivals:
            rivals.append(pool.submit(ctpr.Store.create, path, second, trees[:1], overwrite=True))
            with pytest.raises(TimeoutError):
                rivals[0].result(0.3)

    monkeypatch.setattr(Path, "replace", dawdle)
    with ThreadPoolExecutor(1) as pool:
        overtaken = ctpr.Store.create(path, first, trees[:1], overwrite=True)
    assert ctpr.Store(path).codec == second
    assert next(ctpr.Store(path).decode()).verified
    with pytest.raises(StoreError, match="while it was open"):
        overtaken[0]


def test_a_failure_between_the_two_files_restores_the_first(here, codec, trees, monkeypatch):
    before, replace = Path("a.npy").read_bytes(), Path.replace

    def fail_on_the_codec(self, target):
        if target.suffix == ".json":
            raise OSError(errno.EIO, "broken")
        replace(self, target)

    monkeypatch.setattr(Path, "replace", fail_on_the_codec)
    with pytest.raises(StoreError, match="broken"):
        ctpr.Store.create("a.npy", codec, trees, overwrite=True)
    assert Path("a.npy").read_bytes() == before


def test_the_turn_of_a_killed_writer_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(atomic, "_LONGEST_TURN_SECONDS", 0.02)
    target = tmp_path / "file"
    (tmp_path / f"{atomic._prefix(target)}turn").mkdir()
    with atomic.staged(target) as path:
        path.touch()
    assert list(tmp_path.iterdir()) == [target]


@pytest.mark.parametrize("name", ["s.zarr", "s.npy"])
def test_a_kill_at_any_rename_loses_nothing(tmp_path, monkeypatch, name):
    old, new = (ctpr.Codec.fit([[word]], "sequence", 8, 16) for word in ("old", "new"))
    target, kills = tmp_path / "live" / name, []
    ctpr.Store.create(target, old, [["old"]])

    def then_copy(move):
        """A copy of the folder is what a kill would leave: the files, and no lock held."""

        def moved(source, destination):
            move(source, destination)
            if target.parent in (source.parent, destination.parent):
                copy, turn = tmp_path / str(len(kills)), shutil.ignore_patterns("*.turn")
                kills.append(shutil.copytree(target.parent, copy, ignore=turn) / name)

        return moved

    with monkeypatch.context() as patch:
        for method in ("rename", "replace"):
            patch.setattr(Path, method, then_copy(getattr(Path, method)))
        ctpr.Store.create(target, new, [["new"]], overwrite=True)
    assert len(kills) == (3 if name == "s.npy" else 2)
    for path in kills[:-1]:
        [kept] = path.parent.glob(".*.partial/old")
        with pytest.raises(StoreError, match=re.escape(f"the old one to {kept}")):
            ctpr.Store(path)
    with pytest.raises(StoreError, match="moved the old one"):
        load_codec(kills[0])
    for path in kills:
        with pytest.raises(ctpr.CtprError, match="zebra"):
            ctpr.Store.create(path, new, [["zebra"]], overwrite=True)
        [result] = ctpr.Store(path).decode()
        assert result.verified and result.value == ["new" if path == kills[-1] else "old"]
        assert not list(path.parent.glob(".*.partial/old"))
