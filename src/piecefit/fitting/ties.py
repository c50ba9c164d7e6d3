"""Choices that rounding cannot sway, so that a change of units gives the same model."""

import numpy as np
from numpy.typing import ArrayLike

from piecefit.arrays import Ints

_TOLERANCE = 1e-6


def first_best(scores: ArrayLike) -> int:
    """Return the index of the first score that is the highest, up to rounding."""
    values = np.asarray(scores, dtype=float)
    best = values.max()
    return int(np.argmax(values >= best - _TOLERANCE * abs(best)))


def best_few(scores: ArrayLike, count: int) -> Ints:
    """Return the indices of the highest scores, in their original order."""
    values = np.asarray(scores, dtype=float)
    step = _TOLERANCE * (np.abs(values).max(initial=0) or 1)
    return np.sort(np.argsort(-np.round(values / step), kind="stable")[:count])
