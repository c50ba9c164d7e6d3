from datetime import date, datetime, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

from piecefit import read_table
from piecefit.errors import DataError


def test_columns_of_every_type(tmp_path):
    given = {
        "n": [1, None],
        "N": [Decimal("2.5"), None],
        'a "b"': ["x", None],
        "text": ["1,5", "n/a"],
        "flag": [True, None],
        "day": [date(2024, 1, 31), None],
        "moment": [datetime(2024, 1, 31, 9, 30), None],
        "list": [[1], [2]],
        "code": [2**60 + 1, None],
    }
    frame = pl.DataFrame(given).with_columns(zoned=pl.col("moment").dt.replace_time_zone("CET"))
    frame.write_parquet(tmp_path / "t[1].parquet")
    table = read_table(tmp_path / "t[1].parquet", drop="list", categorical="code")
    assert table.iloc[0].tolist() == [
        *(1, 2.5, "x", 1.5, "true", pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 09:30")),
        *(str(2**60 + 1), pd.Timestamp("2024-01-31 08:30")),
    ]
    assert table.iloc[1].isna().all()
    with pytest.raises(DataError, match="'list' has the type BIGINT"):
        read_table(tmp_path / "t[1].parquet")


def test_durations_are_hours(tmp_path):
    import duckdb

    duckdb.execute(f"COPY (SELECT $1 AS t) TO '{tmp_path}/t.parquet'", [timedelta(minutes=90)])
    assert read_table(tmp_path / "t.parquet")["t"].tolist() == [1.5]


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PAR1" + b"\xff" * 20 + b"PAR1"])
def test_what_is_no_parquet_file(read, content):
    with pytest.raises(DataError, match="not a sound Parquet file"):
        read(content, "t.parquet")
