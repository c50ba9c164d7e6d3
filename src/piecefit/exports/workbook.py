"""A model as an Excel workbook whose formulas predict from the cells beside them."""

import io
import math
from collections.abc import Mapping, Sequence
from typing import Any

import xlsxwriter

from piecefit.errors import OptionError
from piecefit.exports.cell_formulas import ROW, CellFormulas
from piecefit.exports.expression import Program
from piecefit.exports.levels import spellings
from piecefit.model.schema import Column

_MOST_COLUMNS, _MOST_ROWS, _MOST_FORMULAS, _LONGEST_TEXT = 16_384, 1_048_575, 5_000_000, 32_767
_EPOCH = 25569
_HOW_TO = (
    "Type the inputs in the sheet Predict. For more rows, copy a whole row down, with the steps "
    "in grey. An empty cell is a missing value."
)

# A number, a date in days since 1970, a level's text, or NaN for none.
Cell = float | str


def workbook(
    program: Program, description: str, rows: Mapping[str, Sequence[Cell]], n_rows: int
) -> bytes:
    formulas = CellFormulas(program)
    _check_size(program, formulas, n_rows)
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream, {"in_memory": True}) as book:
        _write_predictions(book, program, formulas, rows, n_rows)
        sheet, fixed = book.add_worksheet("Model"), book.add_format({"font_name": "Courier New"})
        sheet.set_column(0, 0, 130)
        for number, line in enumerate([_HOW_TO, "", *description.splitlines()]):
            sheet.write_string(number, 0, line, fixed if number else None)
        if formulas.categories:
            _write_levels(book, formulas.categories)
    return stream.getvalue()


def _check_size(program: Program, formulas: CellFormulas, n_rows: int) -> None:
    n_columns = max(len(program.inputs) + 2 + len(formulas.steps), 3 * len(formulas.categories))
    if n_columns > _MOST_COLUMNS:
        raise OptionError(
            f"This model needs {n_columns:,} columns, and a sheet has {_MOST_COLUMNS:,}. Fit a "
            "smaller model, or export it to SQL."
        )
    if n_rows > (most := min(_MOST_ROWS, _MOST_FORMULAS // (1 + len(formulas.steps)))):
        raise OptionError(f"A workbook of this model can hold {most:,} rows, not {n_rows:,}.")
    for column in formulas.categories:
        if any(len(level) > _LONGEST_TEXT for level in column.levels):
            raise OptionError(f"A level of {column.name!r} is too long for a cell.")


def _write_predictions(
    book: Any,
    program: Program,
    formulas: CellFormulas,
    rows: Mapping[str, Sequence[Cell]],
    n_rows: int,
) -> None:
    sheet, width = book.add_worksheet("Predict"), len(program.inputs)
    bold = book.add_format({"bold": True, "bottom": 1})
    result = book.add_format({"bold": True, "bg_color": "#E8F0FA"})
    grey = book.add_format({"font_color": "#808080"})
    for place, column in enumerate(program.inputs):
        cells = rows[column.name]
        style = book.add_format(_style(column, cells))
        sheet.set_column(
            place,
            place,
            min(max(len(column.name) + 2, 18 if column.kind == "date" else 12), 40),
            style,
        )
        sheet.write_string(0, place, column.name, bold)
        for number, cell in enumerate(cells, start=1):
            if isinstance(cell, str):
                sheet.write_string(number, place, cell, style)
            elif not math.isnan(cell):
                sheet.write_number(
                    number, place, _Exact(cell + _EPOCH * (column.kind == "date")), style
                )
    sheet.set_column(width, width, 14)
    sheet.set_column(width + 2, width + 2 + len(formulas.steps), 14)
    columns = [(width, "prediction", formulas.result, result)]
    columns += [(width + 2 + n, *step, grey) for n, step in enumerate(formulas.steps)]
    for place, title, formula, style in columns:
        sheet.write_string(0, place, title, bold if style is result else grey)
        for number in range(1, n_rows + 1):
            # With no stored value, every program computes the formula on opening.
            sheet.write_formula(
                number, place, "=" + formula.replace(ROW, str(number + 1)), style, ""
            )
    sheet.freeze_panes(1, 0)


class _Exact(float):
    """XlsxWriter keeps 16 digits, and a row on a threshold may need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _style(column: Column, cells: Sequence[Cell]) -> dict[str, str]:
    if column.kind != "date":
        # As text, a typed level such as 1-2 is not turned into a date.
        return {"num_format": "@"} if column.kind == "category" else {}
    has_times = any(isinstance(cell, float) and cell % 1 > 0 for cell in cells)
    return {"num_format": "yyyy-mm-dd hh:mm" if has_times else "yyyy-mm-dd"}


def _write_levels(book: Any, categories: Sequence[Column]) -> None:
    sheet, bold = book.add_worksheet("Levels"), book.add_format({"bold": True, "bottom": 1})
    for number, column in enumerate(categories):
        sheet.set_column(3 * number, 3 * number, 20)
        sheet.write_string(0, 3 * number, column.name, bold)
        sheet.write_string(0, 3 * number + 1, "code", bold)
        for row, (text, code) in enumerate(spellings(column).items(), start=1):
            sheet.write_string(row, 3 * number, text)
            sheet.write_number(row, 3 * number + 1, code)
