"""The factors that a sample's bins offer: which each column allows, and where each one lies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.fitting.search.splits import between
from piecefit.learners.piecewise.search import scans
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.sample import LEAST_BINS, Sample
from piecefit.learners.piecewise.search.scans import (
    BEND_ABOVE,
    BEND_BELOW,
    GAP,
    LINE,
    STEP_ABOVE,
    STEP_BELOW,
)
from piecefit.learners.piecewise.search.working import Working
from piecefit.model.conditions import CategorySet, Missing, Threshold
from piecefit.model.functions import Factor, Hinge, Indicator, Value
from piecefit.model.schema import Column
from piecefit.threads import Result, as_ready

# By kind: about how many noise variances the best place for it gains by chance.
CHANCE = np.array([0.0, 2, 3, 3, 5, 5])


class Position(NamedTuple):
    kind: int
    bin: int
    chance: float


class Factors:
    """`allowed` is by column and kind. A category that is not `unordered` takes steps.

    `spans`, `middles` and `knots` describe the bins as `scans.scan_numbers` needs them.
    """

    def __init__(self, sample: Sample, has_knots: bool, has_lines: bool) -> None:
        self.bins, permissions = sample.bins, sample.permissions
        columns, offsets = self.bins.columns, self.bins.offsets
        self.places = {column.name: place for place, column in enumerate(columns)}
        self.spans = np.column_stack([offsets[:-1], offsets[:-1], offsets[1:]])
        self.knots, self.middles = np.zeros((2, offsets[-1]))
        self.allowed = np.zeros((len(columns), scans.N_KINDS), dtype=bool)
        self.is_cycle = np.array([column.part == "season" for column in columns])
        # Where a season is on offer, months would mostly copy it as a staircase.
        seasonal = {column.source for column in columns if column.part == "season"}
        self.is_second_best = np.array(
            [c.part == "month" and c.source in seasonal for c in columns]
        )
        self.is_trend = np.array([column.kind == "date" for column in columns])
        self.is_fine = np.diff(offsets) > LEAST_BINS
        self.is_directed = np.array([column.name in permissions.directions for column in columns])
        self.unordered: set[int] = set()
        self._positions: dict[Factor, Position] = {}
        counts = self.histogram(np.ones(len(sample)), sample.counts, sample.counts)[0][:, 0]
        for place, column in enumerate(columns):
            own = slice(offsets[place] + 1, offsets[place + 1])
            if column.name not in permissions.terms or own.start == own.stop:
                self.spans[place, 2] = own.start
            elif column.kind != "category":
                self._add_number(place, own, has_knots, column.name in permissions.steps, has_lines)
            elif column.ordered or (len(column.levels) <= 2 and column.part != "special"):
                reached = np.cumsum(counts[own])
                self.spans[place, 1] = own.start + np.searchsorted(reached, 0.499999 * reached[-1])
                self.allowed[place, [GAP, STEP_ABOVE, STEP_BELOW]] = True
            else:
                self.spans[place, 2] = own.start
                self.unordered.add(place)
        rows = sample.training.rows
        for column in (c for c in columns if c.part == "special" and c.input in self.places):
            # If only codes are missing, a gap in a later row must not take their effect.
            has_gaps = (rows.missing(column.input) & rows.missing(column.name)).any()
            self.allowed[self.places[column.input], GAP] &= has_gaps

    def _add_number(
        self, place: int, own: slice, has_knots: bool, has_steps: bool, has_lines: bool
    ) -> None:
        lows, highs, fill = self.bins.lows[own], self.bins.highs[own], self.bins.columns[place].fill
        self.spans[place, 1] = own.start + max(np.searchsorted(lows, fill, "right") - 1, 0)
        span = highs[-1] - lows[0] or 1
        self.knots[own] = (lows - fill) / span
        self.middles[own] = (lows / 2 + highs / 2 - fill) / span
        has_knots &= len(lows) > 1 + has_lines
        self.allowed[place, [LINE, GAP]] = not self.is_cycle[place]
        self.allowed[place, LINE] &= highs[-1] > lows[0]
        self.allowed[place, [BEND_ABOVE, BEND_BELOW]] = has_knots
        # A trend goes on, so its last stretch must rest on half of the rows.
        self.allowed[place, BEND_ABOVE] &= not self.is_trend[place]
        self.allowed[place, [STEP_ABOVE, STEP_BELOW]] = has_knots and has_steps
        self.allowed[place, [LINE, BEND_ABOVE, BEND_BELOW]] &= has_lines

    def histogram(self, parent: Floats, scores: Floats, weights: Floats) -> tuple[Floats, float]:
        """Return the sums that the scans need, and the number of rows in them."""
        codes, offsets = self.bins.codes, self.bins.offsets
        sums = np.zeros((offsets[-1], 3))
        return sums, float(scans.add_rows(codes, offsets, parent, scores, weights, sums))

    def histograms(
        self, parents: list[Feature], fit: Working, then: Callable[[int, Floats, float], Result]
    ) -> Iterator[Result]:
        """Yield what becomes of each parent's number, histogram and count of rows."""
        matrix = fit.draft.products(parents, fit.sample).matrix()

        def work(number: int) -> Result:
            return then(number, *self.histogram(matrix[number], fit.scores, fit.weights))

        return as_ready(work, range(len(parents)), matrix.size)

    def at(self, place: int, kind: int, bin_: int = 0) -> Factor:
        column, (gap, typical, end) = self.bins.columns[place], self.spans[place].tolist()
        if kind == LINE:
            return Value(column.name, column.fill)
        if kind == GAP:
            return Indicator(Missing(column.name))
        low = float(self.bins.lows[bin_])
        if kind in (BEND_ABOVE, BEND_BELOW):
            return Hinge(column.name, low, "above" if kind == BEND_ABOVE else "below")
        if column.kind == "category":
            bins = [*(range(bin_, end) if kind == STEP_ABOVE else range(gap + 1, bin_))]
            # A missing level goes with the typical one, as a missing number does.
            return among(column, np.array(bins + [gap] * (typical in bins)) - gap)
        value = between(self.bins.highs[bin_ - 1], low)
        return Indicator(
            Threshold(column.name, op=">=" if kind == STEP_ABOVE else "<", value=value)
        )

    def product(self, parent: Feature, factor: Factor) -> Feature:
        factors = sorted((*parent.factors, factor), key=lambda own: self.places[own.column])
        return Feature(parent.leaf, tuple(factors))

    def may_pair(self, factor: Factor) -> bool:
        """A pair vanishes for a typical row, and carries on no trend."""
        column = self.bins.columns[self.places[factor.column]]
        if isinstance(factor, Indicator):
            return True
        is_outward = isinstance(factor, Value) or (factor.side == "above") == (
            factor.knot > column.fill
        )
        return is_outward and column.kind != "date" and column.part != "season"

    def is_plain(self, feature: Feature) -> bool:
        """Whether a linear model would have it: a line, a gap, or one of two levels."""
        match feature.factors:
            case (Value() | Indicator(Missing()),):
                return True
            case (Indicator(CategorySet(name)),):
                return len(self.bins.columns[self.places[name]].levels) <= 2
        return False

    def is_fine_step(self, factor: Factor) -> bool:
        is_step = isinstance(factor, Indicator) and isinstance(factor.test, Threshold)
        return is_step and bool(self.is_fine[self.places[factor.column]])

    def position(self, factor: Factor) -> Position:
        if (found := self._positions.get(factor)) is None:
            found = self._positions[factor] = self._find(factor)
        return found

    def _find(self, factor: Factor) -> Position:
        place = self.places[factor.column]
        gap, end = self.bins.offsets[place : place + 2].tolist()
        match factor:
            case Hinge(_, value, side):
                kind = BEND_ABOVE if side == "above" else BEND_BELOW
            case Indicator(Threshold(value=value, op=op)):
                kind = STEP_ABOVE if op == ">=" else STEP_BELOW
            case Indicator(CategorySet(levels=levels)):
                low, high = (self.bins.columns[place].codes[levels[n]] for n in (0, -1))
                if low:
                    return Position(STEP_ABOVE, gap + 1 + low, 0)
                return Position(STEP_BELOW, min(gap + 2 + high, end - 1), 0)
            case _:
                kind = LINE if isinstance(factor, Value) else GAP
                return Position(kind, gap, CHANCE[kind])
        lows, highs = self.bins.lows[gap + 1 : end], self.bins.highs[gap + 1 : end]
        # Off centre, so that rounding never sides a value.
        found = int(
            (0.499 * lows + 0.501 * highs).searchsorted(value - 1e-7 * (highs[-1] - lows[0]))
        )
        return Position(kind, min(gap + 1 + found, end - 1), CHANCE[kind])


def among(column: Column, bins: Ints) -> Indicator:
    """A category's first bin holds its gaps, and each level has one of the others."""
    levels = tuple(column.levels[own - 1] for own in np.sort(bins).tolist() if own)
    if not levels:
        return Indicator(Missing(column.name))
    return Indicator(CategorySet(column.name, levels, missing=0 in bins))
