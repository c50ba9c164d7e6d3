"""ARFF, the format of Weka's data sets."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, TextIO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from piecefit.errors import DataError
from piecefit.model.inputs.cells import Cells, iso_moment, to_number
from piecefit.tables.formats.sources import Source, check_distinct, check_width, open_text
from piecefit.tables.notices import note
from piecefit.tables.options import ReadOptions

MAX_LINE = 2_000_000
# A sparse row of two characters stands for a cell in every column.
MAX_OMITTED_CELLS = 100_000_000

# A sparse row holds only the cells that it gives, by position.
_Row: TypeAlias = list[str | None] | dict[int, str | None]

_TOKEN = re.compile(
    r"""\s*(?:(?P<quoted>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")|(?P<mark>[{},])|%.*"""
    r"""|(?P<bare>[^\s{},%'"][^\s{},%]*)|(?P<unclosed>['"]))"""
)
# Most rows hold no quote, brace, comment or empty cell, and need only be split.
_NEEDS_TOKENS = re.compile(r"""['"{}%]|,\s*,""")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|[0-3][0-7]{2}|.)")
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_DATE_FIELDS = {
    "yy": "%y", "yyyy": "%Y",
    "MM": "%m", "M": "%m", "MMM": "%b", "MMMM": "%B", "dd": "%d", "d": "%d",
    "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p", "mm": "%M", "ss": "%S", "SSS": "%f",
    "EEE": "%a", "EEEE": "%A", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z",
}  # fmt: skip


class _Quoted(str):
    """A token that stood in quotes, so that it is never punctuation or a missing value."""


@dataclass(frozen=True)
class _Attribute:
    name: str
    type: str
    levels: tuple[str, ...] = ()
    date_format: str | None = None

    @property
    def omitted(self) -> str | None:
        """What a sparse row means by leaving this attribute out; None if it may not."""
        return "0" if self.type == "numeric" else next(iter(self.levels), None)


