"""Choosing a model's size by cross-validation."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting import weighted
from piecefit.fitting.training import TrainingSet
from piecefit.model.model import Model
from piecefit.model.prediction import predict_rows

logger = logging.getLogger("piecefit")

# Models of size one, two and so on, each made only when it is asked for.
Candidates: TypeAlias = Iterator[Model]

_N_FOLDS = 5
_LEAST_ROWS = 10
# Further folds are skipped once this many rows have been held out.
_ENOUGH_ROWS = 2000
_PATIENCE = 3
_TOLERANCE = 0.005


def validated_size(
    training: TrainingSet, path: Callable[[TrainingSet], Candidates], seed: int
) -> tuple[int, float | None]:
    """Return the smallest size that predicts held-out rows about as well as any, and its error."""
    if len(training) < _LEAST_ROWS:
        return 1, None
    folds = training.folds(_N_FOLDS, seed)[: math.ceil(_ENOUGH_ROWS * _N_FOLDS / len(training))]
    paths = [path(kept) for kept, _ in folds]
    weights = np.concatenate([held.weights for _, held in folds])
    scale = training.schema.target.spread or 1.0
    errors = [np.zeros(0)] * len(folds)
    scores: list[float] = []
    chosen = 0
    while len(scores) <= chosen + _PATIENCE and not (scores and scores[-1] < 1e-6):
        logger.info("Cross-validating size %d", len(scores) + 1)
        models = [next(models, None) for models in paths]
        if not any(models):
            break
        for number, model in enumerate(models):
            if model:
                errors[number] = _errors(model, folds[number][1]) / scale
        scores.append(_score(np.concatenate(errors), weights))
        chosen = int(np.argmax(np.array(scores) <= min(scores) * (1 + _TOLERANCE)))
    return chosen + 1, scores[chosen]


def _errors(model: Model, held: TrainingSet) -> Floats:
    """Return errors on the scale that was fitted, which is the logarithm's if one was taken."""
    schema = replace(model.schema, target=replace(model.schema.target, log=False))
    errors = predict_rows(replace(model, schema=schema), held.rows) - held.y
    worst = 1e6 * (schema.target.spread or 1.0)
    return np.nan_to_num(errors, nan=worst).clip(-worst, worst)


def _score(errors: Floats, weights: Floats) -> float:
    """RMSE alone is decided by the few rows that a boundary misplaces, so temper it with MAE."""
    absolute = float(np.average(np.abs(errors), weights=weights))
    return math.sqrt(weighted.root_mean_square(errors, weights) * absolute)
