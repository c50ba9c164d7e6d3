import numpy as np
import pytest

from piecefit.learners.seco import splitpoints
from piecefit.learners.seco.splitpoints import cluster_starts, supervised


def slow_starts(y, weights, n_clusters):
    def error(start, end):
        values, counts = y[start:end], weights[start:end]
        return counts @ np.abs(values - counts @ values / counts.sum())

    def rise(i):
        start, middle, end = edges[i : i + 3]
        exact = error(start, end) - error(start, middle) - error(middle, end)
        return np.floor(exact * 1e6 + 1 / np.pi)

    edges = list(range(len(y) + 1))
    rises = np.array([rise(i) for i in range(len(y) - 1)])
    while len(edges) - 1 > n_clusters:
        best = rises.argmin()
        del edges[best + 1]
        rises = np.delete(rises, best)
        for i in range(max(best - 1, 0), min(best + 1, len(rises))):
            rises[i] = rise(i)
    return edges[:-1]


@pytest.mark.parametrize("n_clusters", [1, 2, 10])
@pytest.mark.parametrize("size", [1, 2, 11, 60, 600])
@pytest.mark.parametrize("kind", ["noise", "ties", "trend"])
def test_clusters_match_the_slow_twin(kind, size, n_clusters):
    generator = np.random.default_rng(size)
    y = {
        "noise": generator.normal(size=size),
        "ties": generator.integers(0, 3, size) / 3,
        "trend": np.linspace(0, 2, size) ** 2,
    }[kind]
    weights = generator.integers(1, 4, size) * 1.0
    assert cluster_starts(y, weights, n_clusters).tolist() == slow_starts(y, weights, n_clusters)


@pytest.mark.parametrize("blocks", [splitpoints._BLOCKS, np.array([2, 8, 32, 128])])
def test_long_runs_through_sorted_blocks_match_the_slow_twin(blocks, monkeypatch):
    monkeypatch.setattr(splitpoints, "_BLOCKS", blocks)
    generator = np.random.default_rng(0)
    y = np.linspace(0, 1, 4500) + generator.normal(0, 0.3, 4500)
    weights = generator.uniform(0.5, 2, 4500)
    assert cluster_starts(y, weights, 3).tolist() == slow_starts(y, weights, 3)


def test_the_first_of_equal_merges_is_made():
    assert cluster_starts(np.array([0.1, 0.2, 0.3, 0.4]), np.ones(4), 3).tolist() == [0, 2, 3]


@pytest.mark.parametrize(("weights", "opener"), [([1, 9, 1, 1, 1], 30), ([1, 1, 1, 9, 1], 20)])
def test_equal_values_merge_into_their_weighted_mean(weights, opener):
    # Row 0 has no value. The two rows at 20 average either 1 or 9.
    cut = supervised(np.array([99.0, 0, 10, 10, 0]), np.array(weights, dtype=float), 1)
    assert cut(np.array([20.0, 30, 20, 10]), np.arange(1, 5)).tolist() == [10, opener]
