import numpy as np
import pandas as pd
import pytest

from piecefit.learners.seco.pruning import pruned
from piecefit.learners.seco.rules import Rule
from piecefit.model.conditions import Threshold
from piecefit.model.prediction import first_match
from tests.learners.seco.searches import search_on

A, B = (Threshold(name, op="<", value=4.5) for name in "ab")


def prune(regions, signal, **options):
    """The noise averages zero in each cell of the grid, so it favours no rule."""
    a, b, noise = np.indices((10, 10, 2)).reshape(3, -1)
    search = search_on(pd.DataFrame({"a": a, "b": b}), 10.0 * signal(a, b) + noise, **options)
    regions = [*regions, ()]
    matches = zip(regions, first_match(regions, search.data.training.rows), strict=True)
    rules = [Rule(region, i, search.head.statistics[i].sum(axis=0)) for region, i in matches]
    return pruned(search, rules)[:-1]


def test_useful_conditions_stay():
    assert prune([(A, B)], lambda a, b: (a < 5) & (b < 5)) == [(A, B)]


def test_a_needless_condition_goes():
    assert prune([(B, A)], lambda a, b: a < 5) == [(A,)]


@pytest.mark.parametrize("regions", [[(A, B), (A,)], [(A,), (B,)]])
def test_a_needless_rule_goes(regions):
    assert prune(regions, lambda a, b: a < 5) == [(A,)]


def test_a_condition_stays_if_dropping_it_would_starve_a_rule():
    regions = [(Threshold("a", op="<", value=7.5), B)]
    assert prune(regions, lambda a, b: a < 8, min_coverage=40) == [regions[0][:1]]
    assert prune(regions, lambda a, b: a < 8, min_coverage=41) == regions
