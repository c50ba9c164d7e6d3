import numpy as np
import pytest

from benchmarks import large_tables, seco_search
from piecefit.fitting.training import training_set


def test_savings_compare_the_searches_with_and_without_pruning():
    X, _ = large_tables.friedman(100, seed=0)
    tables = [training_set(X, X[:, 0] > 0.5)]
    saved = seco_search.savings(seco_search.LEARNERS["cost, alpha 0.59"], tables)
    assert 0 < saved["candidates, with / without"] < 1


def test_clustering_runs_both_cases():
    assert list(seco_search.clustering(300)) == ["values", "noise, s", "trend, s"]


@pytest.fixture
def seco_tuning():
    pytest.importorskip("matplotlib")
    from benchmarks import seco_tuning

    return seco_tuning


def test_tuning_stays_off_the_test_tables(seco_tuning):
    assert seco_tuning.TABLES
    assert not set(seco_tuning.TABLES) & set(seco_tuning.SUITES["slides"])


def test_tuning_gives_a_curve_for_each_parameter_and_plots_them(seco_tuning, tmp_path):
    path, plot = tmp_path / "step.csv", tmp_path / "tuning.png"
    path.write_text("x,y\n" + "".join(f"{x},{5 * (x > 9) + np.sin(x)}\n" for x in range(20)))
    (first, _), (second, _) = seco_tuning.halves(path, 20)
    assert sorted([*first["x"], *second["x"]]) == list(range(20))
    curves = seco_tuning.tune([path], 20, fold=0)
    assert list(curves) == ["n_splitpoints", "left_out", "alpha"]
    assert curves["alpha"].min() < curves["alpha"][0.0] == pytest.approx(1)
    seco_tuning.plot([curves], plot)
    assert plot.read_bytes().startswith(b"\x89PNG")
