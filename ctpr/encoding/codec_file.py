"""A scheme as plain JSON data, for codec files and stores. docs/store.md gives the format."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import attrs
import numpy as np
from numpy.lib.format import MAGIC_PREFIX

from ctpr import limits
from ctpr.arrays import frozen
from ctpr.encoding import pairs_file
from ctpr.encoding.scheme import COMPONENT_KINDS, Scheme
from ctpr.encoding.vocabulary import Vocabulary, check_labels
from ctpr.errors import CtprError, InputError, PluginError, StoreError, quoted
from ctpr.io.atomic import staged
from ctpr.io.text import open_text
from ctpr.plugin.bugs import is_plugins_bug
from ctpr.plugin.fingerprints import fingerprint
from ctpr.plugin.registry import origin, resolve, spoken
from ctpr.plugin.settings import full_name, scalar_name

FORMAT_VERSION = 2

MALFORMED = (
    KeyError,
    IndexError,
    TypeError,
    ValueError,
    AttributeError,
    OverflowError,
    RecursionError,
)
"""What taking apart JSON of the wrong shape can raise."""

_KIND_OF = {kind: kind for kind in COMPONENT_KINDS} | {"roles": "role_scheme"}
"""For each component's key in the file, which is also its argument's name, its kind."""

_KEYS_NEW_IN_VERSION_2 = {
    "roles",
    "seen_positions",
    "checksum",
    "pairs",
    "fingerprints",
    "array_tag",
}
_SURROGATE_PAIR = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")


def to_data(scheme: Scheme) -> dict[str, Any]:
    """Raises `StoreError` if JSON would change some text of the scheme."""
    data = _described(scheme)
    if found := _SURROGATE_PAIR.search(json.dumps(data, ensure_ascii=False)):
        raise StoreError(
            f"the codec cannot be saved: a label or setting holds the surrogates "
            f"{quoted(found[0])}, which JSON would join into one character"
        )
    return with_checksum(data)


def to_pickle(scheme: Scheme) -> dict[str, Any]:
    """The file's contents, and as objects the components that their names would not rebuild."""
    components = {key: getattr(scheme, key) for key in _KIND_OF}
    components["structure"] = scheme.structure.whole
    own = {key: each for key, each in components.items() if not _is_named(_KIND_OF[key], each)}
    # An object brings its state along, and some states have no digest that would last.
    data = with_checksum(_described(scheme) | {"fingerprints": {}, "is_pickle": True})
    return {"file": data, "components": own}


def from_pickle(state: Mapping[str, Any]) -> Scheme:
    """Invert `to_pickle`."""
    return from_data(state["file"], "a pickled codec", state["components"])


def _is_named(kind: str, component: Any) -> bool:
    with suppress(PluginError):
        rebuilt = resolve(kind, full_name(component))
        return type(rebuilt) is type(component) and fingerprint(kind, component) is None
    return False


def checksum(data: Any) -> str:
    """A digest of what JSON data says, however its text is laid out."""
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


def with_checksum(data: Mapping[str, Any]) -> dict[str, Any]:
    rest = {key: value for key, value in data.items() if key != "checksum"}
    return rest | {"checksum": checksum(rest)}


def _check_checksum(data: Any) -> None:
    if data["format_version"] == 1:
        if _KEYS_NEW_IN_VERSION_2 & data.keys():
            raise StoreError("it claims format version 1 but has parts of a later one")
    elif data.get("checksum") != with_checksum(data)["checksum"]:
        raise StoreError("the codec was edited or is damaged (its checksum does not match)")


def _described(scheme: Scheme) -> dict[str, Any]:
    components = {key: getattr(scheme, key) for key in _KIND_OF}
    symbols = sorted(scheme.vocabulary.counts.items())
    pretrained = sorted(scheme.vocabulary.vectors)
    numbers = b"".join(scheme.vocabulary.vectors[x].astype("<f4").tobytes() for x in pretrained)
    pairs = scheme.vocabulary.pairs
    positions, digests = scheme.seen_positions, fingerprints(scheme)
    return {
        "format_version": FORMAT_VERSION,
        **{key: full_name(component) for key, component in components.items()},
        "distributions": {key: origin(_KIND_OF[key], each) for key, each in components.items()},
        **({"fingerprints": digests} if digests else {}),
        "filler_dim": scheme.filler_dim,
        "role_dim": scheme.role_dim,
        "salt": scheme.salt,
        "open_vocabulary": scheme.open_vocabulary,
        "seen_positions": None if positions is None else list(positions),
        "vocabulary": {
            "labels": [label for (label, _), _ in symbols],
            "marks": [int(marks) for (_, marks), _ in symbols],
            "counts": [count for _, count in symbols],
        },
        "pairs": pairs and pairs_file.to_data(pairs, [symbol for symbol, _ in symbols]),
        **({"kinds": scheme.vocabulary.kinds} if scheme.is_addressed else {}),
        **({"version_1_labels": True} if hasattr(scheme.structure, "version_1_labels") else {}),
        "vectors": {"labels": pretrained, "float32": base64.b64encode(numbers).decode()},
    }


