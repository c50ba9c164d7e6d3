"""Small tables with structure for any learner to find."""

import numpy as np
import pandas as pd

from tests.model.examples import LEVELS


def smooth(n_rows=150):
    """Measurements without ties, and a target that bends along a slanted line."""
    generator = np.random.default_rng(0)
    X = pd.DataFrame(generator.uniform(-1, 1, (n_rows, 3)), columns=["a", "b", "c"])
    y = np.where(X.a + 0.4 * X.b < 0.1, 1 + 2 * X.a - X.b, 5 - 3 * X.a + X.c)
    return X, pd.Series(y + generator.normal(0, 0.1, n_rows), name="target")


def gridded():
    """Whole numbers, with copied rows and tied scores for rounding to sway."""
    generator = np.random.default_rng(1)
    X = pd.DataFrame(generator.integers(0, 7, (140, 3)).astype(float), columns=["a", "b", "c"])
    y = np.where(X.a < 3, X.b, 12 - 2 * X.c) + generator.integers(0, 2, len(X))
    return X, pd.Series(y, name="target")


def mixed():
    """Numbers, levels and dates with gaps, named as `tests.model.printed` expects."""
    generator, n_rows = np.random.default_rng(2), 200
    x, flow = generator.uniform(-3, 9, n_rows), generator.uniform(1, 1000, n_rows)
    level, days = generator.integers(0, 3, n_rows), generator.integers(0, 500, n_rows)
    y = np.where(x < 3, 2 * x, 25 - x) + flow / 200 + 8 * (level == 1) + days / 40
    X = pd.DataFrame(
        {
            "x": x,
            "flow rate": flow,
            "class": np.array(LEVELS)[level],
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
        }
    )
    y = pd.Series(y + generator.normal(0, 0.3, n_rows), name="price")
    return X.mask(generator.random(X.shape) < 0.03), y


TABLES = {table.__name__: table for table in (smooth, gridded, mixed)}
