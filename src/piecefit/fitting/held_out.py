"""Predicting each of a user's rows from a fit that has not seen it."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import narwhals as nw
import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv

from piecefit.arrays import Floats, Ints
from piecefit.errors import DataError
from piecefit.fitting import options
from piecefit.model.calibration import numbers
from piecefit.model.frames import as_table


def cross_predicted(
    estimator: Any, X: Any, y: Any, sample_weight: Any, cv: Any
) -> tuple[Floats, Floats]:
    """Return the predictions and the weights, which are zero for rows that no split holds out."""
    predicted = estimator.predict(X)
    X, size = as_table(X), len(predicted)
    y = numbers(y, "y", size)
    weights = (
        np.ones(size) if sample_weight is None else numbers(sample_weight, "sample_weight", size)
    )
    is_held = np.zeros(size, dtype=bool)
    for kept, held in _splits(cv, X, y, predicted):
        fitted = clone(estimator).fit(_taken(X, kept), y[kept], sample_weight=weights[kept])
        predicted[held], is_held[held] = fitted.predict(_taken(X, held)), True
    return predicted, weights * is_held


def _splits(cv: Any, X: Any, y: Floats, predicted: Floats) -> Iterable[tuple[Ints, Ints]]:
    if not isinstance(cv, Integral):
        return check_cv(cv).split(X, y)
    # Copies of a row have one target and one prediction, and so stay together.
    kinds, kind = np.unique(np.column_stack([predicted, y]), axis=0, return_inverse=True)
    n_folds = min(options.whole("cv", cv, 2), len(kinds))
    if n_folds < 2:
        raise DataError("Cross-validation needs at least two distinct rows.")
    fold = np.random.default_rng(0).permutation(len(kinds))[kind.ravel()] % n_folds
    return [(np.flatnonzero(fold != n), np.flatnonzero(fold == n)) for n in range(n_folds)]


def _taken(X: Any, index: Ints) -> Any:
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return frame[index].to_native()
    return X[index] if isinstance(X, np.ndarray) else [X[i] for i in index]
