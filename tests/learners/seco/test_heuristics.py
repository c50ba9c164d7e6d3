import numpy as np
import pytest

from piecefit import SeCoRegressor
from piecefit.learners.seco.rules import Pool
from tests.learners.seco.searches import first_scores, mixed, refinements, search_on

# The mean is 6 and the variance 26.
Y = [0, 2, 10, 12]


@pytest.mark.parametrize("alpha", [0, 0.59, 1])
def test_the_cost_measure(alpha):
    scores = first_scores(Y, alpha=alpha)
    for covered, variance in {(0,): 0, (0, 1): 1, (0, 1, 2): 56 / 3, (2, 3): 1}.items():
        expected = alpha * (1 - (variance / 26) ** 0.5) + (1 - alpha) * len(covered) / 4
        assert scores[covered] == pytest.approx(expected)


def test_alpha_zero_learns_nothing():
    X, y = mixed()
    learner = SeCoRegressor(alpha=0, min_coverage=1, prune=False).fit(X, y)
    assert learner.predict(X) == pytest.approx(np.full(len(y), y.mean()))


def test_alpha_one_learns_a_rule_for_each_row():
    X, y = mixed(n_rows=30)
    learner = SeCoRegressor(alpha=1, min_coverage=1, prune=False, left_out=0, n_splitpoints="all")
    assert learner.fit(X, y).predict(X) == pytest.approx(y)
    assert len(learner.model_.pieces) == 30


def test_gain_is_the_fall_in_squared_error_less_chance():
    # From 104 to 2 + 2, in variances, for the best of three cuts.
    assert first_scores(Y, heuristic="gain")[0, 1] == pytest.approx(100 / 26 - 1 - np.log(3))


@pytest.mark.parametrize(
    ("covered", "wra", "correlation"),
    [
        ((0, 1), 2 / 5 - 2 / 5 * 3 / 5, 2 / 3),  # Within 1 of 1: both, and the last row.
        ((0, 1, 2), 2 / 5 - 3 / 5 * 3 / 5, 1 / 6),  # Within 4.32 of 4: the same three.
        ((0,), 1 / 5 - 1 / 5 * 1 / 5, 1),
    ],
)
def test_reductions_to_classification(covered, wra, correlation):
    y = [0, 2, 10, 12, 1]
    assert first_scores(y, heuristic="wra")[covered] == pytest.approx(wra)
    assert first_scores(y, heuristic="correlation")[covered] == pytest.approx(correlation)


@pytest.mark.parametrize("head", ["mean", "linear"])
@pytest.mark.parametrize("heuristic", ["cost", "correlation", "wra"])
def test_no_refinement_beats_the_ceiling(heuristic, head):
    search = search_on(*mixed(n_rows=40), heuristic=heuristic, head=head, min_coverage=1)
    pool = Pool(search.default_rule(), search.head)
    first = refinements(search, pool.rule)
    for rule in (first.rule(number, 0) for number in range(len(first))):
        scores = search.heuristic.scores(refinements(search, rule), pool)
        assert (scores <= search.heuristic.ceiling(rule, pool) + 1e-9).all()
