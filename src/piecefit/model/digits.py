"""Rounding a model for display, by no more than its predictions can bear.

Boundaries, centres and knots are never rounded here: moving one could move a row to another
piece. Learners choose short values for them instead.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from piecefit.arrays import Floats
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Factor, Formula, Function, Indicator, Sum, Value
from piecefit.model.pieces import Piece
from piecefit.model.regions import Condition
from piecefit.model.rows import Rows
from piecefit.model.schema import Column, Schema
from piecefit.model.spelling import shortened

# Half of the 0.1% of the target's spread that printed equations promise.
_TOLERANCE = 5e-4
_FILL_TOLERANCE = 5e-6


def rounded_piece(piece: Piece, schema: Schema, n_added: int) -> Piece:
    """Round one piece of a model in which `n_added` pieces add up to a prediction."""
    tolerance = _TOLERANCE * schema.target.spread / n_added
    if schema.target.log:
        tolerance /= 20  # exp() magnifies an error most in the largest predictions.
    bounds = piece.bounds and (
        shortened(piece.bounds[0], tolerance),
        shortened(piece.bounds[1], tolerance),
    )
    return replace(piece, function=_rounded(piece.function, schema, tolerance), bounds=bounds)


def rounded_fill(column: Column, conditions: Iterable[Condition]) -> float:
    """Round a fill value to about six digits, unless that would take it across a threshold."""
    if column.kind != "number" or not column.bounds:
        return column.fill
    low, high = column.bounds
    short = shortened(column.fill, _FILL_TOLERANCE * min(high - low, abs(column.fill)))
    cuts = [c.value for c in conditions if isinstance(c, Threshold) and c.column == column.name]
    return short if all((short < cut) == (column.fill < cut) for cut in cuts) else column.fill


def _rounded(function: Function, schema: Schema, tolerance: float) -> Function:
    if isinstance(function, Formula):
        return _rounded_formula(function, schema, tolerance)
    terms = []
    for term in function.terms:
        reach = math.prod(_reach(factor, schema) for factor in term.factors)
        allowed = tolerance / len(function.terms) / reach if reach else math.inf
        terms.append(replace(term, coefficient=shortened(term.coefficient, allowed)))
    return Sum(tuple(terms))


def _reach(factor: Factor, schema: Schema) -> float:
    """Return the largest size that a factor has within the training range."""
    if isinstance(factor, Indicator):
        return 1.0
    origin = factor.centre if isinstance(factor, Value) else factor.knot
    return max(abs(end - origin) for end in schema[factor.column].bounds or (math.inf,))


def _rounded_formula(formula: Formula, schema: Schema, tolerance: float) -> Formula:
    """Take the fewest digits that agree with the exact formula across the training range."""
    if not all(schema[name].bounds for name in formula.columns):
        return formula
    generator = np.random.default_rng(0)
    steps = np.linspace(0, 1, 257)

    def probe(name: str) -> Floats:
        return np.interp(generator.permutation(steps), (0, 1), schema[name].bounds or ())

    rows = Rows(schema, len(steps), probe)
    values = formula.values(rows)
    defined = np.isfinite(values)
    if not defined.any():
        return formula
    for digits in range(4, 17):
        parameters = [replace(p, value=float(f"{p.value:.{digits}g}")) for p in formula.parameters]
        candidate = replace(formula, parameters=tuple(parameters))
        if (np.abs(candidate.values(rows)[defined] - values[defined]) <= tolerance).all():
            return candidate
    return formula
