"""From a file's name to a table."""

import os
import shutil
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from weakref import finalize

import pandas as pd

from piecefit.errors import DataError, OptionError
from piecefit.tables.options import DateOrder, DecimalMark, Format, ReadOptions
from piecefit.tables.sources import Source
from piecefit.tables.table import Table

STANDARD_INPUT = "-"

_FORMATS: dict[str, Format] = {".arff": "arff", ".parquet": "parquet", ".pq": "parquet"}
_FORMATS |= dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel")
_NOT_READ = {".json", ".jsonl", ".zip", ".bz2", ".xz", ".zst", ".sav", ".dta", ".rds", ".numbers"}


def read_table(
    path: str | os.PathLike[str],
    *,
    use: Collection[str] | None = None,
    drop: Collection[str] = (),
    numeric: Collection[str] = (),
    categorical: Collection[str] = (),
    date: Collection[str] = (),
    missing: Collection[str] = (),
    decimal: DecimalMark | None = None,
    date_order: DateOrder | None = None,
    header: int | None = None,
    data_rows: tuple[int | None, int | None] | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    format: Format | None = None,
) -> pd.DataFrame:
    """Read a CSV, Excel, Parquet or ARFF file into float, datetime and category columns.

    What it decides is logged as a warning, and what is ambiguous raises a DataError that names
    the option to set. Rows are numbered from 1, as a spreadsheet shows them.

    Parameters
    ----------
    path : the file, or "-" for standard input.
    use, drop : the only columns to read, or the columns to leave out.
    numeric, categorical, date : columns to read as that kind, whatever they look like.
    missing : more spellings of a missing value, such as "-999".
    decimal : the decimal mark, "." or ",".
    date_order : "dmy", "mdy" or "ymd", for dates such as 01/02/03.
    header : the row of names, or 0 if there is none.
    data_rows : the first and the last row of data. Either may be None.
    separator : one character, or "tab" or "space".
    encoding : that of a text file, such as "cp1252". The default is UTF-8.
    sheet : a workbook's sheet, by name or by number from 1.
    format : "csv", "excel", "parquet" or "arff". The default goes by the end of the name.
    """
    options = ReadOptions(
        format=format,
        sheet=sheet,
        encoding=encoding,
        separator=separator,
        header=header,
        data_rows=data_rows,
        decimal=decimal,
        date_order=date_order,
        missing=_listed(missing),
        numeric=_listed(numeric),
        categorical=_listed(categorical),
        date=_listed(date),
    )
    table = open_table(path, options)
    names = table.names if use is None else [table.find([name])[name] for name in _listed(use)]
    dropped = set(table.find(_listed(drop)).values())
    return table.frame(name for name in names if name not in dropped)


def open_table(path: str | os.PathLike[str], options: ReadOptions) -> Table:
    try:
        is_piped = os.fspath(path) == STANDARD_INPUT
        source = _open_standard_input(options) if is_piped else _open_source(Path(path), options)
    except DataError as error:
        raise DataError(f"Cannot read {shown_name(path)}. {error}") from None
    return Table(source, options)


def shown_name(path: str | os.PathLike[str]) -> str:
    return "standard input" if os.fspath(path) == STANDARD_INPUT else os.fspath(path)


def _listed(names: Collection[object]) -> list[str]:
    return [str(name) for name in ([names] if isinstance(names, str | int | float) else names)]


def _open_standard_input(options: ReadOptions) -> Source:
    """Workbooks and Parquet are read from their ends, and Parquet again for each column."""
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to it.")
    folder = TemporaryDirectory(prefix="piecefit-")
    try:
        with Path(folder.name, "input").open("wb") as copy:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        source = _open_source(Path(copy.name), options)
    except BaseException:
        folder.cleanup()
        raise
    finalize(source, folder.cleanup)
    return source


def _open_source(path: Path, options: ReadOptions) -> Source:
    """Each reader is imported on use, so that a command loads only the one that it needs."""
    is_packed = path.suffix.lower() == ".gz"
    suffix = Path(path.stem if is_packed else path.name).suffix.lower()
    if not options.format and suffix in _NOT_READ:
        raise DataError(f"Files of type {suffix} are not read. Use CSV, Excel, Parquet or ARFF.")
    format = options.format or _FORMATS.get(suffix, "csv")
    if is_packed and format in ("excel", "parquet"):
        raise DataError("Only text files are unpacked. Unpack it first.")
    if format in ("arff", "parquet") and options.data_rows:
        raise OptionError(f"{options.spelled('data_rows')} is for CSV files and workbooks.")
    if format == "arff":
        from piecefit.tables.arff import ArffFile

        return ArffFile(path, options)
    if format == "parquet":
        from piecefit.tables.parquet import ParquetFile

        return ParquetFile(path)
    from piecefit.tables.layout import GridTable

    if format == "excel":
        from piecefit.tables.workbook import SheetGrid

        return GridTable(SheetGrid(path, options), options)
    from piecefit.tables.delimited import DelimitedGrid

    return GridTable(DelimitedGrid(path, options), options)
