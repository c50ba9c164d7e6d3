import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.learners.piecewise.fits import three_leaves, weighted_table


@pytest.fixture
def fit():
    """It has more rows than one block."""
    return three_leaves(weighted_table(1100), transitions="smooth")


def shares(fit, slopes):
    root, second = expit(slopes @ fit.sample.slant_matrix)
    return np.array([root, (1 - root) * second, (1 - root) * (1 - second)])


def slopes_of(fit):
    return np.array([gate.slopes for gate in fit.gates])


def test_shares_are_products_of_sigmoids(fit):
    assert_allclose(fit.shares, shares(fit, slopes_of(fit)), atol=1e-12)


def test_the_gram_matrix_matches_a_jacobian_by_differences(fit):
    layout, moves = fit.layout(), fit._moves()
    assert set(moves) == {0, 1}
    free = tuple(np.array([(n, term) for n, (terms, _) in moves.items() for term in terms]).T)

    def predicted(point):
        slopes = slopes_of(fit)
        slopes[free] = point[layout.size :]
        return (point[layout.places] @ fit.matrix[:, :-1].T * shares(fit, slopes)).sum(axis=0)

    point = np.append(fit.posterior.parameters, slopes_of(fit)[free])
    assert_allclose(fit.predicted, predicted(point), atol=1e-12)
    steps = 1e-5 * np.eye(len(point))
    columns = [(predicted(point + step) - predicted(point - step)) / 2e-5 for step in steps]
    columns = np.vstack([columns, fit.y])
    expected = columns * fit.weights @ columns.T
    assert_allclose(fit._gram(layout, moves), expected, atol=1e-6)
    own = [*range(layout.size), -1]
    assert_allclose(fit.equations(layout), expected[np.ix_(own, own)], atol=1e-6)


def test_refining_turns_the_root_to_the_true_boundary(fit):
    before = fit.loss
    fit.settle(10, 0.001)
    _, a, b, c = fit.gates[0].slopes / fit.gates[0].slopes[1]
    assert_allclose([a, b, c], [1, 1, 0], atol=0.05)
    assert fit.loss < before / 3
