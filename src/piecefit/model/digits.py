"""Rounding a model for display, by no more than its predictions can bear.

Sharp boundaries are never rounded here: moving one could move a row to another piece. Learners
choose short values for them instead.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from piecefit.arrays import Floats
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Factor, Formula, Function, Hinge, Indicator, Sum, Term, Value
from piecefit.model.pieces import Piece
from piecefit.model.regions import Condition, HalfSpace, is_gradual
from piecefit.model.rows import Rows
from piecefit.model.schema import Column, Schema
from piecefit.model.spelling import shortened

# Half of the 0.1% of the target's spread that printed equations promise.
_TOLERANCE = 5e-4
_WIDTH_TOLERANCE = 2e-5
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
    function = _rounded(piece.function, schema, tolerance)
    region = tuple(_rounded_gradual(c, schema) if is_gradual(c) else c for c in piece.region)
    return replace(piece, region=region, function=function, bounds=bounds)


def _rounded_gradual(condition: Any, schema: Schema) -> Condition:
    """A gradual boundary can bear a shift by a small share of its width."""
    tolerance = _WIDTH_TOLERANCE * condition.width
    if isinstance(condition, HalfSpace):
        condition = replace(condition, terms=_rounded_terms(condition.terms, schema, tolerance))
    value, width = (shortened(number, tolerance) for number in (condition.value, condition.width))
    return replace(condition, value=value, width=width)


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
    return Sum(_rounded_terms(function.terms, schema, tolerance))


def _rounded_terms(terms: tuple[Term, ...], schema: Schema, tolerance: float) -> tuple[Term, ...]:
    rounded = []
    for term in terms:
        share, factors = tolerance / len(terms), term.factors
        match factors:
            case (Hinge() as hinge,) if term.coefficient and schema[hinge.column].kind == "number":
                share /= 2
                knot = shortened(hinge.knot, share / abs(term.coefficient))
                factors = (replace(hinge, knot=knot),)
        reach = math.prod(_reach(factor, schema) for factor in factors)
        rounded.append(
            Term(shortened(term.coefficient, share / reach if reach else math.inf), factors)
        )
    return tuple(rounded)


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
