"""Every column as small whole numbers, so that a search for splits only adds up rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.compiled import helper, kernel
from piecefit.fitting.training import TrainingSet
from piecefit.model.schema import Column
from piecefit.threads import in_threads

# From a column's present values, and their rows' numbers, to the value that opens each bin.
Cutter: TypeAlias = Callable[[Floats, Ints], Floats]

_QUANTILE_ROWS = 50_000


def spaced(index: Ints, limit: int = 4000) -> Ints:
    """Thin rows evenly. A training set is sorted by its target, so this stratifies them."""
    return index[:: -(-len(index) // limit) or 1]


def quantiles(n_bins: int) -> Cutter:
    def cut(values: Floats, _: Ints) -> Floats:
        ordered = np.sort(values[spaced(np.arange(len(values)), _QUANTILE_ROWS)])
        # Thinning may have missed some of a few values.
        is_few = len(ordered) < len(values) and np.count_nonzero(np.diff(ordered)) < n_bins
        return quantile_openers(np.sort(values) if is_few else ordered, n_bins)

    return cut


def quantile_openers(ordered: Floats, n_bins: int) -> Floats:
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(distinct) <= n_bins:
        return distinct
    openers = ordered[np.arange(n_bins) * len(ordered) // n_bins]
    # A value that fills several quantiles gets a bin to itself.
    heavy = openers[1:][openers[1:] == openers[:-1]]
    after = np.searchsorted(distinct, heavy, side="right").clip(max=len(distinct) - 1)
    return np.union1d(openers, distinct[after])


def every_value(values: Floats, _: Ints) -> Floats:
    return np.unique(values)


@dataclass(frozen=True)
class Bins:
    """Row i is in bin `offsets[j] + codes[i, j]` of column j, whose first bin holds its gaps.

    `lows` and `highs` are the least and greatest value in each bin. A level has its own bin.
    """

    columns: tuple[Column, ...]
    codes: NDArray[Any]
    offsets: Ints
    lows: Floats
    highs: Floats

    @classmethod
    def of(cls, training: TrainingSet, cutter: Cutter, names: list[str] | None = None) -> Bins:
        schema = training.schema
        columns = schema.columns if names is None else tuple(schema[name] for name in names)

        def encoded(column: Column) -> tuple[NDArray[Any], Floats, Floats]:
            values = training.rows[column.name]
            if column.kind == "category":
                openers = np.arange(len(column.levels), dtype=float)
            elif (missing := np.isnan(values)).any():
                present = np.flatnonzero(~missing)
                openers = cutter(values[present], present) if len(present) else np.zeros(0)
            else:
                openers = cutter(values, np.arange(len(values)))
            codes = np.zeros(len(values), dtype=np.uint16 if len(openers) < 2**16 else np.uint32)
            return codes, *_encode(values, openers, codes)

        codes, lows, highs = zip(*in_threads(encoded, columns, 5 * len(training)), strict=True)
        offsets = np.cumsum([0, *map(len, lows)])
        by_row = np.stack(codes, axis=1)
        return cls(columns, by_row, offsets, np.concatenate(lows), np.concatenate(highs))

    @cached_property
    def owners(self) -> Ints:
        """Each bin's column."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.offsets))

    @cached_property
    def is_category(self) -> Bools:
        return np.array([column.kind == "category" for column in self.columns], dtype=bool)

    def has_gaps(self, position: int) -> bool:
        return bool(np.isnan(self.lows[self.offsets[position]]))

    def histogram(self, index: Ints, statistics: Floats) -> Floats:
        """Add up some rows of `statistics` in each bin."""
        sums = np.zeros((self.offsets[-1], statistics.shape[1]))
        _add_rows(self.codes, self.offsets, index, statistics, sums)
        return sums


@helper
def _cell(value: float, first: float, scale: float, n_cells: int) -> int:
    return int(min(max((value - first) * scale, 0.0), n_cells - 1.0)) if scale else 0


@kernel
def _encode(values: Floats, openers: Floats, codes: NDArray[Any]) -> tuple[Floats, Floats]:
    lows, highs = np.empty(len(openers) + 1), np.empty(len(openers) + 1)
    for code in range(len(lows)):
        lows[code], highs[code] = np.inf, -np.inf
    # Even cells over the openers' range say between which of them a value must lie.
    size = len(openers)
    n_cells, first = 4 * size + 1, openers[0] if size else 0.0
    scale = (n_cells - 1) / (openers[-1] - first) if size > 1 else 0.0
    scale, starts = scale if scale < np.inf else 0.0, np.zeros(n_cells + 1, np.intp)
    for opener in openers:
        starts[_cell(opener, first, scale, n_cells) + 1] += 1
    for cell in range(n_cells):
        starts[cell + 1] += starts[cell]
    for row, value in enumerate(values):
        if value != value:
            lows[0] = np.nan
            continue
        cell = _cell(value, first, scale, n_cells)
        code, left = starts[cell], starts[cell + 1] - starts[cell]
        while left > 1:
            half = left >> 1
            code, left = code + half * (openers[code + half] <= value), left - half
        code = max(code + (left & (openers[min(code, size - 1)] <= value)), 1)
        codes[row], lows[code], highs[code] = code, min(lows[code], value), max(highs[code], value)
    return lows, highs


@kernel
def _add_rows(
    codes: NDArray[Any], offsets: Ints, index: Ints, statistics: Floats, sums: Floats
) -> None:
    width = statistics.shape[1]
    for row in index:
        if width == 3:  # The commonest case is several times quicker unrolled.
            first, second, third = statistics[row, 0], statistics[row, 1], statistics[row, 2]
            for column in range(codes.shape[1]):
                place = np.uint64(offsets[column] + codes[row, column])
                sums[place, 0] += first
                sums[place, 1] += second
                sums[place, 2] += third
        else:
            own = statistics[row]
            for column in range(codes.shape[1]):
                total = sums[offsets[column] + codes[row, column]]
                for statistic in range(width):
                    total[statistic] += own[statistic]
