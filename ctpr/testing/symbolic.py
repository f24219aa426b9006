"""The laws of structures, formats, labelers and decoders."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import methodcaller
from random import Random
from typing import Any

import numpy as np
from hypothesis import strategies as st

from ctpr.codec import Codec
from ctpr.encoding.scheme import Scheme
from ctpr.encoding.symbols import bindings, flatten
from ctpr.errors import CtprError, InputError
from ctpr.interfaces import ContextLabeler, Decoder, Format, Labeler, Record
from ctpr.jobs.words import words_of
from ctpr.plugin.bugs import is_slip, rebuilt
from ctpr.plugin.registry import installed, resolve
from ctpr.structure import AddressedStructure, AssemblyError, Position, Structure
from ctpr.testing import strategies
from ctpr.testing.addressed import check_addresses
from ctpr.testing.common import begin, check_adapt
from ctpr.testing.laws import SEEDS, law, samples
from ctpr.testing.losses import loss

Values = st.SearchStrategy[Any] | None

_NEAR_ROOT = 3000
_SAMPLES = 10  # values to ask about again in another order
_BATCH = 3  # different values decoded together, which is enough to show a mix-up
_NOISE_SEEDS = st.integers(0, 99)  # each also sets the noise, from none to far above the signal


def _fitted(value: Any, structure: Structure, filler_dim: int, role_dim: int) -> Codec:
    is_empty = not flatten(structure, value)  # and only an open vocabulary may have no labels
    return Codec.fit([value], structure, filler_dim, role_dim, open_vocabulary=is_empty)


def _ample(value: Any, structure: Structure) -> Codec:
    # Each of thousands of candidates needs a role, so those of an addressed structure are shorter.
    for_each = 4 if isinstance(structure, AddressedStructure) else 128
    role_dim = min(256 + for_each * len(flatten(structure, value)), 16384)
    return _fitted(value, structure, 96, role_dim)


def _decodes(structure: Structure) -> bool:
    return not Scheme.choose(structure=structure).sees_context


def _inverts(codec: Codec, value: Any, decoder: str | Decoder = "auto") -> bool:
    result = codec.decode(codec.encode(value), decoder)
    return result.verified and codec.structure.equal(result.value, value)


def check_structure(structure: str | Structure, values: Values = None) -> None:
    """Check that a structure flattens, builds and decodes its values, or raise a `LawError`.

    `values` is a Hypothesis strategy, by default that of the structure's `examples` method.
    If its own labeler looks at context, the laws of decoding do not apply.
    """
    chosen = resolve("structure", structure)
    examples = chosen.examples() if values is None else values

    is_addressed = isinstance(chosen, AddressedStructure)
    end = begin("addressed structure" if is_addressed else "structure", chosen)
    law(chosen, "`marks` and `own_labels` are tuples of strings, even with one item")(
        lambda: (
            not any(isinstance(x, str) and len(x) > 1 for x in (chosen.marks, chosen.own_labels))
        )
    )
    pairs = [("item_to_label", "label_to_item"), ("running_text", "concatenate")]
    for pair in pairs:
        law(chosen, "it has both `{}` and `{}`, or neither".format(*pair))(
            lambda pair=pair: chosen.defines(pair[0]) == chosen.defines(pair[1])
        )
    placing = (
        "each label is a string at one position" if is_addressed else "each mark opens one position"
    )

    @law(chosen, f"{placing}, and no two symbols share one", examples)
    def _well_formed(value: Any) -> bool:
        placed = list(bindings(chosen, flatten(chosen, value)))
        return len(dict(placed)) == len(placed) and all(type(s[0]) is str for _, s in placed)

    @law(chosen, "build(flatten(value)) is the value", examples)
    def _invertible(value: Any) -> bool:
        return bool(chosen.equal(rebuilt(chosen, flatten(chosen, value)), value))

    advice = "to leave something out, count it in `not_stored`, or give an `equal` that ignores it"

    @law(chosen, f"flattening loses nothing ({advice})", examples)
    def _lossless(value: Any) -> bool:
        if lost := loss(chosen, value):
            raise ValueError(lost)
        return True

    if isinstance(chosen, AddressedStructure) and _decodes(chosen):
        check_addresses(chosen, examples)

    @law(chosen, "equal values have the same symbols", examples)
    def _canonical(value: Any) -> bool:
        symbols = flatten(chosen, value)
        return symbols == flatten(chosen, value) == flatten(chosen, chosen.build(symbols))

    @law(chosen, "values that `equal` calls equal have the same symbols", examples, examples)
    def _discerning(one: Any, other: Any) -> bool:
        return not chosen.equal(one, other) or flatten(chosen, one) == flatten(chosen, other)

    @law(chosen, "labels in the wrong places give a value or a CtprError", examples, SEEDS)
    def _tolerant(value: Any, seed: int) -> bool:
        symbols, random = flatten(chosen, value), Random(seed)
        known = [label for label, _ in symbols] + list(chosen.own_labels[:5])
        with _refusing(CtprError):
            flatten(chosen, chosen.build([(random.choice(known), marks) for _, marks in symbols]))
        return True

    _check_options(chosen, examples)
    if _decodes(chosen):
        law(chosen, "decode(encode(value)) is the value, at ample dimensions", examples)(
            lambda value: _inverts(_ample(value, chosen), value)
        )
    check_labeler(chosen.labeler, chosen, examples)
    values_asked = samples(examples, _SAMPLES)
    questions = [methodcaller("flatten", value) for value in values_asked]
    if chosen.defines("role_weight"):
        positions = [at for value in values_asked for _, at in flatten(chosen, value)]
        questions += [methodcaller("role_weight", at, x) for at in positions for x in (False, True)]
    end(questions)


@contextmanager
def _refusing(refusal: type[Exception]) -> Iterator[None]:
    """Like `suppress`, but a slip such as a misspelt name is no refusal."""
    try:
        yield
    except refusal as error:
        if is_slip(error) or (isinstance(error, AssemblyError) and is_slip(error.__cause__)):
            raise


def _check_options(chosen: Structure, examples: st.SearchStrategy[Any]) -> None:
    """The laws of editing, drawing, explaining, words and scoring."""

    @law(chosen, "an edit leaves the value that it is given as it was", examples, SEEDS)
    def _copying(value: Any, seed: int) -> bool:
        symbols = flatten(chosen, value)
        if not symbols or chosen.defines("locate"):
            return True
        at, _ = Random(seed).choice(list(bindings(chosen, symbols)))
        copy, part = chosen.build(symbols), chosen.build(symbols)
        for edit in (methodcaller("remove", copy, at), methodcaller("replace", copy, at, part)):
            with _refusing(Exception):  # not every part suits every place
                edit(chosen)
            if flatten(chosen, copy) != symbols:
                return False
        return True

    @law(chosen, "`outline` gives rows of a depth and a text", examples)
    def _drawable(value: Any) -> bool:
        with suppress(CtprError):
            return all(depth >= 0 for depth, _ in chosen.outline(value))
        return True

    @law(chosen, "`shares` keeps the sum", examples, SEEDS)
    def _conserving(value: Any, seed: int) -> bool:
        chance = Random(seed)
        given = {at: chance.uniform(-1, 2) for at, _ in bindings(chosen, flatten(chosen, value))}
        total = sum(given.values())
        return bool(np.isclose(sum(chosen.shares(value, given).values()), total, atol=1e-4))

    @law(chosen, "only `own_labels` change whether a position holds a word", examples)
    def _words_by_position(value: Any) -> bool:
        placed = bindings(chosen, flatten(chosen, value))
        free = [(at, symbol) for at, symbol in placed if symbol[0] not in chosen.own_labels]
        labels = {label for _, (label, _) in free}
        return all(
            chosen.is_word(at, (label, symbol[1])) == chosen.is_word(at, symbol)
            for at, symbol in free
            for label in labels
        )

    @law(chosen, "`mend` keeps the words, and has nothing to do a second time", examples)
    def _mendable(value: Any) -> bool:
        words = words_of(chosen, value)
        mended = chosen.mend(value, words or None)
        again = chosen.mend(mended, words or None)
        return words_of(chosen, mended) == words and bool(chosen.equal(again, mended))

    @law(chosen, "each of its measures is from 0 to 1", examples, examples)
    def _measurable(gold: Any, predicted: Any) -> bool:
        return all(0 <= score <= 1 for score in chosen.measures([(gold, predicted)]).values())

    @law(chosen, "`measures` reads its pairs once, and takes None for no prediction", examples)
    def _streaming(gold: Any) -> bool:
        pairs = [(gold, gold), (gold, None)]
        return chosen.measures(iter(pairs)) == chosen.measures(pairs)


def check_format(
    format: str | Format, values: Values = None, structure: str | Structure | None = None
) -> None:
    """Check that a format reads what it writes and survives damaged text, or raise a `LawError`.

    `values` is a strategy, by default that of `structure`, which is by default the format's own.
    The format may refuse some of the values.
    """
    chosen = resolve("format", format)
    end = begin("format", chosen)
    walk = resolve("structure", structure or chosen.structure)
    batches = st.lists(walk.examples() if values is None else values, min_size=1, max_size=3)
    accepted = []

    def written(batch: list[Any]) -> str | None:
        try:
            chosen.write(iter(batch), stream := io.StringIO())
        except CtprError:
            return None
        return stream.getvalue()

    def read(text: str) -> list[Any]:
        return list(chosen.read(io.StringIO(text, newline=None)))

    @law(chosen, "what it writes reads back the same", batches)
    def _invertible(batch: list[Any]) -> bool:
        before = [flatten(walk, value) for value in batch]
        if (text := written(batch)) is None:
            return True
        if before != [flatten(walk, value) for value in batch]:
            raise ValueError("`write` changed the values that it was given")
        accepted.append(text)
        for error in (records := read(text)):
            if isinstance(error, InputError):
                raise error
        back = [record.value for record in records]
        return len(back) == len(batch) and all(map(walk.equal, back, batch))

    @law(chosen, "it can write the values that `nearest` gives", batches)
    def _repairable(batch: list[Any]) -> bool:
        if not hasattr(chosen, "nearest"):
            return True
        refused = [value for value in batch if written([value]) is None]
        return all(written([chosen.nearest(value)]) is not None for value in refused)

    law(chosen, "it can write some of the values")(lambda: accepted)

    @law(chosen, "a record's line is counted from 1", st.sampled_from(accepted))
    def _numbered(text: str) -> bool:
        return all(record.line is None or record.line >= 1 for record in read(text))

    @law(chosen, "any text gives records or an InputError", _damaged(st.sampled_from(accepted)))
    def _total(text: str) -> bool:
        with suppress(InputError):
            return all(isinstance(record, Record | InputError) for record in read(text))
        return True

    law(chosen, "its suffixes are in lower case, with a dot")(
        lambda: all(s.startswith(".") and s == s.lower() for s in chosen.suffixes)
    )
    end([])


@st.composite
def _damaged(draw: st.DrawFn, texts: st.SearchStrategy[str]) -> str:
    """Texts with a few stretches removed, repeated or replaced."""
    text = draw(texts)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(text)))
        stop = draw(st.integers(start, min(start + 12, len(text))))
        patch = (
            st.just(text[start:stop] * 2)
            | st.text('()[]{}<>"\\:,#/\t\n 01-.', max_size=3)
            | st.text(max_size=3)
        )
        text = text[:start] + draw(patch) + text[stop:]
    return text


def check_labeler(
    labeler: str | Labeler | ContextLabeler,
    structure: str | Structure = "tree",
    values: Values = None,
) -> None:
    """Check that a labeler tells a structure's positions apart, or raise a `LawError`.

    One that looks at context need only give each position a string, and the same each time.
    It is tried on `values`, a strategy that is by default that of the structure's `examples`.
    """
    chosen = resolve("labeler", labeler)
    end = begin("labeler", chosen)
    check_adapt(chosen, resolve("structure", structure), values)
    scheme = Scheme.choose(structure=structure, labeler=chosen)
    walk = scheme.structure
    if scheme.sees_context:
        examples = walk.examples() if values is None else values
        _check_context_labeler(scheme, examples)
        asked = samples(examples, _SAMPLES) if hasattr(chosen, "labels") else []
        end([methodcaller("labels", list(bindings(walk, flatten(walk, v)))) for v in asked])
        return
    owners: dict[str, Position] = {}

    def label(position: Position) -> str | None:
        try:
            return chosen.label(position)
        except CtprError:  # a labeler may have limits
            return None

    near, anywhere = _positions_near_root(walk), strategies.positions(walk)

    @law(chosen, "a role name is a string that depends on the position alone", anywhere)
    def _stateless(position: Position) -> bool:
        name = label(position)
        return (
            isinstance(label(near[0]), str)
            and isinstance(name, str | None)
            and name == label(position)
        )

    def rival(position: Position) -> tuple[Position, Position]:
        text = label(position)
        return position if text is None else owners.setdefault(text, position), position

    # Collisions are too sparse to meet by chance, so every name that is seen is remembered.
    clashes = [pair for pair in map(rival, near) if pair[0] != pair[1]]
    pairs = st.just(clashes[0]) if clashes else anywhere.map(rival)

    @law(chosen, "different positions get different role names", pairs)
    def _injective(pair: tuple[Position, Position]) -> bool:
        return bool(pair[0] == pair[1])

    end([methodcaller("label", position) for position in near[:_SAMPLES]])


def _check_context_labeler(scheme: Scheme, examples: st.SearchStrategy[Any]) -> None:
    labeler, walk = scheme.labeler, scheme.structure

    def named(value: Any) -> list[tuple[str, str]]:
        symbols = flatten(walk, value)
        roles = scheme.role_names(symbols)
        return [(role, label) for role, (label, _) in zip(roles, symbols, strict=True)]

    @law(labeler, "it gives a string for each position, by the value alone", examples, examples)
    def _stateless(value: Any, other: Any) -> bool:
        first = named(value)
        named(other)
        return named(value) == first

    if (restore := getattr(labeler, "restore", None)) is None:
        return

    @law(labeler, "`restore` inverts it", examples)
    def _inverse(value: Any) -> bool:
        return walk.equal(walk.build(restore(named(value))), walk.build(flatten(walk, value)))

    @law(labeler, "`restore` takes gaps and strays", examples, examples, SEEDS)
    def _tolerant(value: Any, other: Any, seed: int) -> bool:
        mixed, random = named(value) + named(other), Random(seed)
        walk.build(restore(random.sample(mixed, random.randint(0, len(mixed)))))
        return True


def _positions_near_root(structure: Structure) -> list[Position]:
    found = strategies.first_positions(structure, _NEAR_ROOT)
    # Long runs of one mark, where indices gain digits.
    for start in found[:8]:
        for bit in range(len(structure.marks)):
            position = start
            for _ in range(130):
                if (position := structure.step(position, 1 << bit)) is None:
                    break
                found.append(position)
    return found


def check_decoder(decoder: str | Decoder, structure: str | Structure | None = None) -> None:
    """Check that a decoder inverts encodings and is repeatable, or raise a `LawError`.

    It is tried on `structure`, or else on every installed structure that has examples and
    decodes. Those include the addressed ones only if the decoder sets `finds_addresses`.
    """
    chosen = resolve("decoder", decoder)
    end = begin("decoder", chosen)
    finds_addresses = getattr(chosen, "finds_addresses", False)
    if structure:
        structures = [resolve("structure", structure)]
    else:
        structures = [
            each
            for each in installed().components("structure")
            if each.defines("examples") and _decodes(each)
            if finds_addresses or not isinstance(each, AddressedStructure)
        ]
    cases = st.one_of([st.tuples(st.just(each), each.examples()) for each in structures])

    @law(chosen, "it inverts every structure, at ample dimensions", cases)
    def _invertible(case: tuple[Structure, Any]) -> bool:
        return _inverts(_ample(case[1], case[0]), case[1], chosen)

    @law(chosen, "it gives any tensor a result, and the same one each time", cases, _NOISE_SEEDS)
    def _deterministic(case: tuple[Structure, Any], seed: int) -> bool:
        codec = _fitted(case[1], case[0], 8, 16)
        noise = np.random.default_rng(seed).normal(0, seed / 50, codec.shape)
        tensor = codec.encode(case[1]) + noise
        one, other = (codec.decode(tensor, chosen, effort=0.005) for _ in range(2))
        return one.symbols == other.symbols

    walk = structures[-1]
    batch: list[Any] = []
    for value in reversed(samples(walk.examples(), _SAMPLES)):
        is_new = not any(walk.equal(value, other) for other in batch)  # repeats would hide a mix-up
        if len(batch) < _BATCH and is_new and flatten(walk, value):
            batch.append(value)

    @law(chosen, "it decodes each tensor of a batch, apart from the others")
    def _batched() -> bool:
        if not batch:
            return True
        largest = max(batch, key=lambda value: len(flatten(walk, value)))
        codec = Codec.fit(batch, walk, *_ample(largest, walk).shape)
        results = codec.decode_batch(codec.encode_batch(batch), chosen)
        pairs = zip(results, batch, strict=True)
        return all(each.verified and walk.equal(each.value, value) for each, value in pairs)

    end([])
