"""Standard errors, intervals, bands and the test for a break."""

import numpy as np
import pytest
from scipy import optimize, signal, stats

from piecefit import CurveRegressor
from piecefit.errors import OptionError
from piecefit.learners.curve.inference.intervals import _LEEWAY
from tests.learners.curve.kinked import BREAK, estimates, kinked, truth

pytestmark = pytest.mark.filterwarnings("ignore:Neighbouring")


def test_a_line_has_the_textbook_errors_and_bands():
    x, y = kinked(12, noise=3)
    curve, line = CurveRegressor(0).fit(x, y), stats.linregress(x, y)
    table, t = curve.parameters(0.9), stats.t.ppf(0.95, 10)
    np.testing.assert_allclose(table.estimate, [line.intercept, line.slope])
    np.testing.assert_allclose(table.std_error, [line.intercept_stderr, line.stderr])
    np.testing.assert_allclose(table.high - table.estimate, t * table.std_error)
    new = np.array([12.0, -1.0, 5.0])
    leverage = 1 / 12 + (new - x.mean()) ** 2 / np.sum((x - x.mean()) ** 2)
    bands, s = curve.bands(new, 0.9), np.sqrt(curve.sse_ / 10)
    np.testing.assert_allclose(bands.confidence_high - bands.prediction, t * s * leverage**0.5)
    np.testing.assert_allclose(
        bands.prediction - bands.prediction_low, t * s * (1 + leverage) ** 0.5
    )


def _kink(x, intercept, slope, place, change):
    return intercept + slope * x + change * np.maximum(x - place, 0)


def _blend(x, a, b, place, width, c, d):
    after = 1 / (1 + np.exp((place - x) / width))
    return (a + b * x) * (1 - after) + (c + d * x) * after


@pytest.mark.parametrize(
    ("options", "function", "values", "rows"),
    [
        ({"n_breaks": 1}, _kink, [1, 0.5, BREAK, 2], [0, 1, 2, 3]),
        ({"pieces": ["decay"]}, lambda x, a, b, c: c + a * np.exp(-b * x), [9, 0.4, 2], [1, 2]),
        ({"pieces": ["a*x/(k + x)"]}, lambda x, a, k: a * x / (k + x), [9, 2], [0, 1]),
        (
            {"n_breaks": 1, "transitions": "smooth", "continuous": False},
            _blend,
            [1, 0.5, 5, 0.4, 12, 0.1],
            [0, 1, 2, 3],
        ),
    ],
    ids=["kink", "decay", "formula", "blend"],
)
def test_standard_errors_agree_with_scipy(options, function, values, rows):
    x, generator = kinked()[0], np.random.default_rng(5)
    sigma = generator.uniform(0.1, 0.3, len(x))
    y = function(x, *values) + generator.normal(0, sigma)
    expected, covariance = optimize.curve_fit(function, x, y, values, sigma)
    table = CurveRegressor(**options).fit(x, y, sigma=sigma).parameters()
    np.testing.assert_allclose(table.estimate[rows], expected[rows], rtol=1e-4)
    np.testing.assert_allclose(table.std_error[rows], np.diag(covariance)[rows] ** 0.5, rtol=1e-3)


def test_a_jump_is_the_difference_of_two_means():
    x = np.arange(20.0)
    y = 5 * (x >= 8) + np.random.default_rng(0).normal(0, 0.3, 20)
    curve = CurveRegressor(pieces="constant", breaks_at=[7.5], continuous=False).fit(x, y)
    jump, test = estimates(curve).loc["break 1", "jump"], stats.ttest_ind(y[8:], y[:8])
    assert (jump.low, jump.high) == pytest.approx(tuple(test.confidence_interval()))


def test_the_place_of_a_jump_has_an_interval_and_no_standard_error():
    x = np.arange(20.0)
    y = 5 * (x >= 8) + np.random.default_rng(0).normal(0, 0.3, 20)
    curve = CurveRegressor(1, pieces="constant", continuous=False).fit(x, y)
    place = estimates(curve).loc["break 1", "position"]
    assert (place.low, place.estimate, place.high) == (7, 7.5, 8)
    assert np.isnan(place.std_error) and "no standard error" in place.note


