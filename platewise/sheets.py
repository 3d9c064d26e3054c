"""The one reader of users' CSV files (labels, menus, photo lists), however they were saved."""

from __future__ import annotations

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from platewise.errors import InputError

Columns = Mapping[str, Sequence[str]]
"""Each wanted column, with the other headings that it goes by."""

PHOTO: Columns = {"photo": ("image", "path", "file", "filename", "file name", "picture")}
TOTALS: Columns = {
    "calories_kcal": ("calories", "kcal", "energy", "energy kcal"),
    "mass_g": ("mass", "weight", "weight g", "grams", "weight grams"),
    "fat_g": ("fat", "total fat", "total fat g"),
    "carb_g": ("carb", "carbs", "carbs g", "carbohydrate", "carbohydrate g", "carbohydrates",
               "carbohydrates g"),
    "protein_g": ("protein",),
    "fibre_g": ("fibre", "fiber", "fiber g"),
    "sugars_g": ("sugars", "sugar", "sugar g"),
    "saturated_fat_g": ("saturated fat", "saturates"),
    "sodium_mg": ("sodium",),
}  # fmt: skip

_DELIMITERS = ",;\t|"
_UNITS = ("g", "mg", "kg", "oz", "lb", "lbs", "kj")
_NO_VALUE = {"", "-", "–", "na", "n/a", "#n/a", "nan", "null", "none"}
_SUMMARY_ROWS = {"total", "totals", "grand_total", "sum"}
_END = "\0"


@dataclass(frozen=True)
class _Sheet:
    file: Path
    headings: Mapping[str, str]
    delimiter: str
    decimal_marks: str
    """The marks that may be the decimal one, going by the whole file."""


@dataclass(frozen=True)
class Row:
    line: int
    _cells: Mapping[str, str]
    _sheet: _Sheet

    def text(self, column: str) -> str | None:
        """The cell without its padding, or None if it is blank or the file lacks the column."""
        return self._cells.get(column) or None

    def path(self, column: str) -> Path | None:
        """The file that the cell names, relative to the sheet's own folder."""
        text = self.text(column)
        return self._sheet.file.parent / text.replace("\\", "/") if text else None

    def number(self, column: str) -> float | None:
        """The cell as a finite number. It may carry the unit that ends the column's name."""
        text = self._cells.get(column, "")
        if text.casefold() in _NO_VALUE:
            return None
        readings = _readings(text, column)
        if not readings:
            raise self.error(column, f"{text!r} is not a number")
        if len(set(readings.values())) > 1:
            marks = self._sheet.decimal_marks
            if len(marks) > 1 and self._sheet.delimiter == "," and "." in text:
                marks = "."  # Where commas divide the cells, points are decimal.
            readings = {mark: readings[mark] for mark in marks}
        values = sorted(set(readings.values()))
        if len(values) > 1:
            raise self.error(
                column,
                f"{text!r} could be {values[0]:g} or {values[1]:g}. "
                "Write it with no thousands separator, or with one or two decimals",
            )
        return values[0]

    def error(self, column: str, problem: str) -> InputError:
        heading = self._sheet.headings.get(column, column)
        where = f"{self._sheet.file}, row {self.line}, column {heading!r}"
        return InputError(f"{where}: {problem.removesuffix('.')}.")


def read(file: Path, columns: Columns, required: Collection[str] = ()) -> list[Row]:
    """The rows under the header. Other columns, empty rows and a closing total are skipped."""
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    known = {_key(name): column for column, others in columns.items() for name in (column, *others)}
    delimiter, header_line = _find_header(file, text, known, required)
    (_, header), *records = (r for r in _records(file, text, delimiter) if r[0] >= header_line)
    places = _place_columns(file, header_line, header, known)

    table = []
    for line, cells in records:
        if any(cells[len(header) :]):
            raise InputError(
                f"{file}, row {line}, column {len(header) + 1}: there are more cells than "
                f"headings. Put quotes around a cell that holds {delimiter!r}."
            )
        wanted = {column: cells[at] for column, at in places.items() if at < len(cells)}
        if any(wanted.values()) and cells != header:
            table.append((line, wanted))
    if table and _key(next(filter(None, records[-1][1]))) in _SUMMARY_ROWS:
        table = [entry for entry in table if entry[0] != records[-1][0]]

    headings = {column: header[at] for column, at in places.items()}
    sheet = _Sheet(file, headings, delimiter, _decimal_marks(cells for _, cells in table))
    rows = [Row(line, cells, sheet) for line, cells in table]
    for row in rows:
        for column in required:
            if row.text(column) is None:
                raise row.error(column, "the cell is empty")
    if not rows:
        raise InputError(f"{file} has no rows under its header.")
    return rows


