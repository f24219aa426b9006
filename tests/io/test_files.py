import gzip
import io

import pytest

import ctpr
from ctpr.io.sources import format_of
from ctpr_plugins.trees import Tree

SAMPLES = {
    "a.mrg": "( (S (NP café)\n     (VP 走る)) )\n\n(S x)\n",
    "a.conllu": "# text = é\n1\té\t_\tX\t_\t_\t0\troot\t_\t_\n\n"
    "1\tb\t_\tX\t_\t_\t0\troot\t_\t_\n\n",
    "a.amr": "# ::id 1\n(a / café\n   :mod (b / big))\n\n(c / cat)\n",
    "a.json": '{\n  "é": [1, 2]\n}\n',
    "a.jsonl": '{"é": 1}\n[2]\n',
    "a.graphml": '<?xml version="1.0"?>\n<graphml>\n<graph edgedefault="directed">\n'
    '<node id="é"/>\n</graph></graphml>\n',
}
WAYS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "blank lines around": lambda text: f"\n \n{text}\n\t\n",
    "trailing spaces": lambda text: text.replace("\n", " \n"),
}


def written(path, tmp_path, like, **options):
    ctpr.write(ctpr.read(path, **options), target := tmp_path / f"out.{like}")
    return target.read_text(encoding="utf-8")


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("way", WAYS)
def test_files_as_people_save_them(save, tmp_path, name, way):
    clean = written(save(name, SAMPLES[name]), tmp_path, name)
    assert (
        written(save(f"odd {name}".upper(), WAYS[way](SAMPLES[name])), tmp_path, name)
        == clean
        != ""
    )


@pytest.mark.parametrize("name", SAMPLES)
def test_gzip_encodings_and_empty_files(save, tmp_path, name):
    clean = written(save(name, SAMPLES[name]), tmp_path, name)
    assert (
        written(save(f"{name}.GZ", gzip.compress(SAMPLES[name].encode())), tmp_path, name) == clean
    )
    for encoding in ("utf-16", "utf-16-le", "gb18030"):
        path = save(name, SAMPLES[name].encode(encoding))
        if name == "a.graphml" and encoding != "gb18030":  # XML's parser knows UTF-16
            assert written(path, tmp_path, name) == clean
        else:
            with pytest.raises(ctpr.InputError, match=rf"{name}.*--encoding"):
                list(ctpr.read(path))
        assert written(path, tmp_path, name, encoding=encoding) == clean
    assert list(ctpr.read(save(name, ""))) == []


def test_the_line_that_is_not_utf8_is_named(save):
    with pytest.raises(ctpr.InputError, match="line 3001"):
        list(ctpr.read(save("a.mrg", b"(S x)\n" * 3000 + b"(S caf\xe9)\n")))


def test_a_folder_is_read_in_order_without_its_strays(save, tmp_path):
    for name in ("b.mrg", "a/z.MRG", "c d [1].ptb", "-e.psd"):
        save(name, f"(S {name[0]})")
    for stray in ("README.md", ".DS_Store", "._b.mrg", "__MACOSX/._b.mrg", ".git/x.mrg", "b.mrg~"):
        save(stray, b"\0\5\xff(")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert [tree.words() for tree in ctpr.read(tmp_path)] == [["-"], ["a"], ["b"], ["c"]]


def test_a_folder_of_text_files(save, tmp_path):
    save("a.txt", "x y\n")
    save("README.txt", "about\n")
    assert list(ctpr.read(tmp_path, "tokens")) == [["x", "y"]]
    save("plot.png", b"\x89PNG")
    with pytest.raises(ctpr.InputError, match="several suffixes"):
        ctpr.read(tmp_path, "tokens")


