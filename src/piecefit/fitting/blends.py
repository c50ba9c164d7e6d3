"""From a tree whose splits have widths to a finished model."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.assembly import UNLIMITED, can_stray, output_bounds, ranges_in, within_limits
from piecefit.fitting.threads import in_threads
from piecefit.fitting.training import TrainingSet
from piecefit.model.functions import Function
from piecefit.model.model import Model
from piecefit.model.pieces import DOMINANT, Piece
from piecefit.model.prediction import predict_rows
from piecefit.model.rows import chunks
from piecefit.model.tree import Split


def assemble_blend(
    training: TrainingSet,
    tree: Split,
    functions: Mapping[int, Function],
    limits: tuple[float, float],
) -> Model:
    """Finish a tree whose leaves index `functions`. Only the blend is bounded, not each leaf."""
    order = [number for number, _ in tree.leaves()]
    tree = tree.renumbered({number: place for place, number in enumerate(order)})
    pieces = tuple(Piece(region, functions[order[place]]) for place, region in tree.leaves())
    is_bounded = training.schema.extrapolation == "clip" and all(
        can_stray(piece, training) or not piece.function.columns for piece in pieces
    )
    bounds = output_bounds(training.y) if is_bounded else None
    if limits != UNLIMITED:
        bounds = within_limits(bounds, limits, training.y)
    model = Model(training.schema, pieces, "sum", tree, bounds)
    return replace(model, pieces=_measured(model, tree, training))


def _measured(model: Model, tree: Split, training: TrainingSet) -> tuple[Piece, ...]:
    """A piece's error is the whole blend's, on rows weighted by their degree in the piece."""
    target = training.schema.target
    # Errors are scaled so that their squares cannot overflow.
    scale = float(np.exp(training.y[-1])) if target.log else target.spread

    heaviest = np.empty(len(training), dtype=np.intp)

    def sums(chunk: slice) -> Floats:
        rows, y = training.rows.take(chunk), training.y[chunk]
        errors = predict_rows(model, rows) - (np.exp(y) if target.log else y)
        degrees = np.array([degree for _, degree in tree.blend(rows)])
        heaviest[chunk] = degrees.argmax(axis=0)
        parts = degrees, degrees * (errors / scale) ** 2, degrees >= DOMINANT
        return np.array(parts) @ training.weights[chunk]

    totals = np.sum(in_threads(sums, chunks(len(training)), len(training)), axis=0)
    pieces = []
    for number, (weight, squares, dominated) in enumerate(totals.T.tolist()):
        piece, error = model.pieces[number], scale * (squares / (weight or 1)) ** 0.5
        ranges = ranges_in(piece, training.rows.take(np.flatnonzero(heaviest == number)))
        pieces.append(
            replace(piece, weight=weight, error=error, dominated=dominated, ranges=ranges)
        )
    return tuple(pieces)