@pytest.mark.parametrize(
    ("options", "key", "note"),
    [
        ({"n_breaks": 1, "fixed": {"1.slope": 0.5}}, ("piece 1", "slope"), "fixed"),
        ({"breaks_at": [4]}, ("break 1", "position"), "fixed"),
        ({"n_breaks": 0, "slopes": "negative"}, ("piece 1", "slope"), "held by a constraint"),
        ({"n_breaks": 0, "bounds": {"slope": (0, 1)}}, ("piece 1", "slope"), "held by a"),
        ({"n_breaks": 0, "through": (0, 1)}, ("piece 1", "intercept"), "held by a constraint"),
        ({"pieces": ["a*b*x + c"]}, ("piece 1", "a"), "the data do not determine it"),
        ({"pieces": ["a*x"], "fixed": {"a": 2}}, ("piece 1", "a"), "fixed"),
    ],
    ids=str,
)
def test_what_cannot_be_estimated_says_why(options, key, note):
    row = estimates(CurveRegressor(**options).fit(*kinked())).loc[key]
    assert note in row.note
    assert np.isnan([row.std_error, row.low, row.high]).all()


def test_a_curve_without_parameters_has_an_empty_table():
    curve = CurveRegressor(0, pieces="2*x").fit(*kinked())
    assert curve.parameters().empty
    assert curve.bands([3.0]).confidence_low[0] == 6
    assert "2*x0" in curve.summary()


def test_a_power_has_errors_where_x_is_zero():
    x = np.arange(15.0)
    y = 3 * np.sqrt(x) + np.random.default_rng(0).normal(0, 0.1, 15)
    curve = CurveRegressor(0, pieces="power").fit(x, y)
    expected = optimize.curve_fit(lambda x, a, b: a * x**b, x, y, [3, 0.5])[1]
    np.testing.assert_allclose(curve.parameters().std_error, np.diag(expected) ** 0.5, rtol=1e-3)
    assert np.isfinite(curve.bands(x)).all(axis=None) and 0 < curve.break_test() <= 1


def test_too_few_rows_leave_the_noise_unknown():
    curve = CurveRegressor(0).fit([1, 2], [1, 3])
    assert set(curve.parameters().note) == {"too few rows to measure the noise"}
    assert np.isnan(curve.break_test()) and np.isnan(curve.bands([1]).prediction_low[0])


def test_an_interval_that_fills_its_range_says_so():
    x, y = kinked(30)
    place = estimates(CurveRegressor(1).fit(x, y - truth(x))).loc["break 1", "position"]
    assert "reaches the limit" in place.note


def _held_error(x, y, others, place):
    matrix = np.column_stack([x**0, x, np.maximum(x - place, 0), *others])
    return np.sum((y - matrix @ np.linalg.lstsq(matrix, y)[0]) ** 2)


@pytest.mark.parametrize("level", [0.8, 0.95])
@pytest.mark.parametrize("n_covariates", [0, 1])
def test_an_interval_is_that_of_a_profile_by_brute_force(level, n_covariates):
    x, y = kinked(noise=1)
    others = np.random.default_rng(1).normal(size=(n_covariates, len(x)))
    X = np.column_stack([x, *others])
    curve = CurveRegressor(1, errors="independent").fit(X, y + others.sum(axis=0))
    places, freedom = np.arange(2, 7, 0.005), len(x) - 4 - n_covariates
    excess = np.array([_held_error(x, y, others, place) for place in places]) - curve.sse_
    leeway = 1 + _LEEWAY * np.sqrt(np.abs(places - curve.breakpoints_) / np.ptp(x))
    inside = places[excess <= stats.f.ppf(level, 1, freedom) * curve.sse_ / freedom * leeway]
    np.testing.assert_allclose(curve.breakpoint_intervals(level)[0], inside[[0, -1]], atol=0.01)