def test_what_names_no_single_format(save, tmp_path):
    with pytest.raises(ctpr.InputError, match=r"a\.txt.*--format.*ptb.*tokens"):
        ctpr.read(save("a.txt", "(S x)"))
    save("b.mrg", "(S x)")
    save("c.json", "{}")
    with pytest.raises(ctpr.InputError, match=r"several formats.*json, ptb"):
        ctpr.read(tmp_path)
    assert list(ctpr.read(tmp_path, "ptb")) == [Tree("S", ["x"])]


def test_unreadable_files(save, tmp_path):
    with pytest.raises(ctpr.InputError, match=r"missing\.mrg"):
        ctpr.read(tmp_path / "missing.mrg")
    for content in (b"plain", gzip.compress(b"(S x)\n" * 99)[:-9]):
        with pytest.raises(ctpr.InputError, match=r"a\.mrg\.gz"):
            list(ctpr.read(save("a.mrg.gz", content)))
    with pytest.raises(ctpr.CtprError, match="no text encoding"):
        list(ctpr.read(save("a.mrg", ""), encoding="rot13"))


def test_reading_is_lazy(save):
    values = ctpr.read(save("a.mrg", "(S x)\n(S y)\n)))"))
    assert next(values) == Tree("S", ["x"])
    with pytest.raises(ctpr.InputError):
        list(values)


def test_a_failed_write_harms_nothing(save, tmp_path):
    path = save("a.mrg", "(S old)\n")
    for word in ("a b", "\ud800"):
        with pytest.raises(ctpr.CtprError):
            ctpr.write([Tree("S", ["new"]), Tree("S", [word])], path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "(S old)\n"


def test_writing_gzip(trees, tmp_path):
    ctpr.write(trees, tmp_path / "new" / "a.mrg.gz")
    assert gzip.decompress((tmp_path / "new" / "a.mrg.gz").read_bytes()).startswith(b"(S (NP-SBJ")


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("format", "text"),
    [("ptb", "(A\n日本)\n" * 1500), ("tokens", "a b\n\nc\n"), ("json", '{"a":\n1}')],
    ids=["ptb", "tokens", "json"],
)
def test_a_stream_reads_as_a_clean_file_does(tmp_path, format, text, end):
    (tmp_path / "clean").write_text(text, encoding="utf-8")
    stream = io.StringIO("\ufeff" + text.replace("\n", end))
    values = list(ctpr.read(stream, format))
    assert values == list(ctpr.read(tmp_path / "clean", format))
    written = io.StringIO()
    ctpr.write(values, written, format)
    assert list(ctpr.read(io.StringIO(written.getvalue()), format)) == values
    assert not stream.closed


def test_slips_with_streams_are_named():
    closed = io.StringIO()
    closed.close()
    for stream, format, cause in [
        (io.StringIO(), None, "needs a format"),
        (io.BytesIO(), "ptb", "text mode"),
        (closed, "ptb", "closed"),
    ]:
        with pytest.raises(ctpr.CtprError, match=cause):
            list(ctpr.read(stream, format))
        with pytest.raises(ctpr.CtprError, match=cause):
            ctpr.write([Tree("S", ["x"])], stream, format)
    with pytest.raises(ctpr.InputError, match="the stream, line 2"):
        list(ctpr.read(io.StringIO("(A b)\n(A"), "ptb"))
    with pytest.raises(ctpr.InputError, match="not utf-8"):
        list(ctpr.read(io.TextIOWrapper(io.BytesIO(b"(A \xff)"), "utf-8"), "ptb"))


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize("way", WAYS)
def test_streams_as_people_save_them(save, tmp_path, name, way):
    path = save(name, SAMPLES[name])
    stream = io.StringIO(WAYS[way](SAMPLES[name]))
    assert written(stream, tmp_path, name, format=format_of(path)) == written(path, tmp_path, name)


def test_a_stream_is_read_lazily():
    stream = io.StringIO("(S x)\n" * 10_000)
    assert next(ctpr.read(stream, "ptb")) == Tree("S", ["x"])
    assert stream.tell() < 100
