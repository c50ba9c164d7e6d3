import numpy as np
import pandas as pd

from piecefit import M5Regressor
from piecefit.cli.commands.fit import suggest_smaller
from piecefit.fitting.estimator import note_thin_terms
from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Indicator, Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.prediction import Encoded
from tests.model.examples import LEVELS, SCHEMA, below, term

RED, BLUE = (Indicator(CategorySet("class", (level,))) for level in LEVELS[::2])
X = pd.DataFrame({"x": 1.0, "class": ["red"] * 2 + [LEVELS[1]] * 9 + [LEVELS[2]] * 9})


def notes(caplog, red, weights):
    model = Model(SCHEMA, (Piece((), Sum((term(red, RED), term(50, BLUE)))),))
    caplog.clear()
    note_thin_terms(model, Encoded.of(model, X).rows(), np.full(len(X), weights))
    return caplog.text


def test_only_a_large_step_on_few_rows_is_pointed_out(caplog):
    assert notes(caplog, red=50, weights=1).endswith(': [class = "red"] in piece 1.\n')
    assert notes(caplog, red=5, weights=1) == notes(caplog, red=50, weights=3) == ""


def test_a_long_model_comes_with_the_flag_that_shortens_it(capsys):
    pieces = [Piece((below("x", n),), Sum((term(n + 1.0, "x"),))) for n in range(80)]
    for size in (3, 80):
        model = Model(SCHEMA, (*pieces[:size], Piece((), Sum(()))))
        suggest_smaller(model, M5Regressor())
    assert capsys.readouterr().err == "For a shorter model, add --max-pieces 4.\n"
