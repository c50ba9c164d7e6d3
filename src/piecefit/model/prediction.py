"""Combining a model's pieces on encoded rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.model.frames import Frame
from piecefit.model.regions import Region, contains, membership
from piecefit.model.rows import CHUNK_ROWS, Rows, chunks
from piecefit.threads import Result, in_threads

if TYPE_CHECKING:
    from piecefit.model.model import Model


def first_numbers(regions: Sequence[Region], rows: Rows) -> Ints:
    """Return the first region that contains each row, or else the number of regions."""
    numbers = np.zeros(len(rows), dtype=np.min_scalar_type(len(regions)))
    remaining = np.ones(len(rows), dtype=bool)
    for region in regions:
        remaining &= ~contains(region, rows)
        numbers += remaining.view(np.uint8)
    return numbers


def first_match(regions: Iterable[Region], rows: Rows) -> Iterator[Ints]:
    """Yield for each region the rows that it contains and no earlier region does."""
    listed = list(regions)
    numbers = first_numbers(listed, rows)
    return (np.flatnonzero(numbers == number) for number in range(len(listed)))


def shares(model: Model, rows: Rows) -> Iterator[tuple[int, Ints, Floats | float]]:
    """Yield each piece's number, the rows that it acts on, and its weight in each of them."""
    if model.combiner == "sum":
        for number, piece in enumerate(model.pieces):
            degree = membership(piece.region, rows)
            index = np.flatnonzero(degree)
            yield number, index, degree[index]
    elif model.tree:
        for number, index in model.tree.route(rows, np.arange(len(rows))):
            yield number, index, 1.0
    else:
        regions = (piece.region for piece in model.pieces)
        for number, index in enumerate(first_match(regions, rows)):
            yield number, index, 1.0


def predict_rows(model: Model, rows: Rows) -> Floats:
    total = combined(model, rows)
    total = np.clip(total, *model.bounds) if model.bounds else total
    return np.exp(total) if model.schema.target.log else total


def combined(model: Model, rows: Rows) -> Floats:
    """Return the total before the model's own bounds, and on the scale that was fitted."""
    total, equations = np.zeros(len(rows)), model._equations
    if equations and model.combiner == "first":
        return equations.values(rows, _matches(model, rows), equations.shared.values(rows))
    if equations and model.tree:
        common = equations.shared.values(rows)
        for number, degree in model.tree.blend(rows):
            total += degree * equations.values(rows, number, common)
    elif not any(piece.function.columns for piece in model.pieces) and model.combiner == "sum":
        for piece in model.pieces:
            total += membership(piece.region, rows) * piece.values(rows.take(slice(1)))
    else:
        for number, index, weight in shares(model, rows):
            own = rows.take(index) if len(index) < len(rows) else rows
            total[index] += weight * model.pieces[number].values(own)
    return total


def _matches(model: Model, rows: Rows) -> Ints:
    if model.tree:
        return model.tree.numbers(rows).astype(np.intp)
    return first_numbers([piece.region for piece in model.pieces], rows).astype(np.intp)


def apply_rows(model: Model, rows: Rows) -> Ints | Bools:
    if model.combiner == "first":
        return _matches(model, rows)
    weights = np.zeros((len(model.pieces), len(rows)))
    for number, piece in enumerate(model.pieces):
        weights[number] = membership(piece.region, rows)
    return weights.argmax(axis=0) if model.is_smooth else weights.T > 0


def by_chunks(model: Model, table: Any, work: Callable[[Model, Rows], Result]) -> list[Result]:
    """Work on a user's table in chunks of rows, side by side. An empty table is one chunk."""
    frame = Frame.for_schema(model.schema, table)
    read = frame.reader(model.schema, model.inputs)

    def of_chunk(chunk: slice) -> Result:
        return work(model, Rows.of(model.schema, chunk.stop - chunk.start, read(chunk)))

    # Every split of a large tree costs a few calls in each chunk, however few rows reach it.
    size = min(max(2 * CHUNK_ROWS, 256 * len(model.pieces)), 8 * CHUNK_ROWS)
    return in_threads(of_chunk, [*chunks(frame.n_rows, size)] or [slice(0, 0)], frame.n_rows)
