"""Whether a row's numbers are the sums, or other statistics, of other rows."""

import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, TypeAlias

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.model.cells import Cells, to_label
from piecefit.tables.grid import Grid, Row
from piecefit.tables.numerals import Numeral, numeral

# What a row may be: the exact sum, a rounded sum or mean, or any usual statistic.
Claim: TypeAlias = Literal["sum", "total", "statistic"]


class Summaries:
    """`rows` are all those that may be summed."""

    def __init__(self, grid: Grid, positions: Sequence[int], rows: Ints) -> None:
        self._grid, self._positions, self._rows = grid, positions, rows
        self._numbers: Callable[[int], Floats] = cache(self._read_numbers)

    def holds(self, claim: Claim, row: Row, of: Ints, least_rows: int = 2) -> bool:
        """A sum must hold in every column. Beside a label half will do, as some hold ratios."""
        cells = [(p, read) for p in self._positions if (read := numeral(row[p]))]
        cells = [(p, read) for p, read in cells if claim == "sum" or any(read.values.values())]
        failures_left = 0 if claim == "sum" else len(cells) // 2
        for position, read in cells:
            if not self._matches(claim, read, _rounding(row[position]), position, of, least_rows):
                failures_left -= 1
                if failures_left < 0:
                    return False
        return any(any(read.values.values()) for _, read in cells)

    def _matches(
        self, claim: Claim, read: Numeral, rounding: float, position: int, of: Ints, least: int
    ) -> bool:
        if claim == "sum" and rounding >= 0.5:
            rounding = 0.0
        return any(
            _is_summary(claim, read.values[mark], values[of], rounding, least)
            for mark, values in zip(".,", self._numbers(position), strict=True)
            if mark in read.values
        )

    def _read_numbers(self, position: int) -> Floats:
        """Return a whole column under each decimal mark, with NaN for what is no number."""
        numbers = np.full((2, len(self._grid.is_blank)), np.nan)
        # The last row is never summed, and is the likeliest to be spelled in its own way.
        if (plain := self._grid.plain_numbers(position, self._rows[:-1])) is not None:
            numbers[:, self._rows[:-1]] = plain
            rows = self._rows[-1:]
        else:
            rows = self._rows
        cells, index = Cells("", self._grid.column(position, rows)).distinct()
        read = [each.values if (each := numeral(cell)) else {} for cell in [*cells, None]]
        numbers[:, rows] = np.array([[r.get(mark, np.nan) for r in read] for mark in ".,"])[
            :, index
        ]
        return numbers


def _rounding(cell: object) -> float:
    decimals = re.search(r"[.,]([0-9]+)[^0-9]*$", to_label(cell))
    return 0.5 * 10.0 ** -len(decimals[1] if decimals else "") * (0.01 if "%" in str(cell) else 1)


@np.errstate(all="ignore")
def _is_summary(claim: Claim, total: float, values: Floats, rounding: float, least: int) -> bool:
    known = values[np.isfinite(values)]
    if total == 0 and not known.any():
        return True
    if np.count_nonzero(known) < least:
        return False
    # The rows may be rounded for show, while their total is not.
    slack = 0.0 if claim == "sum" or rounding >= 0.5 else rounding * math.sqrt(len(known))
    found = [(known.sum(), rounding + slack)]
    if claim != "sum":
        found.append((known.mean(), rounding))
    if claim == "statistic":
        others = known.min(), known.max(), np.median(known), known.std(ddof=1), len(known)
        found += [(each, rounding) for each in others]
    return any(math.isclose(total, each, rel_tol=1e-6, abs_tol=room) for each, room in found)
