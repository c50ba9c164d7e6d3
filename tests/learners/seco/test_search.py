import numpy as np
import pandas as pd
import pytest

from tests.learners.seco.searches import HEURISTICS, final_list, mixed, search_on


@pytest.mark.parametrize("head", ["mean", "linear"])
@pytest.mark.parametrize("beam_width", [1, 2, 4])
@pytest.mark.parametrize("heuristic", HEURISTICS)
@pytest.mark.slow
def test_forward_pruning_changes_no_rule(heuristic, beam_width, head):
    options = {"n_splitpoints": 3, "min_coverage": 2, "max_rules": 6, "head": head}
    options |= {"heuristic": heuristic, "beam_width": beam_width}
    quick, full = (
        [(rule.region, rule.score) for rule in final_list(search)]
        for search in (search_on(*mixed(beam_width, 80), on, **options) for on in (True, False))
    )
    assert len(full) > 1
    assert quick == full


@pytest.mark.parametrize("beam_width", [1, 3])
@pytest.mark.parametrize("heuristic", ["cost", "correlation", "wra"])
def test_forward_pruning_skips_work(heuristic, beam_width):
    X, _ = mixed(n_rows=80)
    options = {"heuristic": heuristic, "beam_width": beam_width, "min_coverage": 1}
    quick, full = (search_on(X, X.a > 0.5, on, **options) for on in (True, False))
    final_list(quick), final_list(full)
    assert 0 < quick.n_evaluated < 0.8 * full.n_evaluated


def test_a_wider_beam_finds_a_rule_that_the_greedy_search_misses():
    # The target is exactly zero where a and b are both 1, but alone the decoy does better.
    a, b, decoy, sign = np.indices((2, 2, 2, 2)).reshape(4, -1)
    y = (1 - a * b) * (2 * sign - 1) * (3 - 2 * decoy)
    X = pd.DataFrame({"a": a, "b": b, "decoy": decoy})
    found = {}
    for width in (1, 3):
        search = search_on(X, y, alpha=0.9, min_coverage=4, beam_width=width)
        found[width] = search.best_within(search.default_rule())
    assert "decoy" in {condition.column for condition in found[1].region}
    assert {(c.column, c.op) for c in found[3].region} == {("a", ">="), ("b", ">=")}
    assert found[3].score == pytest.approx(0.9 + 0.1 / 4)
    assert found[3].score > found[1].score


def test_rules_use_only_the_supervised_split_points():
    rules = final_list(search_on(*mixed(), n_splitpoints=1, prune=False, min_coverage=1))
    tested = [c for rule in rules for c in rule.region if c.column == "a"]
    assert len(tested) > 1
    assert np.ptp([condition.value for condition in tested]) < 0.2
