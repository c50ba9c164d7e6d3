import numpy as np
import pandas as pd
import pytest

from piecefit import MARSRegressor
from piecefit.learners.mars import estimator


def table(n_rows=600, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.integers(0, 11, (n_rows, 3)) * 1.0, columns=list("abc"))
    return X.assign(kind=generator.choice(["p", "q"], n_rows)), generator.normal(size=n_rows)


def columns_of(fitted):
    (piece,) = fitted.model_.pieces
    return [sorted(factor.column for factor in term.factors) for term in piece.function.terms[1:]]


def test_a_product_of_hinges_is_recovered():
    def truth(X):
        return 2 + np.maximum(X.a - 4, 0) * (1 + np.maximum(X.b - 6, 0))

    X, new = table()[0], table(seed=1)[0]
    fitted = MARSRegressor().fit(X, truth(X))
    np.testing.assert_allclose(fitted.predict(new), truth(new), atol=1e-6)
    assert columns_of(fitted) == [["a"], ["a", "b"]]


def test_a_level_can_have_its_own_slope():
    X, noise = table()
    truth = X.a * np.where(X.kind == "p", 3, -1)
    fitted = MARSRegressor().fit(X, truth + 0.1 * noise)
    assert ["a", "kind"] in columns_of(fitted)
    assert np.std(fitted.predict(X) - truth) < 0.03


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_max_degree_is_reached_and_kept(degree):
    X, noise = table()
    fitted = MARSRegressor(degree).fit(X, X.a * X.b * X.c + noise)
    assert max(map(len, columns_of(fitted))) == degree


def test_fewer_terms_can_be_asked_for():
    X, noise = table()
    y = 5 * np.sin(X.a) + X.b + noise
    assert len(columns_of(MARSRegressor(max_terms=2).fit(X, y))) == 2
    sizes = [len(columns_of(MARSRegressor(penalty=p).fit(X, y))) for p in (0, 100)]
    assert sizes[0] > sizes[1]


def test_noise_gets_hardly_a_term():
    assert len(columns_of(MARSRegressor().fit(*table()))) <= 2


def test_coefficients_use_the_rows_outside_the_search(monkeypatch):
    monkeypatch.setattr(estimator, "SEARCH_ROWS", 100)
    X, noise = table()
    y = 3 * X.a + noise
    assert (MARSRegressor().fit(X, y).predict(X) - y).mean() == pytest.approx(0, abs=1e-9)


def test_a_trend_goes_on_but_the_last_weeks_do_not_steer_it():
    days, noise = np.arange(600), table()[1]
    X = pd.DataFrame({"day": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    y = 0.1 * days + noise + np.where(days < 400, np.maximum(days - 385, 0), 0)
    slopes = {
        how: np.diff(MARSRegressor(extrapolation=how).fit(X[:400], y[:400]).predict(X[-2:]))[0]
        for how in ("clip", "linear")
    }
    assert 0.05 < slopes["clip"] < 0.25 and slopes["linear"] > 0.8
