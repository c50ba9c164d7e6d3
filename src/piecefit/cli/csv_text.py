"""A table as CSV in which users' text stays text."""

import re

import pandas as pd

# A spreadsheet runs a cell that begins like this, unless it is a plain number.
_FORMULA = re.compile(r"^(?![-+][0-9.]+$)(?=\s*[-+=@]|[\t\r])")


def csv_text(table: pd.DataFrame) -> str:
    inert = table.rename(columns=_inert)
    for name in inert.select_dtypes(exclude=["number", "bool", "datetime"]).columns:
        inert[name] = inert[name].map(_inert)
    return inert.to_csv(index=False, lineterminator="\n")


def _inert(cell: object) -> object:
    return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell
