"""The benchmark tables, and where they are kept."""

import argparse
from functools import lru_cache
from pathlib import Path

import pandas as pd

import piecefit
from piecefit.errors import DataError, suggest

SUITES = {
    "thesis": (
        *("ailerons", "auto", "bank8FM", "cal-housing", "cart-delve", "cpu-small"),
        *("delta-ailerons", "delta-elevators", "diabetes", "elevators", "house-8L", "housing"),
        *("kin8nm", "machine", "price", "puma8NH", "pyrim", "r-wpbc", "stock", "triazines"),
    ),
    "slides": (
        *("auto-horse", "auto93", "cloud", "delta-elevators", "meta", "r-wpbc", "stock"),
        *("veteran", "winequality-red"),
    ),
    "practice": (
        *("abalone", "car-prices", "cpu-act", "deliveries", "fishcatch", "hotel-rates", "pbc"),
        *("pol", "salaries", "saratoga-houses", "servo", "strike", "texas-housing"),
    ),
}
# The heavy tail of meta would swamp a mean over tables.
SUITES["slides-without-meta"] = tuple(name for name in SUITES["slides"] if name != "meta")


def add_data_dir(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        type=Path,
        default=Path("../shared/data"),
        help="holds the folders tabular and practice (default: %(default)s)",
    )


def find_table(data_dir: Path, name: str) -> Path:
    paths = {
        path.name.partition(".")[0]: path
        for folder in ("practice", "tabular")
        for path in sorted((data_dir / folder).glob("*"))
        if {".arff", ".csv"} & set(path.suffixes)
    }
    if not paths:
        raise DataError(f"There are no tables in {data_dir}/tabular. Set --data-dir.")
    if name not in paths:
        raise DataError(f"There is no table {name!r} in {data_dir}. {suggest(name, paths)}")
    return paths[name]


@lru_cache(maxsize=1)
def load_table(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    """Return the inputs and the last column, in file order, without rows that lack a target."""
    table = piecefit.read_table(path)
    table = table[table.iloc[:, -1].notna()].reset_index(drop=True)
    return table.iloc[:, :-1], table.iloc[:, -1].astype(float)
