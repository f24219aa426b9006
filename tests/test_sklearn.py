import inspect
import pickle
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

import ctpr
from ctpr.errors import StructureError, TensorError
from ctpr.sklearn import TensorVectorizer
from ctpr_plugins.trees import Tree

SEEN = [["rain", "fell"], ["wind", "rose", "again"]]
UNSEEN = [["rain", "fell"], ["snow", "fell", "late"]]


@pytest.fixture
def sample_trees(sample):
    return list(ctpr.read(sample))


def order_task(ragged):
    """Only order tells the classes apart, and each list has a word of its own."""
    classes = [number % 2 for number in range(24)]
    lists = [
        [*(["dog", "man"] if kind else ["man", "dog"]), f"word{n}", *["too"] * (ragged * n % 3)]
        for n, kind in enumerate(classes)
    ]
    return lists, classes


def test_the_parameters_are_the_codecs():
    _, *settings = inspect.signature(ctpr.Codec.fit).parameters.values()
    assert TensorVectorizer().get_params() == {each.name: each.default for each in settings}


def test_rows_are_flat_tensors_and_come_back(sample_trees):
    vectorizer = TensorVectorizer(filler_dim=40, role_dim=90, salt=3)
    rows = vectorizer.fit_transform(tree for tree in sample_trees)
    codec = ctpr.Codec.fit(sample_trees, filler_dim=40, role_dim=90, salt=3)
    assert vectorizer.codec_ == codec and rows.dtype == np.float32
    assert np.array_equal(rows, codec.encode_batch(sample_trees).reshape(12, 3600))
    assert vectorizer.inverse_transform(rows) == sample_trees
    names = list(vectorizer.get_feature_names_out())
    assert len(names) == 3600 and names.index("tensor_2_5") == 2 * 90 + 5
    assert vectorizer.transform([]).shape == (0, 3600)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"binder": "scrambled", "salt": 1},
        {"roles": "orthogonal"},
        {"labeler": "bag"},
        {"labeler": "wickel"},
        {"vectors": {"rain": np.arange(16.0), "snow": np.cos(np.arange(16.0))}},
    ],
    ids=lambda settings: "-".join(settings),
)
def test_unseen_labels_give_an_extended_codecs_rows(settings):
    vectorizer = TensorVectorizer("sequence", 16, 24, **settings).fit(SEEN)
    rows = vectorizer.transform(UNSEEN)
    wider = vectorizer.codec_.extend(UNSEEN, vectors=settings.get("vectors"))
    assert np.array_equal(rows, wider.encode_batch(UNSEEN).reshape(2, -1))
    assert np.array_equal(rows, [vectorizer.transform([value])[0] for value in UNSEEN])
    assert vectorizer.codec_ == clone(vectorizer).fit(SEEN).codec_


@pytest.mark.parametrize("settings", [{}, {"roles": "composed"}, {"labeler": "parent"}], ids=str)
def test_a_trees_row_does_not_depend_on_what_fit_saw(sample_trees, settings):
    vectorizer = TensorVectorizer(filler_dim=16, role_dim=24, **settings)
    rows = vectorizer.fit_transform(sample_trees)
    assert np.array_equal(vectorizer.fit(sample_trees[:2]).transform(sample_trees), rows)


def test_an_unseen_label_is_looked_up_in_a_file_of_vectors(tmp_path):
    (tmp_path / "words.txt").write_text("rain 1.0 2.0 3.0\nsnow 0.0 1.0 0.0\n")
    vectorizer = TensorVectorizer("sequence", vectors=tmp_path / "words.txt").fit(SEEN)
    tensor = vectorizer.transform([["snow"]]).reshape(3, 200)
    assert tensor.any(axis=1).tolist() == [False, True, False]


