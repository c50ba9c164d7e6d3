"""The covariance of a fit's weighted residuals, and so of any sum of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.linalg import solve_toeplitz
from scipy.optimize import nnls
from scipy.signal import lfilter
from scipy.special import chdtrc, ndtr

from piecefit.arrays import Floats, Ints
from piecefit.fitting.families import Binomial
from piecefit.fitting.solvers import inequalities
from piecefit.learners.curve.noise.scales import uneven_scales
from piecefit.learners.curve.noise.series import EITHER, POSITIVE, Likelihood, Series
from piecefit.learners.curve.search.candidate import Candidate
from piecefit.learners.curve.search.reweighting import Deviance

# A correlation, and anything else, count from these p-values down. The first is lenient, since a
# short series seldom proves a correlation that would still spoil its intervals.
_CORRELATED, _CLEAR = 0.1, 0.01
# Among so few times, a break that least squares has searched for takes up much of the correlation.
_FEW_TIMES, _BESIDE_A_BREAK = 80, 0.25
# A correlation needs so many more times than parameters, and each further lag so many times.
_LEAST_TIMES, _TIMES_PER_LAG, _MOST_LAGS = 10, 40, 30
# Beyond so many derivatives, or values of them, a fit's terms are taken to be smooth.
_MOST_TERMS, _MOST_CELLS = 60, 2_000_000
# So many shocks before the first row still reach it.
_PAST = 400
# Satterthwaite's rule fails below about five degrees of freedom.
_MOST_DOUBT = 0.4


@dataclass(frozen=True)
class Noise:
    """Independent, with one `variance` that is known to `freedom` degrees, unless more is given.

    A row's deviation is times its entry in `scales`. The means of a `series` follow the
    autoregression `lags`, from shocks of that variance, or each of its own size in `shocks`; the
    sum of the lags has the standard error `doubt`. Or rows depend on each other in any way within
    `clusters`, as their `residuals` show. `dispersion` is the variance over a family's own.
    """

    variance: float
    freedom: float
    scales: Floats | None = None
    series: Series | None = None
    lags: Floats = field(default_factory=lambda: np.zeros(0))
    doubt: float = 0.0
    correlation: float = 0.0
    shocks: Floats | None = None
    clusters: Ints | None = None
    residuals: Floats | None = None
    dispersion: float = np.nan

    @property
    def is_independent(self) -> bool:
        return self.scales is None and self.series is None and self.clusters is None

    def root(self, loads: Floats, shift: float = 0.0) -> Floats:
        """Return U, for which U'U is the covariance of the sums that the columns of `loads` make.

        `shift` is added to the sum of the lags.
        """
        if self.clusters is not None and self.residuals is not None:
            sums = [np.bincount(self.clusters, own * self.residuals) for own in loads.T]
            return np.reshape(sums, (len(sums), -1)).T * np.sqrt(1 + 1 / self.freedom)
        loads = loads if self.scales is None else loads * self.scales[:, None]
        if self.series is None:
            return np.asarray(loads * np.sqrt(self.variance))
        means, rest = self.series.parted(loads)
        lags, total = self.lags.copy(), float(self.lags.sum())
        lags[:1] += min(total + shift, max(total, 0.99)) - total
        past = np.zeros((_PAST * bool(len(lags)), means.shape[1]))
        reaches = lfilter([1], np.append(1, -lags), np.vstack([means[::-1], past]), axis=0)
        root = np.vstack(
            [rest * np.sqrt(self.series.within / (1 - self.correlation**2)), reaches[::-1]]
        )
        if self.shocks is not None:
            root[: len(rest)] *= self.shocks[len(means) :, None]
            root[-len(means) :] *= self.shocks[: len(means), None]
        return np.asarray(root * np.sqrt(self.variance))

    def describe(self) -> Iterator[str]:
        """Yield what intervals allow for."""
        if self.clusters is not None:
            yield f"any correlation within each of {self.clusters.max() + 1:,} clusters"
        elif self.dispersion > 1:
            yield f"a dispersion of {self.dispersion:.3g}"
        if self.correlation:
            memory = " that fades slowly" * (len(self.lags) > 1)
            yield f"an autocorrelation of {self.correlation:.2f}{memory}"
        if self.series is not None and self.series.within < 1:
            yield "noise that rows at one place share"
        if self.shocks is not None:
            yield "noise of any size in each row"
        elif self.scales is not None:
            ratio = self.scales.max() / self.scales.min()
            yield f"noise whose size changes {ratio:.2g}-fold along x"


class Sums:
    """The uncertainty of combinations of some sums of residuals."""

    def __init__(self, noise: Noise, loads: Floats) -> None:
        self._noise = noise
        shifts = (0.0, -noise.doubt, noise.doubt) if noise.doubt else (0.0,)
        roots = [noise.root(loads, shift) for shift in shifts]
        self._rows = None if noise.shocks is None else replace(noise, shocks=None).root(loads)
        self._rows = self._rows if noise.clusters is None else loads
        self.root, *self._shifted = (
            inequalities.triangle(own) if own.size else own for own in roots
        )

    def measure(self, combinations: Floats) -> tuple[Floats, Floats]:
        """Return each row's standard error, and Satterthwaite's degrees of freedom for it."""
        errors = np.linalg.norm(combinations @ self.root.T, axis=1)
        doubts = np.full(len(errors), 2 / self._noise.freedom)
        if self._shifted:
            low, high = (np.linalg.norm(combinations @ own.T, axis=1) for own in self._shifted)
            doubts += np.nan_to_num(np.log(high / low) ** 2).clip(max=_MOST_DOUBT)
        if self._rows is not None and self._rows.size * len(errors) < 50 * _MOST_CELLS:
            squares, clusters = (self._rows @ combinations.T) ** 2, self._noise.clusters
            if clusters is not None:
                squares = np.column_stack([np.bincount(clusters, own) for own in squares.T])
            # One over the number of rows, or clusters, on which each rests.
            shares = np.nan_to_num((squares**2).sum(axis=0) / squares.sum(axis=0) ** 2)
            if clusters is None:
                return errors, 2 / (doubts + shares.clip(max=_MOST_DOUBT))
            shares = shares.clip(1 / len(squares), 0.5)
            return errors / np.sqrt((1 - shares) * (1 + doubts / 2)), 1 / shares - 1
        return errors, 2 / doubts


def basis_of(matrix: Floats) -> Floats:
    """Return orthonormal columns that span a matrix's."""
    if not matrix.size:
        return matrix[:, :0]
    triangle = inequalities.triangle(matrix)
    sizes = np.abs(triangle).max(axis=0) + 1e-300
    _, strengths, turns = np.linalg.svd(triangle / sizes, full_matrices=False)
    kept = strengths > 1e-9 * strengths[0]
    return np.asarray((turns[kept] / strengths[kept, None] / sizes) @ matrix.T).T


