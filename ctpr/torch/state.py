"""What keeps a module right when its state is saved, averaged, or loaded by another library."""

import hashlib
import json
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from ctpr.encoding.codec_file import fingerprints
from ctpr.encoding.scheme import COMPONENT_KINDS, Scheme
from ctpr.errors import VocabularyError
from ctpr.interfaces import Array
from ctpr.plugin.settings import full_name

_DIGEST_BYTES = 3  # so that two, as the dimensions of an array, still multiply to a legal size
_MOST_AVERAGED = 16


class StateError(VocabularyError, RuntimeError):
    """Also a RuntimeError, which is what PyTorch raises for a state that does not fit."""


class Constant:
    """An array that follows from the codec, on whichever device it is wanted.

    As a buffer it would be lost by a model that is built on the meta device, as `from_pretrained`
    builds them, and would be changed by a moving average of buffers.
    """

    def __init__(self, array: Array) -> None:
        self.array = array.copy()  # which frees any table that it is a part of
        self._tensor = torch.from_numpy(self.array)
        self._copies: dict[tuple[torch.device, torch.dtype], Tensor] = {}

    def like(self, other: Tensor) -> Tensor:
        """On the other's device, and of its type unless these are integers."""
        key = other.device, other.dtype if self._tensor.is_floating_point() else torch.int64
        if torch.compiler.is_compiling():  # a tracer's tensors must not outlive it
            return self._tensor.to(*key)
        if key not in self._copies:
            with torch.inference_mode(False):  # or training could not use the copy later
                self._copies[key] = self._tensor.to(*key)
        return self._copies[key]


def _digest(data: Any, size: int = _DIGEST_BYTES) -> bytes:
    return hashlib.sha256(json.dumps(data).encode()).digest()[:size]


def settings_of(scheme: Scheme) -> list[Any]:
    """All that fixes a codec's tensors, apart from its shape and vocabulary."""
    names = [full_name(getattr(scheme, kind)) for kind in (*COMPONENT_KINDS, "roles")]
    positions = list(scheme.seen_positions or ())
    return [names, fingerprints(scheme), scheme.salt, scheme.open_vocabulary, positions]


class CodecModule(nn.Module):
    """A module whose weights mean something only with the codec that it was made from.

    Its buffer `digest` is empty, and has the digests of that meaning and of the codec's settings
    as its shape. So no cast or average can change it, and even a loader that never calls
    `load_state_dict` compares it.
    """

    digest: Tensor
    _other_meaning: ClassVar[str]
    """What a state was saved for, if its weights stand for something else."""
    _old_key: ClassVar[str | None] = None
    """Where earlier states have the 32 bytes of the meaning's digest, as numbers."""
    _blank = False
    """Whether the weights were made on the meta device, and no state has been loaded since."""
    _derived: ClassVar[tuple[str, ...]] = ()
    """The attributes that follow from the codec. A pickle leaves them out, so that it names none
    of ctpr's inner classes, and `__setstate__` makes them again."""

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {name: value for name, value in state.items() if name not in self._derived}

    def _stamp(self, meaning: Any, settings: Any, like: Tensor) -> None:
        self._meaning, self._settings = _digest(meaning, 32), settings
        sizes = int.from_bytes(_digest(meaning)), int.from_bytes(_digest(settings))
        self.register_buffer("digest", like.new_empty((0, *sizes)))

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any
    ) -> None:
        # PyTorch calls this for a submodule too, with a copy of the user's dictionary.
        # transformers 4 loads one tensor at a time, and bare memory where the checkpoint has none.
        self._blank = self._blank and len(state_dict) == 1
        if hasattr(self, "digest"):  # which a module from an old pickle may lack
            own = torch.empty_like(self.digest, device="cpu")
            saved = state_dict.setdefault(prefix + "digest", own)  # an earlier state has none
            old = state_dict.pop(prefix + self._old_key, None) if self._old_key else None
            if saved.shape[:2] != own.shape[:2] or not _agrees(old, self._meaning):
                raise self._refusal(prefix, self._other_meaning)
            if saved.shape != own.shape:
                raise self._refusal(prefix, "a codec with another salt, component or setting")
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)

    def _refusal(self, prefix: str, other: str) -> StateError:
        return StateError(
            f"the state of {prefix[:-1] or 'the module'} was saved for {other}. "
            f"Make the {type(self).__name__} as it was made for training, from the same codec"
        )

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        # `from_pretrained` allocates a weight that the checkpoint lacks, fills it only for the
        # layers that it knows, and sets this flag. It flags the tensors that it loaded, too.
        if name == "_is_hf_initialized" and self._blank:
            for layer in self.modules():
                own = [w for w in (*layer.parameters(False), *layer.buffers(False)) if w.numel()]
                if own and not any(w.is_meta or getattr(w, name, False) or w._version for w in own):
                    layer.reset_parameters()  # type: ignore[operator]


def _agrees(old: Tensor | None, digest: bytes) -> bool:
    """Whether any old digest is this one, or a mean of copies of it, give or take rounding."""
    if old is None or old.is_meta:
        return True
    counts = torch.arange(1, _MOST_AVERAGED + 1, device="cpu")[:, None]
    means = torch.tensor(list(digest), device="cpu") * counts % 256 / counts  # a sum of bytes wraps
    return bool(((means - old.cpu().float()).abs() <= 16 / counts).all(dim=1).any())
