import numpy as np
import pytest

from piecefit.learners.trees.pruning import limited, worthwhile_splits


def kept(lows, counts, errors, factor=2.0, split_parameters=1.0):
    """Prune a tree of constants, where a leaf's low child is 0, and return the splits left."""
    lows, ones = np.array(lows), np.ones(len(lows))
    sums = np.array(counts, float), np.array(errors, float)
    found = worthwhile_splits(lows > 0, lows, *sums, ones, split_parameters * ones, factor)
    return np.flatnonzero(found).tolist()


@pytest.mark.parametrize(
    ("factor", "split_parameters", "break_even"),
    [
        (2.0, 1.0, 100 * (12 / 9 / (16 / 7)) ** 2),
        (0.0, 1.0, 100 * (10 / 9 / (10 / 7)) ** 2),
        (2.0, 3.0, 100 * (12 / 9 / (20 / 5)) ** 2),
    ],
)
def test_a_split_of_ten_rows_breaks_even_where_the_formula_says(
    factor, split_parameters, break_even
):
    for share, expected in ((0.999, [0]), (1, []), (1.001, [])):
        errors = [100, 0.3 * share * break_even, 0.7 * share * break_even]
        assert kept([1, 0, 0], [10, 5, 5], errors, factor, split_parameters) == expected


def test_a_parent_is_judged_against_its_subtree_as_pruned():
    lows, counts = [1, 3, 0, 0, 0], [20, 10, 10, 5, 5]
    # The root alone: sqrt(100/20) * 22/19 = 2.59. With three leaves: sqrt(e/20) * 30/15.
    assert kept(lows, counts, [100, 90, 10, 10, 10]) == [0, 1]  # 2.45
    assert kept(lows, counts, [100, 85, 15, 10, 10]) == [1]  # 2.65
    # The lower split goes, which leaves sqrt(50/20) * 26/17 = 2.42.
    assert kept(lows, counts, [100, 40, 10, 19, 19]) == [0]


def test_exact_fits_and_subtrees_as_large_as_their_rows_are_pruned():
    assert kept([1, 0, 0], [10, 5, 5], [0, 0, 0]) == []
    assert kept([1, 0, 0], [2, 1, 1], [100, 1, 1]) == []


@pytest.mark.parametrize(
    ("max_pieces", "splits"), [(9, [0, 1, 2]), (4, [0, 1, 2]), (3, [0, 2]), (2, [0]), (1, [])]
)
def test_a_limit_undoes_the_weakest_split_that_has_none_below(max_pieces, splits):
    lows = np.array([1, 3, 5, 0, 0, 0, 0])
    errors = np.array([101.0, 60, 40, 25, 25, 10, 10])  # The gains are 1, 10 and 20.
    assert np.flatnonzero(limited(lows > 0, lows, errors, max_pieces)).tolist() == splits


def test_splits_below_a_pruned_node_do_not_count_toward_the_limit():
    lows = np.array([1, 3, 5, 0, 0, 7, 0, 0, 0])
    is_split = np.isin(range(9), [0, 1, 5])
    assert np.flatnonzero(limited(is_split, lows, np.ones(9), 3)).tolist() == [0, 1]
