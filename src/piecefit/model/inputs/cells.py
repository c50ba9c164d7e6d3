"""One input column as it arrives, and its reading as numbers, dates or levels."""

from __future__ import annotations

import math
import numbers
import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piecefit.arrays import Floats, Ints
from piecefit.errors import CellTypeError, DataError
from piecefit.model.inputs.levels import NUMBER_PATTERN, Levels
from piecefit.model.inputs.names import composed
from piecefit.model.schema import Column

MISSING_MARKS = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "null"})
EPOCH = datetime(1970, 1, 1)

_NUMBER = re.compile(rf"{NUMBER_PATTERN}|[-+]?inf(?:inity)?", re.IGNORECASE)
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def is_missing(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().lower() in MISSING_MARKS
    # pandas' NA refuses to be compared, and this module must not import pandas.
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def to_number(value: object) -> float | None:
    """Return the number in a cell, or None if it holds something else."""
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value.strip()) else None
    if isinstance(value, np.timedelta64):  # NumPy counts it as an integer.
        return None
    return float(value) if isinstance(value, numbers.Real | Decimal | np.bool_) else None


def iso_moment(text: str) -> datetime:
    """Python would take the 30 of 08.30 for a fraction of a second."""
    if {".", ","} & set(text[11:17]) and _ISO_DATE.match(text):
        raise ValueError(f"Only seconds may have a fraction: {text!r}")
    return datetime.fromisoformat(text)


def to_days(value: object) -> float | None:
    """Return a cell's date in days since 1970, by its own clock; None if it holds no date."""
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    elif isinstance(value, str) and _ISO_DATE.match(value.strip()):
        try:
            value = iso_moment(value.strip())
        except ValueError:
            return None
    if not isinstance(value, date) or value != value:  # pandas' NaT is a date.
        return None
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    clock = datetime.combine(value.date(), value.time())
    return float((clock - EPOCH) // timedelta(microseconds=1)) / 86_400e6


def to_label(value: object) -> str:
    """Return a cell as a level. A whole number reads the same whether it is 4 or 4.0."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return composed(str(value).strip())


def missing_values(column: Column) -> tuple[float, ...]:
    """Return the numbers, or the days, that a column's own marks for a missing value stand for."""
    read = map(to_days if column.kind == "date" else to_number, column.reading.missing)
    return tuple(value for value in read if value is not None)


def nth_row(position: int) -> str:
    return f"row {position + 1}"


def durations_error(name: str) -> DataError:
    return DataError(f"Column {name!r} holds durations. Convert it to a number, such as days.")


@dataclass(frozen=True)
class Coded(Sequence[object]):
    """Values kept as the distinct ones, and each row's place among them or -1 for None."""

    distinct: list[object]
    places: Ints

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[object]:
        return map([*self.distinct, None].__getitem__, self.places.tolist())

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return list(Coded(self.distinct, self.places[row]))
        return None if self.places[row] < 0 else self.distinct[self.places[row]]


@dataclass(frozen=True)
class Cells:
    """A column's values: an array of numbers or dates, or else any objects.

    `categorical` is true if its source declared it a category. With `verbatim`, the source has
    its own way to mark a missing value, so that text such as NA is only text. `place` says where
    a user finds a row. `order` has an ordered category's levels.
    """

    name: str
    values: NDArray[Any] | Sequence[object]
    categorical: bool = False
    verbatim: bool = False
    place: Callable[[int], str] = nth_row
    order: tuple[object, ...] = ()

    @property
    def storage(self) -> str:
        """NumPy's letter for the kind of array: f for numbers, M for dates, O for the rest."""
        kind = self.values.dtype.kind if isinstance(self.values, np.ndarray) else "O"
        return "f" if kind in "iuf" else "M" if kind == "M" else "O"

    def distinct(self, levels: Container[str] = ()) -> tuple[list[object], Ints]:
        """Return the distinct values that are present, and each row's index among them or -1.

        Text among `levels` is present even if it is a usual mark for a missing value.
        """
        if isinstance(self.values, Coded):
            present, places = replace(self, values=self.values.distinct).distinct(levels)
            return present, np.append(places, -1).take(self.values.places)
        values = self._objects()
        try:
            index = dict.fromkeys(values, -1)
        except TypeError as error:
            raise CellTypeError(
                f"In column {self.name!r}, each argument must be a string, a date or a number "
                f"({error})."
            ) from None
        present = [
            value
            for value in index
            if not is_missing(value)
            or (isinstance(value, str) and (self.verbatim or value.strip() in levels))
        ]
        index.update(zip(present, range(len(present)), strict=True))
        return present, np.fromiter(map(index.__getitem__, values), np.intp, len(values))

    def coded(self) -> Cells:
        """Return the same cells, in a form whose distinct values need not be sought again."""
        return replace(self, values=Coded(*self.distinct())) if self.storage == "O" else self

    def part(self, rows: slice) -> Cells:
        """Return some rows of an array, next to each other in memory."""
        values = np.ascontiguousarray(self.values[rows])
        return replace(self, values=values, place=lambda row: self.place(rows.start + row))

    def numbers(self) -> Floats:
        return self.encode(Column(self.name))

    def days(self) -> Floats:
        return self.encode(Column(self.name, "date"))

    def encode(self, column: Column) -> Floats:
        """Return numbers, days since 1970, or places among the levels with -1 for an unseen one."""
        if column.kind == "category":
            return self._level_codes(column)
        if column.kind == "date" and self.storage == "M":
            moments = np.asarray(self.values, dtype="datetime64[us]")
            values = np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 86_400e6)
        elif column.kind == "date":
            values = self._converted(to_days, "a date written as 2024-12-31", column)
        elif self.storage == "f":
            values = np.asarray(self.values, dtype=float)
        else:
            values = self._converted(to_number, "a number", column)
        if marks := missing_values(column):
            values = np.where(np.isin(values, marks), np.nan, values)
        if np.isinf(values).any():
            place = self.place(int(np.isinf(values).argmax()))
            raise DataError(f"Column {self.name!r} holds infinity in {place}.")
        return values

    def _level_codes(self, column: Column) -> Floats:
        levels = Levels(column)

        def code(value: object) -> float:
            is_level = isinstance(value, str) and value in column.codes
            return levels.code(str(value) if is_level else to_label(value))

        return self._converted(code, "a level", column)

    def _objects(self) -> Sequence[object]:
        if not isinstance(self.values, np.ndarray):
            return self.values
        # tolist() would turn nanosecond dates and durations into plain integers.
        if self.values.dtype.kind == "m":
            raise durations_error(self.name)
        return (
            self.values.astype("datetime64[us]") if self.storage == "M" else self.values
        ).tolist()

    def _converted(
        self, convert: Callable[[object], float | None], expected: str, column: Column
    ) -> Floats:
        present, index = self.distinct(column.codes)
        marks = column.reading.missing
        converted = [math.nan if marks and to_label(v) in marks else convert(v) for v in present]
        if None in converted:
            position = converted.index(None)
            raise DataError(
                f"Column {self.name!r} holds {present[position]!r} in "
                f"{self.place(int((index == position).argmax()))}, where {expected} is needed."
            )
        return np.array([*converted, math.nan], dtype=float)[index]
