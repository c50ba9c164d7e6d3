"""Choices that rounding cannot sway, so that a change of units gives the same model."""

import math

import numpy as np
from numpy.typing import ArrayLike

from piecefit.arrays import Floats, Ints

_TOLERANCE = 1e-6


def first_best(scores: ArrayLike, tolerance: float = _TOLERANCE) -> int:
    """Return the index of the first score that is the highest, up to rounding."""
    values = _comparable(scores)
    best = values.max()
    slack = tolerance * abs(best) if math.isfinite(best) else 0
    return int((values >= best - slack).argmax())


def best_few(scores: ArrayLike, count: int) -> Ints:
    """Return the indices of the highest scores, in their original order."""
    values = _comparable(scores)
    if not 0 < count < len(values):
        return np.arange(len(values))[:count]
    last = np.sort(values)[-count]
    slack = _TOLERANCE * np.abs(values[np.isfinite(values)]).max(initial=0)
    # The scores that tie with the last one to qualify are taken in their original order.
    rank = np.where(values > last + slack, 0, np.where(values >= last - slack, 1, 2))
    return np.sort(np.argsort(rank, kind="stable")[:count])


def _comparable(scores: ArrayLike) -> Floats:
    """An undefined score loses to any other."""
    return np.fmax(np.asarray(scores, dtype=float), -np.inf)


def steadied(values: Floats) -> Floats:
    """Return keys that sort standardised values, and are equal where only rounding differs."""
    return np.floor(values / _TOLERANCE + 1 / np.pi)


def without_rounding(values: Floats) -> Floats:
    """Keep nine digits, so that rates which were equal before an exposure came and went tie."""
    fractions, exponents = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fractions * 2**30) / 2**30, exponents))
