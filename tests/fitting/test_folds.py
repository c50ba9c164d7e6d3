import numpy as np
import pandas as pd
import pytest

from piecefit.errors import DataError, OptionError
from piecefit.fitting.folds import draw_folds, grouped_folds, ordered_folds

X = pd.DataFrame({"x": [1, 2, np.nan, 4, 5, 6], "c": pd.Categorical([*"aabb", None, "a"])})
y = pd.Series([1.0, 1, 2, 3, 5, 8])


def test_folds_are_even_and_copies_stay_together_in_any_order():
    folds = draw_folds(X, y, 3)
    assert np.bincount(folds).tolist() == [2, 2, 2]
    rows = [4, 2, 0, 1, 2, 3, 4, 5, 2]
    assert draw_folds(X.iloc[rows], y.iloc[rows], 3).tolist() == folds[rows].tolist()


@pytest.mark.parametrize("n_folds", [-1, 1, 7])
def test_an_impossible_number_of_folds_is_refused(n_folds):
    with pytest.raises(OptionError, match=r"distinct rows \(6\)"):
        draw_folds(X, y, n_folds)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_group_stays_in_one_fold_in_any_order(dtype):
    groups = pd.Series([*"abc", None] * 3, dtype=dtype)
    folds = grouped_folds(groups, 2)
    assert sorted(folds[:4]) == [0, 0, 1, 1]
    assert folds.tolist() == folds[:4].tolist() * 3
    assert grouped_folds(groups[::-1], 2).tolist() == folds[::-1].tolist()


def test_periods_follow_time_and_keep_ties_together():
    days = pd.Series(pd.to_datetime([6, 1, 2, 3, 3, 5, 4], unit="D"))
    assert ordered_folds(days, 2).tolist() == [2, 0, 0, 1, 1, 2, 1]
    with pytest.raises(OptionError, match="needs 7 different values"):
        ordered_folds(days, 5)
    with pytest.raises(DataError, match="no gaps"):
        ordered_folds(days.shift(), 2)