class ArffFile(Source):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._attributes: list[_Attribute] = []
        self._lines: list[int] = []
        self._weights: list[float] = []
        with open_text(path, options) as stream:
            rows = list(self._rows(stream))
        self._positions = {each.name: position for position, each in enumerate(self._attributes)}
        self.names = [attribute.name for attribute in self._attributes]
        self.n_rows = len(rows)
        self._values = self._filled(rows)
        if any(weight != 1 for weight in self._weights):
            self.weights = "row_weight"
            while self.weights in self._positions:
                self.weights += "_"
            self.names.insert(0, self.weights)
            note(f"The rows have weights, which are read as the column {self.weights!r}.")
        check_distinct(self.names)

    def cells(self, name: str, *, as_text: bool = False) -> Cells:
        if name == self.weights:
            return Cells(name, np.array(self._weights), place=self.place)
        attribute = self._attributes[self._positions[name]]
        cells = Cells(name, self._values[:, self._positions[name]], place=self.place)
        if attribute.type == "nominal":
            _check_levels(attribute, cells)
        if attribute.type in ("nominal", "string"):
            is_verbatim = attribute.type == "nominal" or "?" in cells.values
            return replace(cells, categorical=True, verbatim=is_verbatim)
        if attribute.type == "date":
            moments = [_moment(attribute, cells, row) for row in range(self.n_rows)]
            return replace(cells, values=np.array(moments, dtype="datetime64[us]"))
        if as_text:
            return cells
        with suppress(ValueError):
            return replace(cells, values=np.asarray(cells.values).astype(float))
        return replace(cells, values=cells.numbers())  # Slower, but it names a bad cell.

    def texts(self, name: str) -> list[str]:
        if name == self.weights:
            return super().texts(name)
        return [cell or "" for cell in self._values[:, self._positions[name]]]

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"

    def _filled(self, rows: list[_Row]) -> NDArray[Any]:
        values = np.empty((len(rows), len(self._attributes)), dtype=object)
        omitted = [attribute.omitted for attribute in self._attributes]
        required = [position for position, value in enumerate(omitted) if value is None]
        values[:] = np.array(omitted, dtype=object)
        for number, row in enumerate(rows):
            if isinstance(row, list):
                values[number] = row
            elif absent := [position for position in required if position not in row]:
                raise DataError(
                    f"In {self.place(number)}, a sparse row must give a value for "
                    f"{self._attributes[absent[0]].name!r}."
                )
            else:
                values[number, list(row)] = list(row.values())
        return values

    def _rows(self, stream: TextIO) -> Iterator[_Row]:
        in_data, n_omitted = False, 0
        for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE + 1), ""), start=1):
            try:
                if len(line) > MAX_LINE:
                    raise DataError(
                        f"there are more than the {MAX_LINE:,} characters that are read."
                    )
                if not in_data:
                    in_data = self._declare(_tokens(line.removeprefix("\ufeff")))
                    continue
                row, weight = _row(line, len(self._attributes))
            except DataError as error:
                raise DataError(f"In line {number}, {error}") from None
            if row != []:
                if (n_omitted := n_omitted + len(self._attributes) - len(row)) > MAX_OMITTED_CELLS:
                    raise DataError(
                        f"Its sparse rows stand for more than the {MAX_OMITTED_CELLS:,} cells that "
                        "are filled in. Use fewer rows or attributes."
                    )
                self._lines.append(number)
                self._weights.append(weight)
                yield row
        if not in_data:
            raise DataError("It has no @data line.")

    def _declare(self, tokens: list[str]) -> bool:
        """Take in one line of the header, and return whether it was the last."""
        keyword = tokens[0].lower() if tokens else "@relation"
        if keyword == "@attribute":
            self._attributes.append(_attribute(tokens[1:]))
            check_width(len(self._attributes))
        elif keyword == "@data":
            if len(tokens) > 1 or not self._attributes:
                raise DataError("@data must stand alone, after the @attribute lines.")
        elif keyword != "@relation":
            raise DataError(f"{tokens[0]!r} stands where @relation, @attribute or @data belongs.")
        return keyword == "@data"


def _tokens(line: str) -> list[str]:
    tokens: list[str] = []
    for match in _TOKEN.finditer(line.strip()):
        if match["unclosed"]:
            raise DataError("a quote is never closed.")
        if match["quoted"]:
            tokens.append(_Quoted(_ESCAPE.sub(_unescaped, match["quoted"][1:-1])))
        elif token := match["mark"] or match["bare"]:
            tokens.append(token)
    return tokens


def _unescaped(match: re.Match[str]) -> str:
    code = match[1]
    if len(code) > 1:
        return chr(int(code[1:], 16) if code[0] == "u" else int(code, 8))
    # Before anything else a backslash is itself, as in a Windows path.
    return code if code in "\\'\"%" else _CONTROLS.get(code, match[0])


def _is(token: str, marks: str) -> bool:
    return len(token) == 1 and token in marks and not isinstance(token, _Quoted)


def _value(token: str) -> str | None:
    return None if _is(token, "?") else str(token)


def _groups(tokens: list[str]) -> list[list[str]]:
    """Split tokens at commas. A comma at the very end opens no further group."""
    groups: list[list[str]] = [[]]
    for token in tokens:
        if _is(token, "{}"):
            raise DataError(f"{token!r} is out of place. Put a value that holds it in quotes.")
        if _is(token, ","):
            groups.append([])
        else:
            groups[-1].append(token)
    return groups if groups[-1] else groups[:-1]