def as_text(cell: str) -> str:
    """A cell to write, marked so that no spreadsheet takes it for a formula."""
    return f"'{cell}" if re.match(r"['\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]", cell) else cell


def _key(heading: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", heading).casefold()))


def _records(file: Path, text: str, delimiter: str) -> Iterable[tuple[int, list[str]]]:
    """Each row with a letter or digit, under the number that a spreadsheet shows beside it."""
    # The csv module lets an unclosed quote swallow the rest of the file. An end mark shows that.
    stream = io.StringIO(f"{text}\n{_END}")
    line = 0
    try:
        for line, cells in enumerate(
            csv.reader(stream, delimiter=delimiter, skipinitialspace=True), start=1
        ):
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(f"\n{_END}"):
                raise InputError(f"{file}, row {line}, column {len(cells)}: a quote is not closed.")
            cells = [cell.strip().strip("\u200b\ufeff") for cell in cells]
            if any(map(_key, cells)):
                yield line, cells
    except csv.Error as error:
        raise InputError(f"{file}, row {line + 1}: {error}.") from None


def _find_header(
    file: Path, text: str, known: Mapping[str, str], required: Collection[str]
) -> tuple[str, int]:
    """The delimiter and row that show the most wanted columns. A title may stand above them."""
    opening = text.split("\n", 50)[:50]
    candidates = []
    for delimiter in _DELIMITERS:
        lines = (f"{line[:10_000]}\n" for line in opening)
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        for line, cells in enumerate(rows, start=1):
            found = {known[key] for key in map(_key, cells) if key in known}
            candidates.append((found, sum(map(bool, map(_key, cells))), delimiter, line))
    found, _, delimiter, line = max(
        candidates, key=lambda c: (len(c[0].intersection(required)), len(c[0]), c[1])
    )
    if missing := [column for column in required if column not in found]:
        raise InputError(f"{file} needs a header row with the column {' and '.join(missing)}.")
    if not found:
        wanted = ", ".join(dict.fromkeys(known.values()))
        raise InputError(f"{file} needs a header row with some of the columns {wanted}.")
    return delimiter, line


def _place_columns(
    file: Path, line: int, header: Sequence[str], known: Mapping[str, str]
) -> dict[str, int]:
    places: dict[str, int] = {}
    for at, heading in enumerate(header):
        if (column := known.get(_key(heading))) and places.setdefault(column, at) != at:
            raise InputError(
                f"{file}, row {line}: the columns {header[places[column]]!r} and {heading!r} "
                f"could both be {column}. Rename one."
            )
    for heading in header:
        name, _, unit = _key(heading).rpartition("_")
        unused = _key(heading) not in known and name in known and known[name] not in places
        if unused and unit in _UNITS:
            raise InputError(
                f"{file}, row {line}, column {heading!r}: convert it to {known[name]}."
            )
    return places


def _readings(text: str, column: str) -> dict[str, float]:
    """What the text means under each decimal mark with which it is a number."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("\u2212", "-")
    if "_" in column:
        text = text.removesuffix(column.rpartition("_")[2])
    text = text.strip().removeprefix("'")
    readings = {}
    for mark, other in (".,", ",."):
        group = f"[{other} '’]"
        whole = rf"(\d*|[1-9]\d{{0,2}}({group}\d{{3}})+)"
        if re.fullmatch(rf"[+-]?(?=[{mark}]?\d){whole}([{mark}]\d*)?(e[+-]?\d+)?", text):
            value = float(re.sub(group, "", text).replace(mark, "."))
            if math.isfinite(value):
                readings[mark] = value
    return readings


def _decimal_marks(table: Iterable[Mapping[str, str]]) -> str:
    """Settle what 1,250 or 1.250 means from the cells that can be read in only one way."""
    seen: set[str] = set()
    for cells in table:
        for column, text in cells.items():
            if len(readings := _readings(text, column)) == 1:
                seen |= readings.keys()
    return seen.pop() if len(seen) == 1 else ".,"
