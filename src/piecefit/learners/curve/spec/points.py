"""A curve's data, in order of x."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.fitting import weighted


@dataclass(frozen=True)
class Inputs:
    """Sorted x, a matrix of linear covariates, and any other columns that a formula reads."""

    x: Floats
    covariates: Floats
    columns: Mapping[str, Floats]


@dataclass(frozen=True)
class Points(Inputs):
    """`weights` are scaled so that the squared error of the mean is 1.

    Times `scale`, they are each row's count times its relative weight, over its squared
    measurement error. `importance` leaves the errors out. `n_rows` adds up the counts, and
    `spread` is the size of the target's variation. With an `exposure`, y is a rate, and the
    weights include it. The last `n_varying` covariates change their effects at the breaks.
    """

    y: Floats
    weights: Floats
    counts: Floats
    importance: Floats
    scale: float
    spread: float
    n_varying: int = 0
    exposure: Floats | None = None
    sigma: Floats | None = None
    time: Floats | None = None
    clusters: Ints | None = None

    def with_target(self, y: Floats, weights: Floats) -> Points:
        """Return the same places with another target, and weights that are not yet scaled."""
        spread = weighted.spread(y, weights) or float(abs(y[0])) or 1.0
        scale = float(weights.sum() * spread * spread)
        return replace(self, y=y, weights=weights / scale, scale=scale, spread=spread)

    @cached_property
    def n_rows(self) -> float:
        return float(self.counts.sum())

    @property
    def is_weighted(self) -> bool:
        each = self.weights / self.counts
        return bool(each.max() > each.min() * (1 + 1e-9))

    @cached_property
    def _firsts(self) -> Ints:
        return np.flatnonzero(np.append(True, self.x[1:] > self.x[:-1]))

    @cached_property
    def distinct(self) -> Floats:
        return self.x[self._firsts]

    @cached_property
    def span(self) -> float:
        return float(self.x[-1] - self.x[0]) or 1.0

    @cached_property
    def roots(self) -> Floats:
        return np.sqrt(self.weights)

    @cached_property
    def least_error(self) -> float:
        """The squared error below which fits differ only by rounding."""
        sizes = np.abs(self.x[[0, -1]]).max() / self.span + np.abs(self.y).max() / self.spread
        return 1e-14 + float(1e-14 * sizes) ** 2

    def means(self, values: Floats, firsts: Ints | None = None) -> tuple[Floats, Floats]:
        """Return the mean and the weight at each distinct x."""
        firsts = self._firsts if firsts is None else firsts
        if len(firsts) == len(values):
            return values, self.weights
        weights = np.add.reduceat(self.weights, firsts)
        offsets = np.add.reduceat(self.weights * (values - values[0]), firsts)
        return values[0] + offsets / weights, weights

    def at_rows(self, values: Floats) -> Floats:
        """Repeat a value for each distinct x over that x's rows."""
        return np.repeat(values, np.diff(self._firsts, append=len(self.x)))

    def thinned(self, most: int) -> Points:
        """Return the means of at most `most` runs of neighbouring points."""
        if len(self.x) <= most or self.columns:
            return self
        if len(self.distinct) <= most and not self.covariates.size:
            firsts = self._firsts
        else:
            firsts = np.unique(np.linspace(0, len(self.x), most, endpoint=False).astype(np.intp))
        x, weights = self.means(self.x, firsts)
        x = np.clip(x, self.x[firsts], self.x[np.append(firsts[1:], len(self.x)) - 1])
        covariates = np.empty((len(x), self.covariates.shape[1]))
        for column, values in zip(covariates.T, self.covariates.T, strict=True):
            column[:] = self.means(values, firsts)[0]
        y, counts = self.means(self.y, firsts)[0], np.add.reduceat(self.counts, firsts)
        importance = np.add.reduceat(self.importance, firsts)
        sizes = self.scale, self.spread, self.n_varying
        return Points(x, covariates, {}, y, weights, counts, importance, *sizes)
