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
from piecefit.errors import DataError
from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Indicator, Sum
from piecefit.model.schema import Column, Schema
from tests.exports import runners
from tests.exports.cases import LINE, assert_matches, by_level, case, single
from tests.model.examples import MODELS, SCHEMA, term

TWICE = single(LINE, Sum((term(2.0, "x"),)))
TREND = single(SCHEMA, Sum((term(1.0, "day"),)))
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
    model = by_level(Column("x", "category", levels))
    assert from_file(model, [*levels[:2], ""], tmp_path, None) == [1, 2, 0]
    with duckdb.connect() as database:
        guessed = database.execute("FROM read_csv(?)", [str(tmp_path / "rows.csv")]).df()
    assert model.predict(guessed).tolist() == [1, 2, 0]


@pytest.mark.parametrize("dialect", [None, "duckdb"])
def test_duckdb_reads_marks_for_missing_numbers(dialect, tmp_path):
    assert from_file(TWICE, ["4", "NA", "nan", ""], tmp_path, dialect) == [8, 0, 0, 0]


@pytest.mark.parametrize(
    "options", [{}, {"dialect": "sqlite"}, {"table": "t"}, {"dialect": "sqlite", "table": "t"}]
)
def test_sqlite_gives_null_for_a_cell_that_it_would_misread(options, tmp_path):
    def found(model, name, cells):
        return runners.sqlite(model, pd.DataFrame({name: cells}), tmp_path, **options)

    numbers = ["4", " -1.5 ", "+.5", "5.", "1E+20", "2.5e-7"]
    assert found(TWICE, "x", numbers) == [2 * float(text) for text in numbers]
    others = ["1,200", "$5", "3 kg", "1 200", "12-15", "1.200.000", "-", "five", "inf"]
    assert found(TWICE, "x", others) == [None] * len(others)
    days = ["1970-01-03", "1970-01-03T12:00", "1/3/1970", "19700103", "1970-01-03 12:00 PM"]
    assert found(TREND, "day", days) == [2, 2.5, None, None, None]


def test_an_input_may_have_the_name_that_sqlite_checks_cells_by(tmp_path):
    rows = pd.DataFrame({"cell": [1.0, 2, 3, 4], "cells": [0.0, 1, 0, 2]})
    model = piecefit.CurveRegressor(0).fit(rows, 2 * rows["cell"] + rows["cells"]).model_
    cells = pd.DataFrame({"cell": ["5", "5 kg", "5"], "cells": ["1", "1", "1,5"]})
    found = runners.sqlite(model, cells, tmp_path, dialect="sqlite")
    assert found == [pytest.approx(11), None, None]


def test_sqlite_gives_null_if_the_table_lacks_a_category():
    schema = Schema((Column("kind", "category", ("a", "b")),))
    model = single(schema, Sum((term(2.0, Indicator(CategorySet("kind", ("a",)))),)))
    with closing(sqlite3.connect(":memory:")) as database:
        query = f"SELECT {piecefit.export(model, 'sql')} FROM (SELECT 'a' AS %s)"
        found = [database.execute(query.replace("%s", n)).fetchone() for n in ("kind", "other")]
    assert found == [(2,), (None,)]


@pytest.mark.parametrize("is_portable", [True, False])
def test_iso_text_is_read_by_its_own_clock(is_portable, psql, tmp_path):
    clocks = ["10", "10:30", "1030", "10:30:15", "10:30:15.5", "10:30:15,25", "10:30:15.123456789"]
    zones = ["", "Z", "+01:00", "-0530", "+10"]
    rows = pd.DataFrame({"day": [f"2024-02-09T{own}{zone}" for own in clocks for zone in zones]})
    runs = {"sqlite": runners.sqlite, "duckdb": runners.duck, "postgresql": runners.postgres}
    for dialect, run in runs.items():
        place = psql if dialect == "postgresql" else tmp_path
        found = run(TREND, rows, place, dialect=None if is_portable else dialect)
        assert found == TREND.predict(rows).tolist()


@pytest.mark.parametrize("clock", ["8:00", "8:00:30", "08:5:30", " 08:00", "08.30", "08:30,5"])
def test_a_clock_that_is_not_iso_gives_no_other_time(clock, tmp_path):
    rows = pd.DataFrame({"day": [f"1970-01-03 {clock}"]})
    for dialect, run in {"sqlite": runners.sqlite, "duckdb": runners.duck}.items():
        assert run(TREND, rows, tmp_path) == run(TREND, rows, tmp_path, dialect=dialect) == [None]
    with pytest.raises(DataError, match="a date written as"):
        TREND.predict(rows)
    with pytest.raises(ValueError, match="1970-01-03"):
        runners.python(TREND, rows, tmp_path)


@pytest.mark.parametrize("options", [{}, {"dialect": "postgresql"}, {"table": "t"}])
@pytest.mark.parametrize("style", ["SQL, DMY", "SQL, YMD", "German, MDY", "Postgres, DMY"])
def test_postgresqls_date_style_does_not_matter(style, options, psql):
    def styled(script):
        return psql(f"SET DateStyle = '{style}';{script}")

    assert_matches(runners.postgres(*case("first"), styled, **options), "first")


def test_text_in_postgresqls_date_style_is_not_guessed_at(psql):
    rows = pd.DataFrame({"day": ["1970-01-03", "03/01/1970"]})
    found = runners.postgres(TREND, rows, lambda script: psql(f"SET DateStyle = SQL;{script}"))
    np.testing.assert_array_equal(found, [2, np.nan])


@pytest.mark.parametrize("is_portable", [True, False])
def test_a_collation_does_not_merge_levels(is_portable, psql):
    model = by_level(Column("g", "category", ("Aa", "AA", "aa", "b")))

    def script(dialect, kind):
        return (
            f"CREATE TEMPORARY TABLE t (row_id int, g {kind})",
            "INSERT INTO t VALUES (1, 'Aa'), (2, 'AA'), (3, 'aa'), (4, 'aA'), (5, 'B')",
            runners.query(model, dialect=None if is_portable else dialect),
        )

    for dialect, module in {"sqlite": sqlite3, "duckdb": duckdb}.items():
        with closing(module.connect(":memory:")) as database:
            *_, found = map(database.execute, script(dialect, "text COLLATE NOCASE"))
            assert [value for (value,) in found.fetchall()] == [1, 2, 3, 0, 4]
    blind = "pg_temp.blind (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
    lines = f"CREATE COLLATION {blind}", *script("postgresql", "text COLLATE pg_temp.blind")
    assert psql(";".join(lines)).split() == ["1", "2", "3", "0", "4"]


@pytest.mark.parametrize("stale", ["prediction", "Prediction", "pf_x"])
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


@pytest.mark.parametrize(
    ("model", "dialect"),
    [(TWICE, None), (among_levels(30)[0], None), (among_levels(30)[0], "duckdb")],
    ids=["number", "levels", "levels in duckdb"],
)
def test_no_list_is_so_long_that_duckdb_1_would_make_a_join_of_it(model, dialect):
    lists = re.findall(r" IN \(([^()]*)\)", piecefit.export(model, "sql", dialect=dialect))
    assert max(len(items.split(",")) for items in lists) == 4


@pytest.mark.parametrize("run", EMBEDDED)
@pytest.mark.parametrize("n_chosen", [4, 5, 400, 5000])
def test_any_number_of_levels_is_matched(run, n_chosen, tmp_path):
    model, levels = among_levels(n_chosen)
    rows = pd.DataFrame({"x": [levels[0], levels[n_chosen - 1], levels[n_chosen], None]})
    assert run(model, rows, tmp_path) == [1, 1, 0, 0]
