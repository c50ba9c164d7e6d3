"""Numbers that are written on another scale than those that a model was fitted to."""

from collections.abc import Callable

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.model.schema import Column
from piecefit.tables.column import Distinct
from piecefit.tables.numerals import numeral

_CELLS_SEARCHED = 100


def check_scale(numbers: Floats, known: Column, written: Callable[[], Distinct]) -> None:
    """Refuse 5% if the model knows 5, and point out 5 or 1.200 if it knows 0.05 or 1200."""
    present = numbers[np.isfinite(numbers) & (numbers != 0)]
    if known.bounds is None or not len(present):
        return
    low, high = known.bounds

    def fit(factor: float) -> bool:
        return bool(np.mean((low / factor <= present) & (present <= high / factor)) > 0.5)

    span = f"the model was fitted to values from {low:.6g} to {high:.6g}"
    if fit(100) and (not fit(1) or abs(known.fill or 0) > 1):
        column = written()
        for position, value in enumerate(column.values[:_CELLS_SEARCHED]):
            if (read := numeral(value)) and read.unit == "%":
                raise DataError(
                    f"Column {column.name!r} holds {column.cell(position)}, which is read as a "
                    f"fraction, but {span}. Write its numbers on that scale, without the % sign."
                )
    if not fit(1) and ((fit(0.01) and high <= 1) or fit(1000)):
        column = written()
        column.note(f"holds {column.cell(0)}, but {span}. Check that it is on the same scale.")
