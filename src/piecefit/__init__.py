"""Regression models a person can read: a few pieces, each with its own equation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from piecefit import datasets
    from piecefit.errors import PiecefitError
    from piecefit.learners.curve.estimator import CurveRegressor
    from piecefit.learners.emprr.estimator import EMPRRegressor
    from piecefit.learners.piecewise.estimator import PiecewiseRegressor
    from piecefit.learners.seco.estimator import SeCoRegressor
    from piecefit.learners.trees.estimators import (
        FunctionalTreeRegressor,
        M5Regressor,
        M5RulesRegressor,
    )
    from piecefit.model.model import Model, load
    from piecefit.report.plots import plot_curve
    from piecefit.tables.reading import read_table

__all__ = [
    "CurveRegressor",
    "EMPRRegressor",
    "FunctionalTreeRegressor",
    "M5Regressor",
    "M5RulesRegressor",
    "Model",
    "PiecefitError",
    "PiecewiseRegressor",
    "SeCoRegressor",
    "datasets",
    "load",
    "plot_curve",
    "read_table",
]

# Loaded on first use, so that help and prediction never wait for scikit-learn or numba.
_HOMES = {
    "CurveRegressor": "learners.curve.estimator",
    "EMPRRegressor": "learners.emprr.estimator",
    "FunctionalTreeRegressor": "learners.trees.estimators",
    "M5Regressor": "learners.trees.estimators",
    "M5RulesRegressor": "learners.trees.estimators",
    "Model": "model.model",
    "PiecefitError": "errors",
    "PiecewiseRegressor": "learners.piecewise.estimator",
    "SeCoRegressor": "learners.seco.estimator",
    "load": "model.model",
    "plot_curve": "report.plots",
    "read_table": "tables.reading",
}


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("piecefit.datasets")
    if name == "__version__":
        return import_module("importlib.metadata").version("piecefit")
    if name in _HOMES:
        return getattr(import_module(f"piecefit.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'piecefit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
