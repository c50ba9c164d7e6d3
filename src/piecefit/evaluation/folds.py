"""Cross-validation over distinct rows, so that no row is predicted from its own copy."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from piecefit.arrays import Floats, Ints
from piecefit.errors import OptionError, PiecefitError
from piecefit.evaluation.metrics import rmse

_log = logging.getLogger("piecefit")


def draw_folds(X: pd.DataFrame, y: pd.Series, n_folds: int, seed: int = 0) -> Ints:
    """Return each row's fold. Copies share one, and the order of the rows does not matter."""
    keys = [y.to_numpy(), *(column.array for _, column in X.items())]
    table = pd.DataFrame(dict(enumerate(keys)))
    distinct = table.groupby(list(table), dropna=False, observed=True).ngroup().to_numpy()
    n_distinct = int(distinct.max()) + 1
    if not 2 <= n_folds <= n_distinct:
        raise OptionError(
            f"Cross-validation needs at least 2 folds, and no more than there are distinct rows "
            f"({n_distinct:,}), but {n_folds} were asked for."
        )
    return (np.random.default_rng(seed).permutation(n_distinct) % n_folds)[distinct]


def cross_validated_rmse(
    estimator: Any, X: pd.DataFrame, y: pd.Series, weights: Floats | None, folds: Ints
) -> float:
    """Return the RMSE over all rows, each predicted by a fit to the other folds."""
    counts = np.ones(len(y)) if weights is None else weights
    predicted = np.empty(len(y))
    numbers = np.unique(folds)
    for count, number in enumerate(numbers, start=1):
        kept = folds != number
        with _within(f"fold {count} of {len(numbers)}"):
            fitted = clone(estimator).fit(X[kept], y[kept], sample_weight=counts[kept])
            predicted[~kept] = fitted.predict(X[~kept])
    return rmse(y, predicted, counts)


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
