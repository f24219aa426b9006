import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ctpr

WORDS = {
    "the": [3.0, 4.0, 0.0],
    ". . .": [0.0, 1.0, 0.0],
    "route 66": [1.0, 0.0, 0.0],
    "é": [0.0, 0.5, 2.0],
}
TEXT = "".join(f"{word} {' '.join(map(str, numbers))}\n" for word, numbers in WORDS.items())


def binary(end):
    return b"4 3\n" + b"".join(
        w.replace(" ", "_").encode() + b" " + np.array(v, "<f4").tobytes() + end
        for w, v in WORDS.items()
    )


def fit(vectors, words=(*WORDS, "other"), **options):
    return ctpr.Codec.fit([list(words)], "sequence", vectors=vectors, **options)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", TEXT),
        ("word2vec.vec", "4 3\n" + TEXT),
        ("windows.txt", "\ufeff4 3\r\n" + TEXT.replace("\n", " \r\n") + "\r\n"),
        ("glove.txt.gz", gzip.compress(TEXT.encode(), mtime=0)),
        ("first-has-spaces.txt", TEXT.split("\n", 1)[1] + TEXT.split("\n")[0]),
    ],
)
def test_text_files(save, name, content):
    assert fit(save(name, content)) == fit(WORDS)


@pytest.mark.parametrize("end", [b"", b"\n"])
def test_binary_files(save, end):
    assert fit(save("a.BIN", binary(end)), ["the", "é"]) == fit(WORDS, ["the", "é"])


def test_the_codec_keeps_the_vectors_it_uses(tmp_path):
    codec = fit(WORDS, ["the", "other"])
    assert codec.shape == (3, 200)
    assert (list(codec.vocabulary.vectors), codec.vocabulary.hashed_count) == (["the"], 1)
    codec.save(tmp_path / "codec.json")
    np.testing.assert_allclose(
        ctpr.Codec.load(tmp_path / "codec.json").filler("the"), [0.6, 0.8, 0]
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1.0 2.0\nthe 1.0\n", "line 2.*2 numbers"),
        ("a 1.0\nthe 1.0 2.0\n", "line 2.*more than"),
        ("a 1 2\nthe nan 2\n", "line 2.*'the'.*NaN"),
        ("a 1 2\nthe 0 0\n", "line 2.*'the'.*zero"),
        ("a 1 2\nthe 1 x\n", "line 2.*'the'.*not made of numbers"),
        ("3 2\nthe 1 2\n", "promises 3"),
        ("", "no vectors"),
    ],
)
def test_bad_files(save, content, message):
    with pytest.raises(ctpr.InputError, match=rf"v\.txt.*{message}"):
        fit(save("v.txt", content))


def test_a_bad_vector_of_an_unused_word_does_no_harm(save):
    assert "the" in fit(save("v.txt", "pad 0 0\nthe 1 2\n")).vocabulary.vectors


def test_bad_mappings_and_short_binary_files(save):
    for vectors, options in [
        (WORDS, {"filler_dim": 9}),
        ({"the": [1, 2], "é": [1]}, {}),
        (save("a.bin", binary(b"")[:-3]), {}),
    ]:
        with pytest.raises(ctpr.CtprError, match=r"dimension|cut short"):
            fit(vectors, **options)


@given(
    st.sampled_from(["v.txt", "v.bin"]),
    st.sampled_from([b"", b"2 1\n", b"the 1"]),
    st.binary(max_size=30),
)
def test_any_file_gives_vectors_or_an_error(save, name, start, rest):
    try:
        assert "the" in fit(save(name, start + rest)).vocabulary
    except ctpr.CtprError as error:
        assert name in str(error)


@pytest.fixture
def cases(root):
    return root / "tests" / "fixtures" / "cases"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("space-word.vec", {"rain": [0.1, 0.2], "snow": [0.2, 0.5]}),
        ("word-ends-in-number.vec", {"rain": [0.1, 0.2]}),
        ("cut-utf8.vec", {"rain": [0.1, 0.2]}),
    ],
)
def test_an_odd_row_is_skipped_and_counted(cases, caplog, name, expected):
    [words] = ctpr.read(cases / "words.txt", "tokens")
    assert fit(cases / name, words) == fit(expected, words)
    [warning] = caplog.messages
    assert "skipped 1 of" in warning
    assert f"{name}, line 3" in warning


def test_odd_rows_do_not_set_the_dimension_or_replace_a_vector(save, caplog):
    path = save("v.txt", "web 2.0 0.2 0.5\nweb 0.1 0.2\nthe 0.3 0.1\nthe 0.9 0.9\n")
    expected = {"web": [0.1, 0.2], "the": [0.3, 0.1]}
    assert fit(path, expected) == fit(expected, expected)
    assert "skipped 2 of 4" in caplog.text
    assert fit(path, ["web 2.0"]) == fit({"web 2.0": [0.2, 0.5]}, ["web 2.0"])


def test_a_file_of_odd_rows_is_refused(save):
    with pytest.raises(ctpr.InputError, match=r"line 2.*3 numbers"):
        fit(save("v.txt", "2 3\na 0.1 0.2\nb 0.3 0.4\n"))


def test_a_binary_word_with_a_space(cases):
    content = (cases / "space-word.bin").read_bytes()
    expected = {
        word: np.frombuffer(
            content, "<f4", 50, content.index(f"\n{word} ".encode()) + len(word) + 2
        )
        for word in ["rain", "new york", "snow", "hail"]
    }
    words = [*expected, "new"]
    assert fit(cases / "space-word.bin", words) == fit(expected, words)


@pytest.mark.parametrize("end", [b"", b"\n"])
@pytest.mark.parametrize("word", ["new york", "of the", "a b c", " ", "é ü"])
def test_spaces_in_either_binary_layout(save, word, end):
    numbers = np.random.default_rng(0).normal(size=(1500, 200)).astype("<f4")  # over one block
    vectors = dict(zip([word, *map(str, range(1499))], numbers, strict=True))
    rows = [each.encode() + b" " + vector.tobytes() + end for each, vector in vectors.items()]
    words = [word, "0", "1498"]
    assert fit(save("v.bin", b"1500 200\n" + b"".join(rows)), words) == fit(vectors, words)


def test_what_is_not_text_gets_advice_that_works(cases, save):
    for path in [cases / "binary.w2v", save("v.txt", TEXT.encode("utf-16"))]:
        with pytest.raises(ctpr.InputError, match=r"must end in \.bin.*save it as UTF-8"):
            fit(path, ["rain"])
    renamed = save("v.bin", (cases / "binary.w2v").read_bytes())
    assert fit(renamed, ["rain"]) == fit({"rain": [0.1, 0.2]}, ["rain"])
