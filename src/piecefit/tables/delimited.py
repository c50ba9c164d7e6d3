"""CSV and its relatives. DuckDB splits the text; what a cell means is decided elsewhere."""

import glob
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from piecefit.errors import DataError
from piecefit.model.cells import MISSING_MARKS, Cells
from piecefit.tables import layout
from piecefit.tables.sources import open_text

# Left to guess these, DuckDB skips rows, takes # for a comment and an apostrophe for a quote.
_FIXED = """header = false, skip = 0, comment = '', quote = '"', escape = '"',
    hive_partitioning = false"""

_SNIFF = f"""
    SELECT Delimiter, len(Columns)
    FROM sniff_csv($path, {_FIXED}, all_varchar = true, ignore_errors = true)"""

_LOAD = f"""
    CREATE TABLE cells AS FROM read_csv($path, {_FIXED}, auto_detect = false, strict_mode = true,
        delim = $delimiter, columns = $columns)"""

# A leading zero may mark a code, so such a column stays text until its kind is decided.
_IS_PLAIN_NUMBER = """
    SELECT bool_and(CASE
        WHEN regexp_full_match({0}, $number) THEN TRY_CAST({0} AS DOUBLE) IS NOT NULL
        ELSE list_contains($marks, lower(trim(coalesce({0}, ''))))
    END) FROM cells WHERE rowid > 0"""
_PLAIN_NUMBER = r" *[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)? *"


class DelimitedFile:
    def __init__(self, path: Path) -> None:
        # Without a temporary directory DuckDB cannot leave files in the working one.
        self._database = duckdb.connect(config={"temp_directory": ""})
        self._database.execute("SET enable_progress_bar = false")
        self._load(path)
        self.n_rows = int(self._one("SELECT count(*) FROM cells")[0]) - 1
        header = [(cell or "").strip() for cell in self._one("FROM cells WHERE rowid = 0")]
        self._positions = layout.named_positions(header, self._is_empty)
        self.names = list(self._positions)
        layout.check_header(self)
        if self.n_rows:
            last = self._one(f"FROM cells WHERE rowid = {self.n_rows}")
            layout.check_last_row(self, {n: last[i] for n, i in self._positions.items()})

    def cells(self, name: str, *, categorical: bool = False) -> Cells:
        column = f"c{self._positions[name]}"
        if not categorical and self._is_plain_number(column):
            return Cells(name, self._values(f"coalesce(TRY_CAST({column} AS DOUBLE), 'nan')"))
        return Cells(name, self._values(f"coalesce({column}, '')"), categorical)

    def _load(self, path: Path) -> None:
        with TemporaryDirectory(prefix="piecefit-") as folder:
            # DuckDB reads a plain copy: it refuses mixed line endings, and cannot reread a pipe.
            copy = Path(folder, "table.csv")
            with open_text(path) as text, copy.open("w", encoding="utf-8", newline="") as plain:
                filled = ((number, line) for number, line in enumerate(text) if line.strip())
                n_blank, header = next(filled, (0, ""))
                if not header:
                    raise DataError("It is empty.")
                layout.check_first_line(header)
                plain.write(header)
                shutil.copyfileobj(text, plain)
            escaped = glob.escape(str(copy))
            try:
                delimiter, width = self._one(_SNIFF, path=escaped)
                columns = {f"c{position}": "VARCHAR" for position in range(width)}
                self._one(_LOAD, path=escaped, delimiter=delimiter, columns=columns)
            except duckdb.InvalidInputException as error:
                raise DataError(_explained(str(error), n_blank)) from None

    def _is_plain_number(self, column: str) -> bool:
        query = _IS_PLAIN_NUMBER.format(column)
        return bool(self._one(query, number=_PLAIN_NUMBER, marks=list(MISSING_MARKS))[0])

    def _is_empty(self, position: int) -> bool:
        return not self._one(f"SELECT count(*) FROM cells WHERE trim(c{position}) <> ''")[0]

    def _values(self, expression: str) -> np.ndarray:
        result = self._database.execute(f"SELECT {expression} AS v FROM cells WHERE rowid > 0")
        return np.asarray(result.fetchnumpy()["v"])

    def _one(self, query: str, **parameters: object) -> tuple[Any, ...]:
        return self._database.execute(query, parameters).fetchall()[0]


def _explained(message: str, n_blank: int) -> str:
    """Restate DuckDB's complaint, whose own advice names options that are not ours."""
    line = re.search(r"Error on Line: (\d+)", message)
    place = f"Line {int(line[1]) + n_blank}" if line else "A line"
    if widths := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", message):
        amount = "more" if int(widths[2]) > int(widths[1]) else "fewer"
        return (
            f"{place} has {amount} cells than the {widths[1]} expected. The file must "
            "hold one row of names and then only data, with quotes around any cell that holds "
            "the separator."
        )
    if "Maximum line size" in message:
        return f"{place} is longer than 2 MB."
    return (
        f"{place} cannot be split into cells. Check that every quote is closed, and that a quote "
        'inside a quoted cell is doubled ("").'
    )
