"""CSV and its relatives. DuckDB splits the text; what a cell means is decided elsewhere."""

import glob
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import numpy as np

from piecefit.errors import DataError
from piecefit.model.cells import MISSING_MARKS, Cells
from piecefit.tables import layout
from piecefit.tables.sources import open_text

_log = logging.getLogger("piecefit")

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
        if len(header) > 1:
            self._drop_padding(len(header))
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
                plain.writelines(_without_stray_spaces(chain([header], text)))
            escaped = glob.escape(str(copy))
            try:
                delimiter, width = self._one(_SNIFF, path=escaped)
                columns = {f"c{position}": "VARCHAR" for position in range(width)}
                self._one(_LOAD, path=escaped, delimiter=delimiter, columns=columns)
            except duckdb.InvalidInputException as error:
                raise DataError(_explained(str(error), n_blank)) from None

    def _drop_padding(self, width: int) -> None:
        """Drop the rows of bare separators that spreadsheets leave below a table."""
        joined = f"concat({', '.join(f'c{position}' for position in range(width))})"
        if self._one(f"SELECT trim({joined}) FROM cells WHERE rowid = {self.n_rows}")[0]:
            return
        last = self._one(f"SELECT max(rowid) FROM cells WHERE trim({joined}) <> ''")[0]
        _log.warning("Left out %d empty row(s) at the end of the file.", self.n_rows - last)
        self._one(f"DELETE FROM cells WHERE rowid > {last}")
        self.n_rows = last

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


def _without_stray_spaces(lines: Iterable[str]) -> Iterator[str]:
    """Empty the lines that hold only spaces, unless they are part of a quoted cell."""
    n_quotes = 0
    for line in lines:
        n_quotes += line.count('"')
        yield line.lstrip(" ") if line.isspace() and n_quotes % 2 == 0 else line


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
