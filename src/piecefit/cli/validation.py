"""Folds for --cv that respect --group-by and --order-by."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from piecefit.arrays import Ints
from piecefit.cli.flags import flag_of
from piecefit.cli.samples import Sample
from piecefit.errors import OptionError, suggest
from piecefit.evaluation.folds import draw_folds, grouped_folds, ordered_folds
from piecefit.model import spelling
from piecefit.model.names import match_names


@dataclass(frozen=True)
class Folds:
    numbers: Ints
    label: str
    ordered: bool = False


def folds_for(estimator: Any, training: Sample, n_folds: int) -> Folds:
    X, label = training.X, f"cross-validated, {n_folds} folds"
    if (name := _column(estimator, "group_by", X)) is not None:
        return Folds(grouped_folds(X[name], n_folds), f"{label} grouped by {spelling.name(name)}")
    if (name := _column(estimator, "order_by", X)) is not None:
        label += f" in order of {spelling.name(name)}"
        return Folds(ordered_folds(X[name], n_folds), label, ordered=True)
    return Folds(draw_folds(X, training.y, n_folds), label)


def baseline_inputs(estimator: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Keep the groups from the linear fit if they are kept from the model, for a fair contest."""
    if (groups := getattr(estimator, "group_by", None)) is None or X.shape[1] == 1:
        return X
    named = [*(estimator.split_columns or ()), *(estimator.equation_columns or ())]
    hidden = [] if match_names([groups], named) else match_names([groups], X.columns).values()
    return X.drop(columns=list(hidden))


def _column(estimator: Any, option: str, X: pd.DataFrame) -> str | None:
    if (name := getattr(estimator, option, None)) is None:
        return None
    if not (found := match_names([name], X.columns)):
        raise OptionError(
            f"With --cv, {flag_of(option)} must name an input in the file, and {name!r} is not "
            f"one. {suggest(name, list(X.columns))}"
        )
    return found[name]
