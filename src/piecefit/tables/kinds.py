"""Whether a column holds numbers, dates or categories: one decision for frames and files."""

import re
from collections.abc import Callable, Sequence
from datetime import date

import numpy as np

from piecefit.arrays import Bools, Ints
from piecefit.errors import CellTypeError, DataError
from piecefit.model.cells import NUMBER_PATTERN, Cells, to_days, to_number
from piecefit.model.schema import Kind

# More distinct numbers than this are measurements, however many rows hold something else.
_FEW_LEVELS = 12

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_ANY_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?"
    r"(?:\d{1,2}([/.-]) ?\d{1,2}\1 ?(?:\d{4}|\d{2})|\d{4}([/.-])\d{1,2}\2\d{1,2}"
    rf"|\d{{1,2}}(?:st|nd|rd|th|\.)?[ /-]?{_MONTH}[ ,/-]*\d{{2,4}}"
    rf"|{_MONTH} \d{{1,2}}(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:,?[ T].*)?",
    re.IGNORECASE,
)
_SIGNS = r"[-+\u2212\u2013$\u20ac\u00a3\u00a5%()'\s]*"
_DRESSED_NUMBER = re.compile(
    rf"{_SIGNS}[.,]?\d+(?:[.,'\u2019_\s]\d+)*(?:[eE][-+\u2212]?\d+)?{_SIGNS}"
)
_NUMBER_WITH_UNIT = re.compile(rf"{NUMBER_PATTERN}\s?[^\d\s]{{1,8}}")
_SEPARATED_DIGITS = re.compile(r"\d[,'\u2019_\s]\d|\.\d+\.\d")


def kind_of(cells: Cells) -> Kind:
    """Decide a column's kind, and refuse one that would only be a category by accident."""
    if cells.categorical:
        return "category"
    if cells.storage != "O":
        return "number" if cells.storage == "f" else "date"
    present, index = cells.distinct()
    if not present:
        return "number"
    if all(isinstance(value, bool | np.bool_) for value in present):
        return "category"
    numbers = _where(present, lambda value: to_number(value) is not None)
    if numbers.all():
        return "category" if _are_codes(present) else "number"
    _check_types(cells.name, present, index)
    dates = _where(present, lambda value: to_days(value) is not None)
    if dates.all():
        return "date"

    counts = np.bincount(index[index >= 0])
    if _mostly(dates | _matching(present, _ANY_DATE), counts):
        raise DataError(
            f"Column {cells.name!r} looks like dates, but {_first(~dates, present, index)}. "
            f"Write every date as 2024-12-31, {_OR_CATEGORY}"
        )
    numeric = numbers | _matching(present, _DRESSED_NUMBER)
    if len(present) > _FEW_LEVELS:
        numeric |= _matching(present, _NUMBER_WITH_UNIT)
    if _mostly(numeric, counts):
        stray = int((~numbers).argmax())
        raise DataError(
            f"Column {cells.name!r} looks like numbers, but {_first(~numbers, present, index)}. "
            f"{_number_advice(str(present[stray]), numeric[stray])}, {_OR_CATEGORY}"
        )
    return "category"


_OR_CATEGORY = (
    "or drop the column, or declare it a category "
    "(--categorical on the command line, a Categorical dtype in a frame)."
)


def _where(values: Sequence[object], test: Callable[[object], object]) -> Bools:
    return np.fromiter((bool(test(value)) for value in values), bool, len(values))


def _matching(values: Sequence[object], pattern: re.Pattern[str]) -> Bools:
    return _where(values, lambda v: isinstance(v, str) and pattern.fullmatch(v.strip()))


def _are_codes(values: Sequence[object]) -> bool:
    """Whether all are digits and some have a leading zero, as postcodes do."""
    labels = [str(value).strip() for value in values]
    return all(map(str.isdigit, labels)) and any(s[0] == "0" and len(s) > 1 for s in labels)


def _mostly(chosen: Bools, counts: Ints) -> bool:
    """Whether the chosen distinct values fill most rows, or are most of many values."""
    if 2 * counts[chosen].sum() > counts.sum():
        return True
    return bool(chosen.sum() > max(_FEW_LEVELS, len(chosen) / 2))


def _check_types(name: str, present: Sequence[object], index: Ints) -> None:
    foreign = _where(
        present, lambda v: not isinstance(v, str | date | np.datetime64) and to_number(v) is None
    )
    if foreign.any():
        raise CellTypeError(
            f"In column {name!r}, each argument must be a string, a date or a number, but "
            f"{_first(foreign, present, index)}."
        )


def _first(chosen: Bools, present: Sequence[object], index: Ints) -> str:
    position = int(chosen.argmax())
    return f"row {int((index == position).argmax()) + 1} holds {present[position]!r}"


def _number_advice(text: str, is_numeric: bool) -> str:
    if not is_numeric:
        return "Correct that cell or leave it empty"
    if _SEPARATED_DIGITS.search(text):
        return "Write numbers as 1234.5, with a decimal point and no thousands separator"
    return "Write numbers as -1234.5, with a plain minus sign and no unit or symbol"
