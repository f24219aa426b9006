"""What decoding adds to a codec's vectors. Each table is built when it is first needed."""

from ctpr._util.lazy import lazy
from ctpr.decoding.lookup import Lookup
from ctpr.decoding.marks import MarkReader
from ctpr.decoding.matching import Matcher
from ctpr.decoding.model.grammar import Grammar
from ctpr.decoding.model.lexicon import Lexicon
from ctpr.decoding.model.sound import SoundSymbols
from ctpr.decoding.verify.verification import Verifier
from ctpr.encoding.codebook import Codebooks


class Tables:
    """Shared by all of a codec's searches, in every thread."""

    def __init__(self, books: Codebooks) -> None:
        scheme, symbols = books.scheme, books.symbols
        self.books = books
        self.matcher = Matcher(symbols)
        self.lookup = Lookup(symbols)
        self.verifier = Verifier(scheme, symbols)
        self._mark_readers: dict[tuple[int, int], MarkReader] = {}

    def mark_reader(self, length: int, count: int) -> MarkReader:
        if (length, count) not in self._mark_readers:
            self._mark_readers[length, count] = MarkReader(self.books.symbols, length, count)
        return self._mark_readers[length, count]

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
