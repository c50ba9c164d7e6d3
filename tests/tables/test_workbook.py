from datetime import date, time, timedelta

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

from piecefit import read_table
from piecefit.errors import DataError

TABLE = [["x", "y"], *([n, n * n + 0.5] for n in range(8))]


@pytest.fixture
def book(tmp_path):
    """Write sheets of rows, and read the workbook."""

    def book(sheets, edit=None, **options):
        with xlsxwriter.Workbook(tmp_path / "t.xlsx") as workbook:
            formats = {date: "yyyy-mm-dd", time: "hh:mm:ss", timedelta: "[h]:mm:ss"}
            formats = {kind: workbook.add_format({"num_format": f}) for kind, f in formats.items()}
            for name, rows in sheets.items():
                sheet = workbook.add_worksheet(name)
                for number, row in enumerate(rows):
                    for position, cell in enumerate(row):
                        sheet.write(number, position, cell, formats.get(type(cell)))
            if edit:
                edit(sheet)
        return read_table(tmp_path / "t.xlsx", **options)

    return book


def test_cells_of_every_type(book):
    names = ["day", "n", "typed", "flag", "code", "clock", "span"]
    first = [date(2024, 1, 31), 1.234, "1,5", True, 7, time(9, 30), timedelta(hours=26)]
    second = ["2024-02-01", None, 2.125, False, "007", time(0, 15), timedelta(minutes=6)]
    table = book({"s": [names, first, second]})
    assert table.iloc[0].tolist() == [pd.Timestamp("2024-01-31"), 1.234, 1.5, "TRUE", "7", 9.5, 26]
    assert table.iloc[1].dropna().tolist() == [
        pd.Timestamp("2024-02-01"), 2.125, "FALSE", "007", 0.25, 0.1,
    ]  # fmt: skip


def test_a_real_number_says_nothing_of_how_text_was_typed(book):
    with pytest.raises(DataError, match="decimal="):
        book({"s": [["a", "b"], [0.5, "1,234"], [1.5, 2.5]]})
    assert book({"s": [["a"], [1.234], ["1.234"]]}, decimal=",")["a"].tolist() == [1.234, 1234]


def test_an_offset_table_with_a_title_and_a_total(book):
    rows = [["Report"], [], *([None, *row] for row in TABLE), [None, "Total", 144]]
    assert book({"s": rows}).to_numpy().tolist() == TABLE[1:]


def test_an_error_cell_is_missing(book):
    table = book({"s": TABLE}, lambda sheet: sheet.write_formula(1, 1, "=1/0", None, "#DIV/0!"))
    np.testing.assert_array_equal(table["y"][:2], [np.nan, 1.5])


def test_a_merged_label_belongs_to_each_row(book):
    rows = [["site", "y"], [None, 1], [None, 2], ["b", 5]]
    table = book({"s": rows}, lambda sheet: sheet.merge_range(1, 0, 2, 0, "a"))
    assert table["site"].tolist() == ["a", "a", "b"]


def test_notes_and_hidden_sheets_are_passed_over(book, caplog):
    sheets = {"About": [["Version", 2]], "Empty": [], "Data": TABLE, "Old": TABLE[:7]}
    assert len(book(sheets, lambda sheet: sheet.hide())) == 8
    assert "Read the sheet 'Data'" in caplog.text


def test_several_tables_need_a_choice(book):
    sheets = {"2023": TABLE[:7], "This year": TABLE}
    with pytest.raises(DataError, match=r"'2023', 'This year'.*sheet='2023'"):
        book(sheets)
    assert [len(book(sheets, sheet=s)) for s in (2023, "this year", 1, "2")] == [6, 8, 6, 8]
    with pytest.raises(DataError, match="Did you mean 'This year'"):
        book(sheets, sheet="This yr")


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04", b"a,b\n1,2\n"])
def test_what_is_no_workbook(read, content):
    with pytest.raises(DataError, match="not a workbook"):
        read(content, "t.xlsx")
