from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import piecefit
from piecefit import PiecewiseClassifier, PiecewiseRegressor, datasets, evaluate
from piecefit.errors import DataError, OptionError
from piecefit.evaluation.checking import tallies
from piecefit.evaluation.checking.evaluating import Check


@pytest.fixture(scope="module")
def houses():
    model = PiecewiseRegressor().fit(*datasets.make_houses()).model_
    return model, *datasets.make_houses(3000, random_state=1)


def test_figures_agree_with_direct_sums(houses):
    model, X, y = houses
    weights, predicted = np.random.default_rng(0).uniform(size=len(y)), model.predict(X)
    found = evaluate(model, X, y, sample_weight=weights, baseline=1.1 * predicted)

    def rmse(own):
        return np.sqrt(np.average((y - own) ** 2, weights=weights))

    mean = datasets.make_houses()[1].mean()
    losses = found.loss, found.constant_loss, found.baseline_loss
    assert losses == pytest.approx([rmse(predicted), rmse(mean), rmse(1.1 * predicted)])
    assert found.bias == pytest.approx(np.average(predicted - y, weights=weights))
    assert evaluate(model, X, y).median_error == pytest.approx(np.median(abs(y - predicted)), 1e-2)


def test_pieces_have_rows_and_means():
    X, y = datasets.make_planes(500)
    model = datasets.true_model("planes")
    table = pd.DataFrame({"actual": y, "expected": model.predict(X)}).groupby(model.apply(X))
    pieces = evaluate(model, X, y).pieces
    assert pieces["rows"].tolist() == table.size().tolist()
    assert pieces[["actual", "expected"]].to_numpy() == pytest.approx(table.mean().to_numpy())


def test_classes_get_auc_and_gini():
    X, y = datasets.make_loans(3000)
    model = PiecewiseClassifier(shapes="steps").fit(X[:1500], y[:1500]).model_
    found, chances = evaluate(model, X[1500:], y[1500:]), model.predict(X[1500:])
    assert found.auc == pytest.approx(metrics.roc_auc_score(y[1500:], chances))
    assert found.gini == pytest.approx(2 * found.auc - 1)
    assert found.loss == pytest.approx(metrics.log_loss(y[1500:], chances))


def test_intervals_of_small_groups_of_claims_hold_the_truth():
    X, y = datasets.make_claims(8000)
    model = PiecewiseRegressor(loss="poisson", exposure="years").fit(X, y).model_
    claims = np.random.default_rng(0).poisson(model.predict(X))
    groups = evaluate(model, X, claims, by=(X.index % 400).astype(str)).groups
    assert (groups["actual"] == 0).any()
    assert 0.92 < groups["expected"].between(groups["low"], groups["high"]).mean() < 0.99


def test_groups_are_levels_bands_or_periods(houses):
    model, X, y = houses
    days = pd.Series(pd.date_range("2025-01-01", periods=len(y), freq="3h"), name="sold")
    by_level = evaluate(model, X, y, by="district").groups["actual"].to_dict()
    assert by_level == pytest.approx(y.groupby(X["district"], observed=True).mean().to_dict())
    assert len(evaluate(model, X, y, by="area").groups) == 10
    assert evaluate(model, X, y, by=days).periods.index[0] == "2025-01"
    gappy = evaluate(model, X, y, by=days.mask(X.index < 7), period="year").groups
    assert gappy["rows"].to_dict() == {"2025": 2913, "2026": 80, "missing": 7}


def test_coverage_is_of_a_quantile_or_of_intervals(houses):
    model, X, y = houses
    assert np.isnan(evaluate(model, X, y).coverage)
    calibrated = model.calibrated(X[:1000], y[:1000])
    assert evaluate(calibrated, X[1000:], y[1000:], level=0.5).coverage == pytest.approx(
        0.5, abs=0.05
    )
    upper = PiecewiseRegressor(loss="quantile", quantile=0.9).fit(X, y).model_
    found = evaluate(upper, X, 1.2 * y)
    assert found.coverage == pytest.approx(np.mean(1.2 * y <= upper.predict(X)))
    assert "where 90% should" in str(found)


