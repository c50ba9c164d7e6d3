"""Neighbours in a list of pieces along one column, as in a curve."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from piecefit.model.conditions import Threshold
from piecefit.model.functions import Indicator
from piecefit.model.pieces import Piece
from piecefit.model.regions import Region
from piecefit.model.rows import Rows
from piecefit.model.schema import Column, Schema

if TYPE_CHECKING:
    from piecefit.model.model import Model

Ranges: TypeAlias = Mapping[str, tuple[float, float]]


def _cut(piece: Piece, following: Piece) -> Threshold | None:
    """Return the threshold at which one piece hands its rows to the next, if there is one."""
    if not piece.region:
        return None
    *common, cut = piece.region
    if not isinstance(cut, Threshold) or cut.op != "<":
        return None
    match following.region[len(common) :]:
        case ():
            is_next = True
        case (Threshold(cut.column, op="<", value=value),):
            is_next = value > cut.value
        case _:
            is_next = False
    return cut if is_next and list(following.region[: len(common)]) == common else None


def piece_ranges(model: Model) -> Iterator[Ranges]:
    """Yield for each piece the columns whose training range its neighbours narrow."""
    pairs = pairwise(model.pieces)
    cuts = [_cut(*pair) if model.combiner == "first" else None for pair in pairs]
    for below, above in pairwise([None, *cuts, None]):
        ranges: dict[str, tuple[float, float]] = {}
        for side, cut in enumerate((below, above)):
            if cut and (ends := ranges.get(cut.column) or model.schema[cut.column].bounds):
                ranges[cut.column] = (ends[0], cut.value) if side else (cut.value, ends[1])
        yield ranges


def rounded_joins(model: Model, tolerance: float) -> list[Region]:
    """Return the regions, with a threshold shortened as far as its two pieces agree."""
    regions = [piece.region for piece in model.pieces]
    for number, (piece, following) in enumerate(pairwise(model.pieces)):
        if (cut := _cut(piece, following)) and _differ_only_along(cut, piece, following, model):
            for value in _roundings(cut.value, model.schema[cut.column]):
                rows = _rows_at(model.schema, cut.column, value, cut.value)
                if (np.abs(piece.values(rows) - following.values(rows)) <= tolerance).all():
                    regions[number] = (*piece.region[:-1], replace(cut, value=value))
                    break
    return regions


def _differ_only_along(cut: Threshold, piece: Piece, following: Piece, model: Model) -> bool:
    own = set(piece.function.terms) ^ set(following.function.terms)
    factors = [factor for term in own for factor in term.factors]
    names = [factor.column for factor in factors]
    for function in (piece.function, following.function):
        names += getattr(function, "named_columns", ())
    is_plain = not (
        piece.bounds or following.bounds or any(isinstance(f, Indicator) for f in factors)
    )
    return is_plain and all(model.schema[name].input == cut.column for name in names)


def _roundings(value: float, column: Column) -> list[float]:
    low, high = column.bounds or (value, value)
    if column.kind == "date":
        near = [round(value * per_day) / per_day for per_day in (1, 24, 1440, 86_400)]
    else:
        near = [float(f"{value:.{digits}g}") for digits in range(4, 17)]
    return [short for short in near if abs(short - value) <= 1e-3 * (high - low)]


def _rows_at(schema: Schema, name: str, *values: float) -> Rows:
    """The other inputs are missing, since they act on both pieces alike."""
    inputs = {column.name: np.full(len(values), np.nan) for column in schema.inputs}
    return Rows.of(schema, len(values), inputs | {name: np.array(values)})
