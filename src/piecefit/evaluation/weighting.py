"""Handing row weights to any estimator."""

from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline

from piecefit.arrays import Floats
from piecefit.errors import OptionError


def fit_weighted(estimator: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    """Fit the estimator and return it. Weights are never silently dropped."""
    estimator.fit(X, y, **({} if weights is None else {_keyword(estimator): weights}))
    return estimator


def _keyword(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_keyword(last)}"
    accepted = signature(estimator.fit).parameters.values()
    if not any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in accepted):
        raise OptionError(f"{type(estimator).__name__} takes no weights.")
    return "sample_weight"
