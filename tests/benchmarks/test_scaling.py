import sys

import numpy as np
import pandas as pd
import pytest

from benchmarks import large_tables, scaling
from benchmarks.fitted import Fitted


@pytest.mark.skipif(sys.platform != "linux", reason="peak memory is read from /proc")
def test_a_fits_peak_memory_is_measured_against_its_input(monkeypatch):
    def hungry(X, y):
        return Fitted(lambda new: np.zeros(len(new)), int(np.ones(5 * X.size).min()), 1)

    monkeypatch.setattr(scaling, "find_method", lambda _: hungry)
    found = scaling.measured("friedman", 50_000, "hungry", repeats=1)
    assert found["memory / input"] == pytest.approx(5, abs=0.5)


def test_ratios_are_to_the_peer_to_the_fewest_rows_and_to_the_fewest_threads():
    index = pd.MultiIndex.from_product(
        [[1, 10], [1, 2], ["ours", "peer"]], names=["rows", "threads", "method"]
    )
    figures = {"fit s": [2, 4, 1, 4, 18, 40, 12, 24], "rows / s": [9, 3] * 4}
    runs = pd.DataFrame(figures | {"digest": list("ababcded")}, index).reset_index()
    ours = scaling.with_ratios(runs).iloc[6]
    assert (ours["time / peer"], ours["rate / peer"]) == (0.5, 3)
    assert (ours["time / fewest rows"], ours["speed-up"]) == (12, 1.5)
    assert not ours["same predictions"]


def test_the_mixed_table_has_categories_and_gaps():
    X, y = large_tables.mixed(2000, seed=0)
    assert list(X.select_dtypes("category").nunique()) == [2, 4, 7, 12, 50]
    assert (X.isna().any().sum(), np.isnan(y).any()) == (7, False)
