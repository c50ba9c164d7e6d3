"""Guarantee 5: a weight counts copies of its row."""

import numpy as np
import pandas as pd
import pytest

from piecefit.errors import DataError
from tests.guarantees.subject import assert_same_fit
from tests.guarantees.tables import mixed, smooth


def test_a_whole_weight_equals_repetition(subject, table):
    (X, y), generator = table(), np.random.default_rng(0)
    weights = generator.integers(0, 4, len(y))
    copies = generator.permutation(np.repeat(np.arange(len(y)), weights))
    weighted, repeated = subject.fit(X, y, weights), subject.fit(X.iloc[copies], y.iloc[copies])
    assert_same_fit(weighted, X, repeated, X, y, share=1e-9)
    assert str(weighted) == str(repeated)


def test_a_row_of_zero_weight_leaves_no_trace(subject):
    X, y = mixed()
    wild = X.head(5).assign(x=1e12, day=pd.Timestamp("1900-01-01"), **{"class": "only here"})
    weights = np.append(np.zeros(5), np.ones(len(y)))
    model = subject.fit(pd.concat([wild, X]), pd.concat([y.head(5) * 1e9, y]), weights)
    assert model == subject.model_of(mixed)


def test_heavy_rows_win_a_disagreement(subject):
    X, y = smooth()
    weights = np.repeat([5.0, 0.05], len(y))
    model = subject.fit(pd.concat([X, X]), pd.concat([y, y + 10]), weights)
    assert abs(np.mean(model.predict(X) - y)) < 1


@pytest.mark.parametrize("weight", [-1.0, np.nan, np.inf])
def test_a_weight_that_counts_nothing_is_refused(subject, weight):
    X, y = smooth()
    with pytest.raises(DataError, match=r"sample_weight.*row 3"):
        subject.fit(X, y, np.where(np.arange(len(y)) == 2, weight, 1))