def test_intervals_and_bands_cover_as_often_as_they_say():
    new, breaks, curves, rows = np.array([1.0, 3.0, 6.0, 9.0]), [], [], []
    for seed in range(120):
        curve = CurveRegressor(1).fit(*kinked(noise=0.5, seed=seed))
        ((low, high),), bands = curve.breakpoint_intervals(0.9), curve.bands(new, 0.9)
        fresh = truth(new) + np.random.default_rng([seed, 1]).normal(0, 0.5, len(new))
        breaks.append(low <= BREAK <= high)
        curves.append((bands.confidence_low <= truth(new)) & (truth(new) <= bands.confidence_high))
        rows.append((bands.prediction_low <= fresh) & (fresh <= bands.prediction_high))
    assert np.mean(breaks) == pytest.approx(0.9, abs=0.06)
    assert [np.mean(curves), np.mean(rows)] == pytest.approx([0.9, 0.9], abs=0.04)


def test_a_new_rows_error_widens_only_its_own_band():
    x, y = kinked()
    curve = CurveRegressor(1).fit(x, y, sigma=2)
    usual, wide = curve.bands([7, 7]), curve.bands([7, 7], sigma=[2, 200])
    np.testing.assert_allclose(wide.iloc[0], usual.iloc[0])
    assert wide.confidence_high[1] == usual.confidence_high[1]
    ratio = (wide.prediction_high - wide.prediction) / (usual.prediction_high - usual.prediction)
    assert ratio[1] == pytest.approx(100, rel=0.05)
    with pytest.raises(OptionError, match="fitted without `sigma`"):
        CurveRegressor(1).fit(x, y).bands([7], sigma=2)


@pytest.mark.parametrize("ask", ["breakpoint_intervals", "parameters", "summary"])
def test_a_level_is_a_share(ask):
    with pytest.raises(OptionError, match="between 0 and 1"):
        getattr(CurveRegressor(1).fit(*kinked()), ask)(95)


def test_the_break_test_finds_a_kink_in_any_row_order():
    x, y = kinked(noise=2)
    x, order = x.round(), np.random.default_rng(0).permutation(len(x))
    p = CurveRegressor(1).fit(x, y).break_test()
    assert 0 < p < 0.01
    assert CurveRegressor(1).fit(x[order], y[order]).break_test() == p


@pytest.mark.parametrize(("continuous", "least"), [(True, 0.05), (False, 0.02)])
def test_the_break_test_keeps_near_its_level(continuous, least):
    tables = (kinked(30, seed=seed) for seed in range(150))
    curve = CurveRegressor(1, continuous=continuous)
    p = np.array([curve.fit(x, y - truth(x) + x).break_test() for x, y in tables])
    assert least <= np.mean(p < 0.1) <= 0.15


def test_autocorrelation_is_warned_of_and_widens_intervals():
    x = np.linspace(0, 10, 400)
    noise = signal.lfilter([1], [1, -0.7], np.random.default_rng(0).normal(0, 0.2, len(x)))
    with pytest.warns(UserWarning, match="autocorrelated"):
        curve = CurveRegressor().fit(x, truth(x) + noise)
    assert len(curve.breakpoints_) == 1
    rho = curve.autocorrelation_
    assert rho == pytest.approx(0.7, abs=0.07)
    slope = estimates(curve).loc["piece 1", "slope"]
    plain = CurveRegressor(1, errors="independent").fit(x, truth(x) + noise)
    widened = estimates(plain).std_error["piece 1", "slope"] * np.sqrt((1 + rho) / (1 - rho))
    assert slope.std_error == pytest.approx(widened, rel=0.1)
    assert slope.high - slope.estimate == pytest.approx(2 * slope.std_error, rel=0.05)
    shuffled = CurveRegressor(1).fit(x, truth(x) + np.random.default_rng(0).permutation(noise))
    assert shuffled.autocorrelation_ == 0
    assert np.ptp(curve.breakpoint_intervals()) > 2 * np.ptp(shuffled.breakpoint_intervals())
