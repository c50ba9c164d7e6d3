import numpy as np
import pytest

from benchmarks import thesis_table
from benchmarks.suites import find_table, load_table
from piecefit import datasets


def test_the_joined_model1_has_no_jump():
    X, y = thesis_table.joined_model1()
    assert np.abs(y.groupby(X["z"]).diff()).max() == 3  # The steepest plane's slope.


def test_model2_is_within_a_deviation_of_the_thesis():
    mean, deviation, *_ = thesis_table.PUBLISHED["uniform", "individual"]["model2"]
    errors = thesis_table.fold_errors(*datasets.make_model2(), scales=[1])
    assert errors[:, 0].mean() == pytest.approx(mean, abs=deviation)


def test_machine_is_within_a_deviation_of_the_thesis(shared):
    mean, deviation, *_ = thesis_table.PUBLISHED["uniform", "individual"]["machine"]
    errors = thesis_table.fold_errors(*load_table(find_table(shared / "data", "machine")))
    assert errors[:, 0].mean() == pytest.approx(mean, abs=deviation)
