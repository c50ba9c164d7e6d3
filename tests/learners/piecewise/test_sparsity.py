import numpy as np
import pytest
from numpy.testing import assert_allclose

from piecefit.learners.piecewise.shape import Shape
from piecefit.learners.piecewise.shrinkage import Layout, Posterior
from piecefit.learners.piecewise.sparsity import sparse_coefficients

# After the constant: a shared term, a local one, one for the first leaf alone, and a useless one.
TRUTH = np.array([[0, 2, 3, 1, 0], [4, 2, -3, 0, 0.0]])


def least_squares(X, y, kept):
    coefficients = np.zeros(X.shape[1])
    coefficients[kept] = np.linalg.lstsq(X[:, kept], y)[0]
    return coefficients


def unshrunk(shape, X, y):
    shares = np.full(shape.n_leaves, 1 / shape.n_leaves)
    n_terms, inverse = X.shape[1] // shape.n_leaves, np.linalg.inv(X.T @ X)
    layout = Layout(n_terms, np.arange(n_terms), shape.contrasts(shares), shares)
    return Posterior(layout, inverse @ X.T @ y, inverse, 0.0, len(y))


@pytest.fixture
def two_leaves():
    generator, leaves = np.random.default_rng(0), np.arange(200) % 2
    terms = np.column_stack([np.ones(200), generator.normal(size=(200, 4))])
    y = (terms * TRUTH[leaves]).sum(axis=1) + generator.normal(0, 0.3, 200)
    X = np.column_stack([term * (leaves == leaf) for term in terms.T for leaf in (0, 1)])
    return X, y, unshrunk(Shape().divided(0), X, y)


@pytest.mark.parametrize(("price", "most"), [(0, 9), (2, 9), (30, 9), (1e9, 9), (0, 2), (2, 0)])
@pytest.mark.parametrize("seed", range(3))
def test_one_leaf_matches_backward_elimination(price, most, seed):
    generator = np.random.default_rng(seed)
    values = generator.normal(size=(50, 6)) + generator.normal(size=(50, 1))
    X = np.column_stack([np.ones(50), values])
    y = values @ [2, 0, 1, 0.4, 0, -0.2] + generator.normal(size=50)

    def error(kept):
        return ((y - X @ least_squares(X, y, kept)) ** 2).sum()

    kept = list(range(7))
    while len(kept) > 1:
        fewer = min(([k for k in kept if k != term] for term in kept[1:]), key=error)
        if error(fewer) - error(kept) >= price and len(kept) - 1 <= most:
            break
        kept = fewer
    (found,) = sparse_coefficients(unshrunk(Shape(), X, y), price, np.zeros(7), most)
    assert_allclose(found, least_squares(X, y, kept), atol=1e-9)


def test_sharing_and_dropping_equal_a_fit_of_the_true_terms(two_leaves):
    X, y, fit = two_leaves
    found = sparse_coefficients(fit, 1.0, np.zeros(5), np.inf)
    true_terms = np.column_stack([X[:, :2], X[:, 2] + X[:, 3], X[:, 4:7]])
    first, second, shared, up, down, own = np.linalg.lstsq(true_terms, y)[0]
    assert_allclose(found, [[first, shared, up, own, 0], [second, shared, down, 0, 0]], atol=1e-7)
    assert found[0, 1] == found[1, 1]
    assert ((found != 0) == (TRUTH != 0))[:, 1:].all()


def test_a_limit_on_terms_shortens_only_the_long_equations(two_leaves):
    found = sparse_coefficients(two_leaves[2], 1.0, np.zeros(5), 2)
    assert (found[:, 1:] != 0).tolist() == [[True, True, False, False]] * 2


def test_signs_hold_in_every_leaf_and_the_posterior_is_left_alone(two_leaves):
    fit = two_leaves[2]
    parameters, inverse = fit.parameters.copy(), fit.inverse.copy()
    found = sparse_coefficients(fit, 1.0, np.array([0, -1, 1, 0, 0.0]), np.inf)
    assert_allclose(found[:, 1:3], [[0, 3], [0, 0]], rtol=0.15)
    assert (fit.parameters == parameters).all() and (fit.inverse == inverse).all()
