"""A slow, obvious ridge regression on the rows themselves."""

import numpy as np


def problem(seed, n_rows=40, slopes=(2, 0, -1, 0.15), noise=0.5):
    """Return a matrix that starts with ones, a target and weights."""
    generator = np.random.default_rng(seed)
    inputs = generator.normal(size=(n_rows, len(slopes))) + generator.normal(1, 1, (n_rows, 1))
    y = 3 + inputs @ slopes + generator.normal(0, noise, n_rows)
    return np.column_stack([np.ones(n_rows), inputs]), y, generator.integers(1, 4, n_rows) * 1.0


def slow_ridge(matrix, y, weights, ridge, prior=None, used=None):
    """Return the coefficients and their penalised error, with the penalty as extra rows."""
    size, root = matrix.shape[1], np.sqrt(weights)
    prior = np.zeros(size) if prior is None else prior
    free = np.ones(size, dtype=bool) if used is None else np.append(True, used)
    rows = np.vstack([matrix * root[:, None], np.sqrt(ridge) * np.eye(size)[1:]])
    targets = np.append(y * root, np.sqrt(ridge) * prior[1:])
    coefficients = np.zeros(size)
    coefficients[free] = np.linalg.lstsq(rows[:, free], targets, rcond=None)[0]
    return coefficients, np.sum((rows @ coefficients - targets) ** 2)
