"""A column laid along an axis: numbers, dates or levels."""

from __future__ import annotations

from typing import Literal

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.model.schema import Column
from piecefit.model.usage import shares_of
from piecefit.model.wording.phrases import ranks
from piecefit.report.plots import canvas
from piecefit.report.plots.subjects import Sample

_MOST_LEVELS, _MOST_STEPS = 24, 31
_MARGIN = 0.02
# The width of a digit in a tick label, in inches.
_DIGIT = 0.09


class Scale:
    """`grid` holds the column's values at the middles of the cells between `edges`.

    `edges`, `middles` and the sample's `places` are positions on the axis. A row without one
    has NaN.
    """

    def __init__(self, sample: Sample, name: str, n_cells: int, *, margin: bool = False) -> None:
        schema = sample.model.schema
        self.column, values = schema[name], sample.table.given(name)
        self.label = canvas.short(name)
        if self.column.part and self.column.since is None:
            self.label = f"{self.column.part}({canvas.short(self.column.input)})"
        self.is_category = self.column.kind == "category"
        self.is_log = any(
            schema[n].part == "log" and schema[n].input == name for n in sample.model.columns
        )
        self.note = ""
        present = values[values >= 0 if self.is_category else ~np.isnan(values)]
        if not len(present):
            raise DataError(f"No row has a known value of {name!r} to plot.")
        if self.is_category:
            self._lay_levels(values, present)
        else:
            self._lay_numbers(values, present, n_cells, _MARGIN * margin)
        # Between a few whole numbers, a step and a line would draw what no row gets.
        known = shares_of(sample.model).get(name)
        is_whole = known and known.whole and np.ptp(present) <= _MOST_STEPS
        self.possible = np.rint(self.grid) if is_whole else self.grid
        if n_lost := len(values) - len(present):
            self.note += f" Not drawn: {n_lost:,} without a known {self.label}."
        self.note = self.note.strip()

    def _lay_levels(self, values: Floats, present: Floats) -> None:
        codes, counts = np.unique(present, return_counts=True)
        if len(codes) > _MOST_LEVELS:
            self.note = f"The {_MOST_LEVELS} commonest of {len(codes):,} levels of {self.label}."
        order = ranks(self.column)
        kept = codes[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
        self.grid = np.array(sorted(kept, key=lambda code: order[self.column.levels[int(code)]]))
        self.middles = np.arange(len(kept), dtype=float)
        self.edges: Floats = np.arange(len(kept) + 1, dtype=np.float64) - 0.5
        matches = values[:, None] == self.grid
        jitter = np.random.default_rng(list(self.label.encode())).uniform(-0.3, 0.3, len(values))
        self.places = np.where(matches.any(axis=1), matches.argmax(axis=1) + jitter, np.nan)

    def _lay_numbers(self, values: Floats, present: Floats, n_cells: int, margin: float) -> None:
        if self.is_log and present.min() <= 0:
            raise DataError(f"The model takes the logarithm of {self.label}, so it must be > 0.")
        ends = np.array([present.min(), present.max()])
        low, high = np.log(ends) if self.is_log else ends
        alone = 0.5 if self.column.kind == "date" else 0.05 * abs(low) or 0.5
        pad = margin * (high - low) if high > low else alone
        steps = np.linspace(low - pad, high + pad, 2 * n_cells + 1)
        steps = np.exp(steps) if self.is_log else steps
        self.grid = steps[1::2]
        # matplotlib counts days too, but from a date that its user may have moved.
        shift = day_zero() if self.column.kind == "date" else 0.0
        self.edges, self.middles, self.places = (
            steps[::2] + shift,
            self.grid + shift,
            values + shift,
        )

    def dress(self, ax: Axes, side: Literal["x", "y"]) -> None:
        axis = ax.xaxis if side == "x" else ax.yaxis
        axis.set_label_text(self.label, parse_math=False)
        if self.is_category:
            names = canvas.short_each([self.column.levels[int(code)] for code in self.grid], 24)
            room = 0.8 * canvas.inches(ax)[0] / len(names) / canvas.LETTER
            is_tight = side == "x" and max(map(len, names)) > room
            slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_tight else {}
            axis.set_ticks(self.middles, names, parse_math=False, fontsize=canvas.SMALL, **slant)  # type: ignore[arg-type]
            axis.set_inverted(side == "y")
        else:
            tick_axis(ax, side, self.column, log=self.is_log)


def tick_axis(ax: Axes, side: Literal["x", "y"], column: Column, *, log: bool = False) -> None:
    if column.kind != "date":
        tick_numbers(ax, side, log=log)
        return
    axis = ax.xaxis if side == "x" else ax.yaxis
    locator = dates.AutoDateLocator(minticks=3, maxticks=8)  # type: ignore[no-untyped-call]
    axis.set_major_locator(locator)
    axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def tick_numbers(ax: Axes, side: Literal["x", "y"], *, log: bool = False) -> None:
    """Call this after drawing, since the ticks depend on the range."""
    if log:
        _make_log(ax, side)
        return
    axis = ax.xaxis if side == "x" else ax.yaxis
    largest = float(np.abs(axis.get_view_interval()).max())
    if 1e4 <= largest < 1e12:
        axis.set_major_formatter("{x:,.15g}")
    if side == "x":  # matplotlib allows for about four digits, so longer numbers run together.
        labels = axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))
        room = canvas.inches(ax)[0] / (_DIGIT * (max(map(len, labels)) + 3))
        axis.set_major_locator(MaxNLocator(int(np.clip(room, 2, 9)), steps=[1, 2, 5, 10]))


def _make_log(ax: Axes, side: Literal["x", "y"]) -> None:
    (ax.set_xscale if side == "x" else ax.set_yscale)("log")
    axis = ax.xaxis if side == "x" else ax.yaxis
    low, high = axis.get_view_interval()
    if high < 300 * low:  # Powers of ten alone would leave it almost bare.
        # 1 and 2 are 0.3 of a power of ten apart, and their labels must not touch.
        gap = 0.3 * canvas.inches(ax)[0] / np.log10(high / low)
        is_tight = side == "x" and gap < _DIGIT * (max(len(f"{high:,.0f}"), 4) + 2)
        if high <= 10 * low:
            axis.set_major_locator(MaxNLocator(3 if side == "x" else 5))
        else:
            few = (1,) if high > 100 * low else (1, 3)
            axis.set_major_locator(LogLocator(subs=few if is_tight else (1, 2, 5)))
        axis.set_major_formatter("{x:,.10g}")
        axis.set_minor_locator(NullLocator())


def day_zero() -> float:
    return float(dates.date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]
