import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.optimize import minimize

from piecefit.learners.piecewise.shape import Shape
from piecefit.learners.piecewise.shrinkage import Layout, Posterior, Prior, inverted, with_signs

SHARES = np.array([0.5, 0.3, 0.2])
LAYOUT = Layout(4, np.array([0, 2]), Shape().divided(0).divided(1).contrasts(SHARES), SHARES)
PRIOR = Prior(np.array([1, 0.2, 0.3, 0.4]), np.array([0.5, 0.6, 0.7, 0.8]), np.arange(4), 2.0)
TRUTH = np.array([[1, 2, 3, -1], [-2, 2, -1, -1], [0, 2, 1, -1.0]])


def table(n_rows, truth=TRUTH, noise=0.5):
    """Return each row's leaf, its terms, a column for each parameter, and the target."""
    generator = np.random.default_rng(0)
    leaves = generator.choice(3, n_rows, p=SHARES)
    terms = np.column_stack([np.ones(n_rows), generator.normal(size=(n_rows, 3))])
    local = [terms[:, term] * (leaves == leaf) for term in (0, 2) for leaf in range(3)]
    y = (terms * truth[leaves]).sum(axis=1) + generator.normal(0, noise, n_rows)
    return leaves, terms, np.column_stack([*local, terms[:, 1], terms[:, 3]]), y


def gram(*columns):
    return np.column_stack(columns).T @ np.column_stack(columns)


def posterior(wide, y, prior=PRIOR, signs=(0, 0, 0, 0)):
    return Posterior.of(gram(wide, y), LAYOUT, prior, np.array(signs, dtype=float), len(y))


def penalty(parameters):
    coefficients = parameters[LAYOUT.places]
    means = (SHARES @ coefficients)[1:] ** 2 / PRIOR.means[1:]
    contrasts = (LAYOUT.contrasts @ coefficients) ** 2 / PRIOR.contrasts
    return PRIOR.noise * (means.sum() + contrasts.sum())


def test_local_terms_come_first_and_shared_ones_once():
    assert LAYOUT.places.tolist() == [[0, 6, 3, 7], [1, 6, 4, 7], [2, 6, 5, 7]]
    assert LAYOUT.size == 8


def test_the_leaves_grams_add_up_to_that_of_the_wide_matrix():
    leaves, terms, wide, y = table(60)
    grams = np.array([gram(terms[leaves == leaf], y[leaves == leaf]) for leaf in range(3)])
    assert_allclose(LAYOUT.normal_equations(grams), gram(wide, y), atol=1e-10)


def test_the_penalty_is_on_means_and_contrasts_but_not_the_overall_level():
    matrix = PRIOR.penalty(LAYOUT, 60)
    for parameters in np.random.default_rng(0).normal(size=(40, 8)):
        assert parameters @ matrix @ parameters == pytest.approx(penalty(parameters))
    assert_allclose(matrix[:, :3].sum(axis=1), 0, atol=1e-12)


def test_the_posterior_minimises_the_penalised_error():
    *_, wide, y = table(60)
    fit = posterior(wide, y)
    best = minimize(lambda p: ((y - wide @ p) ** 2).sum() + penalty(p), np.zeros(8))
    assert_allclose(fit.parameters, best.x, atol=1e-4)
    assert fit.error == pytest.approx(((y - wide @ fit.parameters) ** 2).sum())
    assert_allclose(fit.inverse, np.linalg.inv(gram(wide) + PRIOR.penalty(LAYOUT, 60)), atol=1e-12)


def test_a_sign_holds_only_the_leaves_that_break_it():
    *_, wide, y = table(60)
    fit = posterior(wide, y, signs=(0, 1, 1, 1))
    bounds = [(None, None)] * 3 + [(0, None)] * 5
    best = minimize(lambda p: ((y - wide @ p) ** 2).sum() + penalty(p), np.ones(8), bounds=bounds)
    assert_allclose(fit.parameters, best.x, atol=1e-3)
    assert np.flatnonzero(fit.parameters == 0).tolist() == [4, 7]


def test_holding_a_parameter_at_zero_equals_leaving_it_out():
    *_, wide, y = table(60)
    inverse = np.linalg.inv(gram(wide))
    parameters, held = with_signs(inverse @ wide.T @ y, inverse, np.eye(8)[7])
    assert_allclose(parameters, [*np.linalg.lstsq(wide[:, :7], y)[0], 0], atol=1e-10)
    assert_allclose(held, np.pad(np.linalg.inv(gram(wide[:, :7])), (0, 1)), atol=1e-12)


def test_the_noise_is_the_error_over_the_degrees_of_freedom_left():
    *_, wide, y = table(60)
    fit = posterior(wide, y)
    used = np.trace(wide @ fit.inverse @ wide.T)
    assert PRIOR.updated(fit).noise == pytest.approx(fit.error / (60 - used))


def test_the_prior_learns_the_noise_and_which_terms_differ_by_leaf():
    *_, wide, y = table(2000, np.array([[5, 2, 1, 0], [-5, 2, 1, 0], [0, 2, 1, 0.0]]))
    prior = Prior.vague(np.arange(4))
    for _ in range(10):
        prior = prior.updated(posterior(wide, y, prior))
    assert prior.noise == pytest.approx(0.25, rel=0.1)
    assert prior.contrasts[2] < 1e-2 and prior.contrasts[0] > 10
    assert prior.means[1] > prior.means[2] > prior.means[3]


def test_terms_in_a_group_share_a_variance_and_hinges_do_not():
    *_, wide, y = table(60)
    prior = Prior.vague(np.array([0, 1, 2, 1]))
    prior = prior.updated(posterior(wide, y, prior))
    assert prior.means[1] == prior.means[3] != prior.means[2]
    assert prior.extended(2).groups.tolist() == [0, 1, 2, 1, 3, 4]


def test_a_singular_matrix_gets_its_pseudo_inverse():
    matrix = np.ones((3, 3))
    assert_allclose(inverted(matrix), matrix / 9)
    assert_allclose(inverted(matrix) @ null_space(matrix), 0, atol=1e-12)