def test_a_miss_is_found_apart_from_the_overall_bias(houses):
    model, X, y = houses
    assert evaluate(model, X, 1.3 * y).misses.empty
    misses = evaluate(model, X, y * np.where(X["district"] == "Mills", 1.6, 1.3)).misses
    assert misses.iloc[0][["column", "group"]].tolist() == ["district", "Mills"]


def test_drift_needs_no_target(houses):
    model, X, _ = houses
    assert (evaluate(model, X).drift["psi"] < 0.03).all()
    changed = X.assign(
        area=X["area"] * 1.6, district=X["district"].astype(object).mask(X.index < 900, "New")
    )
    drift = evaluate(model, changed).drift
    assert set(drift.index[drift["psi"] > 0.25]) == {"area", "district"}
    assert drift.loc["district", ["bin", "share"]].tolist() == ["missing or new", 0.3]
    assert evaluate(replace(model, statistics=None), X).drift is None


def test_blocks_add_up_to_the_whole_in_bounded_memory(houses, monkeypatch):
    model, X, y = houses
    whole, check = evaluate(model, X, y, by="grade"), Check(model)
    monkeypatch.setattr(tallies, "_MOST_KEYS", 512)
    blocks = (
        check.evidence(X[n : n + 300], y[n : n + 300], by="grade") for n in range(0, 3000, 300)
    )
    evidence = reduce(add, blocks)
    found = check.finished(evidence)
    assert max(len(own.keys) for own in evidence.tallies.values()) <= 512
    assert found.loss == pytest.approx(whole.loss)
    assert found.median_error == pytest.approx(whole.median_error, rel=0.02)
    pd.testing.assert_frame_equal(found.groups, whole.groups)
    pd.testing.assert_frame_equal(found.drift, whole.drift)
    assert found.deciles["actual"].to_numpy() == pytest.approx(whole.deciles["actual"], rel=0.02)


def test_a_double_lift_follows_the_better_model(houses):
    model, X, y = houses
    lift = evaluate(model, X.assign(old=X["area"] * 4000), y, baseline="old").lift
    assert (lift["expected"] / lift["baseline"]).is_monotonic_increasing
    assert (lift["expected"] / lift["actual"]).between(0.95, 1.05).all()


def test_mistakes_are_named(houses):
    model, X, y = houses
    with pytest.raises(OptionError, match=r"by names 'grad'.*'grade'"):
        evaluate(model, X, y, by="grad")
    with pytest.raises(OptionError, match="needs a date"):
        evaluate(model, X, y, period="month")
    with pytest.raises(DataError, match=r"baseline .* is missing in row 5"):
        evaluate(model, X, y, baseline=y.mask(X.index == 4))
    with pytest.raises(DataError, match="No row has a value"):
        evaluate(model, X, y * np.nan)


def test_rows_of_one_rate_stay_together_whatever_their_exposure():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"band": random.choice(list("abc"), 6000), "years": random.uniform(0.1, 1, 6000)}
    )
    y = random.poisson(X["years"] * X["band"].map({"a": 0.3, "b": 0.7, "c": 1.7}))
    model = piecefit.PiecewiseRegressor(loss="poisson", exposure="years").fit(X, y).model_
    found = piecefit.evaluate(model, X, y)
    assert found.deciles["rows"].tolist() == X["band"].value_counts().sort_index().tolist()
    nudged = piecefit.evaluate(model, X.assign(years=X["years"] * (1 + 1e-12)), y)
    assert nudged.gini == pytest.approx(found.gini, abs=1e-9)


def test_small_batches_of_many_inputs_seldom_drift_by_chance():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(9000, 15))).add_prefix("x")
    model = piecefit.PiecewiseRegressor(max_pieces=1).fit(X[:3000], X[:3000].sum(axis=1)).model_
    drifts = (piecefit.evaluate(model, X[n : n + 100]).drift for n in range(3000, 9000, 100))
    assert np.mean([(own["psi"] > own["chance"]).any() for own in drifts]) < 0.15
