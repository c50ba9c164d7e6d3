import math

import numpy as np
import pytest

from piecefit.evaluation.metrics import rmse


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_rmse_at_any_scale(scale):
    assert rmse([0, 0], [3 * scale, -4 * scale]) / scale == pytest.approx(math.sqrt(12.5))


def test_a_weight_counts_rows():
    assert rmse([0, 0, 0], [1, 4, np.nan], [2, 1, 0]) == pytest.approx(math.sqrt(6))


def test_perfect_and_infinite_predictions():
    assert rmse([1, 2], [1, 2]) == 0
    assert rmse([1, 2], [1, np.inf]) == math.inf
