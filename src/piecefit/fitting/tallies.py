"""Measuring a finished model's pieces on all rows, when it was assembled on some of them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.assembly import output_bounds, ranges_in
from piecefit.fitting.passes import over_rows
from piecefit.fitting.training import TrainingSet
from piecefit.model.model import Model
from piecefit.model.pieces import DOMINANT, Range
from piecefit.model.prediction import apply_rows, predict_rows, shares

Bounds = tuple[float, float]


@dataclass(frozen=True)
class _Tally:
    """By piece: `sums` of weight, squared error and dominated weight, and the target's `ends`."""

    sums: Floats
    ends: Floats
    ranges: dict[tuple[int, str], Bounds]

    @classmethod
    def of(cls, model: Model, scale: float, chunk: TrainingSet) -> _Tally:
        y = np.exp(chunk.y) if model.schema.target.log else chunk.y
        squares = ((predict_rows(model, chunk.rows) - y) / scale) ** 2
        sums, ends = np.zeros((len(model.pieces), 3)), np.full((len(model.pieces), 2), np.nan)
        for number, index, degree in shares(model, chunk.rows):
            weights, is_dominated = chunk.weights[index], model.is_smooth and degree >= DOMINANT
            own = weights * degree
            sums[number] = own.sum(), own @ squares[index], (weights * is_dominated).sum()
        heaviest, ranges = apply_rows(model, chunk.rows), dict[tuple[int, str], Bounds]()
        for number, piece in enumerate(model.pieces):
            if len(index := np.flatnonzero(heaviest == number)):
                ends[number] = chunk.y[index].min(), chunk.y[index].max()
                found = ranges_in(piece, chunk.rows.take(index))
                ranges |= {(number, each.column): (each.low, each.high) for each in found}
        return cls(sums, ends, ranges)

    def __add__(self, other: _Tally) -> _Tally:
        both = np.array([self.ends, other.ends])
        ends = np.column_stack([np.fmin.reduce(both[..., 0]), np.fmax.reduce(both[..., 1])])
        ranges = self.ranges | {
            key: _spanning(own, self.ranges.get(key, own)) for key, own in other.ranges.items()
        }
        return _Tally(self.sums + other.sums, ends, ranges)


def remeasured(model: Model, training: TrainingSet, limits: Bounds) -> Model:
    """Widen the output bounds to suit all rows, up to `limits`, and measure each piece again."""
    target = training.schema.target
    # Errors are scaled so that their squares cannot overflow.
    scale = float(np.exp(training.y[-1])) if target.log else target.spread or 1.0

    def widened(bounds: Bounds | None, ends: Floats) -> Bounds | None:
        if bounds is None or np.isnan(ends).all():
            return bounds
        low, high = np.clip(_spanning(bounds, output_bounds(ends[~np.isnan(ends)])), *limits)
        return float(low), float(high)

    tally = over_rows(training, partial(_Tally.of, model, scale), _Tally.__add__)
    bounded = zip(model.pieces, tally.ends, strict=True)
    pieces = tuple(replace(piece, bounds=widened(piece.bounds, ends)) for piece, ends in bounded)
    wider = replace(model, pieces=pieces, bounds=widened(model.bounds, tally.ends))
    if wider != model:
        tally = over_rows(training, partial(_Tally.of, wider, scale), _Tally.__add__)
    measured = []
    for number, (weight, squares, dominated) in enumerate(tally.sums.tolist()):
        piece, error = pieces[number], scale * (squares / (weight or 1)) ** 0.5
        names = (name for name in piece.function.columns if (number, name) in tally.ranges)
        ranges = tuple(Range(name, *tally.ranges[number, name]) for name in names)
        measured.append(
            replace(piece, weight=weight, error=error, dominated=dominated, ranges=ranges)
        )
    return replace(wider, pieces=tuple(measured))


def _spanning(first: Bounds, second: Bounds) -> Bounds:
    return min(first[0], second[0]), max(first[1], second[1])
