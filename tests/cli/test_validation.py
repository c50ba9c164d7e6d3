"""The folds behind --cv with --group-by or --order-by."""

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from piecefit.errors import DataError, OptionError
from piecefit.evaluation.folds import cross_validated_rmse, grouped_folds, ordered_folds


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


def test_each_period_is_predicted_from_the_earlier_ones():
    # The means so far are 1 and then 2, so the errors are 3 and 7.
    y, folds = pd.Series([9.0, 0, 2, 4]), np.array([2, 0, 0, 1])
    found = cross_validated_rmse(DummyRegressor(), y.to_frame(), y, None, folds, ordered=True)
    assert found == pytest.approx(np.sqrt((3**2 + 7**2) / 2))
