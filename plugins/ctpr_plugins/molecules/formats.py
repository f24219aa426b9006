"""Lists and tables of SMILES, and SD files."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Any, NamedTuple, TextIO

import attrs

from ctpr.kit import InputError, LimitError, Record, StructureError, numbered_lines, quoted, require
from ctpr_plugins.molecules.structure import Molecules
from ctpr_plugins.molecules.values import as_molecule, chem, from_smiles, reasons
from ctpr_plugins.tallies import with_left_out

_HEAD = 50  # lines in which to look for a header, which may be under a title and some notes
_SEPARATORS = "\t,;|"
# A word of a .smi file, with any CXSMILES extension. No SMILES has a comma, semicolon or quote.
_WORD = re.compile(r'[^\s,;"]+(?: \|[^|]*\|)?')
_COLUMN_ADVICE = "name the column of SMILES with --format smiles:column=NAME"
_VERSION = re.compile(r"[\d ]{6}.*V[23]000\s*")  # ends the fourth line of a molfile

_Line = tuple[int, str]


class _Header(NamedTuple):
    line: int
    separator: str
    """Empty for the words of a .smi file."""
    names: list[str]
    columns: list[int]
    """Those that are named as holding SMILES."""


@attrs.frozen
class Smiles:
    """A SMILES and any name on each line, or a table with a column of SMILES.

    It writes one column under a header, which is at once a .smi, a .csv and a .tsv.
    """

    column: str = ""

    name = "smiles"
    suffixes = (".smi", ".smiles", ".csv", ".tsv")
    structure = "molecule"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        left_out: Counter[str] = Counter()
        return with_left_out(self._records(numbered_lines(stream), left_out), left_out)

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow([self.column or "smiles"])
        for molecule in map(as_molecule, values):
            text = chem().MolToSmiles(molecule)
            if not Molecules().equal(text, molecule):
                raise StructureError(f"the SMILES {quoted(text)} would not read back the same")
            writer.writerow([text])

    def _records(
        self, lines: Iterator[_Line], left_out: Counter[str]
    ) -> Iterator[Record | InputError]:
        head = list(islice(lines, _HEAD))
        header = self._header([line for line in head if _WORD.search(line[1])])
        left_out["lines above the header"] += sum(
            bool(_WORD.search(text)) for number, text in head if number < header.line
        )
        [column], advice = header.columns, "" if header.names else f"; in a table, {_COLUMN_ADVICE}"
        for row in _rows(islice(chain(head, lines), header.line, None), header.separator):
            if isinstance(row, InputError):
                yield row
                continue
            number, cells = row
            text = "".join(cells[column : column + 1])
            if not (any(cells) if header.separator else cells):
                continue
            if cells == header.names or (cells[0].startswith("#") and not _is_smiles(text)):
                left_out["repeated headers" if cells == header.names else "comments"] += 1
                continue
            try:
                if header.separator and not text:
                    raise StructureError("the SMILES is missing")
                molecule = from_smiles(text)
            except (StructureError, LimitError) as error:
                yield InputError(f"{error}{advice}", number)
            else:
                others = [cell for index, cell in enumerate(cells) if cell and index != column]
                if header.separator:
                    left_out["cells of other columns"] += len(others)
                elif others:
                    molecule.SetProp("_Name", " ".join(others))  # which the structure counts
                yield _record(molecule, number)
            advice = ""

    def _header(self, head: list[_Line]) -> _Header:
        """The first line that names a column with a SMILES right under it, as no title does."""
        named = [header for line in head for header in self._readings(*line) if header.columns]
        under = dict(zip((number for number, _ in head), head[1:], strict=False))
        found = next((each for each in named if _heads(each, under.get(each.line))), None)
        plain = _Header(0, "", [], [0])
        if not found and named and (self.column or not _heads(plain, head[0])):
            found = named[0]  # its first row is bad
        if not found and self.column:
            raise InputError(f"no header has a column named {quoted(self.column)}")
        if found and len(found.columns) > 1:
            names = ", ".join(quoted(found.names[column]) for column in found.columns)
            raise InputError(
                f"several columns may be meant ({names}); {_COLUMN_ADVICE}", found.line
            )
        return found or plain

    def _readings(self, number: int, text: str) -> Iterator[_Header]:
        """Each way to take a line as a header."""
        tables = [(each, _cells((number, text), each)) for each in _SEPARATORS]
        ways = [(separator, names) for separator, names in tables if len(names) > 1]
        for separator, names in ways or [("", _WORD.findall(text)), ("", [text.strip(' "')])]:
            columns = [index for index, name in enumerate(names) if self._is_meant(name)]
            yield _Header(number, separator, names, columns)

    def _is_meant(self, name: str) -> bool:
        if self.column:
            return name.casefold() == self.column.casefold()
        return bool(re.search("(?i)smiles|^smi$", name)) and not _is_smiles(name.split()[0])


def _rows(lines: Iterable[_Line], separator: str) -> Iterator[tuple[int, list[str]] | InputError]:
    if not separator:
        for number, text in lines:
            yield number, [""] if text == '""' else _WORD.findall(text)
        return
    taken: list[int] = []  # the lines of one row, since a quoted cell may have several

    def texts() -> Iterator[str]:
        for number, text in lines:
            taken.append(number)
            yield text + "\n"

    # A space after a closing quote is only layout, but the strict reader would refuse it.
    tidied = (re.sub(f'" +(?=[{separator}\n])', '"', text) for text in texts())
    reader = csv.reader(tidied, delimiter=separator, skipinitialspace=True, strict=True)
    while True:
        taken.clear()
        try:
            cells = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            yield InputError(f"this row, which ends on line {taken[-1]}, is bad: {error}", taken[0])
        else:
            yield taken[0], cells


def _cells(line: _Line, separator: str) -> list[str]:
    row = next(_rows([line], separator))
    return [] if isinstance(row, InputError) else row[1]


def _heads(header: _Header, line: _Line | None) -> bool:
    cells = _cells(line, header.separator) if line else []
    return any(_is_smiles(cells[column]) for column in header.columns if column < len(cells))


def _is_smiles(text: str) -> bool:
    try:
        return bool(from_smiles(text).GetNumAtoms())
    except (StructureError, LimitError):
        return False


def _record(molecule: Any, line: int) -> Record:
    """An empty molecule is what a tensor of zeros decodes to, so it keeps its place in a file."""
    notes = {} if molecule.GetNumAtoms() else {"{place}: the molecule has no atoms": 1}
    return Record(molecule, line, notes=notes)


@attrs.frozen
class Sdf:
    """Molfiles with their data, each ended by `$$$$`."""

    name = "sdf"
    suffixes = (".sdf", ".sd", ".mol")
    structure = "molecule"

    def read(self, stream: TextIO) -> Iterator[Record | InputError]:
        for is_end, group in groupby(numbered_lines(stream), lambda x: x[1].rstrip() == "$$$$"):
            numbers, texts = zip(*group, strict=True)
            if not is_end and any(map(str.strip, texts)):
                try:
                    yield _record(_from_molfile(list(texts)), numbers[0])
                except (StructureError, LimitError) as error:
                    yield InputError(str(error), numbers[0])

    def write(self, values: Iterable[Any], stream: TextIO) -> None:
        for molecule in map(as_molecule, values):
            stream.write(self._text(molecule))

    def _text(self, molecule: Any) -> str:
        """Stereo is read from coordinates, and not every layout of a crowded ring shows it."""
        drawn = chem().Mol(molecule)
        if any(atom.GetChiralTag() for atom in drawn.GetAtoms()) and not drawn.GetNumConformers():
            drawn.SetIntProp("_MolFileChiralFlag", 1)  # or other tools see a racemate
        for lay_out in (None, require("rdkit.Chem.rdCoordGen", "molecules").AddCoords):
            with suppress(StructureError), reasons("this molecule cannot be drawn"):
                if lay_out:
                    lay_out(drawn)
                text = str(chem().SDWriter.GetText(drawn))  # which lays out what has no coordinates
                [back] = self.read(io.StringIO(text))
                if isinstance(back, Record) and Molecules().equal(back.value, molecule):
                    return text
        smiles = quoted(chem().MolToSmiles(molecule))
        raise StructureError(f"{smiles} would not read back the same from sdf; write it as smiles")


def _from_molfile(lines: list[str]) -> Any:
    if sum(line.startswith("M  END") for line in lines) > 1:
        raise StructureError("several molecules start here, with no `$$$$` between them")
    # The three lines above the counts are often blank, so editors and scripts lose or add some.
    counts = next((index for index, line in enumerate(lines) if _VERSION.fullmatch(line)), 3)
    if not any(map(str.strip, lines[: max(counts - 3, 0)])):
        lines = ["", "", "", *lines][counts:]
    with reasons("the record that starts here is no molecule"):
        supplier = chem().SDMolSupplier()
        supplier.SetData("\n".join([*lines, "", "$$$$", ""]))
        if (molecule := next(supplier, None)) is None:
            raise ValueError("it is not a molfile")
    return as_molecule(molecule)
