"""Targets, weights, counts and errors: one number for each row, read and checked one way."""

from collections.abc import Callable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from piecefit.arrays import Bools, Floats
from piecefit.errors import DataError
from piecefit.model.inputs.cells import Cells, nth_row, to_label
from piecefit.model.inputs.frames import Frame, series_cells
from piecefit.model.losses import Loss
from piecefit.model.schema import Target

# Says where a user finds a row.
Place = Callable[[int], str]


class Vector(NamedTuple):
    name: str
    values: Floats


def vector(given: Any, role: str, n_rows: int) -> Vector:
    cells = cells_of(given, role, n_rows)
    return Vector(cells.name, cells.numbers())


def cells_of(given: Any, role: str, n_rows: int) -> Cells:
    """The name is the role, unless the values have one of their own."""
    native = nw.from_native(given, eager_only=True, allow_series=True, pass_through=True)
    if isinstance(native, nw.DataFrame) and native.shape[1] == 1:
        native = native.get_column(native.columns[0])
    if isinstance(native, nw.Series):
        name = native.name if isinstance(native.name, str) and native.name else role
        cells = series_cells(name, native)
    else:
        try:
            array = np.asanyarray(given)  # A masked array must keep its mask.
        except ValueError:  # Rows of different lengths.
            array = np.empty((0, 0))
        if array.ndim == 0 or array.shape[1:] not in ((), (1,)):
            raise DataError(f"{role} should be a 1d array, with one number for each row.")
        cells = Cells(role, Frame(array.reshape(-1, 1)).cells(0).values)
    if len(cells.values) != n_rows:
        raise DataError(f"X has {n_rows} rows, but {role} has {len(cells.values)}.")
    return cells


def weights_of(sample_weight: Any, n_rows: int, among: Bools | bool = True) -> Floats:
    """Without weights, all rows matter equally."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = vector(sample_weight, "sample_weight", n_rows)
    check_weights(weights, among)
    return weights.values


def counts_of(frequency: Any, n_rows: int, among: Bools | bool = True) -> Floats:
    """Without frequencies, each row is one observation."""
    if frequency is None:
        return np.ones(n_rows)
    counts = vector(frequency, "frequency", n_rows)
    check_counts(counts, among)
    return counts.values


def check_counts(counts: Vector, among: Bools | bool = True, place: Place = nth_row) -> None:
    name, values = counts
    if (invalid := ~((values >= 0) & (values < 2**53) & (values == np.rint(values))) & among).any():
        value = values[invalid][0]
        raise DataError(
            f"The frequency {name!r} is {'missing' if np.isnan(value) else f'{value:g}'} in "
            f"{place(int(invalid.argmax()))}, but a count of observations is 0, 1, 2 and so on. "
            "To say that some rows matter more, give weights."
        )


def check_weights(weights: Vector, among: Bools | bool = True, place: Place = nth_row) -> None:
    if (invalid := ~(weights.values >= 0) & among).any():
        where = place(int(invalid.argmax()))
        raise DataError(f"The weight {weights.name!r} is negative or missing in {where}.")


def check_target(
    target: Vector, log: bool, among: Bools | bool = True, place: Place = nth_row
) -> None:
    name, values = target
    if (missing := np.isnan(values) & among).any():
        raise DataError(
            f"The target {name!r} is missing (NaN) in {place(int(missing.argmax()))}. "
            "Drop the rows without a target."
        )
    if log and (unusable := (values <= 0) & among).any():
        raise DataError(
            f"The target {name!r} is {values[unusable][0]:g} in {place(int(unusable.argmax()))}, "
            "but only a positive number has a logarithm."
        )


def target_of(target: Target, y: Any, n_rows: int) -> Vector:
    """Read a model's target, whose classes become 0 and 1."""
    if not target.classes:
        return vector(y, "y", n_rows)
    cells = cells_of(y, "y", n_rows)
    if (strange := (codes := cells.encode(target.column)) < 0).any():
        row, (first, second) = int(strange.argmax()), target.classes
        raise DataError(
            f"The target {cells.name!r} is {to_label(cells.values[row])!r} in {nth_row(row)}, but "
            f"the model's classes are {first!r} and {second!r}."
        )
    return Vector(cells.name, codes)


def check_measurable(
    target: Vector,
    loss: Loss,
    exposure: Vector | None,
    among: Bools | bool = True,
    place: Place = nth_row,
) -> None:
    """Refuse a row whose loss is undefined."""
    refused, needed = loss.refuses(target.values)
    if (refused := refused & among).any():
        raise DataError(
            f"The target {target.name!r} is {target.values[refused][0]:g} in "
            f"{place(int(refused.argmax()))}, but the {loss.label} needs one {needed}."
            + " For cases among trials, give their shares, and the trials as frequency."
            * (loss.name == "binomial")
        )
    name, values = exposure or ("", np.ones(len(refused)))
    if (invalid := ((values < 0) | ((values == 0) & (target.values != 0))) & among).any():
        row = int(invalid.argmax())
        raise DataError(
            f"The exposure {name!r} is {values[row]:g} in {place(row)}, where {target.name!r} is "
            f"{target.values[row]:g}. It must be above zero, or zero with a target of zero."
        )
