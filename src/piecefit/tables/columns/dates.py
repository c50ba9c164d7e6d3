"""Reading dates as people write them: 31/01/2024 and 5-Jan-24 and March 2024.

A cell is parsed under every order of day and month. Its column then settles the order, which is
never guessed.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.model.inputs.cells import EPOCH, to_days, to_number
from piecefit.model.inputs.names import plain_forms
from piecefit.model.schema import Column, Reading
from piecefit.model.wording.spelling import value_of
from piecefit.tables.columns.column import Distinct, is_error, is_gap, words_in
from piecefit.tables.columns.numbers import clock_hours

ORDERS = ("dmy", "mdy", "ymd")

_MONTHS = (
    "january", "february", "march", "april", "may", "june", "july", "august", "september",
    "october", "november", "december",
)  # fmt: skip
_FIELD = r"([0-9]{1,4}|[^\W\d_]{3,10})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/.,\u5e74\u6708] ?|\., | )"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,]* )?"
    rf"{_FIELD}{_GAP}{_FIELD}{_GAP}{_FIELD}[.\u65e5]?"
    r"(?:(?:,? +|t)([0-9:.]+(?: ?[ap]m)?) ?(?:z|utc|gmt|[-+][0-9:]{2,5})?)?"
)
_PACKED = re.compile(r"([0-9]{1,2})([a-z]{3})([0-9]{4})()")  # SAS and Stata write 05jan2024.
# Dec 2024 and Excel's Dec-24, then 2024-12, then 12/2024.
_MONTH = re.compile(
    r"([a-z]{3,9})\.?[-/ ]([0-9]{4}|(?<=-)[0-9]{2})"
    r"|([12][0-9]{3})[-/](0[1-9]|1[0-2])"
    r"|(0[1-9]|1[0-2])/((?:19|20)[0-9]{2})"
)
_STAMP = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(\d\d)?(\d\d)?(\d\d)?\.0")
# As in POSIX, a two-digit year from 69 lies in the 1900s.
_CENTURY_PIVOT = 69
# Spreadsheets count days from here. The range is that of the years 1927 to 2099.
_SERIAL_ORIGIN = (date(1899, 12, 30) - EPOCH.date()).days
_SERIALS = (10_000, 73_050)


@dataclass(frozen=True, slots=True)
class ParsedDate:
    """A cell's days since 1970 under each order of day, month and year that makes sense of it.

    A cell that only looks like a date, such as 31/02/2024, has none.
    """

    days: dict[str, float]
    needs_order: bool = False
    has_short_year: bool = False


def parse_date(cell: object) -> ParsedDate | None:
    """Read a cell as a date in any usual spelling, if it looks like one."""
    if (days := to_days(cell)) is not None:
        return _certain(days)
    if not isinstance(cell, str):
        return None
    text = plain_forms(cell).lower()
    if month := _MONTH.fullmatch(text):
        year = month[2] or month[3] or month[6]
        if (days := _days(year, month[1] or month[4] or month[5], "1")) is None:
            return None
        return ParsedDate(dict.fromkeys(ORDERS, days), has_short_year=len(year) == 2)
    if not (parts := _DATE.fullmatch(text) or _PACKED.fullmatch(text)):
        return None
    fields = parts.group(1, 2, 3)
    readings = {order: [fields[order.index(part)] for part in "ymd"] for order in _orders(fields)}
    if not readings:
        return None
    hours = clock_hours(parts[4]) if parts[4] else 0.0
    found = {order: _days(*reading) for order, reading in readings.items()}
    if hours is None or hours > 24:
        return ParsedDate({})
    valid = {order: days + hours / 24 for order, days in found.items() if days is not None}
    is_short = all(len(field) != 4 or not field.isdigit() for field in fields)
    if len(readings) == 1 and valid:
        return ParsedDate(dict.fromkeys(ORDERS, *valid.values()), has_short_year=is_short)
    return ParsedDate(valid, needs_order=True, has_short_year=is_short)


def numbered_day(number: float) -> float | None:
    """Read a serial number, or one such as 20241231 or 2024123107, as days since 1970."""
    if _SERIALS[0] <= number <= _SERIALS[1]:
        return round((number + _SERIAL_ORIGIN) * 86_400) / 86_400
    if not (number < 1e14 and (stamp := _STAMP.fullmatch(f"{number:.1f}")) and number.is_integer()):
        return None
    days, hours = _days(*stamp.groups()[:3]), clock_hours(":".join(stamp.groups("00")[3:]))
    return None if days is None or hours is None or hours > 24 else days + hours / 24


def _certain(days: float) -> ParsedDate:
    return ParsedDate(dict.fromkeys(ORDERS, days))


def _orders(fields: tuple[str, ...]) -> list[str]:
    """Return the orders that suit the fields' lengths, whatever their values."""
    shape = "".join(str(len(field)) if field.isdigit() else "w" for field in fields)
    if "w" in shape and "4" not in shape and _month(fields[shape.index("w")]) is None:
        return []
    patterns = {"dmy": "[12][12w][24]", "mdy": "[12w][12][24]", "ymd": "4[12w][12]|222"}
    return [order for order, pattern in patterns.items() if re.fullmatch(pattern, shape)]


