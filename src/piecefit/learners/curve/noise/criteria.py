"""BIC for each of some fits, under the noise that the best of them leaves."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from piecefit.arrays import Floats
from piecefit.learners.curve.noise.model import (
    Noise,
    Sums,
    basis_of,
    is_a_series,
    likelihood_of,
    noise_of,
    plausible,
)
from piecefit.learners.curve.noise.scales import Scales, uneven_scales
from piecefit.learners.curve.noise.series import POSITIVE, Series, Whitening
from piecefit.learners.curve.search import reweighting
from piecefit.learners.curve.search.candidate import Candidate
from piecefit.learners.curve.search.reweighting import Deviance, Robust

# Searching for a break's place gains more than a parameter does: more for a further join, which
# lets the others move, and most for a jump.
_FIRST_JOIN, _JOIN_PRICE, _JUMP_PRICE = 0.9, 2.5, 4.0
# The chance of any autocorrelation before the data are seen. No fit may claim one that the best
# fit finds less likely by this much, or a real break would pass for noise. Many breaks
# allow less.
_CORRELATED, _CREDIBLE = 0.5, 6.0
# Heavy tails are Student's with so many degrees of freedom, and have this price.
_TAIL, _TAIL_PRICE = 3.0, 1.0
_LEAST_TIMES, _RIVALS = 12, 3
# Uneven scales have this share of their usual price here, where they only guard against a break.
_LENIENCE = 0.7
# A short series can hide a correlation, so it pays as though it were twice as long, up to this.
_SHORT = 80


def plain_criteria(candidates: Sequence[Candidate]) -> Floats:
    """Return each BIC under independent noise, less the best."""
    points = candidates[0].descent.points
    errors = np.array([own @ own for own in _residuals(candidates)])
    if isinstance(candidates[0].loss, Deviance):
        deviances = np.array([own.error for own in candidates]) * points.scale
        scores = deviances / _dispersion(candidates)
    else:
        scores = points.n_rows * np.log(np.maximum(errors, points.least_error))
    return _priced(candidates, scores)


def criteria(candidates: Sequence[Candidate], errors: str) -> Floats:
    """A fit with too many breaks takes some of the noise for them: go on until the best stays."""
    scores, tried = plain_criteria(candidates), set[int]()
    points = candidates[0].descent.points
    is_counted = isinstance(candidates[0].loss, Deviance)
    if len(candidates) == 1 or (errors == "independent" and not is_counted):
        return scores
    while (best := int(scores.argmin())) not in tried:
        tried.add(best)
        if candidates[best].error <= points.least_error:
            break
        if is_counted or points.clusters is not None:
            scores = _priced(candidates, _by_gains(candidates, best, errors))
        elif is_a_series(candidates[best]):
            short = _SHORT if len(points.distinct) >= _LEAST_TIMES else 0
            scores = _priced(candidates, _by_likelihood(candidates, best, errors), short)
    return scores


def _priced(candidates: Sequence[Candidate], scores: Floats, short: int = 0) -> Floats:
    """Where the noise is estimated, few rows raise the price."""
    n, scores = candidates[0].descent.points.n_rows, scores.copy()
    for number, candidate in enumerate(candidates):
        plan = candidate.descent.plan
        searched = [j for j, (low, high) in enumerate(plan.places) if low < high]
        price = candidate.n_parameters * np.log(np.clip(short, n, 2 * n))
        n_jumps = sum(map(plan.is_jump, searched))
        n_joins = len(searched) - n_jumps
        price += _FIRST_JOIN + _JOIN_PRICE * (n_joins - 1) if n_joins else 0
        price += _JUMP_PRICE * n_jumps
        # The order of their places was no choice. But only a high price keeps out bursts.
        price -= 0 if isinstance(candidate.loss, Robust) else 2 * math.lgamma(n_jumps + 1)
        is_saturated = number and candidate.freedom < 2
        scores[number] += np.inf if is_saturated else price * n / max(candidate.freedom, 1)
    return np.asarray(scores - scores.min())


def _residuals(candidates: Sequence[Candidate]) -> list[Floats]:
    """Return them weighted. Under a robust loss, none counts for more than a few deviations."""
    points = candidates[0].descent.points
    if not isinstance(candidates[0].loss, Robust):
        return [own.scores for own in candidates]
    sigma = min(
        reweighting.noise(points, own.residuals) * points.n_rows / max(own.freedom, 1)
        for own in candidates
    )
    most = reweighting.CAP * sigma * np.sqrt(points.counts)
    return [(own.residuals * points.roots).clip(-most, most) for own in candidates]


def _dispersion(candidates: Sequence[Candidate]) -> float:
    """Return the least that any fit leaves, but not less than the family's own."""
    roomy = [own for own in candidates if own.freedom >= 3]
    found = (own.squares[1].error * own.squares[0].points.scale / own.freedom for own in roomy)
    return max(min(found, default=1.0), 1.0)


