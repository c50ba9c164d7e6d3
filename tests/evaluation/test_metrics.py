import math

import numpy as np
import pytest

from piecefit.evaluation.metrics import fold_errors, rmse


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_rmse_at_any_scale(scale):
    assert rmse([0, 0], [3 * scale, -4 * scale]) / scale == pytest.approx(math.sqrt(12.5))


def test_a_weight_counts_rows():
    assert rmse([0, 0, 0], [1, 4, np.nan], [2, 1, 0]) == pytest.approx(math.sqrt(6))


def test_perfect_and_infinite_predictions():
    assert rmse([1, 2], [1, 2]) == 0
    assert rmse([1, 2], [1, np.inf]) == math.inf


def test_a_folds_errors():
    # The errors are 1, 1 and -2. The rows' own mean is 2, and the training mean misses by 2, 2, -1.
    found = fold_errors([1, 4], [2, 2], training_mean=3, weights=[2, 1])
    expected = {"rmse": math.sqrt(2), "mae": 4 / 3, "rrmse": math.sqrt(6 / 9), "r2": 0}
    assert found == pytest.approx(expected)


def test_a_constant_fold_has_no_r2():
    found = fold_errors([0.1] * 3, [1.1] * 3, training_mean=2.1)
    assert math.isnan(found["r2"])
    assert found["rrmse"] == pytest.approx(0.5)
