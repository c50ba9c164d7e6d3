"""Telling rows of data from the blank rows, totals, notes and repeated names among them."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.errors import DataError
from piecefit.model.cells import to_label
from piecefit.model.spelling import count
from piecefit.tables.grid import Grid, Row
from piecefit.tables.header import Header, is_value
from piecefit.tables.marks import holds_nothing, is_blank
from piecefit.tables.numerals import numeral
from piecefit.tables.options import ReadOptions
from piecefit.tables.sources import note

_WORD = (
    "(?:grand |sub-? ?)?(?:totals?|totale|totaal|sum|summe|gesamt|average|avg|mean|\u5408\u8ba1)"
)
_TOTAL = rf"{_WORD}[:.]?|(?:sub)?total[: ].*|.* (?:sub)?total"
_STATISTIC = re.compile(
    rf"{_TOTAL}|(?:min|max|minimum|maximum|median|count|n|sd|sem|st(?:d|dev)|std\.? dev\.?):?", re.I
)
_NOTE = re.compile(r"[#*]+ |\*\w|```|(?:sources?|notes?)\b|\(?\d+ rows?\b|\u00a9", re.IGNORECASE)
_LABEL_COLUMNS, _MOST_FOOTER_ROWS, _MOST_SUBTOTALS = 3, 40, 2000
_ROWS_TO_RULE_OUT_CHANCE = 5


class Body:
    """`rows` are those that hold data. `positions` are the table's columns."""

    def __init__(
        self, grid: Grid, header: Header, positions: Sequence[int], options: ReadOptions
    ) -> None:
        self._grid, self._positions, self._options = grid, positions, options
        self._numbers: Callable[[int], Floats] = cache(self._read_numbers)
        last = (options.data_rows or (None, None))[1]
        if last is not None and last > len(grid.is_blank):
            raise DataError(
                f"It has {count(len(grid.is_blank), 'row')}, too few for "
                f"{options.spelled('data_rows', options.data_rows)}."
            )
        self.rows: Ints = np.arange(header.data_from, last or len(grid.is_blank))
        self._drop_blank_rows(keep_empty=last is not None)
        if last is None:
            self._drop_notes()
            if header.row is not None:
                self._drop_repeated_names(header.row)
            n_rows = len(self.rows)
            self._drop_summaries()
            self._drop_subtotals(are_expected=len(self.rows) < n_rows)

    def _drop(self, rows: Ints, what: str, advice: bool = True) -> None:
        if not len(rows):
            return
        span = int(self.rows[0]) + 1, int(self.rows[-1]) + 1
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        override = f" {self._options.spelled('data_rows', span)} keeps every row."
        note(f"Left out row {rows[0] + 1}{more} as {what}.{override if advice else ''}")
        self.rows = np.setdiff1d(self.rows, rows, assume_unique=True)

    def _drop_blank_rows(self, keep_empty: bool) -> None:
        """In a lone column, a blank line between values is a missing value."""
        grid, is_line = self._grid, self._grid.n_cells[self.rows] > 0
        if len(self._positions) == 1:
            is_end = is_line if grid.separator and grid.width == 1 else ~grid.is_blank[self.rows]
            self.rows = self.rows[: len(self.rows) - int(is_end[::-1].argmax())][: len(is_end)]
            self.rows = self.rows if is_end.any() else self.rows[:0]
            return
        self.rows = self.rows[is_line]
        if not keep_empty and not (is_blank := grid.is_blank[self.rows]).all():
            self.rows = self.rows[: len(self.rows) - int(is_blank[::-1].argmin())]
            self._drop(self.rows[grid.is_blank[self.rows]], "empty")
        elif not keep_empty:
            self.rows = self.rows[:0]

    def _tail(self) -> list[tuple[int, Row]]:
        """Return the last rows, from the bottom up, but never the first of all."""
        numbers = self.rows[1:][-_MOST_FOOTER_ROWS:]
        return list(zip(numbers.tolist(), self._grid.rows(numbers), strict=True))[::-1]

    def _drop_notes(self) -> None:
        """Notes are lone texts at the end, from one that stands apart or that says what it is."""
        first = None
        for number, row in self._tail():
            cells = [(p, cell) for p, cell in enumerate(row) if not is_blank(cell)]
            is_marked = bool(cells) and bool(_NOTE.match(to_label(cells[0][1])))
            if any(is_value(cell) for _, cell in cells) and not (is_marked and len(cells) == 1):
                break
            if is_marked and (len(self._positions) > 1 or self._is_measured(cells[0][0])):
                if len(cells) < len(self._positions) or self._is_measured(cells[0][0]):
                    first = number
            elif len(cells) != 1 or holds_nothing(cells[0][1]) or len(self._positions) == 1:
                break
            elif self._grid.is_blank[number - 1] and len(to_label(cells[0][1]).split()) > 1:
                first = number
        if first is not None:
            self._drop(self.rows[self.rows >= first], "notes below the table")

    def _drop_repeated_names(self, header_row: int) -> None:
        """Files that were joined end to end repeat their names."""
        (names,) = self._grid.rows(np.array([header_row]))
        position = self._positions[0]
        label = to_label(names[position])
        pattern = "\ufeff?" + re.sub(r"([\\.+*?()|\[\]{}^$])", r"\\\1", label)
        rows = np.intersect1d(self._grid.rows_matching(position, pattern), self.rows)
        rows = rows[:_MOST_SUBTOTALS]
        if not all(is_value(names[p]) for p in self._positions):
            wanted = [to_label(names[p]) for p in self._positions[1:]]
            found = self._grid.rows(rows)
            same = [[to_label(row[p]) for p in self._positions[1:]] == wanted for row in found]
            if wanted or (len(rows) and self._is_measured(position)):
                self._drop(rows[np.array(same, dtype=bool)], "a repeat of the names", advice=False)

    def _drop_summaries(self) -> None:
        """Drop the totals and statistics at the end, and refuse a row that only may be one."""
        labelled: list[tuple[int, Row, int]] = []
        for number, row in self._tail():
            labels = [p for p in self._positions if _STATISTIC.fullmatch(to_label(row[p]))]
            if not labels or self._is_level(labels[0], row[labels[0]], number):
                break
            labelled.append((number, row, labels[0]))
        if not labelled:
            for number, row in self._tail()[:1]:
                has_gap = any(is_blank(row[p]) for p in self._positions)
                above = self.rows[:-1]
                if self._sums_up(row, above, means=False, least_rows=_ROWS_TO_RULE_OUT_CHANCE):
                    if not has_gap and sum(bool(numeral(row[p])) for p in self._positions) < 2:
                        raise self._doubt(number, "equals the sum of the rows above it")
                    self._drop(self.rows[-1:], "the sum of the others")
            return
        above = self.rows[: -len(labelled)]
        above = np.setdiff1d(above, np.concatenate([above[:0], *self._labelled_totals().values()]))
        for _, row, position in labelled:
            if self._is_measured(position) or self._sums_up(row, above, means=True):
                self._drop(self.rows[-len(labelled) :], "a summary of the others")
                return
        for number, row, position in labelled:
            if re.fullmatch(_TOTAL, to_label(row[position]), re.I) and any(map(is_value, row)):
                raise self._doubt(number, f"is labelled {to_label(row[position])!r}")

    def _drop_subtotals(self, are_expected: bool) -> None:
        """Drop the rows called totals, if each is the sum of those since the last."""
        for position, rows in self._labelled_totals().items():
            cells = self._grid.rows(rows)
            blocks = np.split(self.rows, np.searchsorted(self.rows, rows))[:-1]
            blocks = [np.setdiff1d(block, rows) for block in blocks]
            # One row is its own sum, so only longer blocks are evidence.
            n_summed = sum(len(block) for block in blocks if len(block) > 1)
            add_up = (are_expected or n_summed >= _ROWS_TO_RULE_OUT_CHANCE - 1) and all(
                self._sums_up(row, block, means=True, least_rows=1)
                for row, block in zip(cells, blocks, strict=True)
            )
            if add_up or self._is_measured(position):
                self._drop(rows, "subtotals")
                return

    def _labelled_totals(self) -> dict[int, Ints]:
        found = {
            position: np.intersect1d(self._grid.rows_matching(position, _TOTAL), self.rows)
            for position in self._positions[:_LABEL_COLUMNS]
        }
        return {p: rows for p, rows in found.items() if 0 < len(rows) <= _MOST_SUBTOTALS}

    def _doubt(self, number: int, reason: str) -> DataError:
        first, last = int(self.rows[0]) + 1, int(self.rows[-1]) + 1
        before = int(self.rows[self.rows < number][-1]) + 1
        return DataError(
            f"Row {number + 1} {reason}, so it may be a summary. Leave it out with "
            f"{self._options.spelled('data_rows', (first, before))}, or keep it with "
            f"{self._options.spelled('data_rows', (first, last))}."
        )

    def _is_level(self, position: int, label: object, number: int) -> bool:
        """Whether rows above share a label, like a brand called Total, and are no subtotals."""
        above = self.rows[self.rows < number]
        return bool((self._grid.column(position, above) == label).any()) and not self._is_measured(
            position
        )

    def _is_measured(self, position: int) -> bool:
        """Whether a column holds numbers or dates, so that a word in it cannot be data."""
        cells = [row[position] for row in self._grid.rows(self.rows[:50])]
        n_values = sum(map(is_value, cells))
        return n_values > sum(not holds_nothing(cell) for cell in cells) - n_values

    def _read_numbers(self, position: int) -> Floats:
        """Return a whole column under each decimal mark, with NaN for what is no number."""
        numbers = np.full((2, len(self._grid.is_blank)), np.nan)
        if (plain := self._grid.plain_numbers(position, self.rows[:-1])) is not None:
            numbers[:, self.rows[:-1]] = plain
            return numbers
        rows_with = defaultdict(list)
        for number, cell in zip(self.rows, self._grid.column(position, self.rows), strict=True):
            rows_with[cell].append(number)
        for cell, rows in rows_with.items():
            if read := numeral(cell):
                numbers[:, rows] = [[read.values.get(mark, np.nan)] for mark in ".,"]
        return numbers

    def _sums_up(self, row: Row, above: Ints, *, means: bool, least_rows: int = 2) -> bool:
        """Whether each number in a row is the sum, or with `means` the mean, of those above."""
        totals = [(p, read) for p in self._positions if (read := numeral(row[p]))]
        for position, read in totals:
            decimals = re.search(r"[.,]([0-9]+)[^0-9]*$", to_label(row[position]))
            rounding = 0.5 * 10.0 ** -len(decimals[1]) if decimals else 0.0
            if not any(
                _is_summary(total, values[above], rounding, means, least_rows)
                for mark, values in zip(".,", self._numbers(position), strict=True)
                if (total := read.values.get(mark)) is not None
            ):
                return False
        return any(any(read.values.values()) for _, read in totals)


def _is_summary(total: float, values: Floats, rounding: float, means: bool, least: int) -> bool:
    known = values[np.isfinite(values)].tolist()
    if total == 0 and not any(known):
        return True
    if sum(value != 0 for value in known) < least:
        return False
    summaries = [sum(known), sum(known) / len(known)] if means else [sum(known)]
    return any(math.isclose(total, each, rel_tol=1e-6, abs_tol=rounding) for each in summaries)
