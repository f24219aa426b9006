"""Everything that fixes which tensor a value gets."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, cast

import attrs

from ctpr import limits
from ctpr._old_pickles import upgraded
from ctpr._util import counted
from ctpr.components.role_schemes import Hashed
from ctpr.encoding import binder_claims
from ctpr.encoding.pipeline import Pipeline, checked_dim, salt_text
from ctpr.encoding.roles import RoleSource
from ctpr.encoding.symbols import bindings
from ctpr.encoding.vocabulary import Vocabulary
from ctpr.errors import CtprError, LimitError, PluginError, VocabularyError, quoted
from ctpr.interfaces import (
    Array,
    Binder,
    ContextLabeler,
    Hasher,
    Labeler,
    OuterBinder,
    RoleScheme,
    Sampler,
)
from ctpr.plugin.registry import resolve
from ctpr.structure import AddressedStructure, Position, Structure

COMPONENT_KINDS = ("structure", "labeler", "hasher", "sampler", "binder")

_DEFAULT_FILLER_DIM = 150  # as in the paper
_MAX_BATCH = 256  # enough to share the cost of a numpy call; more only delays the first result
_BATCH_TENSOR_NUMBERS = 2**23  # a batch's tensors take at most 32 MiB
_BATCH_VECTOR_NUMBERS = 2**17  # and its vectors, half a MiB for each node of a typical value


@attrs.frozen(eq=False)
class Scheme:
    """All of a codec's settings: components, dimensions, salt and vocabulary. It never changes.

    A `RoleScheme` is just one of those components, `roles`, which gives positions their vectors.
    """

    structure: Structure
    labeler: Labeler
    hasher: Hasher
    sampler: Sampler
    roles: RoleScheme
    binder: Binder
    filler_dim: int
    role_dim: int
    salt: str
    open_vocabulary: bool
    vocabulary: Vocabulary = attrs.field(factory=lambda: Vocabulary({}))
    seen_positions: Sequence[str] | None = None
    """If the role scheme learns positions, the role names of those that `fit` saw."""

    def __getstate__(self) -> dict[str, Any]:
        return attrs.asdict(self, recurse=False)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = upgraded(self, state)
        Scheme.__init__(self, **state | {"roles": resolve("role_scheme", state["roles"])})

    def __attrs_post_init__(self) -> None:
        limits.check("filler_dim × role_dim", self.size, limits.MAX_TENSOR_NUMBERS)
        limits.check("the number of marks", len(self.structure.marks), limits.MAX_MARKS)
        filler_length, role_length = self.vector_dims
        name = self.binder.name
        limits.check(f"the length of a {name} filler", filler_length, limits.MAX_DIM)
        limits.check(f"the length of a {name} role", role_length, 2 * limits.MAX_DIM)
        limits.check(
            f"the size of the filler table ({len(self.vocabulary):,} labels × {filler_length:,})",
            len(self.vocabulary) * filler_length,
            limits.MAX_TABLE_NUMBERS,
        )
        for label, vector in self.vocabulary.vectors.items():
            if len(vector) != filler_length:
                raise VocabularyError(
                    f"the vector of {quoted(label)} has {counted(len(vector), 'dimension')}, "
                    f"but fillers have {filler_length}; filler_dim, if given, and all the vectors "
                    "must agree"
                )
        if self.sees_context and (self.open_vocabulary or type(self.roles) is not Hashed):
            raise PluginError(
                f"the labeler {self.labeler.name} looks at context, so it takes only hashed roles, "
                "and no open vocabulary"
            )
        if self.is_addressed and not getattr(self.roles, "pseudorandom", False):
            raise PluginError(
                f"{self.roles.name} roles do not suit {self.structure.name}, an addressed "
                "structure, whose many candidates need pseudorandom ones such as `hashed`"
            )
        if self.roles_are_orthogonal:
            self._check_orthogonal(len(self.seen_positions or ()))
        if hasattr(self.roles, "check"):
            self.roles.check(self.role_context)

    def _check_orthogonal(self, positions: int) -> None:
        name = self.roles.name
        if self.outer_binder is None:
            raise PluginError(f"{name} roles do not work with the binder {self.binder.name}")
        if self.open_vocabulary:
            raise CtprError(f"{name} roles leave no positions for an open vocabulary")
        if positions > self.role_dim:
            raise LimitError(
                f"{name} roles need a dimension for each position, and there are at least "
                f"{positions:,} positions for role_dim {self.role_dim}"
            )

    @classmethod
    def choose(
        cls,
        *,
        structure: Any,
        filler_dim: int | None = None,
        role_dim: int = 200,
        labeler: Any = None,
        hasher: Any = "shake256",
        sampler: Any = "box-muller",
        binder: Any = None,
        salt: str | int | None = None,
        open_vocabulary: bool = False,
        roles: Any = "hashed",
    ) -> "Scheme":
        """A scheme with no vocabulary yet, from components or their names."""
        roles = resolve("role_scheme", roles)
        structure = resolve("structure", structure)
        labeler = resolve("labeler", structure.labeler if labeler is None else labeler)
        for component in (labeler, roles):
            if hasattr(component, "adapt"):
                structure = component.adapt(structure)
        return cls(
            structure,
            labeler,
            resolve("hasher", hasher),
            resolve("sampler", sampler),
            roles,
            resolve("binder", structure.binder if binder is None else binder),
            checked_dim("filler_dim", _DEFAULT_FILLER_DIM if filler_dim is None else filler_dim),
            checked_dim("role_dim", role_dim),
            salt_text(salt),
            bool(open_vocabulary),
            seen_positions=() if getattr(roles, "learns_positions", False) else None,
        )

    def role_names(self, flat: Sequence[tuple[str, Any]]) -> list[str]:
        """The role name of each position of a flattened value, under a labeler of either kind."""
        labeler, placed = self.labeler, list(bindings(self.structure, flat))
        if hasattr(labeler, "label"):
            names = [labeler.label(position) for position, _ in placed]
        else:
            names = list(cast(ContextLabeler, labeler).labels(placed))
        if len(names) != len(flat) or not all(isinstance(name, str) for name in names):
            raise PluginError(f"the labeler {labeler.name} did not give a string for each position")
        return names

    def check_decodes(self) -> None:
        """Raise a `CtprError` unless each position has one role of its own."""
        if self.sees_context:
            raise CtprError(
                f"the labeler {self.labeler.name} looks at context, so its tensors can be stored "
                "and compared, but not decoded, queried or edited; use the structure's own labeler"
            )

    @property
    def roles_are_orthogonal(self) -> bool:
        """Whether the role scheme says that no binding intrudes on another."""
        return bool(getattr(self.roles, "exactly_orthogonal", False))

    @cached_property
    def role_context(self) -> RoleSource:
        seen = {name: number for number, name in enumerate(self.seen_positions or ())}
        return RoleSource(self.labeler, self.pipeline, self.vector_dims[1], self.role_dim, seen)

    def role_matrix(self, path: Position) -> Array:
        """The orthogonal float64 matrix M with `role(path + rest) = M @ role(rest)`.

        Raises:
            PluginError: The roles do not compose, or the binder is not the plain outer product.
        """
        if not hasattr(self.roles, "matrix"):
            raise PluginError(
                f'no matrix moves {self.roles.name} roles; fit the codec with roles="composed"'
            )
        if not self.plain_outer_product:
            raise PluginError(
                f"no matrix moves what the binder {self.binder.name} binds; "
                'fit the codec with binder="tensor"'
            )
        matrix: Array = self.roles.matrix(path, self.role_context)
        return matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.filler_dim, self.role_dim

    @property
    def size(self) -> int:
        return self.filler_dim * self.role_dim

    @property
    def vector_dims(self) -> tuple[int, int]:
        return self.binder.vector_dims(self.filler_dim, self.role_dim)

    @cached_property
    def is_addressed(self) -> bool:
        """Whether the structure lists candidate positions, where others open them with marks."""
        return isinstance(self.structure, AddressedStructure)

    @cached_property
    def has_weights(self) -> bool:
        """Whether some roles may be shorter than 1, so that their bindings count for less."""
        return self.structure.defines("role_weight")

    @cached_property
    def sees_context(self) -> bool:
        """Whether the labeler names positions from the whole value, so that nothing decodes."""
        return not hasattr(self.labeler, "label") or self.structure.whole is not self.structure

    @cached_property
    def outer_binder(self) -> OuterBinder | None:
        """The binder, if it has `factors` and they agree with its `bind` and `unbind`."""
        binder = self.binder
        if isinstance(binder, OuterBinder) and binder_claims.factors_hold(binder, self.shape):
            return binder
        return None

    @cached_property
    def plain_outer_product(self) -> bool:
        """Whether `fillers.T @ roles` may stand in for `bind`, as the binder's own class asks."""
        binder = self.binder
        return binder_claims.claims_plain(binder) and binder_claims.is_plain(binder, self.shape)

    @cached_property
    def rows_are_independent(self) -> bool:
        """Whether row i of a tensor is just the axes, weighted by number i of their fillers.

        The axes are those of `outer_binder.factors`, and need not be the roles themselves.
        """
        if self.outer_binder is None:
            return False
        _, roles = binder_claims.probe_vectors(self.binder, self.shape)
        signs, _ = self.outer_binder.factors(roles, self.role_dim)
        return signs is None

    @property
    def batch_size(self) -> int:
        """How many tensors to work on at once: enough to share the work, and a few megabytes."""
        by_tensors = _BATCH_TENSOR_NUMBERS // self.size
        by_vectors = _BATCH_VECTOR_NUMBERS // sum(self.vector_dims)
        return max(1, min(_MAX_BATCH, by_tensors, by_vectors))

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.hasher, self.sampler, self.salt)

    @property
    def mark_count(self) -> int:
        """The structure's marks, and with an open vocabulary one more, which opens a spelling."""
        return len(self.structure.marks) + self.open_vocabulary

    @property
    def spelling_mark(self) -> int:
        return 1 << len(self.structure.marks)
