"""Combining a model's pieces on encoded rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.model.frames import Frame, as_table
from piecefit.model.functions import Sum
from piecefit.model.regions import Region, contains, membership
from piecefit.model.rows import Rows, chunks, unclipped
from piecefit.model.usage import valued_columns

if TYPE_CHECKING:
    from piecefit.model.model import Model


def first_match(regions: Iterable[Region], rows: Rows) -> Iterator[Ints]:
    """Yield for each region the rows that it contains and no earlier region does."""
    remaining = np.arange(len(rows))
    for region in regions:
        inside = contains(region, rows.take(remaining) if len(remaining) < len(rows) else rows)
        yield np.compress(inside, remaining)
        remaining = np.compress(~inside, remaining)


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
    total = _combined(model, rows)
    total = np.clip(total, *model.bounds) if model.bounds else total
    return np.exp(total) if model.schema.target.log else total


def _combined(model: Model, rows: Rows) -> Floats:
    total = np.zeros(len(rows))
    # A formula may be undefined outside its region, where even a degree of zero would give NaN.
    if model.tree and model.is_smooth and all(isinstance(p.function, Sum) for p in model.pieces):
        for number, degree in model.tree.blend(rows):
            total += degree * model.pieces[number].values(rows)
        return total
    for number, index, weight in shares(model, rows):
        total[index] += weight * model.pieces[number].values(rows.take(index))
    return total


def apply_rows(model: Model, rows: Rows) -> Ints | Bools:
    if model.combiner == "first":
        numbers = np.zeros(len(rows), dtype=np.intp)
        for number, index, _ in shares(model, rows):
            numbers[index] = number
        return numbers
    weights = np.zeros((len(rows), len(model.pieces)))
    for number, index, weight in shares(model, rows):
        weights[index, number] = weight
    return weights.argmax(axis=1) if model.is_smooth else weights > 0


def encoded_chunks(model: Model, table: Any) -> Iterator[Rows]:
    """Yield a user's table as chunks of rows; an empty table is one empty chunk."""
    frame = Frame(as_table(table) if len(model.schema.inputs) == 1 else table)
    inputs = frame.encode(model.schema, model.inputs)
    for chunk in chunks(frame.n_rows) if frame.n_rows else [slice(0, 0)]:
        part = {name: values[chunk] for name, values in inputs.items()}
        yield Rows.of(model.schema, chunk.stop - chunk.start, part)


@dataclass(frozen=True)
class Departures:
    """How many rows of a table were clipped, and how many of each column held an unseen level."""

    clipped: int
    unseen: dict[str, int]


def departures(model: Model, table: Any) -> Departures:
    frame, schema = Frame(table), model.schema
    inputs = frame.encode(schema, model.inputs)
    clipped = np.zeros(frame.n_rows, dtype=bool)
    unseen, valued = {}, valued_columns(model)
    for name in model.columns:
        values = unclipped(schema, inputs, name)
        if (limits := schema.limits(name)) and name in valued:
            clipped |= (values < limits[0]) | (values > limits[1])
        elif schema[name].kind == "category" and (values < 0).any():
            unseen[name] = int((values < 0).sum())
    rows = Rows.of(schema, frame.n_rows, inputs)
    for number, index, _ in shares(model, rows):
        piece = model.pieces[number]
        if piece.bounds:
            values = piece.function.values(rows.take(index))
            clipped[index] |= (values < piece.bounds[0]) | (values > piece.bounds[1])
    if model.bounds:
        total = _combined(model, rows)
        clipped |= (total < model.bounds[0]) | (total > model.bounds[1])
    return Departures(int(clipped.sum()), unseen)