def likelihood_of(
    candidate: Candidate,
    residuals: Floats,
    series: Series,
    scales: Floats | None,
    grid: Floats,
) -> Likelihood:
    """Only where the correlation may be either is the fit generalised, covariates and all.

    Otherwise their effects stay as fitted, since one of them may be the target's last value.
    """
    descent, n_terms = candidate.squares[0], int(candidate.descent.layout.free.sum())
    divisors = np.ones(len(residuals)) if scales is None else scales
    basis = np.zeros((len(residuals), 0))
    if n_terms <= _MOST_TERMS and n_terms * len(residuals) <= _MOST_CELLS:
        values, layout = candidate.fit.values, descent.layout
        jacobian = descent.jacobian(values) / divisors[:, None]
        if grid is not EITHER:
            places = np.flatnonzero(layout.free)
            jacobian[:, (places >= layout.covariates.start) & (places < layout.changes.stop)] = 0
        basis = basis_of((descent.leeway(values).T @ jacobian.T).T)
    return Likelihood(series, residuals / divisors, basis, candidate.n_parameters, grid)


def plausible(candidate: Candidate, series: Series) -> Floats:
    """Return the correlations that leave an independent observation for each of a curve's terms.

    A higher one would call the data's whole course noise, when the pieces merely miss some of it.
    """
    n_terms = candidate.n_parameters - candidate.descent.points.covariates.shape[1]
    return POSITIVE[max((len(series) - n_terms) / (len(series) + n_terms), 0.6) >= POSITIVE]


def is_a_series(candidate: Candidate) -> bool:
    """A table of counts has independent observations, and no order among them."""
    points = candidate.descent.points
    return bool(points.counts.mean() < 1.5 and candidate.squares[1].error > points.least_error)


