"""Timed fits, and their scores on the folds that every published figure uses."""

import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import KFold

from benchmarks.fitted import Fitted, Method
from benchmarks.methods import find_method
from benchmarks.suites import load_table
from piecefit.arrays import Ints

N_FOLDS = 10
_WARM_UP_ROWS = 500


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float


def timed_fit(method: Method, X: pd.DataFrame, y: pd.Series) -> tuple[Fitted, Timing]:
    wall, cpu = time.perf_counter(), time.process_time()
    fitted = method(X, y)
    if fitted.seconds is not None:
        return fitted, Timing(fitted.seconds, fitted.seconds)
    return fitted, Timing(time.perf_counter() - wall, time.process_time() - cpu)


def rmse(errors: ArrayLike) -> float:
    # As an array, because pandas would skip a prediction of NaN.
    return float(np.sqrt(np.mean(np.square(np.asarray(errors)))))


def ten_folds(n_rows: int) -> list[tuple[Ints, Ints]]:
    """Return the positions of each fold's training rows and test rows."""
    return list(KFold(N_FOLDS, shuffle=True, random_state=0).split(range(n_rows)))


def score_fold(path: Path, label: str, fold: int) -> dict[str, float]:
    X, y = load_table(path)
    train, test = ten_folds(len(y))[fold]
    method = find_method(label)
    try:
        if label not in _warm_methods():
            method(X.iloc[train[:_WARM_UP_ROWS]], y.iloc[train[:_WARM_UP_ROWS]])
            _warm_methods().add(label)
        fitted, timing = timed_fit(method, X.iloc[train], y.iloc[train])
        error = rmse(fitted.predict(X.iloc[test]) - y.iloc[test])
    except Exception as failure:
        failure.add_note(f"In fold {fold + 1} of {label} on {path.name}.")
        raise
    return {
        "rmse": error,
        "rrmse": error / rmse(y.iloc[train].mean() - y.iloc[test]),
        "pieces": fitted.pieces,
        "parameters": fitted.parameters,
        "fit_cpu_seconds": timing.cpu_seconds,
        "fit_wall_seconds": timing.wall_seconds,
    }


def mean_score(folds: list[dict[str, float]]) -> dict[str, float]:
    scores = pd.DataFrame(folds)
    means = scores.mean(skipna=False).to_dict()
    return {"folds": len(folds), "rmse": means["rmse"], "rmse_sd": scores["rmse"].std(), **means}


@cache
def _warm_methods() -> set[str]:
    """The methods that this process has run, so that no timing includes imports or compiling."""
    return set()
