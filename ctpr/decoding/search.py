"""The decoding of one tensor: decoders propose bindings, and the search checks and ranks them."""

import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np

from ctpr._util import lazy
from ctpr.arrays import check_finite
from ctpr.decoding.budget import FULL_BUDGET, STEP_WORK, Budget
from ctpr.decoding.kinds import Kinds
from ctpr.decoding.leftovers import Leftover
from ctpr.decoding.matching import TINY, Matcher
from ctpr.decoding.model.grammar import Grammar
from ctpr.decoding.model.lexicon import Lexicon
from ctpr.decoding.model.sound import SoundSymbols
from ctpr.decoding.verify.verification import FLOAT32_ERROR, Verifier
from ctpr.encoding.codebook import Codebook, Codebooks, Numbered
from ctpr.encoding.positions import ROOT
from ctpr.errors import PluginError
from ctpr.interfaces import Array


class Tables:
    """What decoding adds to a codec's vectors. Searches share it, and it is built as needed."""

    def __init__(self, books: Codebooks) -> None:
        self.books = books
        self.matcher = Matcher(books.symbols)
        self.verifier = Verifier(books.scheme, books.symbols)

    @lazy
    def kinds(self) -> Kinds:
        """For an addressed structure, the fillers by the kind of position that they stand at."""
        return Kinds(self.books.scheme, self.books.symbols)

    @lazy
    def lexicon(self) -> Lexicon:
        """The fillers by class, with the grammar of those classes."""
        symbols = self.books.symbols
        return Lexicon(symbols, Grammar(symbols, self.books.scheme.vocabulary.pairs))

    @lazy
    def sound_symbols(self) -> SoundSymbols:
        """Without the symbols that a prediction should not be given."""
        free_marks = self.books.scheme.structure.free_marks
        return SoundSymbols(self.lexicon.table, self.lexicon.grammar, free_marks)


@attrs.frozen(eq=False)
class Guess:
    """A proposal, and how well it fits."""

    bindings: Numbered
    residual: float
    """The distance from the tensor to the encoding of the bindings."""
    verified: bool
    scale: float
    """The factor at which the encoding comes closest to the search's `tensor`."""
    misfit: float
    """The distance that is left at that factor."""
    cost: float
    """The nats that describe the symbols and the misfit. Many wrong symbols can fit closely."""
    confidence: tuple[float, ...] | None = None
    """For each binding, if the decoder gave it."""


