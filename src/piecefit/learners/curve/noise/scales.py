"""Whether the noise changes its size along x, and how."""

import math
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Floats

# Sizes are pooled in so many bins at most, and a model needs so many rows for each parameter.
_BINS, _ROWS_EACH = 200, 10
# That of a normal residual's size, over its squared mean.
_VARIANCE = math.pi / 2 - 1
_LEAST_RATIO = 1.3


class Scales(NamedTuple):
    """Each row's relative deviation, or None if one will do.

    `cost` is what they add to minus twice a log likelihood, with their price.
    """

    sizes: Floats | None = None
    cost: float = 0.0


def uneven_scales(residuals: Floats, strictness: float = 1.0) -> Scales:
    """The rows are in order of x.

    The logarithm of a residual's size follows a broken line in its rank, or takes one step,
    whichever a penalised gamma likelihood prefers.
    """
    if (n_rows := len(residuals)) < 2 * _ROWS_EACH or not residuals.any():
        return Scales()
    # A run of correlated residuals is no change of size.
    correlation = max(residuals[1:] @ residuals[:-1] / (residuals @ residuals), 0)
    sizes = np.abs(residuals - correlation * np.append(residuals[1], residuals[:-1]))
    # Nor are a few outliers.
    sizes = np.minimum(sizes, np.quantile(sizes, 0.985) or np.inf)
    sizes = np.maximum(sizes / sizes.mean(), 1e-3)
    starts = np.unique(np.linspace(0, n_rows, min(_BINS, n_rows), endpoint=False).astype(np.intp))
    counts = np.diff(starts, append=n_rows)
    means, places = np.add.reduceat(sizes, starts) / counts, (starts + counts / 2) / n_rows
    models = [(_stepped(means, counts), 2.5)]
    for n_parts in (n for n in (1, 2, 4, 8) if n * _ROWS_EACH < n_rows):
        knots = np.linspace(0, 1, n_parts + 1)
        hats = np.maximum(1 - np.abs(places[:, None] - knots) * n_parts, 0)
        models.append((_log_linear(hats, means, counts), n_parts))
    best, most, squares = Scales(), 0.0, np.add.reduceat(sizes**2, starts)
    for fitted, n_parameters in models:
        variance = squares @ fitted**-2 / n_rows - (counts @ (means / fitted) / n_rows) ** 2
        gain = -2 * counts @ (np.log(fitted) + means / fitted - 1) / max(variance, _VARIANCE)
        price = strictness * (2 + 0.9 * n_parameters * math.log(n_rows))
        if gain - price > most and fitted.max() > _LEAST_RATIO * fitted.min():
            own = fitted.repeat(counts) / np.sqrt(counts @ fitted**2 / n_rows)
            best, most = Scales(own, price + 2 * float(np.log(own).sum())), gain - price
    return best


def _log_linear(hats: Floats, means: Floats, counts: Floats) -> Floats:
    solver = np.linalg.solve(hats.T @ (hats * counts[:, None]), hats.T * counts)
    logs = hats @ (solver @ np.log(means + 0.1))
    for _ in range(12):
        step = solver @ (means * np.exp(-logs) - 1)
        logs += hats @ step.clip(-1, 1)
        if step @ step < 1e-5:
            break
    return np.exp(logs)


def _stepped(means: Floats, counts: Floats) -> Floats:
    before, totals = np.cumsum(counts)[:-1], np.cumsum(means * counts)
    after, least = counts.sum() - before, max(_ROWS_EACH, counts.sum() // 20)
    left, right = totals[:-1] / before, (totals[-1] - totals[:-1]) / after
    costs = before * np.log(left) + after * np.log(right)
    place = int(np.where(np.minimum(before, after) >= least, costs, np.inf).argmin())
    return np.where(np.arange(len(means)) <= place, left[place], right[place])
