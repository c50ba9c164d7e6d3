import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

from piecefit.errors import DataError, OptionError
from piecefit.evaluation.baseline import LinearBaseline
from piecefit.evaluation.folds import cross_validated_rmse, draw_folds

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


def test_each_row_is_predicted_from_the_other_folds():
    # The folds' weighted means are 1.5 and 6, so the errors are 5, 5, 5, 3 and 2.5, 4.5, 6.5.
    target, weights = pd.Series([1.0, 1, 3, 4, 6, 8]), np.array([1.0, 2, 1, 1, 1, 1])
    found = cross_validated_rmse(DummyRegressor(), X, target, weights, np.repeat([0, 1], 3))
    assert found == pytest.approx(np.sqrt((3 * 5**2 + 3**2 + 2.5**2 + 4.5**2 + 6.5**2) / 7))


def test_an_error_names_its_fold():
    with pytest.raises(DataError, match="In fold 1 of 2"):
        cross_validated_rmse(LinearBaseline(log_target=True), X, -y, None, draw_folds(X, y, 2))
