"""Each kernel beside a slow, obvious twin."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from piecefit import PiecewiseRegressor
from piecefit.fitting.families import Family
from piecefit.fitting.training import training_set
from piecefit.learners.piecewise.search import scans
from piecefit.learners.piecewise.search.division import Divider
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.factors import Factors
from piecefit.learners.piecewise.search.gates import Gate
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.stepwise import stepwise
from piecefit.learners.piecewise.search.working import Working
from piecefit.learners.piecewise.settings import Settings
from piecefit.model.functions import Hinge, Value
from tests.learners.piecewise.fits import sample_of, uniform


def error(X, y, weights=1.0):
    X, y = (np.transpose(X) * np.sqrt(weights)).T, y * np.sqrt(weights)
    return np.sum((y - X @ np.linalg.lstsq(X, y)[0]) ** 2)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("limit", [3, 5, 99])
def test_no_one_drop_addition_or_swap_improves_on_stepwise(seed, limit):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(80, 9)) + generator.normal(size=(80, 1))
    X[:, 0], X[:, 8] = 1, X[:, 1]
    y = X @ [1, 3, 0, 2, -1, 0, 0.5, 0, 0] + generator.normal(size=80)
    both, used = np.column_stack([X, y]), generator.random(9) < 0.5
    costs, sizes = generator.uniform(2, 9, 9), np.array([[1.0, 1, 2, 1, 2, 1, 1, 2, 1]])
    used[0], work = True, both.T @ both
    shadow = stepwise(
        work, used, np.append(-np.inf, costs[1:]), sizes, np.array([limit + 0.0]), 1e-6
    )

    def objective(chosen):
        return error(X[:, chosen], y) + costs @ chosen if sizes @ chosen <= limit else np.inf

    assert work[-1, -1] + costs @ used == pytest.approx(objective(used))
    assert (shadow > 0) == (limit < 99)
    for flips in [*combinations(range(1, 9), 1), *combinations(range(1, 9), 2)]:
        if len(flips) == 1 or used[list(flips)].sum() == 1:
            assert objective(used ^ np.isin(range(9), flips)) >= objective(used) - 1e-6


@pytest.mark.parametrize("present", [[], [Value("a", 5)], [Value("a", 5), Hinge("a", 7)]])
def test_a_scan_gives_the_gain_of_refitting_with_its_best_candidate(present):
    X, noise = uniform(500, "ab")
    weights = np.random.default_rng(1).uniform(1, 3, 500)
    training = training_set(X[["a"]].round(), np.sin(X.a.round()) + noise, weights)
    sample, rows = sample_of(training), training.rows
    factors, parent = Factors(sample, has_knots=True, has_lines=True), np.arange(500) % 3 + 0.0
    marks = np.zeros(factors.bins.offsets[-1], dtype=np.uint8)
    for kind, bin_, _ in map(factors.position, present):
        marks[bin_] |= 1 << kind
    histogram, n_rows = factors.histogram(parent, sample.weights * training.y, sample.weights)
    described = factors.spans, factors.middles, factors.knots, marks
    gains, bins = scans.scan_numbers(histogram, *described, np.zeros(6), np.array([True]))
    known = [parent, *(parent * factor.values(rows) for factor in present)]

    def gain(kind, bin_):
        more = [*known, parent * factors.at(0, kind, bin_).values(rows)]
        before, after = (
            error(np.transpose(own), training.y, sample.weights) for own in (known, more)
        )
        return before - after

    typical, end = factors.spans[0, 1:]
    assert n_rows == np.count_nonzero(parent)
    assert gains[0, scans.LINE] == pytest.approx(gain(scans.LINE, 0), abs=1e-8)
    for kind in (scans.BEND_ABOVE, scans.BEND_BELOW, scans.STEP_ABOVE, scans.STEP_BELOW):
        is_above = kind in (scans.BEND_ABOVE, scans.STEP_ABOVE)
        outward = range(typical + 1, end) if is_above else range(2, typical + 1)
        assert gains[0, kind] == pytest.approx(max(gain(kind, own) for own in outward))
        assert gains[0, kind] == pytest.approx(gain(kind, bins[0, kind]))


@pytest.mark.parametrize("spread", [0, 1])
def test_level_effects_are_the_predictions_of_a_random_effect(spread):
    generator = np.random.default_rng(0)
    level = generator.integers(0, 80, 800)
    y = spread * generator.normal(size=80)[level] + generator.normal(size=800)
    y -= y.mean()
    histogram = np.column_stack([np.bincount(level, own) for own in (y, np.ones(800), y**2)])
    ridge = scans.level_effects(histogram, effects := np.zeros(80), 800.0)
    if not spread:
        assert ridge == np.inf and not effects.any()
        return
    X = np.column_stack([np.ones(800), np.eye(80)[level]])
    assert 0.6 < ridge < 1.6
    assert_allclose(effects, np.linalg.solve(X.T @ X + np.diag([0] + [ridge] * 80), X.T @ y)[1:])


@pytest.mark.parametrize("price", [0.01, 0.5, 50])
def test_best_runs_match_trying_every_way_to_cut(price):
    generator = np.random.default_rng(0)
    values, weights = np.sort(generator.normal(size=8)), generator.uniform(1, 5, 8)

    def cost(edges):
        runs = [slice(*own) for own in pairwise(edges)]
        return sum(
            error(np.ones((r.stop - r.start, 1)), values[r], weights[r]) + price for r in runs
        )

    totals = (np.append(0, np.cumsum(own)) for own in (weights, weights * values))
    starts, edges = scans.best_runs(*totals, price), [8]
    while edges[0]:
        edges.insert(0, starts[edges[0]])
    every = ((0, *cuts, 8) for n in range(8) for cuts in combinations(range(1, 8), n))
    assert cost(edges) == pytest.approx(min(map(cost, every)))


def test_the_equations_are_the_weighted_gram_matrix_and_its_ridges():
    X, noise = uniform(2500)
    sample = sample_of(training_set(X, X.a + noise, np.arange(2500) % 4 + 1))
    fit = Working.of(Draft.constant(sample, Family(), smooth=False), sample)
    features = [
        Feature(()),
        Feature(None, (Hinge("a", 8),)),
        Feature(None, (Value("b"), Value("c"))),
    ]
    rows, products = sample.training.rows, fit.draft.products(features, sample)
    matrix = [np.ones(len(rows)), np.maximum(rows["a"] - 8, 0), rows["b"] * rows["c"]]
    assert_allclose(products.matrix(), matrix)
    found, both = fit.equations(products, features, {}), np.vstack([matrix, fit.residuals])
    assert_allclose(
        found.sums - np.diag([*found.ridges, 0]), both * sample.weights @ both.T, atol=1e-7
    )
    assert found.ridges[0] == 0 < found.ridges[1]


def test_a_leaf_that_has_only_a_trace_of_each_row_is_not_divided():
    X, noise = uniform(2500)
    sample = sample_of(training_set(X, X.a + noise))
    slopes = np.zeros(len(sample.slant_matrix))
    slopes[:2] = -4, 0.1
    terms = {Feature((True,)): 0.0, Feature((False,)): 0.0}
    fit = Working.of(Draft(Family(), True, terms, {(): Gate(slopes=slopes)}), sample)
    settings = Settings.of(PiecewiseRegressor(transitions="smooth").get_params())
    assert Divider(sample, settings.for_table(2500)).best(fit, [], 1.0).leaf == (False,)
