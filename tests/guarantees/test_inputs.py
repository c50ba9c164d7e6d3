"""Guarantee 2: arrays and frames work as they come, with levels, gaps and dates."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.guarantees.subject import assert_same_fit
from tests.guarantees.tables import mixed, smooth


def _cells(column):
    return [None if pd.isna(value) else value for value in column]


def _polars(X, y):
    return pl.DataFrame({name: _cells(X[name]) for name in X}), pl.Series(y.name, y.to_numpy())


def _nullable(X, y):
    return X.astype({"x": "Float64", "class": "category"}), y.astype("Float64")


def _dates_as_text(X, y):
    return X.assign(day=X.day.dt.strftime("%Y-%m-%d")), y.to_frame()


@pytest.mark.parametrize("convert", [_polars, _nullable, _dates_as_text])
def test_every_form_of_a_frame_gives_the_same_model(subject, convert):
    X, y = mixed()
    other_X, other_y = convert(X, y)
    model = subject.model_of(mixed)
    assert subject.fit(other_X, other_y) == model
    np.testing.assert_array_equal(model.predict(other_X), model.predict(X))


@pytest.mark.parametrize("table", [smooth, mixed])
def test_an_array_gives_the_same_fit_as_a_frame(subject, table):
    X, y = table()
    model = subject.fit(X.to_numpy(), y.to_numpy())
    assert_same_fit(model, X.to_numpy(), subject.model_of(table), X, y, share=0)


def test_levels_and_dates_are_learnt_from(subject):
    X, y = mixed()
    model = subject.model_of(mixed)
    assert {"x", "class", "day"} <= set(model.inputs)
    assert np.std(model.predict(X) - y) < 0.6 * np.std(y)


def test_columns_are_found_by_name(subject):
    X, _ = mixed()
    model = subject.model_of(mixed)
    np.testing.assert_array_equal(model.predict(X.iloc[:, ::-1].assign(extra=1)), model.predict(X))


def test_a_gap_where_training_had_none_still_gets_a_prediction(subject):
    X, y = smooth()
    predictions = subject.model_of(smooth).predict(X.mask(np.arange(X.size).reshape(-1, 3) % 5 < 3))
    assert (abs(predictions - y.mean()) < 2 * np.ptp(y)).all()


def test_an_unseen_level_counts_as_missing_and_affects_no_other_row(subject):
    X, _ = mixed()
    model, changed = subject.model_of(mixed), np.arange(len(X)) % 4 == 0
    unseen, missing = X.copy(), X.copy()
    unseen.loc[changed, "class"], missing.loc[changed, "class"] = "a new one", None
    np.testing.assert_array_equal(model.predict(unseen), model.predict(missing))
    np.testing.assert_array_equal(model.predict(unseen)[~changed], model.predict(X)[~changed])
    assert "A level not seen in training counts as missing." in " ".join(str(model).split())


def test_fitting_and_predicting_leave_the_data_alone(subject):
    (X, y), weights = mixed(), np.arange(200.0) % 3
    subject.fit(X, y, weights).predict(X)
    assert X.equals(mixed()[0]) and y.equals(mixed()[1])
    np.testing.assert_array_equal(weights, np.arange(200.0) % 3)
