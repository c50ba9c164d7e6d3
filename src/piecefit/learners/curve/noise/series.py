"""Residuals in order of time, and the likelihood of their first-order autocorrelation.

Rows at one time have no order, so they are turned into their mean and the contrasts within it.
Only the means are correlated.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, fdtrc

from piecefit.arrays import Floats, Ints
from piecefit.learners.curve.spec.points import Points

POSITIVE = np.append(np.arange(0, 0.96, 0.025), [0.965, 0.98, 0.99])
EITHER = np.append(-POSITIVE[:0:-1], POSITIVE)


@dataclass(frozen=True)
class Series:
    """`order` sorts the rows by time, and `firsts` are where each time begins in it.

    `loads` are the sorted rows' parts in their time's mean, scaled so that its variance is a row's.
    `within` is the variance of a contrast, over that of a mean.
    """

    order: Ints | slice
    firsts: Ints
    loads: Floats
    within: float = 1.0

    @classmethod
    def of(cls, points: Points) -> Series:
        order = slice(None) if points.time is None else np.argsort(points.time, kind="stable")
        times = (points.x if points.time is None else points.time)[order]
        firsts = np.flatnonzero(np.append(True, times[1:] > times[:-1]))
        if len(firsts) == len(times):
            return cls(order, firsts, np.ones(len(times)))
        weights, sizes = points.weights[order], np.diff(firsts, append=len(times))
        return cls(order, firsts, np.sqrt(weights / np.add.reduceat(weights, firsts).repeat(sizes)))

    def __len__(self) -> int:
        return len(self.firsts)

    @property
    def n_contrasts(self) -> int:
        return len(self.loads) - len(self)

    def parted(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Return a row for each time, and, if there are ties, what is left of each sorted row."""
        matrix = matrix[self.order]
        if not self.n_contrasts:
            return matrix, matrix[:0]
        means = np.add.reduceat(matrix * self.loads[:, None], self.firsts)
        return means, matrix - self._spread(means)

    def joined(self, means: Floats, rest: Floats) -> Floats:
        matrix = np.empty((len(self.loads), means.shape[1]))
        matrix[self.order] = self._spread(means) + rest if self.n_contrasts else means
        return matrix

    def _spread(self, means: Floats) -> Floats:
        sizes = np.diff(self.firsts, append=len(self.loads))
        return np.asarray(means.repeat(sizes, axis=0) * self.loads[:, None])

    def fitted_to(self, residuals: Floats, n_parameters: int) -> Series:
        """Return it with less variance within a time, if rows there clearly agree."""
        between, within = (float((own**2).sum()) for own in self.parted(residuals[:, None]))
        if not (within > 0 and between > 0 and len(self) > n_parameters):
            return self
        ratio = between / (len(self) - n_parameters) / (within / self.n_contrasts)
        is_clear = fdtrc(len(self) - n_parameters, self.n_contrasts, ratio) < 0.01
        return replace(self, within=1 / ratio) if is_clear else self


@dataclass(frozen=True)
class Whitening:
    """It makes rows independent, with the variance that each time's mean had."""

    series: Series
    correlation: float

    def __call__(self, matrix: Floats) -> Floats:
        means, rest = self.series.parted(matrix)
        shocks = (means[1:] - self.correlation * means[:-1]) / np.sqrt(1 - self.correlation**2)
        return np.vstack([means[:1], shocks, rest / np.sqrt(self.series.within)])

    def there_and_back(self, matrix: Floats) -> Floats:
        """Apply it, and then its transpose."""
        means, rest = np.split(self(matrix), [len(self.series)])
        means[1:] /= np.sqrt(1 - self.correlation**2)
        means[:-1] -= self.correlation * means[1:]
        return self.series.joined(means, rest / np.sqrt(self.series.within))


@dataclass(frozen=True)
class Likelihood:
    """Minus twice the restricted log likelihood of each correlation, as `scores`.

    `basis` spans the fit's derivatives. Without one, its `n_parameters` are taken to be smooth.
    """

    series: Series
    residuals: Floats
    basis: Floats
    n_parameters: int
    correlations: Floats

    @cached_property
    def _solved(self) -> tuple[Floats, Floats]:
        means, rest = self.series.parted(np.column_stack([self.basis, self.residuals]))
        whole, lagged, ends = means.T @ means, means[1:].T @ means[:-1], means[[0, -1]]
        r = self.correlations[:, None, None]
        grams = (whole - r * (lagged + lagged.T) + r**2 * (whole - ends.T @ ends)) / (1 - r**2)
        grams += rest.T @ rest / self.series.within
        size = max(float(grams[:, -1, -1].max()), 1e-300)
        grams += np.diag([1e-12] * self.basis.shape[1] + [1e-13 * size])
        pivots = np.linalg.cholesky(grams).diagonal(axis1=1, axis2=2) ** 2
        volumes = np.log(pivots[:, :-1]).sum(axis=1)
        if not self.basis.shape[1]:
            volumes = self.n_parameters * np.log((1 - self.correlations) / (1 + self.correlations))
        return pivots[:, -1], volumes

    @property
    def errors(self) -> Floats:
        """The squared error of the whitened rows."""
        return self._solved[0]

    @cached_property
    def scores(self) -> Floats:
        # Only what has a part in the volume may cost freedom, or high correlations would gain.
        freedom = max(len(self.residuals) - (self.basis.shape[1] or self.n_parameters), 1)
        spread = (len(self.series) - 1) * np.log1p(-(self.correlations**2))
        return np.asarray(freedom * np.log(self.errors) + self._solved[1] + spread)

    @property
    def p_value(self) -> float:
        """That of no correlation, against a positive one."""
        return float(chdtrc(1, self.scores[self.correlations == 0][0] - self.scores.min())) / 2

    def estimate(self) -> tuple[float, float]:
        """Return the likeliest correlation, between the grid's, and its standard error.

        A short series with many terms cannot tell a high one from 1, so a weak prior does.
        """
        scores = self.scores - 2 * np.log1p(-(self.correlations**6))
        shares = np.exp((scores.min() - scores) / 2) * np.gradient(self.correlations)
        best = self.likeliest(scores)
        error = np.sqrt(np.average((self.correlations - best) ** 2, weights=shares))
        return best, float(min(error, 2 / np.sqrt(len(self.series))))

    def likeliest(self, scores: Floats) -> float:
        if (place := int(scores.argmin())) in (0, len(scores) - 1):
            return float(self.correlations[place])
        near = slice(max(place - 2, 0), place + 3)
        slope = np.polynomial.Polynomial.fit(self.correlations[near], scores[near], 3).deriv()
        roots = slope.roots().real
        return float(
            np.clip(
                roots[np.abs(roots - self.correlations[place]).argmin()],
                *self.correlations[[place - 1, place + 1]],
            )
        )

    def unrestricted(self) -> float:
        """Return the estimate by plain maximum likelihood, which other programs report."""
        spread = (len(self.series) - 1) * np.log1p(-(self.correlations**2))
        return self.likeliest(len(self.residuals) * np.log(self.errors) + spread)
