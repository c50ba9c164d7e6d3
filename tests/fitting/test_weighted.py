import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piecefit.fitting import weighted


@given(st.lists(st.tuples(st.integers(-50, 50), st.integers(1, 4)), min_size=1, max_size=12))
def test_a_weight_equals_repetition(pairs):
    values, weights = np.array(pairs, dtype=float).T
    copies = np.sort(np.repeat(values, weights.astype(int)))
    assert weighted.mean(values, weights) == pytest.approx(copies.mean())
    assert weighted.spread(values, weights) == pytest.approx(copies.std())
    assert weighted.root_mean_square(values, weights) == pytest.approx(np.mean(copies**2) ** 0.5)
    assert weighted.median(values, weights) == copies[(len(copies) - 1) // 2]


def test_a_constant_has_exactly_no_spread():
    values, weights = np.full(7, 0.1), np.arange(1, 8) / 3
    assert (weighted.mean(values, weights), weighted.spread(values, weights)) == (0.1, 0)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_squares_neither_overflow_nor_vanish(scale):
    assert weighted.spread(np.array([1, 7]) * scale, np.ones(2)) / scale == pytest.approx(3)


@pytest.mark.parametrize("weight", [0.1, 0.3, 0.7, 1 / 3, 1e-9])
def test_rounding_in_the_weights_does_not_move_the_median(weight):
    for half in range(1, 20):
        assert weighted.median(np.arange(2.0 * half), np.full(2 * half, weight)) == half - 1
