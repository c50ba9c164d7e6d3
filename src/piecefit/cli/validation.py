"""Folds for --cv that respect --group-by and --order-by."""

from typing import Any

import pandas as pd

from piecefit.arrays import Floats
from piecefit.cli.options_text import spelled_as_flags
from piecefit.cli.samples import Sample
from piecefit.evaluation.metrics import rmse
from piecefit.fitting import folds
from piecefit.fitting.held_out import cross_predicted
from piecefit.model.names import match_names


def folds_for(estimator: Any, training: Sample, n_folds: int) -> folds.Folds:
    with spelled_as_flags(["group_by", "order_by"]):
        return folds.folds_for(estimator, training.X, training.y, n_folds)


def cross_validated_rmse(
    estimator: Any, X: pd.DataFrame, y: pd.Series, weights: Floats | None, splits: list[folds.Split]
) -> float:
    predicted, counts = cross_predicted(estimator, X, y, weights, splits)
    return rmse(y[held := counts > 0], predicted[held], counts[held])


def baseline_inputs(estimator: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Keep the groups from the linear fit if they are kept from the model, for a fair contest."""
    if (groups := getattr(estimator, "group_by", None)) is None or X.shape[1] == 1:
        return X
    named = [*(estimator.split_columns or ()), *(estimator.equation_columns or ())]
    hidden = [] if match_names([groups], named) else match_names([groups], X.columns).values()
    return X.drop(columns=list(hidden))
