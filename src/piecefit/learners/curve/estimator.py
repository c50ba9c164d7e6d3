"""Curves as a scikit-learn estimator."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from piecefit.errors import DataError, OptionError
from piecefit.fitting import options
from piecefit.fitting.estimator import Regressor
from piecefit.fitting.objective import Objective, loss_of
from piecefit.fitting.training import TrainingSet, measurement_errors
from piecefit.learners.curve import summary
from piecefit.learners.curve.fitted import Curve
from piecefit.learners.curve.groups import USUAL_LEVEL, fit_groups, grouped_model, prepared
from piecefit.learners.curve.inference import estimates, fields
from piecefit.learners.curve.inference.sharing import sharing_table
from piecefit.learners.curve.inference.view import view_of
from piecefit.learners.curve.spec.plan import plans
from piecefit.learners.curve.spec.roles import CurveRoles, as_shares
from piecefit.learners.curve.spec.settings import COLUMN_ROLES, Settings
from piecefit.model.calibration import checked_level
from piecefit.model.inputs.frames import Frame, as_table, is_lazy
from piecefit.model.inputs.rows import Rows
from piecefit.model.model import Model, without_unused
from piecefit.notebooks import Printed


class CurveRegressor(Regressor):
    """A curve in one variable, made of pieces that meet or jump at breaks.

    X is the values of x, or a table. A table's other columns are linear covariates. Places are in
    the units of x, and may be dates. An option that lists pieces or breaks sets their number.

    Parameters
    ----------
    n_breaks : int, optional
        By default it is chosen from the data, and may be zero.
    pieces : str or list of str
        The function of every piece, or of each: "constant", "linear", "quadratic", "cubic",
        "polynomial-4" and so on, "exponential", "decay", "power", "logistic", "gompertz", "hill",
        or a formula such as "a*(x - e)**b".
        Or a whole shape: "3p-heating", "3p-cooling", "4p", "5p", or "ashrae" to
        choose among them.
    continuous : bool or list of bool
        Whether pieces meet at their breaks, or jump.
    min_points : int, optional
        The fewest distinct x in a piece. A point on a continuous break counts for both sides. By
        default one more than the piece's parameters.
    min_width : float, optional
        The least width of a piece: in days for dates, and in log(x) with `log_x`.
    max_breaks : int, optional
        The most breaks to try when their number is chosen: 10, or any number of jumps between
        polynomials.
    observed_breaks : bool
        Whether breaks may lie only on observed x.
    breaks_at : list, optional
        For each break its place, a range (low, high), or None.
    slopes : str or list of str, optional
        For each piece "positive", "negative" or "any". Either sign allows zero.
    shape : str or list of str, optional
        "increasing" or "decreasing", "convex" or "concave", within the range of the data.
    through : list of (x, y), optional
        Points that the curve passes through, with any covariates at zero.
    start, fixed, bounds : dict, optional
        A value, or a (low, high), by parameter: "b" in every piece, or "2.b" in the second.
    transitions : {"sharp", "smooth"}
        With "smooth", pieces blend across a sigmoid at each break.
    width : float or list, optional
        The sigmoids' width, measured like `min_width`. By default it is fitted.
    loss : {"squared", "huber", "bounded", "poisson", "binomial"}
        Huber's loss lets outliers count for less, and the bounded one for nothing. Counts are
        fitted on a log scale, and cases among trials on that of the log odds.
    exposure : str or int, optional
        A column of person-years, or of trials. A target of 0 and 1 needs none.
    errors : {"auto", "independent", "ar1", "robust"}
        The noise, from which the number of breaks, tests, errors and intervals all come. "auto"
        allows for whatever the residuals show of autocorrelation, uneven size, heavy tails and
        overdispersion. Only "ar1" changes the estimates, to generalised least squares.
    time : str or int, optional
        A column that gives the rows' order, if x does not.
    cluster : str or int, optional
        A column of subjects or sites, within which rows may be correlated in any way.
    season : str or int, optional
        A cycle, each place in which gets an effect. For dates "month", "weekday" or "hour", and
        for whole numbers its length, such as 12.
    varying : list, optional
        Covariates whose effects change at the breaks.
    x, by : str or int, optional
        The column of x, by default the first; and a column of groups, each with its own curve.
    log_x, log_target : bool
        Fit against log(x), or fit the target's logarithm. Breaks and predictions keep their units.
    extrapolation : {"linear", "clip"}
        Whether the outer pieces go on beyond the data, or inputs are held within their range.

    Attributes
    ----------
    model_ : Model
        The fitted model. With `by` it predicts each row from its group's curve.
    breakpoints_ : array
        The breaks from left to right.
    sse_ : float
        The weighted squared error, of the logarithm with `log_target`.
    deviance_ : float
        That of counts or cases; under any other loss, the same as `sse_`.
    dispersion_ : float
        The variance of counts or cases over the family's own, as intervals allow for it.
    is_optimal_ : bool
        Whether the search proved that no such curve with as many breaks has a lower error.
    selection_ : pandas.DataFrame
        The fits that were compared.
    autocorrelation_ : float
        The correlation of neighbouring residuals that intervals allow for; 0 if there is none.
    groups_, failures_ : dict
        With `by`: each group's fitted CurveRegressor, and each failed group's message.

    Examples
    --------
    >>> x = np.linspace(0, 10, 101)
    >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
    >>> piecefit.CurveRegressor().fit(x, y).breakpoints_.round(1).tolist()
    [4.0]
    """

    def __init__(
        self,
        n_breaks: int | None = None,
        *,
        pieces: str | Sequence[str] = "linear",
        continuous: bool | Sequence[bool] = True,
        min_points: int | None = None,
        min_width: float | None = None,
        max_breaks: int | None = None,
        observed_breaks: bool = False,
        breaks_at: Sequence[Any] | None = None,
        slopes: str | Sequence[str | None] | None = None,
        shape: str | Sequence[str] | None = None,
        through: Sequence[tuple[Any, float]] | None = None,
        start: Mapping[str, float] | None = None,
        fixed: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        transitions: str = "sharp",
        width: float | Sequence[float | None] | None = None,
        loss: str = "squared",
        exposure: str | int | None = None,
        errors: str = "auto",
        time: str | int | None = None,
        cluster: str | int | None = None,
        season: str | int | None = None,
        varying: Sequence[str | int] | None = None,
        x: str | int | None = None,
        by: str | int | None = None,
        log_x: bool = False,
        log_target: bool = False,
        extrapolation: str = "linear",
    ) -> None:
        self.n_breaks = n_breaks
        self.pieces = pieces
        self.continuous = continuous
        self.min_points = min_points
        self.min_width = min_width
        self.max_breaks = max_breaks
        self.breaks_at = breaks_at
        self.slopes = slopes
        self.shape = shape
        self.through = through
        self.start = start
        self.fixed = fixed
        self.bounds = bounds
        self.transitions = transitions
        self.width = width
        self.observed_breaks = observed_breaks
        self.loss = loss
        self.exposure = exposure
        self.errors = errors
        self.time = time
        self.cluster = cluster
        self.season = season
        self.varying = varying
        self.x = x
        self.by = by
        self.log_x = log_x
        self.log_target = log_target
        self.extrapolation = extrapolation

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, sigma: Any = None, *, frequency: Any = None
    ) -> Self:
        """Fit the curve, or with `by` one for each group.

        Parameters
        ----------
        X : array or data frame
            The values of x, or a table whose other columns are covariates.
        y : array
            The target.
        sample_weight : array, optional
            How much each row matters. Only the ratios count.
        sigma : float or array, optional
            Each row's measurement error. Only the ratios count, since the noise is estimated from
            the residuals.
        frequency : array, optional
            How many independent observations each row stands for.

        Returns
        -------
        CurveRegressor
            This estimator, fitted.

        Examples
        --------
        >>> x, y = [1, 2, 3, 4], [2, 4, 6, 20]
        >>> line = piecefit.CurveRegressor(n_breaks=0).fit(x, y, sigma=[1, 1, 1, 1000])
        >>> line.predict([5]).round(1).tolist()
        [10.0]
        """
        self._checked_learner()
        X = as_table(X)
        roles = {n: getattr(self, n) for n in COLUMN_ROLES if getattr(self, n) is not None}
        names = [] if is_lazy(X) else Frame(X).names
        named = {
            role: options.among_names(role, options.column(role, own), names)
            for role, own in roles.items()
            if names
        }
        x = named.get("x", next((n for n in names if n not in named.values()), named.get("time")))
        labels = [named[role] for role in ("by", "cluster") if role in named]
        if self.loss == "binomial" and names and y is not None:
            y, sample_weight = as_shares(
                Frame(X), y, sample_weight, frequency, named.get("exposure")
            )
        # Groups take logarithms one by one, so that a bad value fails only its own.
        log = self.log_target and self.by is None
        measured = [own for own in (x, named.get("exposure")) if own is not None]
        reading = {"sigma": sigma, "categorical": labels, "measured": measured, "log_target": log}
        return self._fit(X, y, sample_weight, frequency, spread_counts=False, **reading)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R². Cases among trials are scored as shares, weighted by their trials.

        Parameters
        ----------
        X, y, sample_weight
            As `fit` takes them.

        Returns
        -------
        float

        Examples
        --------
        >>> piecefit.CurveRegressor(0).fit([1, 2, 3], [2, 4, 6]).score([4, 5], [8, 10])
        1.0
        """
        if self.loss == "binomial" and self.exposure is not None:
            frame = Frame(as_table(X))
            trials = options.among_names("exposure", self.exposure, frame.names)
            y, weights = as_shares(frame, y, sample_weight, None, trials)
            sample_weight = weights * frame.cells(frame.names.index(trials)).numbers()
        return float(super().score(X, y, sample_weight))

    @property
    def _objective(self) -> Objective:
        if self.loss != "poisson":
            return Objective()
        return Objective.of(loss_of("poisson"), self.exposure, None)

    def _weigh_inputs(self, sample: TrainingSet) -> None:
        """A curve has its one input, and rows that it has left out may have no prediction."""

    def _learner(self) -> Callable[[TrainingSet], Model]:
        return partial(self._learn, Settings.of(self.get_params()))

    def _learn(self, settings: Settings, training: TrainingSet) -> Model:
        roles = CurveRoles.of(training, settings)
        candidates, training = plans(settings, roles), roles.read(training)
        if roles.by is None:
            own, points, raw_x = prepared(roles, training)
            self._own = Curve(own, candidates, points, raw_x)
            model, notes = self._own.model, summary.warnings_of(self._own)
        else:
            curves, self.failures_ = fit_groups(roles, candidates, training)
            self.groups_ = {level: self._of_group(curve) for level, curve in curves.items()}
            model, notes = (
                grouped_model(roles, curves),
                summary.group_warnings(curves, self.failures_),
            )
        for stale in ("groups_", "failures_") if roles.by is None else ("_own",):
            self.__dict__.pop(stale, None)
        for note in (*summary.rows_left_out(roles, training), *notes):
            warnings.warn(note, stacklevel=4)
        return model

    def _of_group(self, curve: Curve) -> CurveRegressor:
        member: CurveRegressor = clone(self)
        member._own, member.model_, member._seen = curve, without_unused(curve.model), None
        return member

    @property
    def _curve(self) -> Curve:
        check_is_fitted(self)
        if not hasattr(self, "_own"):
            raise AttributeError("Each group has its own curve. Ask one in `groups_`.")
        return self._own

    @property
    def breakpoints_(self) -> NDArray[Any]:
        return self._curve.roles.as_x(self._curve.breaks.copy())

    @property
    def sse_(self) -> float:
        return (
            float(self._curve.points.weights @ self._curve.chosen.residuals**2)
            * self._curve.points.scale
        )

    @property
    def deviance_(self) -> float:
        return self._curve.chosen.error * self._curve.points.scale

    @property
    def dispersion_(self) -> float:
        return self._curve.noise.dispersion

    @property
    def is_optimal_(self) -> bool:
        return self._curve.chosen.is_optimal

    @property
    def autocorrelation_(self) -> float:
        return self._curve.noise.correlation

    @property
    def selection_(self) -> pd.DataFrame:
        return self._by_group(estimates.selection_table)

    def breakpoint_intervals(self, level: float = USUAL_LEVEL) -> NDArray[Any]:
        """Return an interval for each break, from its profile likelihood.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        array of shape (n_breaks, 2)
            Each break's low and high, in the units of x.

        Examples
        --------
        >>> x = np.linspace(0, 10, 101)
        >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
        >>> curve = piecefit.CurveRegressor(n_breaks=1).fit(x, y)
        >>> curve.breakpoint_intervals().round(2).tolist()
        [[3.94, 4.02]]
        """
        return self._curve.roles.as_x(
            self._curve.in_users_units(self._curve.intervals(checked_level(level)))
        )

    def parameters(self, level: float = USUAL_LEVEL) -> pd.DataFrame:
        """Return a row for each parameter, break, jump and change of slope, and with `by` group.

        Where a standard error is NaN, `note` says why. Dates are in days since 1970, and slopes
        per day. A p-value is that of zero; a break that was searched for has `break_test` instead.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            The columns `part`, `name`, `estimate`, `std_error`, `low`, `high`, `note` and
            `p_value`, and with `by` also `group`.

        Examples
        --------
        >>> x = np.linspace(0, 10, 101)
        >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
        >>> curve = piecefit.CurveRegressor(n_breaks=1).fit(x, y)
        >>> curve.parameters().query("name == 'slope'").estimate.round(1).tolist()
        [-1.0, 1.0]
        """
        return self._by_group(partial(estimates.parameter_table, level=checked_level(level)))

    def covariance(self) -> pd.DataFrame:
        """Return the covariance of the rows of `parameters`, under the same noise.

        Returns
        -------
        pandas.DataFrame
            Its rows and columns are labelled by `part` and `name`.

        Examples
        --------
        >>> x = np.arange(50.0)
        >>> curve = piecefit.CurveRegressor(0).fit(x, np.random.default_rng(0).normal(x))
        >>> curve.covariance().shape
        (2, 2)
        """
        return estimates.covariance_table(self._curve)

    def percent_change(self, level: float = USUAL_LEVEL) -> pd.DataFrame:
        """Return each straight piece's percent change (APC), and their average (AAPC).

        It is for each unit of x, or each year of dates. The fit must be on a log scale: by
        `log_target`, or of counts. For cases among trials it is that of the odds.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            The columns `part`, `start`, `end`, `estimate`, `low`, `high` and `p_value`.

        Examples
        --------
        >>> years = np.arange(1990, 2020)
        >>> trend = piecefit.CurveRegressor(log_target=True).fit(years, 1.03 ** (years - 1990))
        >>> trend.percent_change()["estimate"].round(1).tolist()
        [3.0, 3.0]
        """
        return self._by_group(partial(fields.percent_change, level=checked_level(level)))

    def effects(self, level: float = USUAL_LEVEL) -> pd.DataFrame:
        """Return how far each break takes the curve from the piece before it, carried on.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            A row for the break itself, for the average after it and for the end, at the mean
            covariates: the `counterfactual`, the effect's `estimate`, `low` and `high`, and the
            same as `percent`, `percent_low` and `percent_high`.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> curve = piecefit.CurveRegressor(breaks_at=[20], continuous=False)
        >>> curve.fit(x, 50 - 10 * (x >= 20)).effects()["percent"].round().tolist()
        [-20.0, -20.0, -20.0]
        """
        return self._by_group(partial(fields.effects, level=checked_level(level)))

    def counterfactual(self, X: Any, level: float = USUAL_LEVEL) -> pd.DataFrame:
        """Return what the first piece predicts, as though there had been no break.

        Parameters
        ----------
        X : array or data frame
            The rows, in the form that `fit` took.
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            The columns `prediction`, `confidence_low` and `confidence_high`.

        Examples
        --------
        >>> x = np.arange(40.0)
        >>> curve = piecefit.CurveRegressor(breaks_at=[20], continuous=False)
        >>> curve.fit(x, x - 10 * (x >= 20)).counterfactual([30])["prediction"].round().item()
        30.0
        """
        return fields.counterfactual(self._curve, self._rows(X), checked_level(level))

    def growth(self, level: float = USUAL_LEVEL) -> pd.DataFrame:
        """Return the greatest growth rate, its doubling time, and the steepest slope.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        pandas.DataFrame
            The columns `name`, `estimate`, `low`, `high`, and the x `at` which it is reached.

        Examples
        --------
        >>> hours = np.arange(20.0)
        >>> curve = piecefit.CurveRegressor(log_target=True).fit(hours, 2 ** (hours.clip(0, 9) / 3))
        >>> curve.growth()["estimate"].round(2).tolist()[:2]
        [0.23, 3.0]
        """
        return self._by_group(partial(fields.growth, level=checked_level(level)))

    def quality(self) -> pd.DataFrame:
        """Return how well the curve fits, on the target's own scale, as ASHRAE measures it.

        Returns
        -------
        pandas.DataFrame
            One row, or one for each group: `rmse`, `r2`, and in percent `cv_rmse` and `nmbe`.

        Examples
        --------
        >>> curve = piecefit.CurveRegressor(0).fit([1, 2, 3, 4], [2, 4, 7, 8])
        >>> curve.quality()["r2"].round(2).item()
        0.97
        """
        return self._by_group(fields.quality)

    def compare_groups(self) -> pd.DataFrame:
        """Test whether the groups of `by` share each break and each slope, and all of them.

        Returns
        -------
        pandas.DataFrame
            The columns `part`, `name`, the best `common` value, `statistic`, `df` and `p_value`.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(80.0) // 2, "group": ["a", "b"] * 40})
        >>> y = np.random.default_rng(0).normal(X["x"] * np.tile([1, 2], 40))
        >>> groups = piecefit.CurveRegressor(0, by="group").fit(X, y)
        >>> (groups.compare_groups()["p_value"] < 0.001).tolist()
        [True]
        """
        check_is_fitted(self)
        return sharing_table([member._own for member in getattr(self, "groups_", {}).values()])

    def break_test(self, n_breaks: int = 0) -> float:
        """Test the hypothesis that there is no break, or no more than some number.

        If all breaks are given places, the test of no break is about those places.

        Parameters
        ----------
        n_breaks : int
            The number that is tested against one more.

        Returns
        -------
        float
            The p-value, or NaN if there are too few points.

        Examples
        --------
        >>> x = np.linspace(0, 10, 101)
        >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
        >>> curve = piecefit.CurveRegressor(n_breaks=1).fit(x, y)
        >>> curve.break_test() < 0.001
        True
        """
        return self._curve.p_value(options.whole("n_breaks", n_breaks, 0))

    def bands(self, X: Any, level: float = USUAL_LEVEL, sigma: Any = None) -> pd.DataFrame:
        """Return predictions, with pointwise limits for the true curve and for a new row.

        Parameters
        ----------
        X : array or data frame
            The new rows, in the form that `fit` took.
        level : float
            The confidence level, between 0 and 1.
        sigma : float or array, optional
            The new rows' measurement error; by default that of a typical training row.

        Returns
        -------
        pandas.DataFrame
            The columns `prediction`, `confidence_low`, `confidence_high`, `prediction_low` and
            `prediction_high`.

        Examples
        --------
        >>> x = np.linspace(0, 10, 101)
        >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
        >>> curve = piecefit.CurveRegressor(n_breaks=1).fit(x, y)
        >>> curve.bands([7])[["prediction_low", "prediction_high"]].round(1).to_numpy().tolist()
        [[2.8, 3.2]]
        """
        curve, rows = self._curve, self._rows(X)
        if sigma is not None and not curve.roles.has_sigma:
            raise OptionError("sigma has no scale here, as the curve was fitted without `sigma`.")
        errors = None if sigma is None else measurement_errors(sigma, np.ones(len(rows), bool))
        return estimates.band_table(curve, rows, checked_level(level), errors)

    def summary(self, level: float = USUAL_LEVEL) -> str:
        """Return the model, its estimates and its checks as text; with `by`, a row per group.

        Parameters
        ----------
        level : float
            The confidence level, between 0 and 1.

        Returns
        -------
        str
            The text, to be printed.

        Examples
        --------
        >>> x = np.linspace(0, 10, 101)
        >>> y = abs(x - 4) + np.random.default_rng(0).normal(0, 0.1, 101)
        >>> curve = piecefit.CurveRegressor(n_breaks=1).fit(x, y)
        >>> print(curve.summary().splitlines()[0])
        Model of y: 2 pieces, 5 parameters
        """
        check_is_fitted(self)
        if hasattr(self, "_own"):
            return Printed(summary.of_curve(self._own, checked_level(level)))
        curves = {group: member._own for group, member in self.groups_.items()}
        return Printed(summary.of_groups(curves, self.failures_, checked_level(level)))

    def _rows(self, X: Any) -> Rows:
        roles = self._curve.roles
        if not (frame := Frame.for_schema(roles.schema, X)).n_rows:
            raise DataError("X has no rows.")
        return Rows.of(roles.schema, frame.n_rows, frame.encode(roles.schema, roles.needed))

    def _by_group(self, table: Callable[[Curve], pd.DataFrame]) -> pd.DataFrame:
        check_is_fitted(self)
        if hasattr(self, "_own"):
            return table(self._own)
        tables = {group: table(member._own) for group, member in self.groups_.items()}
        return pd.concat(tables, names=["group"]).reset_index("group").reset_index(drop=True)

    def _view(self, level: float) -> dict[str, Any]:
        return view_of(self._curve, checked_level(level))
