import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from piecefit.fitting.training import training_set
from piecefit.learners.emprr.correlation import (
    METHODS,
    correlated,
    correlation,
    most_correlated,
    p_value,
)

PEERS = {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}


@pytest.mark.parametrize(
    ("method", "value"),
    [
        ("pearson", 9 / (14 * 10) ** 0.5),  # Deviations -2, -1, 0, 3 and -2, 1, -1, 2.
        ("spearman", 4 / 5),  # Ranks 1, 2, 3, 4 and 1, 3, 2, 4.
        ("kendall", 4 / 6),  # Five concordant pairs and one discordant.
    ],
)
def test_by_hand(method, value):
    x, y = np.array([1, 2, 3, 6.0]), np.array([1, 4, 2, 5.0])
    assert correlation(x, y, np.ones(4), method) == pytest.approx(value)


@given(st.lists(st.tuples(*[st.integers(0, top) for top in (9, 20, 3)]), min_size=1, max_size=40))
def test_weights_agree_with_scipy_on_repeated_rows(rows):
    x, y, counts = np.array(rows).T
    long_x, long_y = x.repeat(counts), y.repeat(counts)
    varied = len(set(long_x)) > 1 and len(set(long_y)) > 1
    for method, peer in PEERS.items():
        expected = peer(long_x, long_y).statistic if varied else 0.0
        found = correlation(x * 1e-9, y + 1e9, counts * 1.0, method)
        assert found == pytest.approx(expected, abs=1e-9)


def test_significance_by_hand():
    # t = 0.6 * sqrt(16 / 0.64) = 3, and Var(tau) = 50 / 810.
    assert p_value(-0.6, 18, "spearman") == pytest.approx(2 * stats.t.sf(3, 16))
    assert p_value(0.5, 10, "kendall") == pytest.approx(2 * stats.norm.sf(0.5 / (50 / 810) ** 0.5))
    # Three levels: F = (0.36 / 2) / (0.64 / 16) = 4.5.
    assert p_value(0.6, 19, "pearson", 2) == pytest.approx(stats.f.sf(4.5, 2, 16))
    assert (p_value(1.0, 2, "pearson"), p_value(1.0, 3, "pearson")) == (1, 0)


@pytest.fixture(scope="module")
def training():
    generator = np.random.default_rng(1)
    falling, noise, error = generator.normal(size=(3, 200))
    group, gaps = generator.integers(3, size=200), generator.random(200) < 0.4
    frame = pd.DataFrame(
        {
            "noise": noise,
            "constant": 1.0,
            "label": pd.Categorical(np.arange(200) // 2),
            "falling": falling,
            "group": pd.Categorical(group),
            "gappy": np.where(gaps, np.nan, 1.0),
        }
    )
    return training_set(frame, -2 * falling + 2 * (group == 1) + 2 * gaps + 0.1 * error)


@pytest.mark.parametrize("method", METHODS)
def test_the_strongest_column_wins_and_many_levels_earn_nothing(training, method):
    assert most_correlated(training, ["constant", "group", "falling"], method) == "falling"
    assert most_correlated(training, ["noise", "label", "group"], method) == "group"


@pytest.mark.parametrize("method", METHODS)
def test_the_filter_keeps_what_is_related(training, method):
    names = [column.name for column in training.schema.columns]
    assert correlated(training, names, method) == ["falling", "group", "gappy"]
