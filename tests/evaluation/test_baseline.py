import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from piecefit.evaluation.baseline import LinearBaseline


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
