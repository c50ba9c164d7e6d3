"""Small curves with a known break, for tests of the estimator."""

import numpy as np
import pandas as pd

BREAK = 4.3


def truth(x):
    return 1 + 0.5 * x + 2 * np.maximum(x - BREAK, 0)


def kinked(n_rows=60, noise=0.2, seed=0):
    """Unsorted x between 0.5 and 10, and a target that bends at `BREAK`."""
    generator = np.random.default_rng(seed)
    x = generator.uniform(0.5, 10, n_rows)
    return x, truth(x) + generator.normal(0, noise, n_rows)


def with_covariates(n_rows=120):
    """Named as `tests.model.printed` expects. Blue adds 3, and each unit of flow 0.01."""
    x, y = kinked(n_rows)
    generator = np.random.default_rng(1)
    flow, colour = generator.uniform(1, 300, n_rows), generator.choice(["red", "青"], n_rows)
    X = pd.DataFrame({"x": x, "flow rate": flow, "class": colour})
    return X, pd.Series(y + 0.01 * flow + 3 * (colour == "青"), name="price")


def estimates(curve):
    return curve.parameters().set_index(["part", "name"])
