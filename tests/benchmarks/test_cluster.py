import numpy as np
import pytest
from distributed import Client

from benchmarks.cluster import compared, measured


def test_errors_are_compared_seed_by_seed():
    found = compared(np.array([1.0, 2.0]), np.array([1.1, 1.9]))
    assert list(found.values()) == pytest.approx([-5, 10, 2.5, 100])


@pytest.mark.slow
def test_a_table_that_the_sample_holds_whole_has_no_excess(cluster):
    with Client(cluster):
        found = measured("friedman", 400, "auto:max_pieces=2", n_seeds=1)
    assert found["most excess %"] == pytest.approx(0, abs=1e-9)
