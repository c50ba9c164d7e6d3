"""What a term may be multiplied by: each number at its knots, and each level."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piecefit.arrays import Floats, Ints
from piecefit.fitting.basis import linear_features
from piecefit.fitting.training import TrainingSet
from piecefit.model.functions import Factor, Hinge, Value

_MOST_KNOTS = 64
# Friedman's chance that a run of noise is taken for a bend.
_ALPHA = 0.05


@dataclass(frozen=True)
class Variables:
    """Variable j has the knots `knots[offsets[j]:offsets[j + 1]]`, the first at its least value.

    `values` and `scaled_knots` run from 0 to 1. `codes` gives the last knot at or below each value.
    Both matrices have a row for each variable. `end_span` is the least weight beyond a knot.
    """

    factors: tuple[Factor, ...]
    values: Floats
    codes: NDArray[Any]
    offsets: Ints
    knots: Floats
    scaled_knots: Floats
    end_span: float

    @classmethod
    def of(cls, training: TrainingSet) -> Variables | None:
        names = [column.name for column in training.schema.columns]
        factors = tuple(factor for (factor,) in linear_features(training, names))
        if not factors:
            return None
        n_trials = len(factors) * training.evidence
        min_span = -math.log2(-math.log(1 - _ALPHA) / n_trials) / 2.5
        n_knots = int(np.clip(training.evidence / min_span, 2, _MOST_KNOTS))
        values = np.empty((len(factors), len(training)))
        codes = np.empty(values.shape, dtype=np.uint8)
        knots, scaled = [], []
        for number, factor in enumerate(factors):
            is_number = isinstance(factor, Value)
            own = training.rows.filled(factor.column) if is_number else factor.values(training.rows)
            ordered = np.sort(own)
            low, span = ordered[0], ordered[-1] - ordered[0] or 1.0
            knots.append(_knots(ordered, n_knots))
            scaled.append((knots[-1] - low) / span)
            values[number] = (own - low) / span
            codes[number] = np.searchsorted(knots[-1], own, side="right") - 1
        offsets = np.cumsum([0, *map(len, knots)])
        end_span = 3 - math.log2(_ALPHA / len(factors))
        all_knots = np.concatenate(knots), np.concatenate(scaled)
        return cls(factors, values, codes, offsets, *all_knots, end_span)

    @property
    def lines(self) -> dict[str, Value]:
        return {factor.column: factor for factor in self.factors if isinstance(factor, Value)}

    def multipliers(self, variable: int, knot: int) -> list[tuple[Factor, Floats]]:
        """Return the pair of hinges at a knot, or at the first knot the variable itself."""
        factor, values = self.factors[variable], self.values[variable]
        if knot == self.offsets[variable]:
            # Measured from its least value, so that a product does not depend on the origin.
            is_number = isinstance(factor, Value)
            return [
                (Value(factor.column, float(self.knots[knot])) if is_number else factor, values)
            ]
        distance, place = values - self.scaled_knots[knot], float(self.knots[knot])
        return [
            (Hinge(factor.column, place, "above"), np.maximum(distance, 0)),
            (Hinge(factor.column, place, "below"), np.maximum(-distance, 0)),
        ]


def _knots(ordered: Floats, n_knots: int) -> Floats:
    """Return values at even ranks, or all if they are few. The greatest would make no hinge."""
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(distinct) > n_knots:
        distinct = np.unique(ordered[np.arange(n_knots) * len(ordered) // n_knots])
    return distinct[: max(1, np.searchsorted(distinct, ordered[-1]))]
