"""The result of `evaluate`."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from piecefit.model.model import Model


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """How a model does on some rows. Print it to read it.

    A figure that does not apply is NaN, and a table None. Each table of groups has their `rows`;
    `actual` and `expected` as means; a 95% interval for `actual`, from `low` to `high`; and the
    `loss`. Where they apply it has `coverage`, and the means of `exposure` and `baseline`.

    Parameters
    ----------
    model : Model
    n_rows : int
        The observations that have a target and a weight.
    measure : str
        The name of the model's loss, such as "RMSE" or "log loss".
    loss, constant_loss, baseline_loss : float
        That of the model, of always predicting the training mean or quantile, and of the baseline.
    actual, expected : float
        The means of the targets and of the predictions.
    bias : float
        `expected` less `actual`.
    relative_bias : float
        That, over the mean absolute target: -0.1 if predictions total 90% of the actual.
    median_error : float
        Half of the predictions miss by no more.
    coverage, promised : float
        The share of the targets at or below a quantile, or else inside a calibrated model's
        intervals; and the share that should be.
    auc : float
        For two classes, the chance that a row of the second ranks above one of the first.
    gini : float
        For two classes, 2 AUC - 1. For counts and amounts, twice the area between the diagonal
        and the Lorenz curve of the target, with exposure in order of predicted rate.
    calibration_error : float
        The mean gap between `actual` and `expected` in the deciles.
    deciles : pandas.DataFrame
        By predicted rate, in parts of equal weight or exposure. Ties stay together.
    pieces : pandas.DataFrame
        By index in `model.pieces`, with each one's `share` of the rows and `training_share`.
    groups, periods : pandas.DataFrame
        By the column `by`; and by period of that column, or else of the first date among the
        inputs.
    lift : pandas.DataFrame
        A double lift: by decile of how far the model lies above the baseline.
    misses : pandas.DataFrame
        The groups that are furthest out, beyond both chance and the overall bias.
    drift : pandas.DataFrame
        For each input but dates, and for the pieces: the population stability index `psi`, the
        mark that by `chance` any input passes in one table of twenty, and the `bin` that has
        changed most, with its `training_share` and `share`.
    unseen : bool or None
        False if these are recognised as training rows.

    Examples
    --------
    >>> X, y = piecefit.datasets.make_planes(200)
    >>> piecefit.evaluate(piecefit.datasets.true_model("planes"), X, y).pieces["rows"].sum().item()
    200
    """

    model: Model = field(repr=False)
    n_rows: int
    measure: str
    loss: float = math.nan
    constant_loss: float = math.nan
    baseline_loss: float = math.nan
    actual: float = math.nan
    expected: float = math.nan
    bias: float = math.nan
    relative_bias: float = math.nan
    median_error: float = math.nan
    coverage: float = math.nan
    promised: float = math.nan
    auc: float = math.nan
    gini: float = math.nan
    calibration_error: float = math.nan
    deciles: pd.DataFrame | None = None
    pieces: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None
    periods: pd.DataFrame | None = None
    lift: pd.DataFrame | None = None
    misses: pd.DataFrame | None = None
    drift: pd.DataFrame | None = None
    unseen: bool | None = None

    def __repr__(self) -> str:
        from piecefit.evaluation.checking.text import describe

        return describe(self)


def document(result: Any) -> dict[str, Any]:
    """Return a result's figures and tables as plain values."""

    def plain(value: Any) -> Any:
        if not isinstance(value, pd.DataFrame):
            return value
        return (value.reset_index(names="group") if value.index.name else value).to_dict("records")

    values = ((own.name, getattr(result, own.name)) for own in fields(result))
    return {name: plain(value) for name, value in values if not isinstance(value, Model)}
