import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import piecefit
from benchmarks.curve_inference import Truth
from piecefit import CurveRegressor
from piecefit.errors import DataError, OptionError
from tests.learners.curve.twins import fitted

X = np.linspace(0, 10, 120)


@pytest.mark.parametrize(
    ("noise", "n_points"),
    [("AR(1) 0.5", 60), ("shrinking tenfold", 100), ("Student's t, 3", 60), ("clustered", 96)],
)
def test_noise_is_seldom_taken_for_a_break(noise, n_points):
    truth = Truth(n_points, {}, noise=noise)
    assert sum(len(truth.fitted(seed, None).breakpoints_) > 0 for seed in range(40)) <= 4


@pytest.mark.parametrize("noise", ["AR(1) 0.5", "growing tenfold", "Poisson", "clustered"])
def test_a_real_break_is_still_found(noise):
    truth = Truth(160, {5: 2}, noise=noise)
    assert sum(len(truth.fitted(seed, None).breakpoints_) == 1 for seed in range(10)) >= 8


@pytest.mark.parametrize("n_steps", [13, 45])
def test_every_clear_step_is_found(n_steps):
    x = np.arange(10.0 * (n_steps + 1))
    y = x // 10 % 2 * 5 + np.random.default_rng(0).normal(0, 0.5, len(x))
    curve = fitted(x, y, pieces="constant", continuous=False)
    assert curve.breakpoints_.tolist() == (10 * np.arange(1, n_steps + 1) - 0.5).tolist()
    assert curve.autocorrelation_ == 0


def test_robust_errors_are_whites():
    y = X + np.random.default_rng(1).normal(size=len(X)) * (1 + 3 * (np.arange(len(X)) % 5 == 0))
    theirs = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC2").bse
    ours = fitted(X, y, n_breaks=0, errors="robust").parameters().std_error
    assert ours.tolist() == pytest.approx(theirs, rel=0.02)


def test_cluster_errors_are_the_sandwichs():
    random, subject = np.random.default_rng(0), np.arange(120) // 6
    x = np.arange(120.0) % 6
    y = x * random.normal(1, 0.5, 20)[subject] + random.normal(size=120)
    theirs = sm.OLS(y, sm.add_constant(x)).fit(cov_type="cluster", cov_kwds={"groups": subject})
    curve = fitted(pd.DataFrame({"x": x, "s": subject}), y, n_breaks=0, cluster="s")
    assert curve.parameters().std_error.tolist() == pytest.approx(theirs.bse, rel=0.01)
    np.testing.assert_allclose(curve.covariance(), theirs.cov_params(), rtol=0.02)
    assert curve.model_.columns == ("x",)


def test_overdispersed_counts_get_quasi_poisson_errors():
    random = np.random.default_rng(0)
    y = random.poisson(random.gamma(np.exp(2 + 0.2 * X) / 3, 3))
    theirs = sm.GLM(y, sm.add_constant(X), sm.families.Poisson()).fit(scale="X2")
    curve = fitted(X, y, n_breaks=0, loss="poisson")
    assert curve.dispersion_ == pytest.approx(theirs.scale, rel=1e-4)
    assert curve.parameters().std_error.tolist() == pytest.approx(theirs.bse, rel=1e-4)
    assert fitted(X, y, n_breaks=0, loss="poisson", errors="independent").dispersion_ == 1


def test_a_target_of_zeros_and_ones_needs_no_trials():
    x = np.linspace(0, 10, 3000)
    y = np.random.default_rng(0).random(3000) < 1 / (1 + np.exp(2 - 1.5 * np.maximum(x - 5, 0)))
    curve = fitted(x, y.astype(int), loss="binomial")
    [(low, high)] = curve.breakpoint_intervals()
    assert low < 5 < high and curve.predict(x).mean() == pytest.approx(y.mean())


def test_time_gives_the_order_of_rows():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.permutation(X), "day": np.arange(120)})
    y = table["x"] + np.convolve(random.normal(size=123), np.ones(4), "valid")
    assert fitted(table[["x"]], y, n_breaks=0).autocorrelation_ < 0.2
    assert fitted(table[::-1], y[::-1], n_breaks=0, time="day").autocorrelation_ > 0.6


def test_a_placed_break_is_tested_at_its_place():
    y = X + 0.8 * (X >= 5) + np.random.default_rng(0).normal(size=len(X))
    design = np.column_stack([np.ones(len(X)), X, X >= 5, np.maximum(X - 5, 0)])
    theirs = sm.OLS(y, design).fit().f_test(np.eye(4)[2:]).pvalue
    curve = fitted(X, y, breaks_at=[5], continuous=False, errors="independent")
    assert curve.break_test() == pytest.approx(theirs)


def test_a_further_break_is_tested_against_those_before():
    y = 3 * abs(X - 3) - 3 * abs(X - 7) + np.random.default_rng(0).normal(size=len(X))
    curve = fitted(X, y)
    assert curve.break_test(1) < 1e-6 and curve.break_test(2) > 0.05


def test_an_unknown_noise_is_refused():
    with pytest.raises(OptionError, match="ar1"):
        fitted(X, X, errors="ar2")


def test_pieces_that_miss_a_smooth_curve_do_not_call_it_all_noise():
    hours = np.arange(31.0)
    density = np.log(0.1 / (1 + 9 * np.exp(-0.35 * hours)) + 0.0006 * hours)
    curve = CurveRegressor(pieces=["constant", "linear", "constant"]).fit(hours, density)
    assert 0.5 < curve.autocorrelation_ <= 27 / 35
    rate = curve.parameters().query("part == 'piece 2' and name == 'slope'")
    assert rate["low"].item() > rate["estimate"].item() / 2


def test_a_slope_that_its_sign_holds_at_zero_gains_nothing():
    x = np.linspace(0, 10, 200)
    y = np.random.default_rng(0).normal(2 * np.maximum(6 - x, 0), 0.5)
    found = CurveRegressor(pieces="ashrae").fit(x, y).selection_.set_index("shape")
    assert found["sse"]["3p-cooling"] == pytest.approx(found["sse"]["1p"])
    assert found["criterion"]["3p-cooling"] > found["criterion"]["1p"]


def test_cases_among_trials_are_scored_as_shares_and_not_plotted_as_counts():
    X = pd.DataFrame({"dose": np.arange(20.0), "trials": 500})
    cases = np.random.default_rng(0).binomial(500, 1 / (1 + np.exp(3 - 0.3 * X["dose"])))
    curve = CurveRegressor(0, loss="binomial", exposure="trials").fit(X, cases)
    assert curve.score(X, cases) > 0.99
    with pytest.raises(DataError, match="give their shares"):
        piecefit.plot_predictions(curve, X, cases)
