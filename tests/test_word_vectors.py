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
        with pytest.raises(ctpr.CtprError, match=r"dimensions|cut short"):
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