def noise_of(candidate: Candidate, errors: str) -> Noise:
    """Estimate it from a fit's residuals. With "auto", only what they give evidence of."""
    points, freedom = candidate.squares[0].points, candidate.freedom
    noise = Noise(candidate.squares[1].error / freedom if freedom >= 1 else np.nan, max(freedom, 1))
    if points.clusters is not None:
        n_clusters = int(points.clusters.max()) + 1
        return Noise(
            noise.variance, n_clusters - 1, clusters=points.clusters, residuals=candidate.scores
        )
    if isinstance(candidate.loss, Deviance):
        noise = _dispersed(candidate, noise, errors)
    if errors == "independent" or freedom < 1 or not is_a_series(candidate):
        return noise
    residuals, is_counted = candidate.scores, isinstance(candidate.loss, Deviance)
    scales = (
        None
        if is_counted or errors == "ar1"
        else uneven_scales(residuals / np.sqrt(points.counts)).sizes
    )
    series = Series.of(points)
    has_times = (
        len(series)
        >= (3 if errors == "ar1" else _LEAST_TIMES)
        + candidate.n_parameters
        - points.covariates.shape[1]
    )
    if scales is None and not has_times and errors != "robust":
        return noise
    if has_times:
        series = series.fitted_to(
            residuals / (1 if scales is None else scales), candidate.n_parameters
        )
    likelihood = likelihood_of(
        candidate,
        residuals,
        series,
        scales,
        EITHER if errors == "ar1" else plausible(candidate, series),
    )
    is_searched = any(low < high for low, high in candidate.descent.plan.places)
    is_hidden = is_searched and not is_counted and len(series) < _FEW_TIMES
    limit = _BESIDE_A_BREAK if is_hidden else _CORRELATED
    is_correlated = has_times and (errors == "ar1" or likelihood.p_value < limit)
    if not (is_correlated or scales is not None or series.within < 1 or errors == "robust"):
        return noise
    correlation, doubt = likelihood.estimate() if is_correlated else (0.0, 0.0)
    variance = np.interp(
        correlation, likelihood.correlations, likelihood.errors * (1 - likelihood.correlations**2)
    )
    found = replace(
        noise,
        variance=float(variance) / freedom,
        freedom=min(
            freedom / (1 if scales is None else 3), len(series) if series.within < 1 else np.inf
        ),
        scales=scales,
        series=series if is_correlated or series.within < 1 or errors == "robust" else None,
        lags=np.array([correlation] * is_correlated),
        doubt=doubt,
        correlation=correlation,
        dispersion=float(variance) / freedom / (1 - correlation**2) * points.scale
        if is_counted
        else np.nan,
    )
    found = _with_memory(found, likelihood) if is_correlated and errors != "ar1" else found
    return _with_shocks(found, likelihood) if errors == "robust" else found


def _dispersed(candidate: Candidate, noise: Noise, errors: str) -> Noise:
    """Pearson's statistic is free to exceed the family's own variance, but for single trials."""
    points, scale = candidate.descent.points, candidate.squares[0].points.scale
    is_single = (
        isinstance(getattr(candidate.loss, "family", None), Binomial)
        and np.isin(points.y, (0, 1)).all()
    )
    dispersion = noise.variance * scale
    is_clear = chdtrc(noise.freedom, dispersion * noise.freedom) < _CLEAR and dispersion > 1.1
    if (
        errors != "independent"
        and not is_single
        and dispersion > 0
        and (is_clear or errors == "robust")
    ):
        return replace(noise, dispersion=dispersion)
    return Noise(1 / scale, np.inf, dispersion=1.0)


def _with_memory(noise: Noise, likelihood: Likelihood) -> Noise:
    """A long series may clearly remember more than its last value.

    Its autocovariance is then a sum of decays. Free lags would take a weekly pattern for noise,
    and so make a weekend's effect ten times too uncertain.
    """
    means = likelihood.series.parted(likelihood.residuals[:, None])[0][:, 0]
    size = len(means)
    if (order := min(size // _TIMES_PER_LAG, _MOST_LAGS)) < 3 or likelihood.p_value > _CLEAR:
        return noise
    shocks = _autocovariances(means[1:] - noise.correlation * means[:-1], order)
    if ndtr(-shocks[2:].sum() / shocks[0] * np.sqrt(size / (order - 1))) > _CLEAR:
        return noise
    products = _autocovariances(means, order)
    rates = np.append(0, np.exp(-1 / np.geomspace(0.5, 2 * order, 12)))
    decays = rates ** np.arange(order + 1)[:, None]
    smooth = decays @ nnls(decays, products / products[0])[0] * products[0]
    lags = solve_toeplitz(smooth[:-1], smooth[1:])
    variance = (smooth[0] - lags @ smooth[1:]) * size / (size - likelihood.n_parameters)
    freedom = min(noise.freedom, max(size / 2 / order, 4))
    return replace(noise, lags=lags, variance=variance, doubt=0.0, freedom=freedom)


def _autocovariances(values: Floats, order: int) -> Floats:
    size = len(values)
    return np.array([values[lag:] @ values[: size - lag] for lag in range(order + 1)]) / size


def _with_shocks(noise: Noise, likelihood: Likelihood) -> Noise:
    """Each shock's own size, enlarged for its row's leverage, stands for its deviation."""
    leverages = (likelihood.basis**2).sum(axis=1).clip(max=0.9)
    means, rest = likelihood.series.parted((likelihood.residuals / np.sqrt(1 - leverages))[:, None])
    shocks = lfilter(np.append(1, -noise.lags), [1], means[:, 0])
    shocks[0] *= np.sqrt(1 - noise.correlation**2)
    rest = rest[:, 0] * np.sqrt(
        (1 - noise.correlation**2)
        / likelihood.series.within
        * len(rest)
        / max(likelihood.series.n_contrasts, 1)
    )
    return replace(noise, shocks=np.abs(np.append(shocks, rest)) / np.sqrt(noise.variance))
