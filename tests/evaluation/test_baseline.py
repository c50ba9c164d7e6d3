import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

import piecefit
from piecefit.evaluation import compare
from piecefit.evaluation.baseline import LinearBaseline
from piecefit.fitting.objective import Objective, loss_of


@pytest.mark.parametrize("n_rows", [60, 40_000])
def test_it_agrees_with_scikit_learn_even_outside_the_training_range(n_rows):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.normal(size=(n_rows, 2)), columns=["a", "b"])
    X = X.assign(copy=X["a"], c=generator.choice(list("uvw"), n_rows))
    y = X["a"] ** 2 + X["b"] + (X["c"] == "v")
    weights = generator.integers(1, 4, n_rows)
    far = X.assign(b=X["b"] * 50)
    columns = ["a", "b", "c"]
    theirs = LinearRegression().fit(pd.get_dummies(X[columns], drop_first=True), y, weights)
    np.testing.assert_allclose(
        LinearBaseline().fit(X, y, weights).predict(far),
        theirs.predict(pd.get_dummies(far[columns], drop_first=True)),
        atol=1e-8,
    )


def test_dates_gaps_and_a_logarithm():
    days = np.arange(40)
    X = pd.DataFrame(
        {"when": np.datetime64("2024-01-01") + days, "x": np.where(days % 5, days % 3, np.nan)}
    )
    y = np.exp(0.1 * days + X["x"].fillna(7))
    np.testing.assert_allclose(LinearBaseline(log_target=True).fit(X, y).predict(X), y)


def test_constant_inputs_give_the_mean():
    assert LinearBaseline().fit([[1], [1]], [2, 4]).predict([[9]]) == pytest.approx([3])


def test_a_copy_of_the_glm_takes_its_exposure_as_the_original_does():
    X, y = piecefit.datasets.make_claims(3000)
    original = LinearBaseline(objective=Objective.of(loss_of("poisson"), "years", None))
    copies = clone(original), pickle.loads(pickle.dumps(original))
    expected = original.fit(X, y).predict(X)
    assert expected.sum() == pytest.approx(y.sum(), rel=1e-3)
    for copy in copies:
        np.testing.assert_array_equal(copy.fit(X, y).predict(X), expected)


def test_a_comparison_points_out_a_target_of_0_and_1(caplog):
    X = pd.DataFrame({"x": np.arange(40.0)})
    compare((X, np.arange(40) % 2), ["linear"], cv=2)
    assert "loss='binomial'" in caplog.text
