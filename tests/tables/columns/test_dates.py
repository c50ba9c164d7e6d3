import pandas as pd
import pytest

from piecefit.errors import DataError

DAYS = [pd.Timestamp("2024-01-31"), pd.Timestamp("2023-12-05")]


@pytest.fixture
def column(read):
    def column(cells, name="v", **options):
        text = f"{name},w\n" + "".join(f'"{cell}",7\n' for cell in cells)
        return read(text, **options)[name].tolist()

    return column


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2023-12-05"],
        ["2024/1/31", "2023/12/5"],
        ["2024.01.31.", "2023.12.05."],
        ["2024\u5e741\u670831\u65e5", "2023\u5e7412\u67085\u65e5"],
        ["31/01/2024", "05/12/2023"],
        ["1/31/2024", "12/5/2023"],
        ["1/31/24", "12/5/23"],
        ["31.1.2024", "5. 12. 2023"],
        ["31-Jan-24", "5-Dec-23"],
        ["31 January 2024", "5th Dec. 2023"],
        ["Wed, Jan 31, 2024", "Tuesday, December 5, 2023"],
        ["31JAN2024", "05dec2023"],
        ["31/01/2024 00:00", "05/12/2023 12:00:00 AM"],
        ["2024-01-31", "5 Dec 2023"],
    ],
)
def test_spellings(column, cells):
    assert column(cells) == DAYS


def test_times_and_months(column):
    assert column(["1/31/2024 1:30 PM"]) == [pd.Timestamp("2024-01-31 13:30")]
    assert column(["2024-01", "Dec 2023"]) == [pd.Timestamp("2024-01"), pd.Timestamp("2023-12")]
    assert column(["2010-11", "2011-12"]) == ["2010-11", "2011-12"]


def test_minutes_after_a_point_are_no_fraction_of_a_second(column):
    with pytest.raises(DataError, match="or 2024-12-31 08:30 is needed"):
        column(["2024-01-31 08.30", "2024-01-31 09.45"])
    assert column(["2024-01-31 8:30:00.5"]) == [pd.Timestamp("2024-01-31 08:30:00.5")]


@pytest.mark.parametrize("cells", [["45322", "45265"], ["20240131", "20231205"]])
def test_numbered_days_are_dates_by_name_or_by_option(column, caplog, cells):
    assert column(cells, "SaleDate") == DAYS
    assert "numeric=['SaleDate']" in caplog.text
    assert column(cells, "sold", date="sold") == DAYS
    assert column(cells, "updates") == column(cells, "date", numeric="date") == [*map(int, cells)]


def test_likely_serial_numbers_are_pointed_out(column, caplog):
    assert column(range(45300, 45306))[0] == 45300
    assert "date=['v']" in caplog.text


@pytest.mark.parametrize(
    ("cells", "readings"),
    [
        (["01/02/2024", "03/04/2024"], {"dmy": "2024-02-01", "mdy": "2024-01-02"}),
        (["1.2.2024", "3.3.2024"], {"dmy": "2024-02-01", "mdy": "2024-01-02"}),
        (["24-01-31", "23-12-05"], {"dmy": "2031-01-24", "ymd": "2024-01-31"}),
    ],
)
def test_the_order_is_never_guessed(column, cells, readings):
    with pytest.raises(DataError, match="in row 2, and no row settles") as caught:
        column(cells)
    for order, day in readings.items():
        assert f"date_order={order!r} ({day})" in str(caught.value)
        assert column(cells, date_order=order)[0] == pd.Timestamp(day)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["31/01/2024", "01/31/2024"], {}, "in two ways.*row 2.*row 3"),
        (["2024-01-01", "2024-02-30"], {}, "'2024-02-30' in row 3"),
        (["2024-01-01", "2024-01-02", "soon"], {}, "'soon' in row 4"),
        (["5 M\u00e4rz 2024", "6 M\u00e4rz 2024"], {}, "in row 2, where a date"),
        (["31/01/2024"], {"date_order": "mdy"}, "in the order mdy"),
        (["2024-11-01", "2024-12-01", "13/01/2024"], {}, "swapped their day and month"),
    ],
)
def test_refusals(column, cells, options, message):
    with pytest.raises(DataError, match=message):
        column(cells, **options)
