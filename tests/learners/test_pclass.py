import numpy as np
import pandas as pd
import pytest

from piecefit import PClassRegressor
from piecefit.learners.pclass import pseudo_classes


def table(n_rows=300):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.integers(0, 12, (n_rows, 2)) * 1.0, columns=["a", "b"])
    return X, generator.normal(size=n_rows)


def test_classes_move_from_equal_counts_to_the_clusters():
    y = np.array([0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 3, 3.1, 3.2])
    assert list(pseudo_classes(y, np.ones(10), 2)) == [7, 10]
    assert list(pseudo_classes(np.array([0.0, 0, 1, 1, 1]), np.ones(5), 4)) == [2, 5]


def test_each_value_is_nearest_to_the_mean_of_its_class():
    generator = np.random.default_rng(0)
    y, weights = np.sort(generator.lognormal(size=200)), generator.uniform(1, 3, 200)
    classes = np.searchsorted(pseudo_classes(y, weights, 5), np.arange(200), side="right")
    means = np.bincount(classes, weights * y) / np.bincount(classes, weights)
    assert len(means) == 5
    np.testing.assert_array_equal(abs(y[:, None] - means).argmin(axis=1), classes)


@pytest.mark.parametrize("n_steps", [2, 4])
def test_the_number_of_classes_comes_from_the_data(n_steps):
    X, noise = table()
    truth = 10 * (X.a // (12 / n_steps))
    fitted = PClassRegressor().fit(X, truth + noise)
    assert fitted.n_classes_ == len(fitted.model_.pieces) == n_steps
    assert abs(fitted.predict(X) - truth).max() < 0.3


def test_noise_gets_one_class():
    assert PClassRegressor().fit(*table()).n_classes_ == 1


@pytest.mark.parametrize("head", ["mean", "median"])
def test_a_rule_predicts_the_centre_of_its_rows(head):
    X, noise = table()
    y = X.a + np.exp(noise)
    fitted = PClassRegressor(3, head=head).fit(X, y)
    centre = {"mean": np.mean, "median": lambda own: np.quantile(own, 0.5, method="lower")}[head]
    assert len(fitted.model_.pieces) >= 3
    np.testing.assert_allclose(
        fitted.predict(X), y.groupby(fitted.model_.apply(X)).transform(centre)
    )
