"""Guarantee 7: an awkward table gives a sensible model or a clear error, and no warning."""

import numpy as np
import pandas as pd
import pytest

from piecefit import PiecefitError
from tests.guarantees.structure import assert_no_waste
from tests.guarantees.tables import mixed, smooth

pytestmark = pytest.mark.filterwarnings("error")


def _head(table, n_rows):
    return lambda X, y: tuple(part.head(n_rows) for part in table())


def _wide(X, y):
    return np.random.default_rng(0).normal(size=(12, 30)), y.head(12)


AWKWARD = {
    **{f"{n}-rows": _head(smooth, n) for n in (1, 2, 3, 5, 11)},
    **{f"{n}-mixed-rows": _head(mixed, n) for n in (1, 4, 12)},
    "wide": _wide,
    "one-column": lambda X, y: (X[["a"]], y),
    "constant-columns": lambda X, y: (X.assign(a=0.1, d="same"), y),
    "only-constant-columns": lambda X, y: (X * 0 + 0.1, y),
    "empty-column": lambda X, y: (X.assign(a=np.nan), y),
    "only-empty-columns": lambda X, y: (X * np.nan, y),
    "duplicate-columns": lambda X, y: (X.assign(d=X.a, e=X.a - 2 * X.b), y),
    "two-values": lambda X, y: (np.sign(X), np.sign(y - 2)),
    "a-level-for-each-row": lambda X, y: (X.assign(id=[f"id{i}" for i in X.index]), y),
    "copies-of-two-rows": lambda X, y: (X.iloc[X.index % 2], y.iloc[X.index % 2]),
    "exact-line": lambda X, y: (X, 2 * X.a - X.b),
    "wild-input": lambda X, y: (X.assign(a=X.a.mask(X.index == 0, 1e15)), y),
    "wild-target": lambda X, y: (X, y.mask(X.index == 0, 1e15)),
}


def assert_sensible(model, X, y, weights=None):
    """The model is no worse than the mean, and shows no undefined number."""
    errors = np.average((model.predict(X) - y) ** 2, weights=weights)
    of_mean = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    assert errors <= 1.05 * of_mean + 1e-20
    assert not {"nan", "inf", "-inf", "undefined"} & set(str(model).replace("*", " ").split())
    assert_no_waste(model, X)


@pytest.mark.parametrize("name", AWKWARD)
def test_an_awkward_table(subject, name):
    X, y = AWKWARD[name](*smooth(60))
    try:
        model = subject.fit(X, y)
    except PiecefitError as error:
        # Too few rows is the only fair reason to refuse one of these.
        assert len(pd.DataFrame(X).drop_duplicates()) <= 12 and "row" in str(error)
    else:
        assert_sensible(model, X, y)


@pytest.mark.parametrize(
    "weights",
    [np.full(60, 1e-9), np.full(60, 1 / 60), np.full(60, 1e9), np.logspace(-9, 9, 60)],
    ids=["tiny", "shares", "huge", "uneven"],
)
def test_awkward_weights(subject, weights):
    X, y = smooth(60)
    assert_sensible(subject.fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("value", [0.0, 0.1, -1.7e9])
def test_a_constant_target_gives_one_constant(subject, table, value):
    X, y = table()
    model = subject.fit(X, np.full(len(y), value))
    assert (len(model.pieces), model.columns) == (1, ())
    np.testing.assert_allclose(model.predict(X), value, rtol=1e-12)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.head(0), y.head(0)), "nothing to fit"),
        (lambda X, y: (X[[]], y), "nothing to fit"),
        (lambda X, y: (X, y.head(9)), "60 rows.* 9"),
        (lambda X, y: (X, y.mask(y.index == 4)), "'target' is missing.* row 5"),
        (lambda X, y: (X.assign(b=np.inf), y), "'b' holds infinity"),
    ],
)
def test_an_unusable_table_is_refused_with_its_cause(subject, spoil, message):
    with pytest.raises(PiecefitError, match=message):
        subject.fit(*spoil(*smooth(60)))
