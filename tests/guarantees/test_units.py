"""Guarantee 4: units change neither the training rows' pieces nor their predictions."""

import numpy as np
import pytest

from tests.guarantees.subject import assert_close, assert_same_fit

# The tables' values are near 1, so adding Unix time rounds them at about 1e-7.
ROUNDING = 1e-4
CHANGES = {"tiny": (1e-9, 0), "huge": (1e9, 0), "unix-time": (3.7, 1.7e9), "affine": (0.3, -41.7)}


@pytest.mark.parametrize("change", CHANGES)
def test_units_of_the_columns(subject, table, change):
    (X, y), (scale, shift) = table(), CHANGES[change]
    # One column keeps its units, so that a single scale for all cannot pass.
    names = X.select_dtypes("number").columns.delete(1)
    moved = X.assign(**{name: X[name] * scale + shift for name in names})
    assert_same_fit(subject.fit(moved, y), moved, subject.model_of(table), X, y, ROUNDING)


@pytest.mark.parametrize("change", CHANGES)
def test_units_of_the_target(subject, table, change):
    (X, y), (scale, shift) = table(), CHANGES[change]
    model, expected = subject.fit(X, y * scale + shift), subject.model_of(table)
    np.testing.assert_array_equal(model.apply(X), expected.apply(X))
    assert_close((model.predict(X) - shift) / scale, expected.predict(X), y, ROUNDING)
