"""A draft on some rows, with the least-squares problem that IRLS makes of it there."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.solve import Constraints, newton_step
from piecefit.learners.piecewise.search.directions import inequalities
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.products import Feature, Products
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.model.links import IDENTITY

_MOST_STEPS, _MOST_HALVINGS, _FEW_ROWS = 12, 5, 8
# As a share of the working target's variance, anything smaller is rounding.
_LEAST_NOISE = 1e-13
# On a log scale. It keeps a term finite that parts the classes, or whose rows have no event.
_WIDEST_PRIOR = 16.0
_NO_OTHERS = np.empty((0, 0))


@dataclass(frozen=True)
class Equations:
    """`sums` is the Gram matrix of some features and the target, with the `ridges` added.

    `noises` are the noise variances of the rows on which each feature acts.
    """

    sums: Floats
    ridges: Floats
    noises: Floats

    def only(self, index: Ints) -> Equations:
        with_target = np.append(index, -1)
        sums = self.sums.take(with_target, axis=0).take(with_target, axis=1)
        return Equations(sums, self.ridges[index], self.noises[index])

    def solution(self, rows: Floats) -> Floats:
        """Minimise the penalised error, with no product of `rows` and the solution below zero."""
        rows = np.column_stack([rows, np.zeros(len(rows))])
        return newton_step(self.sums[:-1, :-1], self.sums[-1, :-1], Constraints(rows[:0], rows))

    def binding(self, rows: Floats, used: Bools) -> Bools:
        """Return which of some inequalities on all features bind those that are used."""
        own, scales = rows[:, used], np.sqrt(self.sums.diagonal()[:-1][used]) + 1e-300
        slack = own @ self.only(np.flatnonzero(used)).solution(own)
        return own.any(axis=1) & (
            slack <= 1e-6 * np.abs(own / scales).max(axis=1) * self.sums[-1, -1] ** 0.5
        )

    def with_rows_held(self, rows: Floats) -> Floats:
        """Return a copy of the sums, with a steep penalty on the product with each of `rows`."""
        sums = self.sums.copy()
        if len(rows):
            steep = rows / np.abs(rows / np.sqrt(sums.diagonal()[:-1] + 1e-300)).max(
                axis=1, keepdims=True
            )
            sums[:-1, :-1] += 1e4 * steep.T @ steep
        return sums


@dataclass(frozen=True)
class Working:
    """`scores` are the weights times the residuals. `noise` is their variance for a unit of weight.

    The target is raw + residuals - `centre`, and `signal` is the variance that terms explain of it.
    """

    draft: Draft
    sample: Sample
    raw: Floats
    residuals: Floats
    weights: Floats
    scores: Floats
    deviance: float
    noise: float
    centre: float
    signal: float

    @classmethod
    def of(cls, draft: Draft, sample: Sample, raw: Floats | None = None) -> Working:
        y, raw = sample.training.y, draft.raw(sample) if raw is None else raw
        draft = replace(draft, family=draft.family.adapted(y, raw, sample.weights))
        residuals, weights = draft.family.working(y, raw)
        weights = weights * sample.weights
        scores, total = weights * residuals, weights.sum()
        centre = float(weights @ raw / total)
        signal = float(weights @ (raw - centre) ** 2 / total)
        # A deviance has rounding errors even where there is no signal.
        signal = signal if draft.family.link is IDENTITY else max(signal, 1e-3)
        # Fitted terms have taken up some of the noise.
        noise = scores @ scores / total / max(1 - len(draft.terms) / len(y), 0.1)
        noise = max(
            float(noise), _LEAST_NOISE * signal * total / len(y), draft.family.least_noise, 1e-300
        )
        deviance = float(sample.weights @ draft.family.deviance(y, raw))
        return cls(draft, sample, raw, residuals, weights, scores, deviance, noise, centre, signal)

    @property
    def unit(self) -> float:
        """The noise variance in which prices are counted. Wild rows can inflate either estimate."""
        return max(min(self.noise, self.deviance / len(self.raw)), self._rounding / len(self.raw))

    @property
    def is_exact(self) -> bool:
        return self.deviance <= self._rounding

    @property
    def _rounding(self) -> float:
        return 10 * _LEAST_NOISE * self.signal * float(self.weights.sum())

    def deviance_at(self, raw: Floats) -> float:
        with np.errstate(all="ignore"):
            deviance = float(
                self.sample.weights @ self.draft.family.deviance(self.sample.training.y, raw)
            )
        return deviance if deviance < np.inf else np.inf

    def equations(
        self,
        products: Products,
        features: Sequence[Feature],
        ridges: Mapping[Feature, float],
        others: Floats = _NO_OTHERS,
    ) -> Equations:
        """`products` are the features'. Any `others` are further columns, which get no ridge.

        The ridges come from a normal prior, under which the terms share the signal equally.
        """
        target = self.raw - self.centre + self.residuals
        sums, extras = products.gram(others, target, self.weights, self.scores)
        squares = sums.diagonal()[:-1] + 1e-300
        inflation = self.noise * self.weights.sum() / (self.scores @ self.scores + 1e-300)
        # What a feature would itself explain is no noise, if it has rows enough to show that.
        n_rows = extras[0] / self.weights.mean() + 1e-300
        left = np.maximum(
            1 - extras[2] ** 2 / (n_rows * extras[1] + 1e-300), np.minimum(_FEW_ROWS / n_rows, 1)
        )
        noises = np.maximum(extras[1] / squares * inflation * left, self.noise / 2)
        # Before any term is in, half of the residuals is taken for signal.
        prior = (self.signal + self.noise / self.weights.mean() / 2) / max(len(self.draft.terms), 2)
        sizes, estimates = squares / (extras[0] + 1e-300), extras[2] / squares
        estimates[: len(features)] += [self.draft.terms.get(own, 0.0) for own in features]
        # The prior's tails are heavy, so that a strong term is not held to the others' size.
        variances = np.maximum(prior, estimates**2 * sizes / 2)
        if self.draft.family.link is not IDENTITY:
            variances = np.minimum(variances, _WIDEST_PRIOR)
        penalties = noises * sizes / variances
        penalties[len(features) :] = 0
        penalties[: len(features)] += [ridges.get(own, 0.0) for own in features]
        penalties[: len(features)] *= [bool(own.factors) for own in features]
        sums.flat[: -1 : len(sums) + 1] += penalties
        return Equations(sums, penalties, noises)

    def solved(self, features: Sequence[Feature], equations: Equations) -> Floats:
        """Return coefficients for the equations' columns, which begin with these features."""
        rows = inequalities(features, self.sample)
        extra = np.zeros((len(rows), len(equations.ridges) - len(features)))
        solution = equations.solution(np.hstack([rows, extra]))
        solution[: len(features)] += [self.centre * (not own.factors) for own in features]
        return solution

    def levelled(self) -> Draft:
        """Return the draft with only its constants fitted again, all by the same amount."""
        fit, shift = self, 0.0
        for _ in range(_MOST_STEPS):
            shift += float(fit.scores.sum() / fit.weights.sum())
            fit = Working.of(self.draft, self.sample, self.raw + shift)
        terms = {own: value + shift * (not own.factors) for own, value in self.draft.terms.items()}
        return replace(self.draft, terms=terms)

    def refitted(
        self,
        draft: Draft,
        tolerance: float = 0.0,
        products: Products | None = None,
        equations: Equations | None = None,
    ) -> Working:
        """Fit a draft's coefficients by IRLS from here, until the approximation holds."""
        features, fit = list(draft.terms), self
        products = products or draft.products(features, self.sample)
        for _ in range(_MOST_STEPS):
            equations = equations or fit.equations(products, features, draft.ridges)
            coefficients = fit.solved(features, equations)
            raw, equations = products.times(coefficients), None
            draft = replace(
                draft,
                family=fit.draft.family,
                terms=dict(zip(features, coefficients.tolist(), strict=True)),
            )
            step = raw - fit.raw
            promised = float(step @ (2 * fit.scores - fit.weights * step))
            if draft.family.is_least_squares:
                break
            reached, allowed = fit.deviance_at(raw), draft.family.precision * fit.deviance
            if abs(fit.deviance - promised - reached) <= max(tolerance, allowed):
                break
            for _ in range(_MOST_HALVINGS):
                if (shorter := fit.deviance_at(fit.raw + step / 2)) > reached:
                    break
                step, reached = step / 2, shorter
            fit = Working.of(draft, self.sample, fit.raw + step)
        else:
            if not self.deviance_at(raw) < self.deviance:  # It has not settled, and is no better.
                return self
        return Working.of(draft, self.sample, raw)
