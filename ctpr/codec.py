"""The public face: values to tensors, and back."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ctpr._util import counted
from ctpr.arrays import as_tensor, check_finite, refuse_single
from ctpr.decoding import edits
from ctpr.decoding.decode import alternatives, decode, run_searches, searched
from ctpr.decoding.results import Result
from ctpr.decoding.search import Tables
from ctpr.encoding import codec_file
from ctpr.encoding.arguments import checked_position, iterate, label_of
from ctpr.encoding.codebook import Codebook, Codebooks
from ctpr.encoding.explaining import Explanation, explain
from ctpr.encoding.fitting import Census, learn, with_vectors
from ctpr.encoding.pipeline import checked_dim
from ctpr.encoding.scheme import COMPONENT_KINDS, Scheme
from ctpr.encoding.symbols import flatten
from ctpr.encoding.vocabulary import Vocabulary, check_label
from ctpr.errors import CtprError, StructureError, quoted
from ctpr.interfaces import (
    Array,
    Binder,
    ContextLabeler,
    Decoder,
    Hasher,
    Labeler,
    RoleScheme,
    Sampler,
)
from ctpr.io.sources import PathLike
from ctpr.structure import Position, Structure, Symbol


class Codec:
    """Encodes values of one structure as tensors of one shape, and decodes them.

    Make one with `fit` or `load`. It never changes, and threads may share it. Two codecs are
    equal if their components, settings and vocabularies are.

    >>> codec = Codec.fit([["rain", "fell"]], "sequence")
    >>> codec.decode(codec.encode(["fell", "rain"])).value
    ['fell', 'rain']
    """

    def __init__(self, scheme: Scheme) -> None:
        if not isinstance(scheme, Scheme):
            raise CtprError("make a codec with Codec.fit(values, ...) or Codec.load(path)")
        self.scheme = scheme
        self._books = Codebooks(scheme)
        self._tables = Tables(self._books)

    @classmethod
    def fit(
        cls,
        values: Iterable[Any],
        structure: str | Structure = "tree",
        filler_dim: int | None = None,
        role_dim: int = 200,
        *,
        labeler: str | Labeler | ContextLabeler | None = None,
        hasher: str | Hasher = "shake256",
        sampler: str | Sampler = "box-muller",
        binder: str | Binder | None = None,
        salt: str | int | None = None,
        vectors: Any = None,
        open_vocabulary: bool = False,
        roles: str | RoleScheme = "hashed",
    ) -> "Codec":
        """Learn the labels of some values, and their counts, in one pass.

        Each component is an object, or a name with any settings, such as "fixed-width:bits=4".

        Args:
            values: Any iterable. The values themselves are not kept.
            structure: What kind of thing they are.
            filler_dim: The rows of a tensor: by default 150, or the length of `vectors`.
            role_dim: The columns of a tensor.
            labeler: Gives each position its role name. By default, the structure's own.
            hasher: Turns names into bytes.
            sampler: Turns bytes into vectors.
            binder: Binds fillers to roles. By default the structure's own, usually "tensor".
            salt: Gives an independent set of vectors.
            vectors: Pretrained fillers: a mapping from labels, or a word2vec or GloVe file.
            open_vocabulary: Whether to spell out labels that were not seen.
            roles: Gives positions their vectors: "hashed", "composed", "orthogonal" or your own.

        Returns:
            A codec that encodes any value made of these labels.

        Raises:
            StructureError: A value does not suit the structure.
            VocabularyError: A label or a vector is unusable.
            PluginError: A component is unknown or wrongly configured.
            LimitError: A size passes one of `ctpr.limits`.
        """
        blank = Scheme.choose(
            structure=structure,
            filler_dim=filler_dim,
            role_dim=role_dim,
            labeler=labeler,
            hasher=hasher,
            sampler=sampler,
            binder=binder,
            salt=salt,
            open_vocabulary=open_vocabulary,
            roles=roles,
        )
        return cls(learn(blank, Census.of(blank, values), vectors, filler_dim is None))

    def extend(self, values: Iterable[Any], *, vectors: Any = None) -> "Codec":
        """A new codec that also knows these values' labels, and decodes this one's tensors.

        `values` and `vectors` are as for `fit`, and so are the errors.
        """
        return Codec(learn(self.scheme, Census.of(self.scheme, values), vectors))

    def with_vectors(self, vectors: Any) -> "Codec":
        """A new codec whose known labels take these fillers. Its tensors differ from this one's.

        `vectors` is as for `fit`. Raises `VocabularyError` if one is unusable or of another length.
        """
        return Codec(with_vectors(self.scheme, vectors))

    @property
    def structure(self) -> Structure:
        """What flattens this codec's values, and builds them back."""
        return self.scheme.structure

    @property
    def vocabulary(self) -> Vocabulary:
        """The known labels, with their counts and any pretrained vectors."""
        return self.scheme.vocabulary

    @property
    def filler_dim(self) -> int:
        """The rows of a tensor."""
        return self.scheme.filler_dim

    @property
    def role_dim(self) -> int:
        """The columns of a tensor."""
        return self.scheme.role_dim

    @property
    def shape(self) -> tuple[int, int]:
        """Of a tensor: (filler_dim, role_dim)."""
        return self.scheme.shape

    def codebook(self) -> Codebook:
        """The numbered positions and symbols, and their vectors, for use in this thread."""
        return self._books.current()

    def encode(self, value: Any) -> Array:
        """The tensor of a value: a float32 array of shape (filler_dim, role_dim).

        Raises:
            StructureError: The value does not suit the structure or the labeler.
            VocabularyError: A label is unknown, and the vocabulary is not open.
            LimitError: The value is too large or too deep.
        """
        return self.encode_symbols(flatten(self.structure, value))

    def encode_symbols(self, symbols: Sequence[Symbol]) -> Array:
        """Like `encode`, for a value that is already flattened to (label, marks) pairs."""
        book = self.codebook()
        return book.tensor(book.number(symbols))

    def encode_batch(self, values: Iterable[Any]) -> Array:
        """Like `encode`, for many values. The shape is (count, filler_dim, role_dim)."""
        listed = list(iterate(self.structure, values))
        tensors = np.empty((len(listed), *self.shape), np.float32)
        size = min(self.scheme.batch_size, 8)  # so that the vectors stay in the processor's cache
        for start in range(0, len(listed), size):
            book, rows = self.codebook(), slice(start, start + size)
            flat = [flatten(self.structure, value) for value in listed[rows]]
            book.write_tensors(list(map(book.number, flat)), tensors[rows])
        return tensors

    def decode(
        self,
        tensor: Any,
        decoder: str | Decoder = "auto",
        effort: float = 1.0,
        words: Sequence[str | int] | None = None,
    ) -> Result:
        """Find the value in a tensor.

        Args:
            tensor: An array of the codec's shape, or flat. It may be noisy, scaled or predicted.
            decoder: A decoder, or its name.
            effort: Scales the work spent before giving up.
            words: The value's words in order, if they are known. They may be any strings.

        Returns:
            The best guess, as `value`. Check `verified`: failing to decode is not an error.

        Raises:
            TensorError: The array is of another shape, or is not finite.
            PluginError: The decoder is unknown.
            StructureError: The structure has no words, or no value has these.
        """
        return self.decode_batch([tensor], decoder, effort, None if words is None else [words])[0]

    def decode_batch(
        self,
        tensors: Iterable[Any],
        decoder: str | Decoder = "auto",
        effort: float = 1.0,
        words: Iterable[Sequence[str | int]] | None = None,
    ) -> list[Result]:
        """Like `decode`, with a result, and any list of words, for each tensor.

        A matrix of flat rows will do. It is much faster than one at a time.
        """
        return list(self.decode_stream(tensors, decoder, effort, words))

    def decode_stream(
        self,
        tensors: Iterable[Any],
        decoder: str | Decoder = "auto",
        effort: float = 1.0,
        words: Iterable[Sequence[str | int]] | None = None,
    ) -> Iterator[Result]:
        """Like `decode_batch`, but yields the results lazily, holding one batch at a time."""
        refuse_single(tensors, self.shape)
        return decode(self._tables, tensors, decoder, effort, words)

    def alternatives(
        self, tensor: Any, count: int, words: Sequence[str | int] | None = None
    ) -> list[Result]:
        """The best `count` different results, in order, or all that there are.

        The first is what `decode` gives. `tensor`, `words` and the errors are as for that.
        """
        count = checked_dim("count", count)
        return alternatives(self._tables, tensor, count, words)

    def explain(self, value: Any, weights: Any) -> Explanation:
        """What each part of a value adds to the dot product of its tensor with some weights.

        Args:
            value: As for `encode`, whose errors it raises.
            weights: A linear model's weights or another tensor, of the codec's shape or flat.

        Returns:
            The shares of its `bindings`, and of its `nodes`. Each sums to the dot product.
        """
        check_finite(array := as_tensor(weights, self.shape), "the weights")
        return explain(self.codebook(), value, array.astype(np.float32))

    def role(self, position: Position) -> Array:
        """The role vector of a position, or of its text. Raises `StructureError` for a bad one."""
        return self.codebook().positions.role_of(
            self.structure.locate(self._position(position), {}.get)
        )

    def filler(self, label: str | int, marks: int = 0) -> Array:
        """The filler vector of a label, with `marks` whose bit i is the structure's i-th mark.

        Raises:
            VocabularyError: The label is unknown.
            StructureError: The structure has no such marks.
        """
        table = self.codebook().symbols
        if marks not in range(table.mark_mask + 1):
            raise StructureError(f"{quoted(marks)} is not a combination of the structure's marks")
        label = label if isinstance(label, str) else label_of(self.structure, label)
        return table.fillers(table.numbers([(label, marks)]))[0]

    def query(self, tensor: Any, position: Position, exact: bool = True) -> edits.Reading:
        """Read the symbol at a position, or learn that it is empty.

        Args:
            tensor: An array of the codec's shape, or flat.
            position: A position of the structure, or its text: in a tree, (1, 0) or "1.0". Some
                structures take a key, such as a record's path or a set's element. In a sequence,
                -1 is the last item.
            exact: Whether to give what `decode` has there, which can be verified. If not, this is
                a single unbinding, with every other binding intruding. A spelt label, or a key in
                a crowded tensor, is decoded all the same.

        Returns:
            The `label` (None if the position is `empty`), `marks`, `score` and `verified`.

        Raises:
            StructureError: The position is bad.
            TensorError: The array is of another shape, or is not finite.
        """
        position, array = self._position(position), as_tensor(tensor, self.shape)
        check_finite(array)
        if not exact and (found := edits.read_directly(self._tables, array, position)):
            return found
        return edits.read_cancelled(searched(self._tables, array), position)

    def replace_label(self, tensor: Any, position: Position, label: Any) -> Array:
        """The tensor with another label at a position.

        Args:
            tensor: One that decodes well. It is not changed. White noise and scale carry over.
            position: A position of the structure, or its text.
            label: What to put there. Under a key, any plain value; an absent key may be added.

        Returns:
            A new float32 tensor.

        Raises:
            StructureError: The position is bad or empty, or the structure has no such edit.
            TensorError: The tensor is unusable, or does not decode clearly.
            VocabularyError: A new label is unknown.
        """
        at = self._position(position)
        return self._edit(tensor, lambda old: edits.relabelled(self.structure, old, at, label))

    def replace_subtree(self, tensor: Any, position: Position, part: Any) -> Array:
        """The tensor with another part in place of all that is at and under a position.

        Args:
            tensor: One that decodes well. It is not changed. White noise and scale carry over.
            position: A position of the structure, or its text.
            part: What to put there, such as a tree or a word.

        Returns:
            A new float32 tensor.

        Raises:
            StructureError: The position is bad or empty, or the structure has no such edit.
            TensorError: The tensor is unusable, or does not decode clearly.
            VocabularyError: A new label is unknown.
        """
        at, structure = self._position(position), self.structure
        return self._edit(tensor, lambda old: structure.replace(structure.build(old), at, part))

    def remove_subtree(self, tensor: Any, position: Position) -> Array:
        """The tensor without the part at a position. What follows it moves up.

        Args:
            tensor: One that decodes well. It is not changed. White noise and scale carry over.
            position: A position of the structure, or its text.

        Returns:
            A new float32 tensor.

        Raises:
            StructureError: The position is bad or empty, or the structure has no such edit.
            TensorError: The tensor is unusable, or does not decode clearly.
        """
        at, structure = self._position(position), self.structure
        return self._edit(tensor, lambda old: structure.remove(structure.build(old), at))

    def join(self, label: str, tensors: Iterable[Any]) -> Array:
        """The tensor of a new node with this label, whose children are the values in some tensors.

        Each is decoded, so this works under any role scheme. The result is a clean encoding.

        Raises:
            StructureError: The structure has no such node.
            TensorError: A tensor is unusable, or does not decode clearly.
            VocabularyError: The label is unknown.
        """
        check_label(label)
        searches = run_searches(self._tables, tensors)
        return self.encode(self.structure.join(label, list(map(edits.clear_value, searches))))

    def part(self, tensor: Any, position: Position) -> Array:
        """The tensor of the subtree at a position, as a value of its own.

        The result is a clean encoding. An empty position, or a part that has no tensor of its own,
        raises a `StructureError`. The other errors are as for `join`.
        """
        at, search = self._position(position), searched(self._tables, tensor)
        return self.encode(self.structure.part_at(edits.clear_value(search), at))

    def _edit(self, tensor: Any, change: Callable[[list[Symbol]], Any]) -> Array:
        array = as_tensor(tensor, self.shape)
        return edits.edit(searched(self._tables, array), array, change)

    def _position(self, position: Position) -> Position:
        self.scheme.check_decodes()
        return checked_position(self.scheme, position)

    def save(self, path: PathLike) -> None:
        """Write the codec as JSON. It holds labels and counts, never the values.

        Any file at the path is replaced. Raises `StoreError` if it cannot be written.
        """
        codec_file.write_json(codec_file.to_data(self.scheme), Path(path))

    @classmethod
    def load(cls, path: PathLike, **components: Any) -> "Codec":
        """Read the codec that `save` wrote to a path.

        Pass any component that its name cannot rebuild, as `hasher=` and so on: one that no plugin
        registers, or one that holds an array or a function.

        Raises:
            InputError: The file cannot be read.
            StoreError: It is damaged, or from a newer ctpr.
            PluginError: A component is missing or differs from the saved one, or a keyword is
                none of `structure`, `labeler`, `hasher`, `sampler`, `binder` and `roles`.
        """
        codec_file.check_keywords(components)
        codec_file.refuse_store(Path(path))
        return cls(codec_file.from_data(codec_file.read_json(Path(path)), str(path), components))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Codec):
            return NotImplemented
        return codec_file.same(self.scheme, other.scheme)

    def __hash__(self) -> int:
        return hash((self.shape, self.vocabulary.labels))

    def __getstate__(self) -> dict[str, Any]:
        return codec_file.to_pickle(self.scheme)

    def __setstate__(self, state: dict[str, Any]) -> None:
        Codec.__init__(self, codec_file.from_pickle(state))

    def __repr__(self) -> str:
        names = ", ".join(getattr(self.scheme, kind).name for kind in COMPONENT_KINDS)
        if self.scheme.roles.name != "hashed":
            names += f", {self.scheme.roles.name} roles"
        labels = counted(len(self.vocabulary), "label")
        return f"<Codec {self.filler_dim}×{self.role_dim}: {names}; {labels}>"
