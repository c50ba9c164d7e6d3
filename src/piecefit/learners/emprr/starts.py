"""First guesses at the boundaries: values of the primary attribute that cut it into regimes.

Each cut lies in the middle of a gap between training values, and the cuts never fall. Two are
equal where the data leave a regime empty. A constant attribute has no gap, so its value is used.
"""

import numpy as np

from piecefit.arrays import Floats, Ints

# Ties are settled with this much slack, so that the attribute's or the weights' units do not.
_SLACK = 1e-6


def equal_count(x: Floats, weights: Floats, n_regimes: int) -> Floats:
    """Give each regime in turn an equal share of the rows left, as nearly as ties allow."""
    values, codes = np.unique(x[weights > 0], return_inverse=True)
    below = np.cumsum(np.bincount(codes, weights[weights > 0]))
    gaps: list[int] = []
    first, taken = 0, 0.0
    for regimes_left in range(n_regimes, 1, -1):
        # Leave a value for each later regime, so that heavy ties do not empty them.
        last = max(first, len(values) - regimes_left)
        share = (below[-1] - taken) / regimes_left
        misses = np.abs(below[first : last + 1] - taken - share)
        gaps.append(first + int(np.argmax(misses <= misses.min() + _SLACK * share)))
        first, taken = min(gaps[-1] + 1, len(values) - 1), below[gaps[-1]]
    return _middles(values, np.array(gaps, dtype=np.intp))


def equal_width(x: Floats, n_regimes: int) -> Floats:
    """Cut the range into equal lengths. A value on a cut goes to the regime above."""
    values = np.unique(x)
    lengths = (np.arange(1, n_regimes) - _SLACK) / n_regimes * (values[-1] - values[0])
    return _middles(values, np.searchsorted(values - values[0], lengths) - 1)


def _middles(values: Floats, gaps: Ints) -> Floats:
    """Return the middle of each gap, where gap i follows values[i]."""
    if len(values) == 1:
        return np.full(len(gaps), values[0], dtype=float)
    gaps = np.clip(gaps, 0, len(values) - 2)
    low, high = values[gaps], values[gaps + 1]
    middles = low / 2 + high / 2
    return np.where(middles > low, middles, high)
