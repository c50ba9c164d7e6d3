"""Checks that a delimited file is one row of names and then only data.

Each fault refused here would otherwise lose a row or add a false one without a word.
"""

import logging
import math
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from piecefit.errors import DataError
from piecefit.model.cells import Cells, is_missing, to_number
from piecefit.tables.sources import Source, check_distinct

_log = logging.getLogger("piecefit")

_SUMMARY = re.compile(r"(?:grand |sub-?)?(?:totals?|sum|average|mean):?", re.IGNORECASE)
_ROWS_TO_RULE_OUT_CHANCE = 5


def check_first_line(line: str) -> None:
    if "\0" in line:
        raise DataError("It is not UTF-8 text. Save it as CSV in UTF-8.")
    if re.match(r"@relation\s", line, re.IGNORECASE):
        raise DataError("It looks like ARFF, so its name must end in .arff or .arff.gz.")


def named_positions(header: Sequence[str], is_empty: Callable[[int], bool]) -> dict[str, int]:
    """Return each column's position by name, without the columns that hold nothing at all."""
    named = []
    for position, name in enumerate(header):
        if name:
            named.append((name, position))
        elif is_empty(position):
            continue
        elif position == 0 and len(header) > 1 and all(header[1:]):
            # pandas and R write row labels in this way.
            _log.warning("The first column has no name, so it is left out as row labels.")
        else:
            raise DataError(
                f"Column {position + 1} has values but no name. The first row must name every "
                "column, with no title above it."
            )
    if not named:
        raise DataError("It is empty.")
    check_distinct([name for name, _ in named])
    return dict(named)


def check_header(source: Source) -> None:
    """Refuse a first row that is data: it has a number atop every column of numbers."""
    numbers = [name for name in source.names if to_number(name) is not None]
    is_counting = source.names == [str(position) for position in range(len(source.names))]
    if not numbers or is_counting:  # pandas writes 0, 1, 2 for columns without names.
        return
    words = (name for name in source.names if name not in numbers and not is_missing(name))
    if not any(source.cells(name).storage == "f" for name in words):
        raise DataError(
            f"Its first row looks like data, as it holds {numbers[0]!r}. Add a first row of "
            "column names that are not numbers."
        )


def check_last_row(source: Source, row: Mapping[str, str | None]) -> None:
    """Refuse a last row that sums up the others, known by its label or by its values."""
    is_labelled = any(
        text not in source.cells(name, categorical=True).values[:-1]
        for name, text in row.items()
        if text and _SUMMARY.fullmatch(text.strip())
    )
    numbers = [name for name, text in row.items() if to_number(text)]
    if numbers and (is_labelled or all(_ends_in_sum(source.cells(name)) for name in numbers)):
        raise DataError(
            f"Its last row, row {source.n_rows}, looks like a summary of the others. Delete it, "
            "or if it is data, move it up."
        )


def _ends_in_sum(cells: Cells) -> bool:
    if cells.storage != "f":
        return False
    values = np.asarray(cells.values)
    above = values[:-1][np.isfinite(values[:-1]) & (values[:-1] != 0)]
    return len(above) >= _ROWS_TO_RULE_OUT_CHANCE and math.isclose(
        sum(above.tolist()), values[-1], rel_tol=1e-6
    )
