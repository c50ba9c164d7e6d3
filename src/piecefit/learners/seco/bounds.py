"""The error bound behind forward pruning."""

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.compiled import kernel


@kernel
def least_variances(y: Floats, weights: Floats, sizes: Floats, slack: float) -> Floats:
    """For each size, bound from below the variance of any rows with at least that weight.

    `y` is sorted. The rows of least variance are neighbours in y, with perhaps a part of one more
    row at each end. Those parts are left out, and `slack` is taken off the squared error.
    """
    variances = np.empty(len(sizes))
    for number, size in enumerate(sizes):
        least, end = np.inf, 0
        count = total = squares = 0.0
        for start in range(len(y)):
            room = size - (weights[start - 1] if start else 0.0)
            while end < len(y) and (end <= start or count + weights[end] <= room):
                count += weights[end]
                total += weights[end] * y[end]
                squares += weights[end] * y[end] ** 2
                end += 1
            least = min(least, squares - total**2 / count if end > start + 1 else 0.0)
            if end == len(y) and count + 1e-9 < room:
                break
            count -= weights[start]
            total -= weights[start] * y[start]
            squares -= weights[start] * y[start] ** 2
        variances[number] = max(least - slack, 0.0) / size
    return variances