def fingerprints(scheme: Scheme, by_identity: bool = False) -> dict[str, str]:
    """The fingerprint of each component whose name does not say all about it."""
    found = {k: fingerprint(k, getattr(scheme, k), by_identity) for k in _KIND_OF}
    return {kind: digest for kind, digest in found.items() if digest}


def same(first: Scheme, second: Scheme) -> bool:
    """Whether two schemes have the same components, settings and vocabulary."""
    same_state = fingerprints(first, by_identity=True) == fingerprints(second, by_identity=True)
    # Pairs only help decoding, so a codec from before they were counted equals one with them.
    no_pairs = {"pairs": None}
    return same_state and _described(first) | no_pairs == _described(second) | no_pairs


def check_keywords(components: Mapping[str, Any]) -> None:
    """Raise a `PluginError` for a keyword that names no component, and would be ignored."""
    for key in sorted(components.keys() - _KIND_OF.keys()):
        raise PluginError(f"{key}= is no component of a codec; those are {', '.join(_KIND_OF)}")


def from_data(data: Any, name: str, components: Mapping[str, Any]) -> Scheme:
    """Rebuild a scheme. `components` are objects to use in place of the installed ones."""
    try:
        check_version(data["format_version"])
        _check_checksum(data)
        if data["format_version"] == 1:
            data = _with_role_scheme(data)
        scheme = Scheme.choose(
            **{kind: _component(data, kind, components.get(kind)) for kind in _KIND_OF},
            filler_dim=_typed(data["filler_dim"], int),
            role_dim=data["role_dim"],
            salt=_typed(data["salt"], str),
            open_vocabulary=_typed(data["open_vocabulary"], bool),
        )
        _check_fingerprints(data, scheme)
        if scheme.seen_positions is not None:
            role_names = _typed(data["seen_positions"], list)
            seen = tuple(_typed(each, str) for each in role_names)
            scheme = attrs.evolve(scheme, seen_positions=seen)
        scheme = attrs.evolve(scheme, vocabulary=_vocabulary(data, scheme))
        if data["format_version"] == 1 or data.get("version_1_labels"):
            structure = scheme.structure.of_version_1(scheme.vocabulary.labels)
            return attrs.evolve(scheme, structure=structure)
        return scheme
    except PluginError as error:
        raise PluginError(f"{name}: {error}") from None
    except CtprError as error:
        raise StoreError(f"{name}: {error}") from None
    except MALFORMED as error:
        if is_plugins_bug(error):
            raise
        raise StoreError(
            f"{name}: this is not a ctpr codec, or it is damaged ({quoted(error)})"
        ) from None


def _with_role_scheme(data: Any) -> Any:
    """Format version 1 names no role scheme. It lists positions if roles are orthogonal."""
    positions = data["orthogonal_positions"]
    return data | {
        "roles": "hashed" if positions is None else "orthogonal",
        "seen_positions": positions,
    }


def check_version(version: Any) -> None:
    if _typed(version, int) > FORMAT_VERSION:
        raise StoreError(
            f"its format version is {version}, and this ctpr reads up to {FORMAT_VERSION}; "
            "upgrade ctpr"
        )
    if version < 1:
        raise ValueError("no such format version")


