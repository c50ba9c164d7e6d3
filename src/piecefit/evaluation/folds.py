"""Cross-validation over distinct rows, so that no row is predicted from its own copy."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import clone

from piecefit.arrays import Floats, Ints
from piecefit.errors import DataError, OptionError, PiecefitError
from piecefit.evaluation.metrics import rmse

_log = logging.getLogger("piecefit")

# The positions of the rows to fit to, and of those to predict.
Split: TypeAlias = tuple[Ints, Ints]


def distinct_rows(X: pd.DataFrame, y: pd.Series) -> Ints:
    """Number the rows in sorted order, giving a copy the number of its original."""
    keys = [y.to_numpy(), *(column.array for _, column in X.items())]
    table = pd.DataFrame(dict(enumerate(keys)))
    numbers = table.groupby(list(table), dropna=False, observed=True).ngroup()
    return np.asarray(numbers, dtype=np.intp)


def draw_folds(X: pd.DataFrame, y: pd.Series, n_folds: int, seed: int = 0) -> Ints:
    """Return each row's fold. Copies share one, and the order of the rows does not matter."""
    distinct = distinct_rows(X, y)
    n_distinct = int(distinct.max()) + 1
    if not 2 <= n_folds <= n_distinct:
        raise OptionError(
            f"Cross-validation needs at least 2 folds, and no more than there are distinct rows "
            f"({n_distinct:,}), but {n_folds} were asked for."
        )
    return (np.random.default_rng(seed).permutation(n_distinct) % n_folds)[distinct]


def grouped_folds(groups: pd.Series, n_folds: int, seed: int = 0) -> Ints:
    """Return each row's fold. A group shares one, and so do the rows that have no group."""
    codes, found = pd.factorize(groups, sort=True, use_na_sentinel=False)
    if not 2 <= n_folds <= len(found):
        raise OptionError(
            f"Cross-validation needs at least 2 folds, and no more than there are groups in "
            f"{groups.name!r} ({len(found):,}), but {n_folds} were asked for."
        )
    return (np.random.default_rng(seed).permutation(len(found)) % n_folds)[codes]


def ordered_folds(times: pd.Series, n_folds: int) -> Ints:
    """Return each row's period, from 0 to `n_folds`. Each spans as many distinct times.

    The first is only ever fitted to, and has at least two times, so that a fit can validate.
    """
    if times.dtype.kind not in "fiuM" or times.isna().any():
        raise DataError(
            f"To order rows by {times.name!r}, it must be a number or a date with no gaps."
        )
    ranks, found = pd.factorize(times, sort=True)
    if len(found) < n_folds + 2:
        raise OptionError(
            f"Cross-validation in order with {n_folds} folds needs {n_folds + 2} different values "
            f"of {times.name!r}, but it has {len(found):,}."
        )
    return ranks * (n_folds + 1) // len(found)


def splits_of(folds: Ints, *, ordered: bool = False) -> list[Split]:
    """If `ordered`, a fit sees only the earlier folds, and the first fold is not predicted."""
    return [
        (np.flatnonzero(folds < n if ordered else folds != n), np.flatnonzero(folds == n))
        for n in np.unique(folds)[1 if ordered else 0 :]
    ]


def cross_validated_rmse(
    estimator: Any,
    X: pd.DataFrame,
    y: pd.Series,
    weights: Floats | None,
    folds: Ints,
    *,
    ordered: bool = False,
) -> float:
    """Return the RMSE over the rows that `splits_of` holds out."""
    counts = np.ones(len(y)) if weights is None else weights
    predicted = np.empty(len(y))
    splits = splits_of(folds, ordered=ordered)
    for count, (kept, held) in enumerate(splits, start=1):
        with _within(f"fold {count} of {len(splits)}"):
            fitted = clone(estimator).fit(X.iloc[kept], y.iloc[kept], sample_weight=counts[kept])
            predicted[held] = fitted.predict(X.iloc[held])
    scored = np.concatenate([held for _, held in splits])
    return rmse(y.iloc[scored], predicted[scored], counts[scored])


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
