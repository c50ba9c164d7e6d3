"""Linear inequalities under which a prediction never moves against a column's direction.

No boundary uses such a column. Its own effect may bend freely, so long as each stretch and each
step goes the right way. Any other term that has it must go the right way by itself.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from piecefit.arrays import Floats
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.model.conditions import CategorySet, Threshold
from piecefit.model.functions import Factor, Hinge, Indicator, Value
from piecefit.model.schema import Schema


def inequalities(features: Sequence[Feature], sample: Sample) -> Floats:
    """Return rows a, for which a'b >= 0 must hold of the features' coefficients b."""
    schema, directions = sample.training.schema, sample.permissions.directions.items()
    rows = [sign * row for name, sign in directions for row in _rises(features, name, schema)]
    return np.array([row for row in rows if row.any()]).reshape(-1, len(features))


def _rises(features: Sequence[Feature], name: str, schema: Schema) -> Iterator[Floats]:
    lines: dict[int, Value | Hinge] = {}
    for place, (leaf, factors) in enumerate(features):
        for factor in (factor for factor in factors if factor.column == name):
            if leaf is None and len(factors) == 1 and not isinstance(factor, Indicator):
                lines[place] = factor
            else:
                yield _rise(factor, schema) * (np.arange(len(features)) == place)
    knots = {factor.knot for factor in lines.values() if isinstance(factor, Hinge)}
    for start in (-np.inf, *sorted(knots)):
        row = np.zeros(len(features))
        for place, factor in lines.items():
            if isinstance(factor, Value) or (start >= factor.knot) == (factor.side == "above"):
                row[place] = _rise(factor, schema)
        yield row


def _rise(factor: Factor, schema: Schema) -> int:
    """Return 1 if a factor rises with its column, -1 if it falls, and 0 for a test of gaps."""
    match factor:
        case Hinge(side="below") | Indicator(Threshold(op="<")):
            return -1
        case Indicator(CategorySet(name, levels)):
            return -1 if schema[name].levels[0] in levels else 1
        case Value() | Hinge() | Indicator(Threshold()):
            return 1
    return 0