def test_rows_with_unseen_labels_are_not_passed_off_as_right():
    vectorizer = TensorVectorizer("sequence", 30, 30).fit(SEEN)
    rows = vectorizer.transform(UNSEEN)
    with pytest.warns(UserWarning, match="unverified rows: 1 of 2"):
        first, second = vectorizer.inverse_transform(rows)
    assert first == UNSEEN[0] and second != UNSEEN[1]


@pytest.mark.filterwarnings("error")
def test_an_open_vocabulary_brings_unseen_labels_back():
    vectorizer = TensorVectorizer("sequence", 40, 60, open_vocabulary=True).fit(SEEN)
    assert vectorizer.inverse_transform(vectorizer.transform(UNSEEN)) == UNSEEN


@pytest.mark.parametrize("ragged", [False, True])
def test_a_grid_search_finds_that_order_matters(ragged):
    pipeline = make_pipeline(TensorVectorizer("sequence", role_dim=16), RidgeClassifier())
    grid = {"tensorvectorizer__filler_dim": [8, 16], "tensorvectorizer__labeler": ["bag", None]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(*order_task(ragged))
    assert search.best_score_ == 1
    assert search.best_params_["tensorvectorizer__labeler"] is None


@pytest.mark.parametrize("container", ["list", "Series", "DataFrame"])
def test_cross_validation_on_trees(sample_trees, container):
    trees = [Tree(root, [tree]) for tree in sample_trees for root in "AB"]
    classes = [tree.label for tree in trees]
    if container != "list":
        column = pytest.importorskip("pandas").Series(trees, index=range(100, 124))
        trees = column if container == "Series" else column.to_frame("tree")
    pipeline = make_pipeline(TensorVectorizer(filler_dim=30, role_dim=30), RidgeClassifier())
    assert cross_val_score(pipeline, trees, classes, cv=2, error_score="raise").mean() > 0.75


def test_clone_and_pickle():
    vectorizer = TensorVectorizer("sequence", 8, 8, labeler="from-right").fit(SEEN)
    copy = pickle.loads(pickle.dumps(vectorizer))
    assert np.array_equal(copy.transform(UNSEEN), vectorizer.transform(UNSEEN))
    assert clone(vectorizer).get_params() == vectorizer.get_params()
    with pytest.raises(NotFittedError):
        clone(vectorizer).transform(SEEN)


def test_slips_are_named():
    vectorizer = TensorVectorizer("sequence", 8, 8).fit(SEEN)
    with pytest.raises(StructureError, match=r"ctpr\.read"):
        vectorizer.fit_transform("words.txt")
    with pytest.raises(TensorError, match=r"\(count, 64\)"):
        vectorizer.inverse_transform(np.zeros(64))
    bag = TensorVectorizer("sequence", 8, 8, labeler="bag")
    with pytest.raises(ctpr.CtprError, match="looks at context"):
        bag.inverse_transform(bag.fit_transform(SEEN))
    with pytest.raises(ctpr.CtprError, match="position"):
        TensorVectorizer("sequence", roles="orthogonal").fit(SEEN).transform([["snow"] * 4])


def test_a_table_of_several_columns_is_refused():
    table = pytest.importorskip("pandas").DataFrame({"words": SEEN, "class": [0, 1]})
    with pytest.raises(StructureError, match="2 columns"):
        TensorVectorizer("sequence").fit(table)


def column_of(values):
    array = np.empty((len(values), 1), object)
    for row, value in zip(array, values, strict=True):
        row[0] = value
    return array


def assert_read_as(container, values, structure):
    vectorizer, expected = (TensorVectorizer(structure, 8, 16) for _ in range(2))
    rows = expected.fit_transform(values)
    assert np.array_equal(vectorizer.fit_transform(container), rows)
    assert vectorizer.fit(container).codec_ == expected.codec_
    assert np.array_equal(vectorizer.transform(container), rows)


@pytest.mark.parametrize(
    ("structure", "values"),
    [
        ("sequence", SEEN),
        ("set", [["a"], ["b"]]),
        ("tree", [Tree("S", ["a"]), Tree("S", ["b", "c"])]),
        ("spans", [Tree.fromstring(f"(S (NN {word}))") for word in "ab"]),
        ("json", [{"a": 1}, [2], "c"]),
    ],
)
def test_an_array_of_one_column(structure, values):
    assert_read_as(column_of(values), values, structure)


@pytest.mark.parametrize("dtype", [None, object])
@pytest.mark.parametrize("values", [[["a"], ["b"]], [[1], [2]]])
def test_an_array_of_sequences_of_one_item_is_no_column(values, dtype):
    assert_read_as(np.array(values, dtype), values, "sequence")


def test_a_column_that_lists_its_values_only_when_asked():
    class Column:  # as one of Polars, whose rows are Series
        def __iter__(self):
            return map(iter, SEEN)

        def to_list(self):
            return SEEN

    assert_read_as(Column(), SEEN, "sequence")


@pytest.mark.parametrize(
    ("structure", "values"),
    [("sequence", SEEN), ("sequence", [[1, 2], []]), ("json", [{"a": [1]}, {"a": [2, 3]}])],
)
def test_polars(structure, values):
    column = pytest.importorskip("polars").Series("values", values)
    assert_read_as(column, values, structure)
    assert_read_as(column.to_frame(), values, structure)


def test_pandas_output_keeps_the_index():
    table = pytest.importorskip("pandas").DataFrame({"words": SEEN}, index=[5, 9])
    vectorizer = TensorVectorizer("sequence", 2, 2).set_output(transform="pandas")
    assert list(vectorizer.fit_transform(table).index) == [5, 9]
    assert list(vectorizer.transform(table).index) == [5, 9]


def test_the_extra_is_optional():
    script = (
        "import sys, ctpr; ctpr.Codec; assert 'sklearn' not in sys.modules;"
        "sys.modules['sklearn'] = None; import ctpr.sklearn"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install ".[sklearn]"' in done.stderr.splitlines()[-1]


def test_an_unseen_integer_gets_its_pretrained_vector():
    vectors = dict(enumerate(np.random.default_rng(0).normal(size=(10, 8))))
    vectorizer = TensorVectorizer("sequence", vectors=vectors).fit([[1, 2, 3]])
    expected = ctpr.Codec.fit([[7]], "sequence", vectors=vectors).encode([7])
    assert np.allclose(vectorizer.transform([[7]])[0], expected.ravel())


@pytest.mark.parametrize("structure", ["json", "record"])
@pytest.mark.parametrize("cells", [["a", "b"], [1, 2], [0.5, 2.0], [{"a": 1}, {"b": [2]}]], ids=str)
def test_a_frame_of_one_column_is_read_as_its_array_is(structure, cells):
    frame = pytest.importorskip("pandas").DataFrame({"values": cells})
    assert_read_as(frame, cells, structure)
    assert_read_as(frame.to_numpy(), cells, structure)


class ListTree(list):  # as NLTK's is
    def label(self):
        return "S"


@pytest.mark.parametrize(
    ("structure", "value", "given"),
    [
        *((name, {"a": 1}, {"city": "Oslo", "days": 3}) for name in ("json", "record")),
        *(("json", "a", given) for given in ("Oslo", b"Oslo", 3, None, {1: "a", 2: "b"})),
        ("tree", Tree("S", ["a"]), Tree("S", [Tree("A", ["a"]), Tree("B", ["b"])])),
        ("tree", Tree("S", ["a"]), ListTree([ListTree("a"), ListTree("a")])),
    ],
    ids=str,
)
def test_one_value_is_refused_where_a_list_is_needed(structure, value, given):
    vectorizer = TensorVectorizer(structure, 8, 16).fit([value])
    for use in (
        vectorizer.transform,
        vectorizer.fit,
        vectorizer.fit_transform,
        vectorizer.codec_.encode_batch,
        lambda values: ctpr.Codec.fit(values, structure),
    ):
        with pytest.raises(StructureError, match="list"):
            use(given)