def _attribute(tokens: list[str]) -> _Attribute:
    if len(tokens) < 2:
        raise DataError("an attribute needs a name and a type.")
    name, declared, rest = str(tokens[0]), tokens[1].lower(), tokens[2:]
    if _is(tokens[1], "{"):
        if not rest or not _is(rest[-1], "}"):
            raise DataError(f"the levels of {name!r} lack their closing brace.")
        levels = tuple(str(level) for group in _groups(rest[:-1]) for level in group)
        return _Attribute(name, "nominal", levels)
    if declared in ("numeric", "real", "integer"):
        return _Attribute(name, "numeric")
    if declared == "string":
        return _Attribute(name, "string")
    if declared == "date":
        return _Attribute(name, "date", date_format=" ".join(rest) or None)
    raise DataError(
        f"attribute {name!r} has the type {tokens[1]!r}. The types read are numeric, string, date "
        "and {levels}, and a name with spaces needs quotes."
    )


def _row(line: str, width: int) -> tuple[_Row, float]:
    """Return a line's values, with None for a missing one, and its weight."""
    is_plain = not _NEEDS_TOKENS.search(line) and not line.lstrip().startswith(",")
    tokens, weight = ([], 1.0) if is_plain else _without_weight(_tokens(line))
    if is_plain:
        values = line.replace(",", " ").split()
    elif not tokens:
        values = []
    elif _is(tokens[0], "{") and _is(tokens[-1], "}"):
        return _sparse_values(tokens[1:-1], width), weight
    elif all(groups := _groups(tokens)):
        values = [value for group in groups for value in group]
    else:
        raise DataError("a cell is empty. ARFF marks a missing value with ?.")
    if values and len(values) != width:
        raise DataError(
            f"the row has {len(values)} value(s), but there are {width} attributes. "
            "A value with spaces or commas needs quotes."
        )
    return list(map(_value, values)), weight


def _without_weight(tokens: list[str]) -> tuple[list[str], float]:
    if len(tokens) < 4 or not (_is(tokens[-3], "{") and _is(tokens[-1], "}")):
        return tokens, 1.0
    weight = to_number(tokens[-2])
    if weight is None or not 0 <= weight < math.inf:
        raise DataError(f"the row's weight, {tokens[-2]!r}, must be a number of at least 0.")
    return tokens[: -4 if _is(tokens[-4], ",") else -3], weight


def _sparse_values(tokens: list[str], width: int) -> _Row:
    given: dict[int, str | None] = {}
    for group in _groups(tokens):
        if len(group) != 2 or not re.fullmatch("[0-9]{1,9}", group[0]):
            raise DataError("each entry of a sparse row must be an index and a value.")
        if (index := int(group[0])) in given or index >= width:
            raise DataError(f"the index {index} is repeated, or is past the last attribute.")
        given[index] = _value(group[1])
    return given


def _check_levels(attribute: _Attribute, cells: Cells) -> None:
    allowed = {None, *attribute.levels}
    for row, value in enumerate(cells.values):
        if value not in allowed:
            raise DataError(
                f"Column {attribute.name!r} holds {value!r} in {cells.place(row)}, which is not "
                "among its declared levels."
            )


def _moment(attribute: _Attribute, cells: Cells, row: int) -> datetime | None:
    if not isinstance(text := cells.values[row], str):
        return None
    pattern = attribute.date_format and _strptime_pattern(attribute.date_format, attribute.name)
    try:
        moment = datetime.strptime(text, pattern) if pattern else iso_moment(text)
    except (ValueError, re.error):
        raise DataError(
            f"Column {attribute.name!r} holds {text!r} in {cells.place(row)}, where a date "
            f"written as {attribute.date_format or '2024-12-31T23:59:59'} is needed."
        ) from None
    return moment.replace(tzinfo=None)


def _strptime_pattern(java_pattern: str, column: str) -> str:
    def translated(match: re.Match[str]) -> str:
        if match[1] is not None:
            return match[1] or "'"
        if match[0] not in _DATE_FIELDS:
            raise DataError(
                f"The date format of column {column!r} has the field {match[0]!r}, which is not "
                f"read. Use {', '.join(_DATE_FIELDS)}."
            )
        return _DATE_FIELDS[match[0]]

    return re.sub(r"'([^']*)'|([A-Za-z])\2*", translated, java_pattern.replace("%", "%%"))
