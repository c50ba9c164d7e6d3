"""Measures of prediction error."""

import math

import numpy as np
from numpy.typing import ArrayLike


def rmse(y: ArrayLike, predicted: ArrayLike, weights: ArrayLike | None = None) -> float:
    """Return the root mean squared error. A weight counts rows, so zero leaves a row out."""
    errors = np.abs(np.asarray(y, dtype=float) - np.asarray(predicted, dtype=float))
    counts = np.ones(len(errors)) if weights is None else np.asarray(weights, dtype=float)
    errors, counts = errors[counts > 0], counts[counts > 0]
    largest = float(errors.max())
    if largest == 0 or not math.isfinite(largest):
        return largest
    # Scaled first, so that squares neither overflow nor vanish.
    return largest * math.sqrt(np.average((errors / largest) ** 2, weights=counts))
