"""The flags that say how a file is read, shared by every command that reads one."""

from typing import Any

from piecefit.cli.flags import FlagTable

FILE_FLAGS: FlagTable = {
    "sheet": (str, "NAME", "Reading: a workbook's sheet, by name or by number."),
    "header": (int, "ROW", "Reading: the row of names, or 0 if there is none."),
    "data_rows": (str, "A:B", "Reading: the first and last row of data, as 3:40 or 3:."),
    "separator": (str, "CHAR", "Reading: one character, or tab or space."),
    "decimal": (str, "MARK", "Reading: the decimal mark, . or ,"),
    "date_order": (str, "ORDER", "Reading: dmy, mdy or ymd, for dates such as 01/02/03."),
    "missing": (list[str], "TEXT", "Reading: another mark for a missing value. Repeatable."),
    "encoding": (str, "NAME", "Reading: such as cp1252 or utf-16. Default: UTF-8."),
    "format": (str, "NAME", "Reading: csv, excel, parquet or arff. Default: as the name ends."),
}
# A saved model has settled its columns' kinds, so only fitting takes these.
KIND_FLAGS: FlagTable = {
    "categorical": (list[str], "COL", "Read a column as a category, as it is spelled. Repeatable."),
    "numeric": (list[str], "COL", "Read a column as numbers. Repeatable."),
    "date": (list[str], "COL", "Read a column as dates. Repeatable."),
}


def take_read_options(flags: dict[str, Any]) -> Any:
    """Remove the reading flags from `flags`, and return them as ReadOptions."""
    from piecefit.tables.options import ReadOptions  # Help does not need what this imports.

    taken = {name: flags.pop(name, None) for name in FILE_FLAGS | KIND_FLAGS}
    given = {name: value for name, value in taken.items() if value is not None}
    if "data_rows" in given:
        ends = given["data_rows"].split(":")
        given["data_rows"] = tuple(int(end) if end.isdecimal() else end or None for end in ends)
    return ReadOptions(**given, as_flags=True)
