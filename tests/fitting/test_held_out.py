"""Calibrating by cross-validation, and refusing the training rows without it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

from piecefit import RuleEnsembleRegressor
from piecefit.errors import DataError
from piecefit.fitting.held_out import cross_predicted

X = pd.DataFrame({"x": np.arange(60.0), "site": np.repeat([*"abcdef"], 10)})
Y = np.tile([0.0, 1], 30)


class Mean(BaseEstimator):
    def __init__(self, group_by=None, order_by=None):
        self.group_by, self.order_by = group_by, order_by

    def fit(self, X, y, sample_weight):
        self.mean_ = np.average(y, weights=sample_weight)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)


def test_rows_with_one_target_and_one_prediction_are_not_taken_for_copies():
    predicted, _ = cross_predicted(Mean(), X, Y, None, 3)
    assert np.abs(predicted - 0.5).max() < 0.2


def test_a_number_of_folds_follows_the_estimators_groups_or_order():
    predicted, _ = cross_predicted(Mean(group_by="site"), X, X["x"], None, 6)
    assert predicted[:10] == pytest.approx([X["x"][10:].mean()] * 10)
    predicted, weights = cross_predicted(Mean(order_by=0), X, X["x"], None, 2)
    assert weights.tolist() == [0] * 20 + [1] * 40
    assert predicted[20:40] == pytest.approx([9.5] * 20)


def test_the_training_rows_of_rules_that_add_up_are_refused():
    fitted = RuleEnsembleRegressor(5).fit(X, y := X["x"] + Y)
    assert len(fitted.model_.pieces) > 2
    with pytest.raises(DataError, match="fitted to"):
        fitted.calibrate(X, y)
