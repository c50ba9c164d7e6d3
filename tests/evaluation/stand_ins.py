"""Estimators and results whose scores can be worked out by hand."""

from typing import ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

from piecefit.evaluation import Comparison


class Spy(RegressorMixin, BaseEstimator):
    """Predicts the mean plus `shift`, and records the frames of each fit and prediction."""

    seen: ClassVar[list] = []
    interrupt_at: ClassVar[int | None] = None

    def __init__(self, shift=0.0):
        self.shift = shift

    def fit(self, X, y, sample_weight=None):
        if len(self.seen) == self.interrupt_at:
            raise KeyboardInterrupt
        self.X_, self.mean_ = X, np.average(y, weights=sample_weight)
        return self

    def predict(self, X):
        self.seen.append((self.shift, self.X_, X))
        return np.full(len(X), self.mean_ + self.shift)


def mixed_table(n_rows=60, seed=0):
    """A line in x with a step for one shop, and noise of 0.1."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": rng.uniform(0, 10, n_rows),
            "shop": pd.Categorical(np.resize([*"abcdef"], n_rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 20, n_rows), "D"),
        }
    )
    return table.assign(y=5 + table["x"] + 3 * (table["shop"] == "a") + rng.normal(0, 0.1, n_rows))


def made_up(results, target="y"):
    """`results[table][method]` holds the parameters, then each fold's RMSE. NaN is a failure."""
    folds = [
        {"table": table, "method": method, "fold": fold, "rmse": error, "mae": error / 2}
        | {"rrmse": error / 10, "r2": 1 - (error / 10) ** 2, "pieces": 1, "parameters": size}
        | {"fit_seconds": 0.5, "error": "It broke." if np.isnan(error) else None}
        for table, methods in results.items()
        for method, (size, *errors) in methods.items()
        for fold, error in enumerate(errors, start=1)
    ]
    facts = {"target": target, "rows": 50, "inputs": 2, "target_sd": 10.0, "weighted": False}
    facts |= {"log_target": False, "validation": "2 folds at random"}
    return Comparison(pd.DataFrame(folds), pd.DataFrame([{"table": t} | facts for t in results]))
