import numpy as np
import pandas as pd
import pytest

from piecefit import M5Regressor
from piecefit.learners.trees.attributes import MAX_GROUPS, MAX_TERMS


def steps(values, y, **options):
    """Fit plain means on one column, and return a function that predicts from its values."""
    tree = M5Regressor(leaves="constant", smoothing=False, **options)
    tree.fit(pd.DataFrame({"c": values}), y)
    return lambda *new: tree.predict(pd.DataFrame({"c": list(new)})).tolist()


def test_one_split_parts_levels_by_their_means_and_not_their_names():
    predict = steps(list("abcdef") * 5, [0, 10, 1, 11, 2, 12] * 5, max_depth=1)
    assert predict(*"abcdef") == pytest.approx([1, 11] * 3)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_unseen_level_or_a_new_gap_goes_with_most_rows(sign):
    predict = steps(list("abcde") * 4, sign * np.array([0, 0, 9, 9, 9] * 4), max_depth=1)
    assert predict("a", "new", None) == pytest.approx([0, 9 * sign, 9 * sign])


@pytest.mark.parametrize(("y", "gap"), [([0, 0, 9, 9, 9, 9], 0), ([50, 1, 1, 1, 1, 1], 50)])
def test_a_gap_is_ordered_like_a_level_and_takes_unseen_levels_along(y, gap):
    predict = steps([None, *"abcde"] * 4, y * 4, max_depth=1, min_coverage=1)
    assert predict(None, "new", "a", "e") == pytest.approx([gap, gap, y[1], y[-1]])


@pytest.mark.parametrize("gap", [0, 9, 100])
def test_a_missing_number_goes_where_its_targets_fit(gap):
    x = np.append(np.arange(40.0), [np.nan] * 4)
    predict = steps(x, np.repeat([0, 9, gap], [20, 20, 4]), min_coverage=1)
    assert predict(3, 30, np.nan) == pytest.approx([0, 9, gap])


def test_many_levels_are_joined_with_their_neighbours_in_the_order():
    generator = np.random.default_rng(0)
    means, codes = generator.permutation(320), np.arange(3200) % 320
    X = pd.DataFrame({"c": [f"level {code}" for code in codes]})
    y = means[codes] + generator.normal(0, 0.1, len(codes))
    model = M5Regressor(max_depth=0).fit(X, y).model_
    assert model.n_parameters == MAX_GROUPS
    np.testing.assert_allclose(model.predict(X), means[codes] // 10 * 10 + 4.5, atol=0.05)


def test_a_column_of_names_does_not_win_the_root_by_chance():
    generator = np.random.default_rng(0)
    X = pd.DataFrame({"id": [f"id{i}" for i in range(200)], "x": generator.random(200)})
    y = 3 * (X.x > 0.5) + generator.normal(size=200)
    tree = M5Regressor(leaves="constant").fit(X, y).model_.tree
    assert tree.condition.column == "x"


def test_a_wide_table_keeps_the_terms_that_matter():
    X = np.random.default_rng(0).normal(size=(400, MAX_TERMS + 20))
    assert M5Regressor(max_depth=0).fit(X, X[:, -1]).model_.columns == (f"x{X.shape[1] - 1}",)
