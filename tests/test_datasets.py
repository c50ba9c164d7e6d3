import math

import numpy as np
import pandas as pd
import pytest

from piecefit import datasets
from piecefit.errors import OptionError

RANDOM = {
    "model3": datasets.make_model3,
    "model4": datasets.make_model4,
    "planes": datasets.make_planes,
    "growth": datasets.make_growth,
}
# z1 = 1, z2 = 2 and so on put the boundaries at 8, 22, 49 and then 62 (Model3) or 16 (Model4).
Z = list(range(1, 10))


@pytest.mark.parametrize(
    ("name", "row", "expected"),
    [
        ("model1", [20, 2], 25),
        ("model1", [21, 2], 24),
        ("model1", [29, 2], 16),
        ("model1", [30, 2], 7),
        ("model2", [11.5, 1], 61.5),
        ("model2", [12, 1], 64),
        ("model2", [28.5, 1], 97),
        ("model2", [29, 1], 97),
        ("model2", [50, 3], 40),
        ("model3", [7, *Z], 4 + 56 + 6 - 32 - 18 + 28),
        ("model3", [8, *Z], 40 - 2 + 6 + 32 - 10 + 14 + 64),
        ("model3", [22, *Z], 14 + 176 - 12 + 12 - 152 + 18 + 64),
        ("model3", [49, *Z], 24 + 392 - 32 + 12 - 10 + 90 + 49 + 48),
        ("model3", [62, *Z], 4 + 558 - 12 + 21 + 32 - 35 + 28),
        ("model4", [21, *Z], 105 - 2 + 6 + 32 - 10 + 14 + 64),
        ("model4", [48, *Z], 14 + 384 - 12 + 12 - 152 + 18 + 64),
        ("model4", [49, *Z], 4 + 441 - 12 + 21 + 32 - 35 + 28),
        ("planes", [1, 1, -1, 1, 1, 1, 1, 1, 1, 1], 5),
        ("planes", [-1, 1, 1, 1, -1, 1, -1, 1, 1, 1], -5),
        ("growth", [2], 2 * math.e),
        ("growth", [12], 2 * math.e**4),
        ("growth", [20], 2 * math.e**4 - 40),
    ],
)
def test_true_models_give_the_thesis_values(name, row, expected):
    assert datasets.true_model(name).predict([row]) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("make", "x", "z", "last"),
    [
        (datasets.make_model1, np.arange(1, 51), [1, 2, 3], 66),
        (datasets.make_model2, np.arange(0.5, 50.1, 0.5), [0, 1, 2, 3], 40),
    ],
)
def test_grids(make, x, z, last):
    X, y = make()
    assert list(X.columns) == ["x", "z"]
    assert X.to_numpy().tolist() == [[a, b] for a in x for b in z]
    assert (y.name, y.iloc[-1]) == ("y", last)


def test_default_shapes():
    shapes = [make()[0].shape for make in RANDOM.values()]
    assert shapes == [(1000, 10), (10_000, 10), (40_768, 10), (200, 1)]


def test_inputs_cover_their_ranges():
    X, _ = datasets.make_model4()
    assert X.min().round().tolist() == [-50] + [0] * 9
    assert X.max().round().tolist() == [50] + [10] * 9
    X, _ = datasets.make_planes(500)
    assert [set(X[name]) for name in X] == [{-1, 1}] + [{-1, 0, 1}] * 9


def test_only_model4_has_an_empty_regime():
    X, _ = datasets.make_model4()
    assert set(datasets.true_model("model3").apply(X)) == {0, 1, 2, 3, 4}
    assert set(datasets.true_model("model4").apply(X)) == {0, 1, 2, 4}


@pytest.mark.parametrize("name", RANDOM)
def test_noise_is_added_to_the_true_model(name):
    X, y = RANDOM[name](4000, noise=3)
    same_X, clean = RANDOM[name](4000, noise=0)
    pd.testing.assert_frame_equal(X, same_X)
    assert np.array_equal(clean, datasets.true_model(name).predict(X))
    assert (y - clean).std() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("make", RANDOM.values())
def test_the_seed_decides_the_table(make):
    assert make(20, random_state=1)[1].equals(make(20, random_state=1)[1])
    assert not make(20, random_state=1)[1].equals(make(20, random_state=2)[1])


@pytest.mark.parametrize(
    "options",
    [{"n_rows": 0}, {"n_rows": 2.5}, {"noise": -1}, {"noise": math.nan}, {"random_state": -1}],
)
def test_bad_options_are_named(options):
    with pytest.raises(OptionError, match=next(iter(options))):
        datasets.make_model3(**options)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(OptionError, match="Did you mean 'planes'"):
        datasets.true_model("plane")