def _typed(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        raise TypeError(f"{quoted(value)} is not of type {kind.__name__}")
    return value


def _component(data: Any, kind: str, given: Any) -> Any:
    saved = _typed(data[kind], str)
    if given is not None:
        component = resolve(_KIND_OF[kind], given)
        names = [scalar_name(component)]  # all that a file from release 0.1 can say
        if kind in data.get("fingerprints", {}) or fingerprint(kind, component) is None:
            names.append(full_name(component))
        if saved not in names and not data.get("is_pickle"):
            raise PluginError(
                f"it was made with the {kind} {quoted(saved)}, not {full_name(component)}"
            )
        return component
    try:
        component = resolve(_KIND_OF[kind], saved)
        # A name says every setting, so one that it lacks was added after it was saved.
        before = getattr(component, "settings_before", {})
        later = {key: value for key, value in before.items() if f":{key}=" not in saved}
        return attrs.evolve(component, **later) if later else component
    except PluginError as error:
        if distribution := data["distributions"][kind]:
            advice = f"It needs the plugin {quoted(distribution)}"
        else:
            advice = f"Install its plugin, or pass the object as {kind}= when loading"
        raise PluginError(f"{error}. {advice}") from None


def _check_fingerprints(data: Any, scheme: Scheme) -> None:
    for kind, saved in data.get("fingerprints", {}).items():
        if kind not in _KIND_OF:
            raise ValueError(f"{quoted(kind)} is no kind of component")
        if fingerprint(kind, getattr(scheme, kind)) != saved:
            raise PluginError(
                f"it was made with a {spoken(_KIND_OF[kind])} {quoted(data[kind])} that held other "
                f"values than this one does. Pass an object like that one as {kind}= when loading"
            )


def _vocabulary(data: Any, scheme: Scheme) -> Vocabulary:
    columns = data["vocabulary"]
    names, marks, tallies = (_typed(columns[key], list) for key in ("labels", "marks", "counts"))
    symbols = list(zip(names, marks, strict=True))
    check_labels(symbols)
    combinations = 1 << len(scheme.structure.marks)
    for (label, bits), count in zip(symbols, tallies, strict=True):
        whole = type(bits) is type(count) is int
        if not (whole and 0 <= bits < combinations and 0 <= count < 2**63):
            raise ValueError(f"the marks or count of {quoted(label)} are out of range")
    counts = dict(zip(symbols, tallies, strict=True))
    if not (counts or scheme.open_vocabulary or data.get("is_pickle")):  # of a codec being fitted
        raise ValueError("the vocabulary is empty")
    labels, length = _typed(data["vectors"]["labels"], list), scheme.vector_dims[0]
    limits.check("the size of the vectors", len(labels) * length, limits.MAX_TABLE_NUMBERS)
    raw = base64.b64decode(data["vectors"]["float32"], validate=True)
    vectors = frozen(np.frombuffer(raw, "<f4").astype(np.float32).reshape(len(labels), length))
    with np.errstate(all="ignore"):
        unit = np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    if not unit or not {label for label, _ in counts}.issuperset(labels):
        raise ValueError("a vector is not of unit length, or has no label")
    pairs = None
    if data.get("pairs") is not None:
        pairs = pairs_file.from_data(data["pairs"], list(counts), len(scheme.structure.marks))
    kinds = data["kinds"] if scheme.is_addressed else {}
    for label, count in (item for each in kinds.values() for item in each.items()):
        if (label, 0) not in counts or type(count) is not int or not 0 < count < 2**63:
            raise ValueError(f"the count of {quoted(label)} in a kind is out of range")
    return Vocabulary(counts, dict(zip(labels, vectors, strict=True)), pairs, kinds)


def write_json(data: Any, path: Path, overwrite: bool = True) -> None:
    with staged(path, overwrite) as stage:
        stage.write_text(to_text(data), encoding="utf-8")


def to_text(data: Any) -> str:
    return json.dumps(data) + "\n"


def refuse_store(path: Path) -> None:
    """Raise an `InputError` if the path holds tensors, and so is no codec file."""
    with suppress(OSError):  # reading will report it
        is_store = (path / "zarr.json").is_file()
        if path.suffix.lower() == ".npy" and path.is_file():
            with path.open("rb") as stream:
                is_store = stream.read(len(MAGIC_PREFIX)) == MAGIC_PREFIX
        if is_store:
            cause = "this holds tensors, and is no codec file; its codec is ctpr.Store(path).codec"
            raise InputError(cause, path=str(path))


def read_json(path: Path) -> Any:
    with open_text(path, str(path)) as stream:
        text = stream.read()
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise StoreError(f"{path}: this is not a ctpr codec, or it is damaged ({error})") from None
