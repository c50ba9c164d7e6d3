"""A piece: a region of the inputs with its own equation."""

from dataclasses import dataclass

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import ModelError
from piecefit.model.conditions import require_ordered
from piecefit.model.functions import Function
from piecefit.model.regions import Region
from piecefit.model.rows import Rows
from piecefit.model.schema import Schema

DOMINANT = 0.9


@dataclass(frozen=True)
class Range:
    """The least and the greatest value of a number or date among a piece's training rows."""

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class Piece:
    """`weight` counts its training rows, and `error` is their RMSE, in the target's units.

    The function's value is clipped to `bounds`, if there are any. In a blend, `dominated`
    counts the training rows that are at least 90% its own. `ranges` affect no prediction.
    """

    region: Region
    function: Function
    weight: float = 0.0
    error: float = 0.0
    bounds: tuple[float, float] | None = None
    dominated: float = 0.0
    ranges: tuple[Range, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        tested = [name for condition in self.region for name in condition.columns]
        return tuple(dict.fromkeys([*tested, *self.function.columns]))

    def values(self, rows: Rows) -> Floats:
        values = self.function.values(rows)
        return np.clip(values, *self.bounds) if self.bounds else values

    def check(self, schema: Schema) -> None:
        for condition in self.region:
            condition.check(schema)
        self.function.check(schema)
        if min(self.weight, self.error, self.dominated) < 0:
            raise ModelError("A piece's weight, error and dominated rows cannot be negative.")
        for own in self.ranges:
            require_ordered(schema, own.column)
            if own.low > own.high:
                raise ModelError(f"A piece's range of {own.column!r} is in the wrong order.")
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ModelError("A piece's bounds are in the wrong order.")
