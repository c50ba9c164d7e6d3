import numpy as np
import pandas as pd
import pytest

from piecefit import RuleEnsembleRegressor
from piecefit.learners import ensemble


def table(n_rows=400):
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.integers(0, 10, (n_rows, 3)) * 1.0, columns=list("abc"))
    return X, generator.normal(size=n_rows)


@pytest.mark.parametrize("n_rules", [1, 3])
def test_each_rule_takes_its_share_of_what_is_left(n_rules):
    X, _ = table()
    y = 10.0 * (X.a > 4)
    fitted = RuleEnsembleRegressor(n_rules, shrinkage=0.25).fit(X, y)
    np.testing.assert_allclose(y - fitted.predict(X), 0.75**n_rules * (y - y.mean()))
    assert len(fitted.model_.pieces) == 2  # The same rule each time, merged.


def test_overlapping_effects_add_up():
    X, noise = table()
    truth = 4.0 * (X.a > 4) - 3 * ((X.b > 2) & (X.c < 5))
    fitted = RuleEnsembleRegressor().fit(X, truth + 0.2 * noise)
    assert np.std(fitted.predict(X) - truth) < 0.15
    assert fitted.model_.apply(X).shape == (400, len(fitted.model_.pieces))


def test_absolute_loss_ignores_outliers():
    X, noise = table()
    truth = 4.0 * (X.a > 4)
    y = truth + 0.1 * noise + 1000 * (X.index % 20 == 0)
    errors = {
        loss: abs(RuleEnsembleRegressor(30, loss=loss).fit(X, y).predict(X) - truth).mean()
        for loss in ("squared", "absolute")
    }
    assert errors["absolute"] < 0.1 and errors["squared"] > 10


def test_absolute_loss_finds_a_corner_where_most_targets_are_zero():
    X, _ = table()
    y = 8.0 * ((X.a > 6) & (X.b > 6))
    predictions = RuleEnsembleRegressor(30, loss="absolute").fit(X, y).predict(X)
    np.testing.assert_allclose(predictions, y, atol=0.1)


def test_only_subsamples_depend_on_the_seed():
    X, noise = table()

    def differ(**options):
        first, second = (
            RuleEnsembleRegressor(10, random_state=seed, **options).fit(X, X.a + noise).predict(X)
            for seed in (1, 2)
        )
        return not np.array_equal(first, second)

    assert differ() and not differ(subsample=1)


def test_max_conditions_holds():
    X, _ = table()
    model = RuleEnsembleRegressor(10, max_conditions=1).fit(X, X.a * X.b).model_
    assert {len(piece.region) for piece in model.pieces} == {0, 1}


def test_values_use_the_rows_outside_the_search(monkeypatch):
    monkeypatch.setattr(ensemble, "SEARCH_ROWS", 100)
    X, noise = table()
    y = 10.0 * (X.a > 4) + noise
    fitted = RuleEnsembleRegressor(1, shrinkage=1, max_conditions=1).fit(X, y)
    np.testing.assert_allclose(fitted.predict(X), y.groupby(X.a > 4).transform("mean"))