class Search:
    """A decoder's view of one tensor, the same for the bundled decoders as for any other.

    Positions and symbols go by number, and a choice is a mapping from positions to symbols. The
    tensor is read-only and guesses are copies, so only `propose` changes the outcome.
    """

    root = ROOT
    """The position at which every value has a symbol."""

    def __init__(self, given: Array, codebook: Codebook, tables: Tables, effort: float) -> None:
        self.codebook = codebook
        """The numbered positions and symbols, and their vectors."""
        self.tables = tables
        """The codec's `matcher`, which finds the nearest fillers, and its other tables."""
        self.effort = effort
        """The user's factor on the work, which is already in the `budget`."""
        self._budget = Budget(effort * FULL_BUDGET)
        self._given = self._tensor = np.ascontiguousarray(given, np.float32)
        self._energy = float(np.vdot(self._tensor, self._tensor))
        # Outside this range float32 arithmetic vanishes or overflows.
        if not TINY < self._energy < 1 / TINY and given.any():
            check_finite(given)
            self._given = given
            self._tensor = np.ascontiguousarray(given / np.abs(given).max(), np.float32)
            self._energy = float(np.vdot(self._tensor, self._tensor))
        # An array over a read-only buffer cannot be made writable again, as a plain view could.
        self._shown = np.asarray(self._tensor.data.toreadonly())
        self._best: Guess | None = None
        self._leftover: Leftover | None = None

    @property
    def tensor(self) -> Array:
        """(filler_dim, role_dim), in float32."""
        return self._shown

    @property
    def energy(self) -> float:
        """The tensor's squared norm, which is about its number of bindings."""
        return self._energy

    @property
    def lexicon(self) -> Lexicon:
        """The fillers by class, with the `grammar` of which class opens which."""
        return self.tables.lexicon

    @property
    def symbols(self) -> Array:
        """Every symbol, commonest first, down to labels with marks that they never had."""
        return self.tables.matcher.all_symbols

    def fillers(self, symbols: Sequence[int] | Array) -> Array:
        """A unit vector for each symbol, one to a row."""
        return self.codebook.symbols.fillers(symbols)

    def log_prior(self, symbols: Sequence[int] | Array) -> Array:
        """The log of each symbol's frequency in `fit`, smoothed."""
        return self.tables.matcher.log_prior.take(np.asarray(symbols, np.intp))

    def marks(self, symbols: Sequence[int] | Array) -> Array:
        """Each symbol's marks."""
        return np.asarray(symbols) & self.codebook.symbols.mark_mask

    def opened(self, position: int, symbol: int) -> list[int]:
        """The positions that the symbol's marks open, if it stands at this position."""
        table = self.codebook.positions
        return table.opened(np.array([position]), self.marks([symbol]))[1].tolist()

    def unbind(self, positions: Sequence[int] | Array) -> Array:
        """The filler at each position, with the other bindings intruding: one to a row."""
        self._spend_on(len(positions))
        return self.codebook.unbind(self._shown, self.codebook.positions.roles(positions))

    def encode(self, chosen: Mapping[int, int]) -> Array:
        """The sum of these bindings, to subtract from the tensor."""
        self._spend_on(len(chosen))
        return self.codebook.tensor(Numbered(list(chosen), list(chosen.values())))

    def budget(self, share: float = 1.0) -> Budget:
        """What is left of the search's one budget, or a share of it: false once it is spent.

        Asking, `unbind`, `encode` and `propose` all draw on it. Count any other multiplications
        with its `spend(work)`.
        """
        self._budget.spend(STEP_WORK)  # so that a loop that spends nothing still ends
        return Budget(share * self.effort * FULL_BUDGET, self._budget)

    def _spend_on(self, bindings: int) -> None:
        self._budget.spend(STEP_WORK + bindings * self._tensor.size)

    def propose(
        self, chosen: Mapping[int, int], confidence: Sequence[float] | Array | None = None
    ) -> Guess:
        """Check a choice, and keep it if it is the best so far.

        Only what the marks reach from the root counts, and a mark that opens a position with no
        symbol is cleared. The guess that is returned has `bindings`, `residual` and `verified`.

        Args:
            chosen: A symbol for each position.
            confidence: The chance of each, in the same order. It says that the choice is a
                judgement of what the tensor means, and does not try to explain all of it.
        """
        if ROOT not in chosen and not self.codebook.scheme.is_addressed:
            raise PluginError("a decoder proposed no symbol for the root")
        guess = self.measure(Numbered(*self.codebook.positions.reachable(chosen)))
        if confidence is not None:
            chances = dict(zip(chosen, map(float, confidence), strict=True))
            in_order = tuple(chances[position] for position in guess.bindings.positions)
            guess = attrs.evolve(guess, confidence=in_order)
        if self._best is None or self._beats(guess, self._best):
            self._best, self._leftover = guess, None
        return _copy(guess)

    def _beats(self, guess: Guess, best: Guess) -> bool:
        """The one rule among guesses: the lower cost wins, but a judgement beats a doubtful fit.

        A network may leave anything at positions that its target lacks, and a fit gains by
        explaining that. So it counts against a judgement only if it is close at every position.
        """
        if (guess.confidence is None) != (best.confidence is None):
            fit = guess if guess.confidence is None else best
            if not fit.verified and not self._left_by(fit).is_close:
                return fit is best
        return guess.cost < best.cost

    def measure(self, bindings: Numbered) -> Guess:
        """How well some bindings fit. They are not proposed."""
        self._spend_on(len(bindings.symbols))
        encoded = self.codebook.tensor(bindings)
        residual = self.distance_to(encoded)
        if self._given is self._tensor and self.tables.verifier.verifies(
            self.codebook, bindings, residual, math.sqrt(self._energy)
        ):
            return Guess(bindings, residual, True, 1.0, residual, -math.inf)
        overlap = float(np.vdot(self._tensor, encoded)) / max(_norm(encoded) ** 2, TINY)
        scale = max(overlap, TINY)
        misfit = _norm(self._tensor - scale * encoded)
        surprise = -float(self.log_prior(bindings.symbols).sum())
        cost = surprise + self._tensor.size * math.log(max(misfit, TINY**2))
        return Guess(bindings, residual, False, scale, misfit, cost)

    def distance_to(self, encoded: Array) -> float:
        """From the tensor as the user gave it."""
        return _norm(self._given - encoded)

    @property
    def best(self) -> Guess | None:
        """The best guess so far, or None before the first proposal."""
        return None if self._best is None else _copy(self._best)

    @property
    def leftover(self) -> Leftover:
        """What the best guess leaves of the tensor. There must be one."""
        assert self._best is not None
        self._leftover = self._left_by(self._best)
        return self._leftover

    def _left_by(self, guess: Guess) -> Leftover:
        if guess is self._best and self._leftover:
            return self._leftover
        unscaled = self._tensor / np.float32(guess.scale)
        return Leftover(self.codebook, self.tables.matcher, unscaled, guess.bindings)

    @property
    def solved(self) -> bool:
        """Whether no guess could fit better than the best one."""
        best = self._best
        return best is not None and (
            best.verified or best.misfit <= FLOAT32_ERROR * math.sqrt(self._energy)
        )

    @property
    def settled(self) -> bool:
        """Whether more work is pointless: what the best guess leaves could change no symbol."""
        return self.solved or (self._best is not None and self.leftover.is_harmless)


def _copy(guess: Guess) -> Guess:
    bindings = Numbered(guess.bindings.positions.copy(), guess.bindings.symbols.copy())
    fit = guess.residual, guess.verified, guess.scale, guess.misfit, guess.cost
    return Guess(bindings, *fit, guess.confidence)  # several times as fast as `attrs.evolve`


def _norm(array: Array) -> float:
    energy = float(np.vdot(array, array))
    if energy < TINY**-2:
        return math.sqrt(energy)
    return float(np.linalg.norm(array.astype(np.float64)))
