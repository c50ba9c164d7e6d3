import numpy as np
import pandas as pd
import pytest

from piecefit import EMPRRegressor, datasets
from piecefit.learners.emprr.em import solver
from piecefit.learners.emprr.em.search import Search


def rmse(estimator, X, y):
    return np.sqrt(np.mean((estimator.predict(X) - y) ** 2))


@pytest.mark.parametrize("make", [datasets.make_model1, datasets.make_model2])
@pytest.mark.parametrize("n_regimes", [3, None])
def test_planes_without_noise_are_fitted_exactly(make, n_regimes):
    fitted = EMPRRegressor(n_regimes).fit(*make())
    assert len(fitted.model_.pieces) == 3
    assert rmse(fitted, *make()) < 1e-6


def test_slanted_boundaries_and_the_primary_attribute_are_found():
    fitted = EMPRRegressor().fit(*datasets.make_model4(3000))
    X, y = datasets.make_model4(5000, random_state=1)
    assert fitted.primary_ == "x"
    assert np.mean(np.abs(fitted.predict(X) - y) < 4) > 0.99


def test_noise_gives_one_regime():
    generator = np.random.default_rng(0)
    fitted = EMPRRegressor().fit(generator.normal(size=(500, 4)), generator.normal(size=500))
    assert len(fitted.model_.pieces) == 1


def test_a_boundary_leaves_out_the_columns_that_do_not_matter():
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(-1, 1, (1500, 5)), columns=list("abcde"))
    y = np.where(X["a"] < 0.5 * X["b"], 3 + X["c"], -X["d"]) + generator.normal(0, 0.1, 1500)
    first, _ = EMPRRegressor(2).fit(X, y).model_.pieces
    assert set(first.region[0].columns) == {"a", "b"}


def test_a_category_can_divide_the_regimes():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"x": generator.normal(size=400), "kind": np.resize(list("pqrs"), 400)})
    y = np.where(X["kind"].isin(["p", "s"]), 2, -2) * X["x"] + generator.normal(0, 0.1, 400)
    assert rmse(EMPRRegressor().fit(X, y), X, y) < 0.12


def test_rows_outside_the_search_samples_still_count(monkeypatch):
    monkeypatch.setattr(solver, "GROWTH_ROWS", 300)
    monkeypatch.setattr(solver, "BOUNDARY_ROWS", 600)
    X, y = datasets.make_planes(3000)
    fitted = EMPRRegressor(2).fit(X, y)
    assert [piece.weight > 1400 for piece in fitted.model_.pieces] == [True, True]
    assert rmse(fitted, *datasets.make_planes(3000, noise=0, random_state=1)) < 0.1


def test_predictions_far_from_the_data_stay_near_the_targets():
    X, y = datasets.make_model2()
    far = EMPRRegressor(3).fit(X, y).predict(X * 1e6)
    assert np.abs(far - y.mean()).max() < np.ptp(y)


def test_with_rows_to_spare_each_size_is_grown_once_and_judged_on_them(monkeypatch):
    monkeypatch.setattr(solver, "GROWTH_ROWS", 600)
    monkeypatch.setattr(solver, "BOUNDARY_ROWS", 1500)
    sizes, larger = [], Search._larger
    monkeypatch.setattr(Search, "_larger", lambda s, m, i: sizes.append(len(m)) or larger(s, m, i))
    fitted = EMPRRegressor().fit(*datasets.make_planes(3000))
    assert len(fitted.model_.pieces) == 2
    assert sizes == sorted(set(sizes))
