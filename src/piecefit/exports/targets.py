"""The public `export`."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from piecefit.errors import ModelError, OptionError, suggest
from piecefit.exports.additions import ADDITIONS, with_additions
from piecefit.exports.c import c_source
from piecefit.exports.expression import Cell, Program
from piecefit.exports.lowering import lower
from piecefit.exports.python import python_module
from piecefit.exports.sql.query import DIALECTS, check_text, sql_text
from piecefit.files import replacing
from piecefit.model.inputs.cells import to_label
from piecefit.model.inputs.frames import Frame
from piecefit.model.model import Model, model_of
from piecefit.notebooks import Printed, SavedBytes, SavedText

SUFFIXES = {"python": ".py", "c": ".c", "sql": ".sql", "xlsx": ".xlsx", "onnx": ".onnx"}
_OWNERS = {
    "dialect": ["sql"],
    "table": ["sql"],
    "name": ["c", "sql"],
    "rows": ["sql", "xlsx"],
    "add": ["sql"],
    "level": ["sql"],
}
_PACKAGES = {"xlsx": "xlsxwriter", "onnx": "onnx"}


def export(
    model: Any,
    to: str,
    path: str | os.PathLike[str] | None = None,
    *,
    dialect: str | None = None,
    table: str | None = None,
    name: str | None = None,
    rows: Any = None,
    add: str | Sequence[str] | None = None,
    level: float | None = None,
) -> str | bytes:
    """Return a model as a program, a query or a workbook.

    Parameters
    ----------
    model : Model or fitted estimator
    to : {"python", "c", "sql", "xlsx", "onnx"}
    path : str or path, optional
        Where to write it too.
    dialect : str, optional
        SQL for "sqlite", "duckdb", "postgresql", "mysql", "sqlserver", "bigquery", "snowflake"
        or "spark". By default the same text runs in the first three.
    table : str, optional
        Give a whole SQL query on this table, and not one expression.
    name : str, optional
        What the C function's and struct's names begin with; by default "model". Or the
        column that an SQL query adds; by default "prediction".
    rows : array or data frame, optional
        The inputs with which to fill a workbook; by default one row of typical values. For SQL,
        they give a query that predicts them and counts those that differ from `predict`.
    add : list of {"piece", "interval", "contributions"}, optional
        Further columns of a query on a table.
    level : float, optional
        That of the interval; by default 0.9.

    Returns
    -------
    str or bytes
        Bytes for a workbook and for ONNX.

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> "CASE" in piecefit.export(model, "sql", "planes.sql")
    True
    """
    add = [add] if isinstance(add, str) else add
    check_request(to, dialect=dialect, table=table, name=name, rows=rows, add=add, level=level)
    model = model_of(model)
    _require_unicode(model)
    program = (
        with_additions(model, add, 0.9 if level is None else level)
        if add
        else lower(model, finite=to in ("sql", "xlsx"))
    )
    result: str | bytes
    if to == "python":
        result = python_module(program)
    elif to == "c":
        result = c_source(program, name or "model")
    elif to == "sql" and rows is not None:
        result = _check(model, program, dialect, rows)
    elif to == "sql":
        result = sql_text(program, dialect, table, name)
    elif to == "xlsx":
        result = _workbook(model, program, rows)
    else:
        from piecefit.exports.onnx_graph import onnx_bytes

        # A constant model still needs an input, to know the number of rows.
        result = onnx_bytes(replace(program, inputs=program.inputs or model.schema.inputs[:1]))
    if path is not None:
        with replacing(path, SUFFIXES[to]) as stream:
            stream.buffer.write(result.encode() if isinstance(result, str) else result)
        return SavedText(result) if isinstance(result, str) else SavedBytes(result)
    return Printed(result) if isinstance(result, str) else result


def check_request(to: str, **given: Any) -> None:
    if to not in SUFFIXES:
        raise OptionError(f"to cannot be {to!r}. {suggest(str(to), SUFFIXES)}")
    for option, value in given.items():
        if value is not None and to not in _OWNERS[option]:
            owners = " or ".join(f"`to='{owner}'`" for owner in _OWNERS[option])
            raise OptionError(f"{option} applies only with {owners}.")
    if to == "sql" and given["name"] is not None and given["table"] is None:
        raise OptionError("name needs a `table`, since one expression has no name.")
    if given["add"] and given["table"] is None:
        raise OptionError("add needs a `table`, since one expression has no columns.")
    if given["rows"] is not None and given["table"] is not None:
        raise OptionError("rows gives a query that holds its own table, so leave out `table`.")
    if stray := [own for own in given["add"] or () if own not in ADDITIONS]:
        raise OptionError(f"add cannot have {stray[0]!r}. {suggest(str(stray[0]), ADDITIONS)}")
    if given["level"] is not None and "interval" not in (given["add"] or ()):
        raise OptionError("level is that of `add='interval'`.")
    if given["dialect"] not in (None, *DIALECTS):
        raise OptionError(
            f"dialect cannot be {given['dialect']!r}. {suggest(str(given['dialect']), DIALECTS)}"
        )
    if given["name"] is not None and not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", given["name"]):
        raise OptionError(f"name must be letters, digits and underscores, not {given['name']!r}.")
    if given["table"] is not None and not all(given["table"].split(".")):
        raise OptionError(f"table must be a name or schema.name, not {given['table']!r}.")
    if to in _PACKAGES and not find_spec(_PACKAGES[to]):
        raise OptionError(f"This export needs another package. Run: pip install {_PACKAGES[to]}")


def _workbook(model: Model, program: Program, rows: Any) -> bytes:
    from piecefit.exports.workbook import workbook

    typical = {own.name: [own.levels[0] if own.levels else own.fill] for own in program.inputs}
    cells, n_rows = (typical, 1) if rows is None else _cells(model, program, rows)
    return workbook(program, str(model), cells, n_rows, model.scale.name == "log")


def _check(model: Model, program: Program, dialect: str | None, rows: Any) -> str:
    cells, n_rows = _cells(model, program, rows)
    if not n_rows:
        raise OptionError("rows is empty, so there is nothing to check.")
    expected = model.predict(rows)
    spread = model.schema.target.spread or np.nan_to_num(np.abs(expected), posinf=0).max()
    return check_text(program, dialect, cells, expected.tolist(), 1e-9 * float(spread))


def _cells(model: Model, program: Program, rows: Any) -> tuple[Mapping[str, Sequence[Cell]], int]:
    cells: dict[str, list[Cell]] = {}
    frame = Frame.for_schema(model.schema, rows)
    encoded = frame.encode(model.schema, model.inputs)
    for column in program.inputs:
        cells[column.name] = values = encoded[column.name].tolist()
        if column.kind == "category":
            position = frame.positions(model.schema, model.inputs)[column.name]
            present, index = frame.cells(position).distinct(column.codes)
            labels = [*map(to_label, present), float("nan")]
            # A known level is written as the model spells it, and an unseen one as it came.
            pairs = zip(values, index.tolist(), strict=True)
            cells[column.name] = [column.levels[int(c)] if c >= 0 else labels[i] for c, i in pairs]
    return cells, frame.n_rows


def _require_unicode(model: Model) -> None:
    """Python keeps bytes that it could not decode as lone surrogates, which no format can hold."""
    schema = model.schema
    texts = [schema.target.name]
    for column in schema.columns:
        merged = (text for text, _ in column.reading.spellings)
        texts += [column.name, *column.levels, *merged, *column.reading.missing]
    for text in texts:
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise ModelError(
                f"The name or level {text!a} is not valid Unicode. Read the data with their own "
                "encoding, and fit again."
            )