def _month(field: str) -> int | None:
    if field.isdigit():
        return int(field)
    return next((n for n, name in enumerate(_MONTHS, start=1) if name.startswith(field)), None)


def _days(year: str, month: str, day: str) -> float | None:
    century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_PIVOT else 2000
    with suppress(ValueError):
        return float((date(century + int(year), _month(month) or 0, int(day)) - EPOCH.date()).days)
    return None


_DATE_WORDS = {"date", "datetime", "datum", "fecha", "timestamp"}
# The serial numbers of the years 2000 to 2035.
_LIKELY_SERIALS = (36_526, 49_674)
_ROWS_TO_RULE_OUT_CHANCE = 5


def read_dates(whole: Distinct, is_guess: bool) -> tuple[Floats, Reading]:
    column = whole.without(lambda value: is_error(value) or is_gap(value))
    read = [parse_date(value) or _numbered(value) for value in column.values]
    dates = [each for each in read if each and each.days]
    if len(dates) < len(read):
        position = next(i for i, each in enumerate(read) if not (each and each.days))
        raise column.stray_error(
            position, "a date such as 2024-12-31 or 2024-12-31 08:30", is_guess
        )
    order: Any = column.options.date_order or _order(column, dates, is_guess)
    for position, each in enumerate(dates):
        if order not in each.days:
            raise column.stray_error(position, f"a date in the order {order}", is_guess)
    _check_half_converted(column, dates)
    days = [each.days[order] for each in dates]
    for position, each in enumerate(dates):
        is_number = to_number(column.values[position]) is not None
        if is_number or each.has_short_year or (each.needs_order and not column.options.date_order):
            override = column.options.spelled("numeric", column.name)
            column.note(
                f"is read as dates: {column.cell(position)} is {_spelled(days[position])}."
                + (f" {override} keeps the numbers." if is_number and is_guess else "")
            )
            break
    needs_order = any(each.needs_order for each in dates)
    return column.spread(days), Reading(date_order=order if needs_order else None)


def are_numbered_days(name: str, numbers: Floats) -> bool:
    """Whether numbers are dates, going by the column's name or by a form such as 20241231."""
    known = numbers[~np.isnan(numbers)]
    if not len(known) or None in (numbered_day(known.min()), numbered_day(known.max())):
        return False
    is_named = bool(_DATE_WORDS.intersection(words_in(name)))
    if not is_named and known.min() < 1900_00_00:
        return False
    distinct = np.unique(known).tolist()
    return (is_named or len(distinct) >= _ROWS_TO_RULE_OUT_CHANCE) and all(
        numbered_day(number) is not None for number in distinct
    )


def may_be_serials(numbers: Floats) -> bool:
    known = numbers[~np.isnan(numbers)]
    low, high = _LIKELY_SERIALS
    return len(known) >= _ROWS_TO_RULE_OUT_CHANCE and bool(low <= known.min() < known.max() <= high)


def _numbered(value: object) -> ParsedDate | None:
    days = None if (number := to_number(value)) is None else numbered_day(number)
    return None if days is None else ParsedDate(dict.fromkeys(ORDERS, days))


def _spelled(days: float) -> str:
    return value_of(Column("", "date"), days)


def _order(column: Distinct, dates: Sequence[ParsedDate], is_guess: bool) -> str:
    orders, deciding = list(ORDERS), 0
    for position, each in enumerate(dates):
        if not (left := [order for order in orders if order in each.days]):
            raise DataError(
                f"Column {column.name!r} orders day and month in two ways: it holds "
                f"{column.cell(deciding)} and {column.cell(position)}. Write every date in one way."
            )
        if left != orders:
            orders, deciding = left, position
    if (known := column.known.reading.date_order) in orders:
        return str(known)
    for position, each in enumerate(dates):
        if len({each.days[order] for order in orders}) > 1:
            choices = " or ".join(
                f"{column.options.spelled('date_order', order)} ({_spelled(each.days[order])})"
                for order in orders
            )
            row = "row read so far" if column.options.in_blocks else "row"
            raise DataError(
                f"Column {column.name!r} holds {column.cell(position)}, and no {row} settles which "
                f"is the day. Choose {choices}.{f' {column.or_category()}' if is_guess else ''}"
            )
    return orders[0]


def _check_half_converted(column: Distinct, dates: Sequence[ParsedDate]) -> None:
    """A spreadsheet that expects month first swaps 01/02/2024, and leaves 13/02/2024 as text."""
    texts = [position for position, each in enumerate(dates) if each.needs_order]
    converted = [
        position
        for position, value in enumerate(column.values)
        if not isinstance(value, str) or re.match("[0-9]{4}-", value)
    ]
    if not texts or len(converted) < 2 or any(len(dates[i].days) > 1 for i in texts):
        return
    if all(int(_spelled(dates[i].days["dmy"])[8:10]) <= 12 for i in converted):
        raise DataError(
            f"Column {column.name!r} holds text such as {column.cell(texts[0])} beside dates such "
            f"as {column.cell(converted[0])}, all in the first 12 days of a month. A spreadsheet "
            "has probably swapped their day and month. Import the original again with the right "
            "order."
        )
