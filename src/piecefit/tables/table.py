"""An open file whose columns are read as numbers, dates or levels."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError, OptionError, suggest
from piecefit.model.cells import Cells, to_label
from piecefit.model.names import match_names
from piecefit.model.schema import Column, Kind
from piecefit.tables.column import Distinct
from piecefit.tables.dates import are_numbered_days, may_be_serials, read_dates
from piecefit.tables.kinds import apparent_kind, are_codes
from piecefit.tables.levels import read_known_levels, read_levels
from piecefit.tables.numbers import read_numbers
from piecefit.tables.numerals import marks_shown, numeral
from piecefit.tables.options import ReadOptions
from piecefit.tables.scales import check_scale
from piecefit.tables.sources import Source, note

if TYPE_CHECKING:
    import pandas as pd

_SENTINELS = (-999.0, -9999.0, -99999.0, -999.9, -999.99, -9999.9)


class Table:
    def __init__(self, source: Source, options: ReadOptions) -> None:
        self.source, self.options = source, options
        self.names, self.n_rows = source.names, source.n_rows
        self.declared: dict[str, Kind] = {}
        for kind, names in options.kinds.values():
            for name in self.find(names).values():
                if self.declared.setdefault(name, kind) != kind:
                    raise OptionError(f"Column {name!r} is given two kinds.")

    def find(self, names: Collection[str]) -> dict[str, str]:
        """Return the file's own spelling of each name, or refuse a name that it lacks."""
        in_file = match_names(names, self.names, loosely=True)
        for name in names:
            if name not in in_file:
                raise DataError(f"There is no column {name!r}. {suggest(name, self.names)}")
        return in_file

    def frame(self, names: Iterable[str]) -> "pd.DataFrame":
        """Return some columns, each of its declared kind or else the one that its cells show."""
        import pandas as pd

        columns = {name: self.typed(name) for name in names}
        return pd.DataFrame(columns, index=pd.RangeIndex(self.n_rows))

    def read_as(self, name: str, known: Column) -> Any:
        """Return a column that a model already knows."""
        if known.kind == "category":
            cells = self._distinct(self.source.cells(name, as_text=True), set(known.levels))
            return read_known_levels(cells, known.levels)
        if known.kind == "date":
            return self._dates(self.source.cells(name), is_guess=False)
        numbers = self.numbers(name)
        check_scale(numbers, known, lambda: self._distinct(self.source.cells(name, as_text=True)))
        return numbers

    def numbers(self, name: str) -> Floats:
        return self._numbers(self.source.cells(name), is_guess=False)

    def as_written(self, name: str) -> Any:
        """Return a column with nothing converted, to be written out again."""
        cells = self.source.cells(name, as_text=True)
        if cells.storage != "O":
            return cells.values
        return [v if v is None or isinstance(v, str) else to_label(v) for v in cells.values]

    def typed(self, name: str) -> Any:
        import pandas as pd  # Predicting does without it.

        kind, is_guess = self.declared.get(name), name not in self.declared
        if kind == "category":
            cells = replace(self.source.cells(name, as_text=True), verbatim=True)
            column = self._distinct(cells).without(lambda v: not to_label(v), announce=False)
            return pd.Categorical(read_levels(column, merge=False))
        cells = self.source.cells(name)
        if kind is None and cells.storage == "O":
            column = self._distinct(cells)
            kind = "category" if cells.categorical else apparent_kind(column.values, column.counts)
            if kind == "category":
                self._point_out_numerals(column)
                return pd.Categorical(read_levels(column, merge=not cells.categorical))
        if kind == "date" or (kind is None and cells.storage == "M"):
            return self._dates(cells, is_guess)
        numbers = self._numbers(cells, is_guess)
        if is_guess and are_numbered_days(name, numbers):
            return self._dates(replace(cells, values=numbers), is_guess)
        if is_guess:
            self.point_out_serials(name, numbers)
        return numbers

    def point_out_serials(self, name: str, numbers: Floats) -> None:
        if may_be_serials(numbers):
            note(
                f"Column {name!r} is read as numbers. If they are a spreadsheet's dates, add "
                f"{self.options.spelled('date', name)}."
            )

    def _distinct(self, cells: Cells, levels: Collection[str] = ()) -> Distinct:
        return Distinct.of(cells, self.options, levels)

    def _numbers(self, cells: Cells, is_guess: bool) -> Floats:
        if cells.storage == "f":
            values = np.asarray(cells.values, dtype=float)
        else:
            column = self._distinct(replace(cells, verbatim=False))
            values = read_numbers(column, self._marks_elsewhere, self.source.separator, is_guess)
        read = [each for mark in self.options.missing if (each := numeral(mark))]
        decimal = self.options.decimal or "."
        marks = [each.values.get(decimal, next(iter(each.values.values()))) for each in read]
        values = np.where(np.isin(values, marks), np.nan, values)
        if np.isinf(values).any():
            row = int(np.isinf(values).argmax())
            raise DataError(
                f"Column {cells.name!r} holds infinity in {cells.place(row)}. Correct it, or count "
                f"it as missing with {self.options.spelled('missing', str(values[row]))}."
            )
        self._point_out_sentinel(cells, values)
        return values

    def _dates(self, cells: Cells, is_guess: bool) -> Any:
        if cells.storage == "M":
            return np.asarray(cells.values, dtype="datetime64[us]")
        days = read_dates(self._distinct(replace(cells, verbatim=False)), is_guess)
        return np.round(days * 86_400e6).astype("datetime64[us]")

    def _marks_elsewhere(self) -> set[str]:
        return self._marks

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks shown by the columns that hold mostly numbers."""
        columns = [[numeral(text) for text in texts] for texts in self.source.sample_texts()]
        return marks_shown(n for own in columns if 2 * own.count(None) < len(own) for n in own)

    def _point_out_numerals(self, column: Distinct) -> None:
        if column.cells.categorical or not column.values:
            return
        if are_codes(column.values):
            example = next(i for i, v in enumerate(column.values) if re.match("0.", to_label(v)))
        elif all(isinstance(v, str) and numeral(v) for v in column.values):
            example = 0
        else:
            return
        column.note(
            f"is read as a category, as it holds {column.cell(example)}. "
            f"{self.options.spelled('numeric', column.name)} reads it as numbers."
        )

    def _point_out_sentinel(self, cells: Cells, values: Floats) -> None:
        lowest = np.fmin.reduce(values, initial=0.0)
        if lowest in _SENTINELS and not ((lowest < values) & (values < lowest / 2)).any():
            note(
                f"Column {cells.name!r} holds {lowest:g} in "
                f"{cells.place(int((values == lowest).argmax()))}. If that means no value, add "
                f"{self.options.spelled('missing', f'{lowest:g}')}."
            )
