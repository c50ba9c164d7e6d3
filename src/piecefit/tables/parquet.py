"""Parquet files, whose columns declare their types."""

import glob
import re
from pathlib import Path

import duckdb
import numpy as np

from piecefit.errors import DataError
from piecefit.model.cells import Cells
from piecefit.tables.sources import Source, check_distinct, check_width, connect, note

_FILE = "read_parquet($path, hive_partitioning = false)"
_WHOLE = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER")
_FRACTIONAL = re.compile(r"FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_TEXT = re.compile(r"VARCHAR|BOOLEAN|UUID|TIME|TIME_NS|ENUM\(.*\)|\"NULL\"")


class ParquetFile(Source):
    def __init__(self, path: Path) -> None:
        path.open("rb").close()  # The system's own error says best why a file cannot be opened.
        self._database, self._path = connect(), glob.escape(str(path.absolute()))
        types = [row[1] for row in self._query(f"DESCRIBE FROM {_FILE}").fetchall()]
        check_width(len(types))
        names = self._own_names()
        check_distinct(names)
        self._columns = {
            name: (position, kind)
            for position, (name, kind) in enumerate(zip(names, types, strict=True), start=1)
            if not re.fullmatch(r"__index_level_\d+__", name)
        }
        if len(self._columns) < len(names):
            note("The index that pandas saved is left out as row labels.")
        self.names = list(self._columns)
        self.n_rows = self._query(f"SELECT count(*) FROM {_FILE}").fetchall()[0][0]

    def cells(self, name: str, *, as_text: bool = False) -> Cells:
        position, kind = self._columns[name]
        column = f"#{position}"
        if _TEXT.fullmatch(kind) or (as_text and _WHOLE.fullmatch(kind)):
            expression = f"coalesce({column}::VARCHAR, '')"
        elif _WHOLE.fullmatch(kind) or _FRACTIONAL.fullmatch(kind):
            expression = f"coalesce({column}::DOUBLE, 'nan')"
        elif kind == "DATE" or re.fullmatch("TIMESTAMP[A-Z_ ]*", kind):
            if "ZONE" in kind:
                note(f"Column {name!r} has a time zone, and is read in UTC.")
            micros = self._values(f"coalesce(epoch_us({column}), {np.iinfo(np.int64).min})")
            return Cells(name, micros.astype(np.int64).view("datetime64[us]"))
        elif kind == "INTERVAL":
            note(f"Column {name!r} holds durations, read as hours.")
            expression = f"coalesce(epoch({column}) / 3600, 'nan')"
        else:
            raise DataError(
                f"Column {name!r} has the type {kind[:60]}, which is no number, date or text. "
                "Leave it out."
            )
        return Cells(name, self._values(expression))

    def _own_names(self) -> list[str]:
        """DuckDB would rename a column that differs from another only in case."""
        fields = self._query("SELECT name, num_children FROM parquet_schema($path)").fetchall()
        names, n_nested = [], 0
        for name, n_children in fields[1:]:
            if n_nested:
                n_nested -= 1
            else:
                names.append(name)
            n_nested += n_children or 0
        return names

    def _values(self, expression: str) -> np.ndarray:
        return np.asarray(self._query(f"SELECT {expression} AS v FROM {_FILE}").fetchnumpy()["v"])

    def _query(self, query: str) -> duckdb.DuckDBPyConnection:
        try:
            return self._database.execute(query, {"path": self._path})
        except duckdb.OutOfMemoryException:
            raise MemoryError from None
        except duckdb.Error as error:
            cause = str(error).partition(": ")[2].partition("\n")[0].replace(self._path, "")
            raise DataError(f"It is not a sound Parquet file: {cause[:200]}") from None
