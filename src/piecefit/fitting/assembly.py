"""From a learner's pieces to a finished model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.fitting import weighted
from piecefit.fitting.tidy import tidy
from piecefit.fitting.ties import steadied
from piecefit.fitting.training import TrainingSet
from piecefit.model.functions import Function, Sum, Term
from piecefit.model.model import Model
from piecefit.model.pieces import Piece, Range
from piecefit.model.prediction import first_match
from piecefit.model.regions import Region, contains
from piecefit.model.rows import Rows
from piecefit.model.tree import Split

# How far a piece may predict beyond its training targets, as a share of their range.
BOUND_MARGIN = 0.1
UNLIMITED = -np.inf, np.inf
_FAR = 1000
_NEGLIGIBLE = 1e-6


def assemble(
    training: TrainingSet, pieces: Sequence[Piece], *, bounded: bool, tidied: bool = True
) -> Model:
    """Finish first-match pieces: drop needless ones, tidy boundaries, and measure each piece.

    A model that held-out rows will judge must not be `tidied`: which numbers are short depends
    on the units, and so would the rows' sides and the choice of size.
    """
    finished = []
    remaining = training
    for number, piece in enumerate(pieces):
        inside = contains(piece.region, remaining.rows)
        own = remaining.take(np.flatnonzero(inside))
        if _is_needless(piece, own.rows, pieces[number + 1 :]):
            continue
        if inside.all():
            piece = replace(piece, region=())
        elif tidied:
            piece = replace(piece, region=_tidy_region(piece.region, remaining.rows))
        if bounded and can_stray(piece, training):
            piece = _bounded(piece, own.y)
        finished.append(_measured(piece, own))
        if inside.all():
            break
        remaining = remaining.take(np.flatnonzero(~inside))
    return Model(training.schema, tuple(finished))


def assemble_tree(
    training: TrainingSet,
    tree: Split | int,
    functions: Mapping[int, Function],
    *,
    bounded: bool,
    limits: tuple[float, float] = UNLIMITED,
) -> Model:
    """Finish a tree whose leaves index `functions`: tidy its splits, and measure each leaf.

    No piece predicts beyond `limits`.
    """
    leaves: list[Piece] = []

    def finished(node: Split | int, index: Ints) -> Split | int:
        if not isinstance(node, Split):
            own = training.take(index)
            piece = Piece((), functions[node])
            if bounded and can_stray(piece, training):
                piece = _bounded(piece, own.y)
            if limits != UNLIMITED and (
                piece.function.columns or not limits[0] <= piece.values(own.rows)[0] <= limits[1]
            ):
                piece = replace(piece, bounds=within_limits(piece.bounds, limits, training.y))
            leaves.append(_measured(piece, own))
            return len(leaves) - 1
        rows = training.rows.take(index)
        passes = node.condition.holds(rows)
        if passes.all() or not passes.any():
            return finished(node.yes if passes[0] else node.no, index)
        yes = finished(node.yes, np.compress(passes, index))
        no = finished(node.no, np.compress(~passes, index))
        return Split(tidy(node.condition, rows), yes, no)

    root = finished(tree, np.arange(len(training)))
    if not isinstance(root, Split):
        return Model(training.schema, tuple(leaves))
    pieces = tuple(replace(leaves[number], region=region) for number, region in root.leaves())
    return Model(training.schema, pieces, tree=root)


def assemble_sum(training: TrainingSet, values: Mapping[Region, float]) -> Model:
    """Finish rules whose values add up. The one without conditions comes first, then the strongest.

    Rules that part the training rows alike become one. A piece's error is the whole sum's.
    """
    constant, total = 0.0, np.zeros(len(training))
    by_rows: dict[bytes, tuple[Region, bool, float]] = {}
    for region, value in values.items():
        inside = contains(region, training.rows)
        total += value * inside
        key = np.packbits(inside != inside[0]).tobytes()
        if inside.all():
            constant += value
            continue
        first, has_first_row, so_far = by_rows.get(key, (region, inside[0], 0.0))
        if inside[0] != has_first_row:
            constant, value = constant + value, -value
        by_rows[key] = first, has_first_row, so_far + value
    errors = (
        np.exp(total) - np.exp(training.y) if training.schema.target.log else total - training.y
    )

    def measured(region: Region, value: float) -> Piece:
        index = np.flatnonzero(contains(region, training.rows))
        weights = training.weights[index]
        error = weighted.root_mean_square(errors[index], weights)
        return Piece(region, Sum((Term(value),)), float(weights.sum()), error)

    def strength(piece: Piece) -> float:
        share = min(piece.weight / training.weights.sum(), 1)
        return abs(piece.function.terms[0].coefficient) / spread * (share * (1 - share)) ** 0.5

    spread = training.schema.target.spread
    rules = [
        measured(_tidy_region(region, training.rows), value)
        for region, _, value in by_rows.values()
        if abs(value) > _NEGLIGIBLE * spread
    ]
    order = np.argsort(-steadied(np.array([strength(rule) / 100 for rule in rules])), kind="stable")
    return Model(training.schema, (measured((), constant), *(rules[i] for i in order)), "sum")


def within_limits(
    bounds: tuple[float, float] | None, limits: tuple[float, float], y: Floats
) -> tuple[float, float]:
    """Bounds come in pairs, so an end that should stay open is put far from the targets."""
    far = _FAR * float(y.max() - y.min())
    low, high = np.clip(bounds or (y.min() - far, y.max() + far), *limits)
    return float(low), float(high)


def _is_needless(piece: Piece, own: Rows, later: Sequence[Piece]) -> bool:
    """Whether each of its rows, if it has any, would get the same equation from a later piece."""
    same = [(other.function, other.bounds) == (piece.function, piece.bounds) for other in later]
    if not any(same):
        return not len(own)
    taken = first_match((other.region for other in later), own)
    return sum(len(index) for index in compress(taken, same)) == len(own)


def output_bounds(y: Floats) -> tuple[float, float]:
    """Zero is not special here, or shifting the target would change predictions."""
    low, high = float(y.min()), float(y.max())
    margin = BOUND_MARGIN * (high - low)
    return low - margin, high + margin


def _bounded(piece: Piece, y: Floats) -> Piece:
    low, high = output_bounds(y)
    if low == high and isinstance(piece.function, Sum):
        return replace(piece, function=Sum((Term(low),)))
    return replace(piece, bounds=(low, high))


def can_stray(piece: Piece, training: TrainingSet) -> bool:
    """A constant needs no bounds, and a trend in time is meant to go on."""
    kinds = {training.schema[name].kind for name in piece.function.columns}
    return bool(kinds) and "date" not in kinds and training.schema.extrapolation == "clip"


def _tidy_region(region: Region, rows: Rows) -> Region:
    """Tidy each condition on the rows that it alone decides, and drop it if it decides none."""
    kept: Region = ()
    for position, condition in enumerate(region):
        deciding = rows.take(np.flatnonzero(contains(kept + region[position + 1 :], rows)))
        if not condition.holds(deciding).all():
            kept += (tidy(condition, deciding),)
    # Tidying one condition can shut out the only rows that an earlier one decided.
    size = contains(kept, rows).sum()
    for condition in kept[:-1]:
        others = tuple(other for other in kept if other is not condition)
        if contains(others, rows).sum() == size:
            kept = others
    return kept


def _measured(piece: Piece, own: TrainingSet) -> Piece:
    values, y = piece.values(own.rows), own.y
    errors = np.exp(values) - np.exp(y) if own.schema.target.log else values - y
    error = weighted.root_mean_square(errors, own.weights)
    ranges = ranges_in(piece, own.rows)
    return replace(piece, weight=float(own.weights.sum()), error=error, ranges=ranges)


def ranges_in(piece: Piece, rows: Rows) -> tuple[Range, ...]:
    """Return the range of each number and date in a piece's equation, on its rows."""
    names = (name for name in piece.function.columns if rows.schema[name].kind != "category")
    ends = (
        (n, np.fmin.reduce(rows[n], initial=np.inf), np.fmax.reduce(rows[n], initial=-np.inf))
        for n in names
    )
    return tuple(Range(name, float(low), float(high)) for name, low, high in ends if low <= high)
