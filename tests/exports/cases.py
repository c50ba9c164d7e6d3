"""Models of every kind, each with rows that try it."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import piecefit
from piecefit.formula.nodes import FUNCTIONS
from piecefit.model.conditions import CategorySet, Missing
from piecefit.model.functions import Formula, Hinge, Indicator, Parameter, Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.regions import HalfSpace
from piecefit.model.schema import MONTHS, WEEKDAYS, Column, Schema, Target
from tests.model.examples import MODELS, SCHEMA, below, constant, example_rows, term

ODD = ['a"b', "x'); --", "*/", "</script>", "[red]", "=1+1", "??/", "a\\", "`%s{0}", "é 青", "§"]
LINE = Schema((Column("x"),), Target(spread=1.0), "linear")


def single(schema, function):
    return Model(schema, (Piece((), function),))


def odd_names():
    columns = [Column(name, fill=1.0) for name in [*ODD, "int", "row", "pf_x1", "a b", "a_b"]]
    kind = Column('"""\nselect', "category", (*ODD, "Red", "red", "NA", "*", "1", "01"))
    terms = [term(n + 1.0, column.name) for n, column in enumerate(columns)]
    terms += [
        term(100.0 * n, Indicator(CategorySet(kind.name, (v,)))) for v, n in kind.codes.items()
    ]
    schema = Schema((*columns, kind), Target('"""*/\n# coding: rot13 --', spread=100.0))
    rows = pd.DataFrame({column.name: np.arange(20.0) for column in columns})
    rows[kind.name] = pd.Categorical([*kind.levels, "RED", "=2+2", None])
    return single(schema, Sum(tuple(terms))), rows


def spelled_levels():
    columns = Column("n", "category", ("4", "6")), Column("b", "category", ("False", "True"))
    tests = CategorySet("n", ("4",)), CategorySet("b", ("True",)), Missing("n")
    function = Sum(tuple(term(2.0**n, Indicator(test)) for n, test in enumerate(tests)))
    rows = pd.DataFrame({"n": [4.0, 6.0, np.nan, 5.0], "b": [True, False, True, False]})
    return single(Schema(columns, Target(spread=1.0)), function), rows


def padded_levels():
    """A column of fixed decimals pads a number. Two levels of one value stay apart."""
    column = Column("n", "category", ("0.5", "2.50", "4", "1.1", "1.10", "007", "0.00001"))
    terms = (term(n + 1.0, Indicator(CategorySet("n", (v,)))) for v, n in column.codes.items())
    texts = ["0.50", "2.5", "4.00", "1.1", "1.10", "1.100", "7", "007", "1e-05", "1.0e-05", "0"]
    schema = Schema((column,), Target(spread=1.0))
    return single(schema, Sum(tuple(terms))), pd.DataFrame({"n": texts})


def every_function():
    text = " + ".join(f"{name}(x/{n + 2})" for n, name in enumerate(FUNCTIONS))
    text += (
        " - -x^2 + (-x)^2 - 2^-x + 1/2 + a/(1 + exp(900*x)) - (x - a) + x/(a*x) + tanh(x/1e9)*1e9"
    )
    function = Formula(text, (Parameter("a", -3.0),), (term(-0.5, "x"),))
    return single(LINE, function), pd.DataFrame({"x": np.linspace(0.1, 3, 30)})


def calendar():
    """Each day of a leap year and more, on either side of 1970 and of a century."""
    parts = [("month", MONTHS, 1.0), ("weekday", WEEKDAYS, 100.0)]
    terms = [
        term(size * n, Indicator(CategorySet(part, (level,))))
        for part, levels, size in parts
        for n, level in enumerate(levels)
    ]
    spans = [("1969-12-01", 70), ("2023-12-25", 380), ("2100-02-20", 20), ("1900-03-01", 3)]
    days = pd.concat(pd.Series(pd.date_range(s, periods=n, freq="25h7min1s")) for s, n in spans)
    cut = below("day", days.iloc[100].timestamp() / 86_400)
    pieces = Piece((cut,), Sum(tuple(terms))), Piece((), Sum((*terms[1:], term(1e-3, "day"))))
    return Model(SCHEMA, pieces), pd.DataFrame({"day": days.to_numpy()})


