"""Cross-validation over distinct rows, so that no row is predicted from its own copy."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import narwhals as nw
import numpy as np
import pandas as pd

from piecefit.arrays import Ints
from piecefit.errors import DataError, OptionError
from piecefit.fitting import options
from piecefit.model import spelling
from piecefit.model.frames import Frame

# The positions of the rows to fit to, and of those to predict.
Split: TypeAlias = tuple[Ints, Ints]


@dataclass(frozen=True)
class Folds:
    """`manner` is empty for folds at random."""

    splits: list[Split]
    manner: str = ""
    ordered: bool = False

    @property
    def label(self) -> str:
        return f"cross-validated, {len(self.splits)} folds {self.manner}".strip()

    @property
    def scored(self) -> Ints:
        """The rows that are predicted. Folds in order leave out the earliest."""
        return np.concatenate([held for _, held in self.splits])


def folds_for(owner: Any, X: pd.DataFrame, y: pd.Series, n_folds: int, seed: int = 0) -> Folds:
    """Follow the `group_by` or `order_by` of an estimator or a plan, if it has either."""
    if (name := column_of(owner, "group_by", X)) is not None:
        numbers = grouped_folds(X[name], n_folds, seed)
        return Folds(splits_of(numbers), f"grouped by {spelling.name(name)}")
    if (name := column_of(owner, "order_by", X)) is not None:
        splits = splits_of(ordered_folds(X[name], n_folds), ordered=True)
        return Folds(splits, f"in order of {spelling.name(name)}", ordered=True)
    return Folds(splits_of(draw_folds(X, y, n_folds, seed)))


def column_of(owner: Any, option: str, X: pd.DataFrame) -> str | None:
    if (given := getattr(owner, option, None)) is None:
        return None
    return options.among_names(f"`{option}`", given, list(X.columns))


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


def take_rows(X: Any, index: Ints) -> Any:
    return X[index] if isinstance(X, np.ndarray) else nw.from_native(X)[index, :].to_native()


def as_pandas(X: Any) -> pd.DataFrame:
    frame = Frame(X)
    if isinstance(X, pd.DataFrame):
        return X.set_axis(frame.names, axis=1)
    return pd.DataFrame({name: frame.cells(i).values for i, name in enumerate(frame.names)})
