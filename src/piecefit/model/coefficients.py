"""The pieces' equations as tables of coefficients, so that rows need not be sorted by piece."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.model.functions import Factor, Indicator, Sum, Term
from piecefit.model.pieces import Piece
from piecefit.model.rows import Rows
from piecefit.model.schema import Schema

_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Coefficients:
    """Each array begins with an axis of equations. `levels` has a last column for a missing one."""

    constants: Floats
    slopes: dict[Factor, Floats]
    levels: dict[str, Floats]

    @classmethod
    def of(cls, schema: Schema, equations: Sequence[Sequence[Term]]) -> Coefficients:
        constants = np.zeros(len(equations))
        slopes: dict[Factor, Floats] = defaultdict(lambda: np.zeros(len(equations)))
        for number, terms in enumerate(equations):
            for term in terms:
                (slopes[term.factors[0]] if term.factors else constants)[number] += term.coefficient
        levels: dict[str, Floats] = {}
        for factor in [f for f in slopes if schema[f.column].kind == "category"]:
            added = np.outer(
                slopes.pop(factor), factor.values(Rows.of_levels(schema, factor.column))
            )
            levels[factor.column] = levels.get(factor.column, 0) + added
        return cls(constants, dict(slopes), levels)

    def values(self, rows: Rows, numbers: Ints | int = 0) -> Floats:
        """Evaluate on each row the equation that `numbers` gives for it."""
        total = np.full(len(rows), self.constants.take(numbers))
        for factor, slopes in self.slopes.items():
            if np.ndim(own := slopes.take(numbers, mode="clip")) or own:
                own *= factor.values(rows)
                total += own
        for name, effects in self.levels.items():
            total += effects.take(numbers * effects.shape[1] + rows.codes(name).astype(np.intp))
        return total


@dataclass(frozen=True)
class Equations:
    """`shared` has the terms of every piece, and `own` the rest. `bounds` is lows, then highs."""

    shared: Coefficients
    own: Coefficients
    bounds: Floats | None

    @classmethod
    def of(
        cls, schema: Schema, pieces: Sequence[Piece], shared: Sequence[Term]
    ) -> Equations | None:
        """Return None for formulas and products, which may overflow outside their piece."""
        if not all(isinstance(piece.function, Sum) for piece in pieces):
            return None
        terms = [term for piece in pieces for term in piece.function.terms]
        if any(len(term.factors) > 1 for term in terms):
            return None
        tested = {f.column for term in terms for f in term.factors if isinstance(f, Indicator)}
        if len(pieces) * sum(len(schema[name].levels) for name in tested) > _MOST_CELLS:
            return None
        own = [list(piece.function.terms) for piece in pieces]
        for equation in own:
            for term in shared:
                equation.remove(term)
        bounds = np.array([piece.bounds or (-np.inf, np.inf) for piece in pieces]).T.copy()
        return cls(
            Coefficients.of(schema, [shared]),
            Coefficients.of(schema, own),
            bounds if np.isfinite(bounds).any() else None,
        )

    def values(self, rows: Rows, numbers: Ints | int, common: Floats) -> Floats:
        """`common` holds the values of the shared terms."""
        total = self.own.values(rows, numbers)
        total += common
        if self.bounds is not None:
            np.maximum(total, self.bounds[0].take(numbers), out=total)
            np.minimum(total, self.bounds[1].take(numbers), out=total)
        return total