def on_thresholds():
    """Every threshold has seventeen digits, and a row on it."""
    x, z = np.random.default_rng(0).normal(size=(2, 40))
    x = np.sort(x)
    pieces = [
        Piece(
            (
                HalfSpace(
                    (term(1 / 3, "x"), term(np.pi, "z"), term(-0.1, "x", "z")), op="<", value=v
                ),
                below("x", cut),
            ),
            constant(n),
        )
        for n, (v, cut) in enumerate(
            zip((x * (1 / 3) + np.pi * z + -0.1 * x * z)[:-1].tolist(), x[1:].tolist(), strict=True)
        )
    ]
    pieces += [Piece((below("x", cut),), constant(-n)) for n, cut in enumerate(x.tolist())]
    schema = replace(LINE, columns=(Column("x"), Column("z")))
    return Model(schema, (*pieces, Piece((), constant(99)))), pd.DataFrame({"x": x, "z": z})


def large():
    """More terms and pieces than a parser nests, or one cell holds."""
    knots = np.linspace(0, 1, 1050).tolist()
    hinges = Sum(tuple(term(np.sin(n), Hinge("x", knot)) for n, knot in enumerate(knots)))
    steps = [Piece((below("x", knot - 1),), constant(n / 1000)) for n, knot in enumerate(knots)]
    return Model(LINE, (*steps, Piece((), hinges))), pd.DataFrame({"x": np.linspace(-1, 1, 9)})


def fitted(estimator):
    rows = example_rows(300, outside=False)
    x, is_red = rows["x"].fillna(1), rows["class"] == "red"
    y = 30 + np.where(x + rows["flow rate"].fillna(0) / 100 > 4, 2 * x, -abs(x)) + 5 * is_red
    return estimator.fit(rows, y).model_, example_rows(150)


def grouped_curves():
    x = np.tile(np.linspace(1, 9, 30), 2)
    X = pd.DataFrame({"x": x, "g": np.repeat(["p", "q"], 30), "z": np.cos(7 * x)})
    y = np.minimum(x, 5) ** 1.5 + X.z + (X.g == "p") + 3
    options = {"pieces": ["power", "constant"], "by": "g", "breaks_at": [5], "log_target": True}
    model = piecefit.CurveRegressor(**options).fit(X, y).model_
    return model, X.assign(g=np.resize(["p", "q", "new", None], 60))


_CASES = {
    **{name: lambda model=model: (model, example_rows(150)) for name, model in MODELS.items()},
    "constant": lambda: (single(LINE, constant(2.5)), pd.DataFrame({"x": [1.0, np.nan]})),
    "odd names": odd_names,
    "spelled levels": spelled_levels,
    "padded levels": padded_levels,
    "every function": every_function,
    "calendar": calendar,
    "on thresholds": on_thresholds,
    "large": large,
    "auto": lambda: fitted(piecefit.PiecewiseRegressor()),
    "auto smooth": lambda: fitted(piecefit.PiecewiseRegressor(3, transitions="smooth")),
    "m5": lambda: fitted(piecefit.M5Regressor()),
    "seco": lambda: fitted(piecefit.SeCoRegressor()),
    "grouped curves": grouped_curves,
}
NAMES = list(_CASES)


@cache
def case(name):
    return _CASES[name]()


def assert_matches(found, name):
    model, rows = case(name)
    expected = model.predict(rows)
    spread = np.std(expected) if model.schema.target.log else model.schema.target.spread
    assert np.isfinite(expected).all()
    np.testing.assert_allclose(np.array(found, float), expected, rtol=0, atol=1e-9 * spread)
