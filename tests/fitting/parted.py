"""Tables and estimators for the tests of fitting in parts."""

from functools import partial

import numpy as np
import pandas as pd

from piecefit import EMPRRegressor, PiecewiseRegressor

ESTIMATORS = {
    "sharp": partial(PiecewiseRegressor, 3),
    "smooth": partial(PiecewiseRegressor, 3, transitions="smooth"),
    "emprr": partial(EMPRRegressor, 2),
}


def kinked(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.uniform(-1, 1, (n_rows, 2)), columns=["a", "b"])
    X["kind"] = pd.Categorical(generator.choice(list("pqr"), n_rows))
    X["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 9, n_rows), "D")
    y = 4 * abs(X.a - 0.2) + X.b + 2 * (X.kind == "q") + generator.normal(size=n_rows)
    return X.assign(b=X.b.mask(X.index % 50 == 0)), y.rename("y")


def stepped(n_rows, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.uniform(-1, 1, (n_rows, 3)), columns=list("abc"))
    y = 50 * (X.a + 0.537 * X.b > 0.1234) + X.c + generator.normal(size=n_rows)
    return X, y.rename("y")


def assert_as_good(model, local):
    X, y = kinked(20_000, seed=1)
    own, expected = (np.sqrt(np.mean((each.predict(X) - y) ** 2)) for each in (model, local))
    assert 0.99 < own / expected < 1.01 and own < 1.02
