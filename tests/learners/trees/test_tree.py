from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit import M5Regressor
from piecefit.fitting.solvers.global_fit import Scaled
from piecefit.fitting.training import training_set
from piecefit.learners.trees.attributes import Attributes
from piecefit.learners.trees.growth import Settings
from piecefit.learners.trees.tree import ModelTree
from piecefit.model.regions import contains
from tests.guarantees.tables import TABLES, mixed


def grown(X, y, **options):
    training = training_set(X, y)
    attributes = Attributes(Scaled.of(training), linear=True)
    return ModelTree(attributes, np.arange(len(training)), Settings(**options))


def switches(n_rows=400):
    """A category and a column of 0 and 1, which each change a slope and a level."""
    generator = np.random.default_rng(0)
    x, (level, on) = generator.random(n_rows), generator.integers(0, [[5], [2]], (2, n_rows))
    X = pd.DataFrame({"x": x, "level": np.array(list("abcde"))[level], "on": on})
    return X, 4 * level + 30 * on + x * (level - 2) * (6 * on - 3) + generator.normal(
        0, 0.1, n_rows
    )


@pytest.mark.parametrize("table", [*TABLES.values(), switches])
@pytest.mark.parametrize("slanted", [False, True])
def test_a_leafs_equation_is_quinlans_smoothing_at_prediction_time(table, slanted):
    tree = grown(*table(), slanted=slanted)
    data, paths = tree.attributes.data, list(tree.paths())
    assert len(paths) > 1
    for path in paths:
        rows = tree.grown.rows(path[-1])
        at_node = tree.attributes.block(rows)[:, :-1] @ np.transpose(tree.coefficients)
        passed = at_node[:, path[-1]]
        for child, parent in pairwise(reversed(path)):
            n = data.weights[tree.grown.rows(child)].sum()
            passed = (n * passed + 15 * at_node[:, parent]) / (n + 15)
        found = tree.function(path).values(data.training.rows.take(rows))
        np.testing.assert_allclose(found, data.centre + data.scale * passed, atol=1e-9)


def test_smoothing_by_hand():
    X, y = np.arange(40.0)[:, None], np.repeat([0.0, 8], [10, 30])
    model = M5Regressor(leaves="constant").fit(X, y)
    assert model.predict([[0], [39]]) == pytest.approx([15 * 6 / 25, (30 * 8 + 15 * 6) / 45])


@pytest.mark.parametrize("slanted", [False, True])
def test_each_region_holds_the_rows_that_grew_its_leaf(slanted):
    X, y = mixed()
    tree = grown(
        X.mask(np.random.default_rng(0).random(X.shape) < 0.2), y, slanted=slanted, prune=False
    )
    for path in tree.paths():
        inside = contains(tree.region(path), tree.attributes.data.training.rows)
        assert set(np.flatnonzero(inside)) == set(tree.grown.rows(path[-1]))


def test_no_leaf_has_a_term_that_its_conditions_settle():
    X, y = switches()
    model, rows = M5Regressor().fit(X, y).model_, training_set(X, y).rows
    assert {c.column for c in model.tree.conditions()} >= {"level", "on"}
    for piece in model.pieces:
        own = rows.take(np.flatnonzero(contains(piece.region, rows)))
        assert all(np.ptp(term.values(own)) for term in piece.function.terms if term.factors)


@pytest.mark.parametrize("estimator", [piecefit.M5Regressor(), piecefit.FunctionalTreeRegressor()])
def test_a_table_read_in_blocks_gives_the_same_tree(estimator, monkeypatch):
    X, y = piecefit.datasets.make_houses(600)
    whole = estimator.fit(X, y).predict(X)
    monkeypatch.setattr("piecefit.learners.trees.attributes.CHUNK_ROWS", 0)
    monkeypatch.setattr("piecefit.learners.trees.attributes.chunk_rows", lambda _: 50)
    np.testing.assert_allclose(estimator.fit(X, y).predict(X), whole, rtol=1e-9)
