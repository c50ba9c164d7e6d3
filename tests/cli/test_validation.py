import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from piecefit.cli.validation import cross_validated_rmse
from piecefit.errors import DataError
from piecefit.evaluation.baseline import LinearBaseline
from piecefit.fitting.folds import draw_folds, splits_of

X = pd.DataFrame({"x": [1, 2, np.nan, 4, 5, 6], "c": pd.Categorical([*"aabb", None, "a"])})
y = pd.Series([1.0, 1, 2, 3, 5, 8])


def test_each_row_is_predicted_from_the_other_folds():
    # The folds' weighted means are 1.5 and 6, so the errors are 5, 5, 5, 3 and 2.5, 4.5, 6.5.
    target, weights = pd.Series([1.0, 1, 3, 4, 6, 8]), np.array([1.0, 2, 1, 1, 1, 1])
    found = cross_validated_rmse(
        DummyRegressor(), X, target, weights, splits_of(np.repeat([0, 1], 3))
    )
    assert found == pytest.approx(np.sqrt((3 * 5**2 + 3**2 + 2.5**2 + 4.5**2 + 6.5**2) / 7))


def test_an_error_names_its_fold():
    with pytest.raises(DataError, match="In fold 1 of 2"):
        cross_validated_rmse(
            LinearBaseline(log_target=True), X, -y, None, splits_of(draw_folds(X, y, 2))
        )


def test_each_period_is_predicted_from_the_earlier_ones():
    # The means so far are 1 and then 2, so the errors are 3 and 7.
    y, folds = pd.Series([9.0, 0, 2, 4]), np.array([2, 0, 0, 1])
    found = cross_validated_rmse(
        DummyRegressor(), y.to_frame(), y, None, splits_of(folds, ordered=True)
    )
    assert found == pytest.approx(np.sqrt((3**2 + 7**2) / 2))
