"""SQL on tables as people have them: loaded from files, mistyped, or scored before."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Formula, Indicator, Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.schema import Column, Schema
from tests.exports import runners
from tests.exports.cases import LINE, single
from tests.model.examples import MODELS, SCHEMA, term

TWICE = single(LINE, Sum((term(2.0, "x"),)))
EMBEDDED = [runners.sqlite, runners.duck]


def from_file(model, cells, folder, dialect):
    """Let DuckDB guess the column's type."""
    (path := folder / "rows.csv").write_text("x,other\n" + "".join(f"{c},1\n" for c in cells))
    expression = piecefit.export(model, "sql", dialect=dialect)
    with duckdb.connect() as database:
        found = database.execute(f"SELECT {expression} FROM read_csv(?)", [str(path)]).fetchall()
    return [value for (value,) in found]


@pytest.mark.parametrize(
    "levels",
    [
        ("No", "Yes", "Unknown"),
        ("F", "T"),
        ("1.50", "2.25"),
        ("08:00", "17:30"),
        ("2024-01-01 10:00", "2024-01-01 11:00"),
    ],
)
def test_a_level_survives_duckdbs_guess_at_its_type(levels, tmp_path):
    column = Column("x", "category", levels)
    terms = (term(n + 1.0, Indicator(CategorySet("x", (v,)))) for v, n in column.codes.items())
    model = single(Schema((column,)), Sum(tuple(terms)))
    assert from_file(model, [*levels[:2], ""], tmp_path, None) == [1, 2, 0]


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_duckdb_reads_marks_for_missing_numbers(dialect, tmp_path):
    assert from_file(TWICE, ["4", "NA", "nan", ""], tmp_path, dialect) == [8, 0, 0, 0]


@pytest.mark.parametrize("options", [{}, {"dialect": "sqlite"}, {"table": "t"}])
def test_sqlite_gives_null_for_a_cell_that_it_would_misread(options, tmp_path):
    def found(model, name, cells):
        return runners.sqlite(model, pd.DataFrame({name: cells}), tmp_path, **options)

    numbers = ["4", " -1.5 ", "+.5", "5.", "1E+20", "2.5e-7"]
    assert found(TWICE, "x", numbers) == [2 * float(text) for text in numbers]
    others = ["1,200", "$5", "3 kg", "1 200", "12-15", "1.200.000", "-", "five", "inf"]
    assert found(TWICE, "x", others) == [None] * len(others)
    days = ["1970-01-03", "1970-01-03T12:00", "1/3/1970", "19700103", "1970-01-03 12:00+02:00"]
    trend = single(SCHEMA, Sum((term(1.0, "day"),)))
    assert found(trend, "day", days) == [2, 2.5, None, None, None]


@pytest.mark.parametrize("text", ["x^0.5", "(x + 1)/(x + 1)"])
def test_duckdb_does_not_clip_an_undefined_formula(text, tmp_path):
    model = Model(LINE, (Piece((), Formula(text), bounds=(0.0, 5.0)),))
    rows = pd.DataFrame({"x": [1.0, -1.0]})
    assert runners.duck(model, rows, tmp_path) == [1, None]
    with pytest.raises(duckdb.Error, match="undefined"):
        runners.duck(model, rows, tmp_path, dialect="duckdb")


@pytest.mark.parametrize("stale", ["prediction", "Prediction", "pf_x1"])
@pytest.mark.parametrize("run", EMBEDDED)
def test_a_query_never_reads_an_older_column_for_its_own(run, stale, tmp_path):
    rows = pd.DataFrame({"x": [4.0], stale: [99.0]})
    with pytest.raises((sqlite3.Error, duckdb.Error), match=r"(?i)ambiguous"):
        run(TWICE, rows, tmp_path, table="t")
    assert run(TWICE, rows, tmp_path, table="t", name="forecast") == [8]


def test_a_result_is_not_named_like_an_input(tmp_path):
    model = single(replace(LINE, columns=(Column("prediction"),)), Sum((term(2.0, "prediction"),)))
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE t AS SELECT 4 AS prediction")
        query = piecefit.export(model, "sql", table="t")
        found = database.execute(f"SELECT prediction, prediction_ FROM ({query})").fetchall()
    assert found == [(4, 8)]


def test_a_query_computes_each_step_once_in_sqlite():
    calls = []
    with closing(sqlite3.connect(":memory:")) as database:
        database.create_function("tanh", 1, lambda x: calls.append(x) or float(np.tanh(x)))
        model = MODELS["blend"]
        cells = ", ".join(f"NULL AS {runners.quoted(name)}" for name in model.inputs)
        database.execute(f"CREATE TABLE t AS SELECT {cells}")
        query = piecefit.export(model, "sql", table="t")
        database.execute(query).fetchall()
    assert 0 < len(calls) <= query.count("TANH(")


def among_levels(n_chosen):
    levels = tuple(f"level {n}" for n in range(n_chosen + 2))
    chosen = Indicator(CategorySet("x", levels[:n_chosen]))
    return single(Schema((Column("x", "category", levels),)), Sum((term(1.0, chosen),))), levels


@pytest.mark.parametrize("dialect", [None, "duckdb"])
@pytest.mark.parametrize("model", [TWICE, among_levels(30)[0]], ids=["number", "levels"])
def test_no_list_is_so_long_that_duckdb_1_would_make_a_join_of_it(model, dialect):
    lists = re.findall(r" IN \(([^()]*)\)", piecefit.export(model, "sql", dialect=dialect))
    assert max(len(items.split(",")) for items in lists) == 4


@pytest.mark.parametrize("run", EMBEDDED)
@pytest.mark.parametrize("n_chosen", [4, 5, 400, 5000])
def test_any_number_of_levels_is_matched(run, n_chosen, tmp_path):
    model, levels = among_levels(n_chosen)
    rows = pd.DataFrame({"x": [levels[0], levels[n_chosen - 1], levels[n_chosen], None]})
    assert run(model, rows, tmp_path) == [1, 1, 0, 0]
