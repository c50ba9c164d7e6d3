"""Finding the row of names, below any title and above any row of units."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from piecefit.errors import DataError
from piecefit.model.cells import is_missing, to_label, to_number
from piecefit.tables.datings import dating
from piecefit.tables.grid import Grid, Row
from piecefit.tables.marks import holds_nothing, is_blank, is_dash, is_error
from piecefit.tables.numerals import clock_hours, numeral
from piecefit.tables.options import ReadOptions
from piecefit.tables.sources import note
from piecefit.tables.units import is_unit

_MOST_ROWS_SEARCHED, _MOST_CELLS_SEARCHED = 400, 40_000
_ROWS_IN_A_RUN = 3
_ROWS_TO_RULE_OUT_CHANCE = 5
_COMMENT = re.compile(r"[#%]+(?: |$)|#[^#]*:|//|```|.*: *$")


@dataclass(frozen=True)
class Header:
    """The row of names, or None if there is none, and the first row that may hold data."""

    row: int | None
    data_from: int


def find_header(grid: Grid, options: ReadOptions) -> Header:
    filled = np.flatnonzero(~grid.is_blank)
    if not len(filled):
        raise DataError("It is empty.")
    first, last = options.data_rows or (None, None)
    if options.header == 0:
        return Header(None, (first or int(filled[0]) + 1) - 1)
    if options.header is not None:
        if options.header - 1 not in filled:
            raise DataError(f"{options.spelled('header', options.header)} names an empty row.")
        if first:
            return Header(options.header - 1, first - 1)
        filled = filled[filled >= options.header - 1]
    n_rows = min(_MOST_ROWS_SEARCHED, max(20, _MOST_CELLS_SEARCHED // grid.width))
    numbers = filled[filled < (last or len(grid.is_blank))][:n_rows]
    if not len(numbers):
        raise DataError(f"{options.spelled('data_rows', options.data_rows)} names only empty rows.")
    head = _Head(numbers.tolist(), grid.rows(numbers), options)
    start = head.start_of_data() if first is None else int((numbers < first - 1).sum())
    names = 0 if options.header else head.row_of_names(start)
    if names is None:
        note(
            f"Row {head.numbers[start] + 1} holds data, so the columns are named x1, x2 and so on. "
            f"If it holds their names, add {options.spelled('header', head.numbers[start] + 1)}."
        )
        return Header(None, head.numbers[start])
    if names:
        note(
            f"The names are in row {head.numbers[names] + 1}, so what stands above it is left out. "
            f"{options.spelled('header')} chooses another row."
        )
    return Header(head.numbers[names], first - 1 if first else head.past_units(names, start))


def is_value(cell: object) -> bool:
    """Whether a cell is a number, a date or a time. 1st and 2b may well be names."""
    if read := numeral(cell):
        return not read.unit[:1].isalpha() or read.is_money or " " in str(cell).strip()
    return bool(dating(cell)) or clock_hours(cell) is not None


class _Head:
    """The first rows that are not blank. The lower half of them shows what the data look like."""

    def __init__(self, numbers: list[int], rows: list[Row], options: ReadOptions) -> None:
        self.numbers, self._rows, self._options = numbers, rows, options
        self._values = np.array([[is_value(cell) for cell in row] for row in rows])
        self._blank = np.array([[is_blank(cell) for cell in row] for row in rows])
        marks = {mark.strip() for mark in options.missing}
        nothing = [[holds_nothing(c) or to_label(c) in marks for c in row] for row in rows]
        self._words = ~self._values & ~np.array(nothing)
        body = slice(len(rows) // 2, None)
        n_values, n_words = self._values[body].sum(0), self._words[body].sum(0)
        self._measured = (n_values > 0) & (n_values >= n_words)
        self._used = 2 * (~self._blank[body]).sum(0) >= len(rows[body])

    def start_of_data(self) -> int:
        """Return where the first run of rows with values begins, or the end if there is none."""
        n_values = self._values[:, self._measured].sum(1)
        n_words = self._words[:, self._measured].sum(1)
        is_data = (n_values > 0) & (n_values >= n_words)
        is_heading = (n_words > n_values) & (self._words[:, self._used].all(1))
        for start in np.flatnonzero(is_data).tolist():
            if self._is_comment(start):
                continue
            # Details such as "Rows,40" come before the names, so a row of words ends a false run.
            below = np.flatnonzero(is_heading[start : start + _ROWS_IN_A_RUN + 1]) + start
            later = [i for i in np.flatnonzero(is_heading).tolist() if i > start]
            after_gap = [i for i in later if self._follows_gap(i) and i <= len(self._rows) // 2]
            is_headed = bool(is_heading[:start].any()) and not self._follows_gap(start)
            if (is_headed and not after_gap) or not (after_gap or len(below)):
                return start
        return int(is_data.argmax()) if is_data.any() else len(self._rows)

    def row_of_names(self, start: int) -> int | None:
        """Return the row that names the columns, or None if the data stand alone."""
        if start == len(self._rows):
            return next((i for i in range(start) if self._is_full(i)), 0)
        above = [i for i in range(start) if not self._is_comment(i) or self._is_commented_names(i)]
        full = [i for i in above if self._is_full(i) and not self._is_level_row(i, start)]
        if not full:
            if self._words[start, self._measured].any() and self._is_full(start):
                return start  # Some names are numbers, such as wavelengths.
            if not above:
                return start if self._has_numbered_names(start) else None
            return max(reversed(above), key=lambda i: (~self._blank[i]).sum())
        while len(full) > 1 and self._are_units(full[-1]):
            full.pop()
        rivals = [i for i in full[:-1] if self._may_name(i) and self._are_adjacent(i, full[-1])]
        if rivals and self._may_name(full[-1]):
            one, other = (self.numbers[i] + 1 for i in (rivals[-1], full[-1]))
            raise DataError(
                f"Row {one} and row {other} both look like names: {self._quoted(rivals[-1])} and "
                f"{self._quoted(full[-1])}. Choose with {self._options.spelled('header', one)} or "
                f"{self._options.spelled('header', other)}."
            )
        return rivals[-1] if rivals else full[-1]

    def past_units(self, names: int, start: int) -> int:
        """Return the number of the first row below the names that does not describe them."""
        last = names
        while last + 1 < start < len(self._rows) and self._describes_columns(last + 1, start):
            last += 1
            number = self.numbers[last] + 1
            note(
                f"Row {number} is left out as units or remarks: {self._quoted(last)}. If it is "
                f"data, add {self._options.spelled('data_rows', (number, None))}."
            )
        return self.numbers[last] + 1

    def _texts(self, i: int) -> list[str]:
        return [to_label(cell) for cell in self._rows[i] if not is_blank(cell)]

    def _quoted(self, i: int) -> str:
        texts = self._texts(i)
        return repr(", ".join(text[:30] for text in texts[:4]) + ", ..." * (len(texts) > 4))

    def _is_comment(self, i: int) -> bool:
        return not self._values[i].all() and bool(_COMMENT.match(self._texts(i)[0])) and (
            not self._is_full(i) or not self._values[i, 1:].any() or self._texts(i)[0][-1] == ":"
        )  # fmt: skip

    def _is_commented_names(self, i: int) -> bool:
        """NumPy puts # before the names, and a column may be called # or % sold."""
        return self._is_full(i) and ":" not in self._texts(i)[0] and self._used.sum() > 1

    def _is_full(self, i: int) -> bool:
        """Whether a row has a cell above each column in use, but perhaps that of row labels."""
        needed = np.flatnonzero(self._used)
        needed = needed[1:] if len(needed) > 2 and needed[0] == 0 else needed
        return not self._blank[i, needed].any()

    def _may_name(self, i: int) -> bool:
        texts = self._texts(i)
        return len(set(texts)) == len(texts) and not self._values[i].any() and (
            not self._is_comment(i)
        )  # fmt: skip

    def _follows_gap(self, i: int) -> bool:
        return i > 0 and self.numbers[i] - self.numbers[i - 1] > 1

    def _are_adjacent(self, upper: int, lower: int) -> bool:
        return self.numbers[lower] - self.numbers[upper] == lower - upper

    def _are_units(self, i: int) -> bool:
        cells = [cell for cell, m in zip(self._rows[i], self._measured, strict=True) if m]
        return all(is_blank(cell) or is_unit(to_label(cell)) for cell in cells)

    def _is_level_row(self, i: int, start: int) -> bool:
        """Whether a row is data whose numbers are missing or mistyped."""
        row = self._rows[i]
        cells = [c for c, m in zip(row, self._measured, strict=True) if m and not is_blank(c)]
        if cells and all(is_missing(cell) or is_error(cell) for cell in cells):
            return i > 0
        levels = np.flatnonzero(~self._measured & self._words[i]).tolist()
        return i > 0 and any(row[p] == other[p] for p in levels for other in self._rows[start:])

    def _describes_columns(self, i: int, start: int) -> bool:
        if self._is_level_row(i, start):
            return False
        cells = [c for c, m in zip(self._rows[i], self._measured, strict=True) if m]
        texts = [to_label(cell) for cell in cells if not is_blank(cell)]
        if not texts or (all(map(holds_nothing, texts)) and not all(map(is_dash, texts))):
            return self._is_comment(i)
        if all(map(is_unit, texts)):
            return not (all(map(is_dash, texts)) and self._words[i].any())
        has_digits = any(re.search("[0-9]", text) for text in texts if not is_unit(text))
        return not has_digits and (len(texts) > 1 or bool(self._options.header))

    def _has_numbered_names(self, start: int) -> bool:
        """Accept the names that pandas makes up, and refuse numbers that may be years."""
        cells = [c for c, m in zip(self._rows[start], self._measured, strict=True) if m]
        numbers = [number for cell in cells if (number := to_number(cell)) is not None]
        if len(numbers) > 1 and numbers == list(range(len(numbers))) and len(cells) == len(numbers):
            return True
        steps = [later - earlier for earlier, later in pairwise(numbers)]
        is_rising = len(numbers) == len(cells) and len(steps) > 0 and min(steps) > 0
        is_even = len(steps) > 1 and len(set(steps)) == 1
        if is_rising and (is_even or self._stands_apart(start)):
            row = self.numbers[start] + 1
            raise DataError(
                f"Row {row} may hold names or data: {self._quoted(start)}. Add "
                f"{self._options.spelled('header', row)} if names, or "
                f"{self._options.spelled('header', 0)} if data."
            )
        return False

    def _stands_apart(self, start: int) -> bool:
        """Whether each number in a row lies far outside the range of those below it."""
        if len(self._rows) - start <= _ROWS_TO_RULE_OUT_CHANCE:
            return False
        columns = [_numbers(self._rows[start:], p) for p in np.flatnonzero(self._measured).tolist()]
        return all(
            len(below) > 0 and abs(top - np.median(below)) > 1.5 * np.ptp(below)
            for top, *below in columns
        )


def _numbers(rows: Sequence[Row], position: int) -> list[float]:
    return [number for row in rows if (number := to_number(row[position])) is not None]
