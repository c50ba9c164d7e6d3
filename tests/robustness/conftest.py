import numpy as np
import pandas as pd
import pytest

from piecefit.parts import Column, Piece, Schema, Sum, Term, Value, build


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, with a V in data.csv and y = 2x in model.json."""
    monkeypatch.chdir(tmp_path)
    x = np.arange(40.0)
    pd.DataFrame({"x": x, "y": abs(x - 19.5) + np.sin(x) / 10}).to_csv("data.csv", index=False)
    build(Schema([Column("x")]), [Piece([], Sum([Term(2, [Value("x")])]))]).save("model.json")
    return tmp_path
