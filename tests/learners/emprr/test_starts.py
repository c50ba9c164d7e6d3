import numpy as np
import pytest

from piecefit.learners.emprr.starts import equal_count, equal_width


@pytest.mark.parametrize(
    ("x", "weights", "n_regimes", "cuts"),
    [
        ([9, 1, 2, 3, 5, 30], [1] * 6, 3, [2.5, 7]),
        ([1, 2, 3, 4], [3, 1, 1, 1], 2, [1.5]),
        ([1, 2, 9], [1, 0, 1], 2, [5]),
        ([0, 1, 2, 3, 4], [90, 1, 1, 1, 1], 3, [0.5, 2.5]),
        ([0, 1, 2, 3], [1, 1, 1, 90], 3, [1.5, 2.5]),
        ([0, 1], [1, 1], 4, [0.5, 0.5, 0.5]),
        ([7, 7], [1, 1], 3, [7, 7]),
        ([1, 2], [1, 1], 1, []),
    ],
)
def test_equal_count(x, weights, n_regimes, cuts):
    assert equal_count(np.array(x, float), np.array(weights, float), n_regimes).tolist() == cuts


@pytest.mark.parametrize(
    ("x", "n_regimes", "cuts"),
    [
        ([0, 1, 4, 5, 9], 3, [2.5, 7]),
        ([0, 1, 2, 3, 4], 2, [1.5]),
        ([0, 1, 99], 3, [50, 50]),
        ([7, 7], 2, [7]),
        ([1, 2], 1, []),
    ],
)
def test_equal_width(x, n_regimes, cuts):
    assert equal_width(np.array(x, float), n_regimes).tolist() == cuts


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (0.1, 0.3), (1e9, 0), (1, 1.7e9)])
def test_units_do_not_move_a_row(scale, shift):
    x = np.arange(31.0)
    moved = x * scale + shift
    assert np.searchsorted(moved, equal_width(moved, 3)).tolist() == [10, 20]
    assert np.searchsorted(moved, equal_count(moved, np.full(31, scale), 2)).tolist() == [15]


def test_a_cut_separates_adjacent_floats():
    x = np.array([1.0, np.nextafter(1.0, 2.0)])
    assert (x < equal_width(x, 2)).tolist() == [True, False]
