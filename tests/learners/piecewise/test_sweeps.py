import numpy as np
import pytest
from numpy.testing import assert_allclose

from piecefit.learners.piecewise.sweeps import stepwise


def table(seed, slopes=(3, 0, 2, -1, 0, 0.5, 0)):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(80, len(slopes))) + generator.normal(size=(80, 1))
    y = 1 + values @ slopes + generator.normal(size=80)
    return np.column_stack([np.ones(80), values]), y


def swept(X, y, start, most, least_gain=8.0):
    both = np.column_stack([X, y])
    return stepwise(both.T @ both, np.isin(np.arange(X.shape[1]), [0, *start]), most, least_gain)


def refitted(X, y, start, most, least_gain=8.0):
    def fit(terms):
        coefficients = np.zeros(X.shape[1])
        coefficients[[0, *terms]] = np.linalg.lstsq(X[:, [0, *terms]], y)[0]
        return coefficients

    def error(terms):
        return ((y - X @ fit(terms)) ** 2).sum()

    used = set(start)
    for _ in range(most):
        options = [used | {term} for term in range(1, X.shape[1]) if term not in used]
        best = min(options, key=error, default=used)
        used = best if not used or error(used) - error(best) > least_gain else used
        fewer = min((used - {term} for term in used), key=error)
        if len(used) > most or (fewer and error(fewer) - error(used) < least_gain):
            used = fewer
    return fit(used)


@pytest.mark.parametrize("start", [(), (2,), (2, 5), (1, 7)])
@pytest.mark.parametrize("most", [2, 4, 7])
def test_sweeping_matches_refitting(start, most):
    for seed in range(4):
        X, y = table(seed)
        assert_allclose(swept(X, y, start, most), refitted(X, y, start, most), atol=1e-9)


def test_the_true_terms_are_found_and_a_better_one_takes_the_only_place():
    assert np.flatnonzero(swept(*table(0), (), 7)).tolist() == [0, 1, 3, 4, 6]
    assert np.flatnonzero(swept(*table(0), (2,), 1)).tolist() == [0, 1]


def test_one_term_stays_however_weak():
    assert np.count_nonzero(swept(*table(0), (), 4, least_gain=1e9)[1:]) == 1


@pytest.mark.parametrize("start", [(), (1, 8)])
def test_a_copy_of_a_term_is_left_out(start):
    X, y = table(0)
    found = swept(np.column_stack([X, X[:, 1]]), y, start, 7)
    assert_allclose(found, [*swept(X, y, (), 7), 0], atol=1e-9)
