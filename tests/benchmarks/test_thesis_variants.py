import numpy as np
import pandas as pd
import pytest

from benchmarks import thesis_variants
from piecefit import M5Regressor

QUICK = {"scales": [1.0], "max_iter": 2}


@pytest.fixture(scope="module")
def table():
    """Three steps along x, of which the last has a step of its own along z."""
    x, z = np.divmod(np.arange(300), 10)
    y = np.array([0, 100, 40])[x // 10] + 20 * (x >= 20) * (z >= 5)
    return pd.DataFrame({"z": z, "x": x}), pd.Series(y, dtype=float)


def test_the_head_start_has_a_regime_for_each_step_of_the_primary(table):
    X, y = table
    fitted = thesis_variants.fit_head_start(X, y, **QUICK)
    assert fitted.pieces == 3
    np.testing.assert_allclose(fitted.predict(X[:200]), y[:200], atol=1e-6)


def test_the_unrestricted_variant_has_as_many_regimes_as_m5_has_leaves(table):
    leaves = len(M5Regressor().fit(*table).model_.pieces)
    assert thesis_variants.fit_unrestricted(*table, **QUICK).pieces == leaves == 4


def test_the_restricted_tree_has_as_many_leaves_as_the_head_start_has_regimes(table):
    assert thesis_variants.fit_restricted_m5(*table).pieces == 3
