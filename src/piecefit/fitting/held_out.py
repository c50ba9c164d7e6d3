"""Predicting each of a user's rows from a fit that has not seen it."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import check_cv

from piecefit.arrays import Floats
from piecefit.errors import PiecefitError
from piecefit.fitting import options
from piecefit.fitting.folds import Split, as_pandas, folds_for, take_rows
from piecefit.model.frames import as_matrix_or_frame
from piecefit.model.vectors import vector, weights_of

_log = logging.getLogger("piecefit")


def cross_predicted(
    estimator: Any, X: Any, y: Any, sample_weight: Any, cv: Any
) -> tuple[Floats, Floats]:
    """Return the predictions and the weights. A row that no split holds out has a weight of zero.

    `cv` is a number of folds, or a splitter or splits as scikit-learn takes them.
    """
    X = as_matrix_or_frame(X)
    name, values = vector(y, "y", X.shape[0])
    target = pd.Series(values, name=name)
    weights = weights_of(sample_weight, len(target))
    predicted, is_held = np.full(len(target), np.nan), np.zeros(len(target), dtype=bool)
    splits = _splits(estimator, cv, X, target)
    for number, (kept, held) in enumerate(splits, start=1):
        with _within(f"fold {number} of {len(splits)}"):
            own = take_rows(X, kept), target.iloc[kept]
            fitted = clone(estimator).fit(*own, sample_weight=weights[kept])
            predicted[held], is_held[held] = fitted.predict(take_rows(X, held)), True
    return predicted, weights * is_held


def _splits(estimator: Any, cv: Any, X: Any, y: pd.Series) -> Sequence[Split]:
    if not isinstance(cv, Integral):
        return list(check_cv(cv).split(X, y))
    return folds_for(estimator, as_pandas(X), y, options.whole("cv", cv, 2)).splits


@contextmanager
def _within(fold: str) -> Iterator[None]:
    """Name the fold in a fit's progress messages and in its errors."""

    def prefix(record: logging.LogRecord) -> bool:
        record.msg = f"{fold}: {record.msg}"
        return True

    _log.info(fold)
    _log.addFilter(prefix)
    try:
        yield
    except PiecefitError as error:
        raise type(error)(f"In {fold} of the cross-validation: {error}") from None
    finally:
        _log.removeFilter(prefix)