def _by_gains(candidates: Sequence[Candidate], best: int, errors: str) -> Floats:
    """Each fit's gain over the last is measured against the noise in the direction it moves."""
    points, scores = candidates[0].descent.points, [0.0]
    noises: dict[int, Noise] = {}
    losses = [float(own @ own) for own in _residuals(candidates)]
    if is_counted := isinstance(candidates[0].loss, Deviance):
        losses = [own.error * points.scale for own in candidates]
    for number in range(1, len(candidates)):
        judge = candidates[place := max(number, best)]
        if place not in noises:
            noises[place] = _wary(judge, noise_of(judge, errors), errors)
        own = judge.squares[0].points
        change = (candidates[number].raw - candidates[number - 1].raw).clip(
            -1e150, 1e150
        ) * own.roots
        length = float(np.linalg.norm(change)) or 1.0
        [error], [freedom] = Sums(noises[place], change[:, None] / length).measure(np.ones((1, 1)))
        gain = (losses[number - 1] - losses[number]) / (own.scale if is_counted else 1)
        ratio = float(np.nan_to_num(gain / max(error**2, own.least_error / own.n_rows)))
        # The square of Student's t, as the chi-squared that is about as rare.
        size = abs(ratio) if freedom > 1e6 else (freedom + 0.5) * math.log1p(abs(ratio) / freedom)
        scores.append(scores[-1] - math.copysign(size, ratio))
    return np.array(scores)


def _wary(candidate: Candidate, noise: Noise, errors: str) -> Noise:
    """A dispersion too slight to prove would still bring false breaks."""
    if noise.freedom < np.inf or errors == "independent":
        return noise
    return replace(noise, variance=noise.variance * min(_dispersion([candidate]), 2.0))


def _by_likelihood(candidates: Sequence[Candidate], best: int, errors: str) -> Floats:
    """Each fit may have its own autocorrelation and tails, and its own or the best's scales."""
    points, residuals = candidates[0].descent.points, _residuals(candidates)
    noise = noise_of(candidates[best], "auto" if errors == "robust" else errors)
    series = noise.series or Series.of(points)
    grid = plausible(candidates[best], series) if len(series) >= _LEAST_TIMES else POSITIVE[:1]
    own = likelihood_of(candidates[best], residuals[best], series, noise.scales, grid).scores
    credible = _CREDIBLE / math.sqrt(max(candidates[best].descent.plan.n_breaks / 2, 1))
    grid = grid[: np.flatnonzero(own <= own.min() + credible)[-1] + 1]
    chance = 1.0 if errors == "ar1" else _CORRELATED
    priors = np.gradient(POSITIVE)[: len(grid)] * chance + (grid == 0) * (1 - chance)

    def score(number: int, scales: Scales) -> float:
        likelihood = likelihood_of(
            candidates[number], residuals[number], series, scales.sizes, grid
        )
        plain = points.n_rows * np.log(max(likelihood.errors[0], points.least_error))
        changes = likelihood.scores - likelihood.scores[0]
        changes -= 2 * np.log(priors)
        basis, rest = likelihood.basis, likelihood.residuals
        if not series.n_contrasts and (correlation := grid[int(changes.argmin())]):
            whitened = Whitening(series, correlation)(np.column_stack([basis, rest]))
            basis, rest = basis_of(whitened[:, :-1]), whitened[:, -1]
        tails = 0.0 if errors == "ar1" else max(_tail_gain(basis, rest) - _TAIL_PRICE, 0)
        return float(plain - 2 * np.logaddexp.reduce(-changes / 2) - tails + scales.cost)

    def scales_of(number: int) -> Scales:
        own = residuals[number] / np.sqrt(points.counts)
        return Scales() if errors == "ar1" else uneven_scales(own, _LENIENCE)

    shared = scales_of(best)
    scores = np.array([score(number, shared) for number in range(len(candidates))])
    # A false break has taken the largest residuals, where the noise is greatest.
    for number in range(max(best - _RIVALS, 0), best):
        if (scales := scales_of(number)).sizes is not None:
            scores[number] = min(scores[number], score(number, scales))
    return scores


def _tail_gain(basis: Floats, residuals: Floats) -> float:
    """Return by how much Student's distribution beats the normal, in twice the log likelihood.

    The residuals are regressed on the orthonormal basis.
    """
    shocks, n_rows = residuals - basis @ (residuals @ basis), len(residuals)
    shocks, variance = shocks / (np.sqrt(np.mean(shocks**2)) or 1), 1.0
    if n_rows < _LEAST_TIMES or np.mean(np.square(shocks**2)) < 3:
        return 0.0
    for _ in range(12):
        shares = 1 / (_TAIL + shocks**2 / variance)
        shocks = shocks - basis @ (_TAIL * (shares * shocks) @ basis)
        variance = max(float(shares @ shocks**2 / shares.sum()), 1e-4)
    constant = 2 * (math.lgamma((_TAIL + 1) / 2) - math.lgamma(_TAIL / 2)) - math.log(_TAIL / 2)
    costs = (_TAIL + 1) * np.log1p(shocks**2 / variance / _TAIL).sum()
    return float(n_rows * (1 + constant - math.log(variance)) - costs)
