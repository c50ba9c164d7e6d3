"""Predicting: a user's table is encoded, and the pieces are combined on its rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.model.functions import Factor, Indicator, Sum, Term
from piecefit.model.inputs.frames import Frame, is_lazy, lazy_predictions
from piecefit.model.inputs.rows import CHUNK_ROWS, Rows, chunks, unclipped
from piecefit.model.inputs.vectors import Vector
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.regions import Region, contains, membership
from piecefit.model.schema import Schema
from piecefit.threads import Result, in_threads


@dataclass(frozen=True)
class Encoded:
    schema: Schema
    size: int
    inputs: Mapping[str, Floats]

    @classmethod
    def of(cls, model: Model, table: Any, others: Iterable[str] = ()) -> Encoded:
        """Read the inputs that the model needs, and those behind the columns in `others`."""
        schema = model.schema
        frame = Frame.for_schema(schema, table)
        names = dict.fromkeys(
            [*model.inputs, *(own for name in others for own in schema[name].inputs)]
        )
        return cls(schema, frame.n_rows, frame.encode(schema, names))

    def rows(self) -> Rows:
        return Rows.of(self.schema, self.size, self.inputs)

    def given(self, name: str) -> Floats:
        """Return a column as it came: NaN where it is missing, and -1 for an unseen level."""
        return unclipped(self.schema, self.inputs, name)

    def take(self, index: Ints) -> Encoded:
        return Encoded(self.schema, len(index), {n: v[index] for n, v in self.inputs.items()})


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
    """`shared` and `products` have the terms of every piece, and `own` the rest.

    `bounds` is lows, then highs.
    """

    shared: Coefficients
    products: Sequence[Term]
    own: Coefficients
    bounds: Floats | None

    @classmethod
    def of(
        cls, schema: Schema, pieces: Sequence[Piece], shared: Sequence[Term]
    ) -> Equations | None:
        """Return None for a piece's formula or product, which may overflow outside it."""
        if not all(isinstance(piece.function, Sum) for piece in pieces):
            return None
        products = [term for term in shared if len(term.factors) > 1]
        shared = [term for term in shared if len(term.factors) <= 1]
        terms = [*shared, *(term for piece in pieces for term in piece.function.terms)]
        if any(len(term.factors) > 1 for term in terms):
            return None
        tested = {f.column for term in terms for f in term.factors if isinstance(f, Indicator)}
        if len(pieces) * sum(len(schema[name].levels) for name in tested) > _MOST_CELLS:
            return None
        bounds = np.array([piece.bounds or (-np.inf, np.inf) for piece in pieces]).T.copy()
        return cls(
            Coefficients.of(schema, [shared]),
            products,
            Coefficients.of(schema, [piece.function.terms for piece in pieces]),
            bounds if np.isfinite(bounds).any() else None,
        )

    def common(self, rows: Rows) -> Floats:
        total = self.shared.values(rows)
        for term in self.products:
            total += term.values(rows)
        return total

    def values(self, rows: Rows, numbers: Ints | int, common: Floats) -> Floats:
        total = self.own.values(rows, numbers)
        total += common
        if self.bounds is not None:
            np.maximum(total, self.bounds[0].take(numbers), out=total)
            np.minimum(total, self.bounds[1].take(numbers), out=total)
        return total


def first_numbers(regions: Sequence[Region], rows: Rows) -> Ints:
    """Return the first region that contains each row, or else the number of regions."""
    numbers = np.zeros(len(rows), dtype=np.min_scalar_type(len(regions)))
    remaining = np.ones(len(rows), dtype=bool)
    for region in regions:
        remaining &= ~contains(region, rows)
        numbers += remaining.view(np.uint8)
    return numbers


def first_match(regions: Iterable[Region], rows: Rows) -> Iterator[Ints]:
    """Yield for each region the rows that it contains and no earlier region does."""
    listed = list(regions)
    numbers = first_numbers(listed, rows)
    return (np.flatnonzero(numbers == number) for number in range(len(listed)))


def shares(model: Model, rows: Rows) -> Iterator[tuple[int, Ints, Floats | float]]:
    """Yield each piece's number, the rows that it acts on, and its weight in each of them."""
    if model.combiner == "sum":
        for number, piece in enumerate(model.pieces):
            degree = membership(piece.region, rows)
            index = np.flatnonzero(degree)
            yield number, index, degree[index]
    elif model.tree:
        for number, index in model.tree.route(rows, np.arange(len(rows))):
            yield number, index, 1.0
    else:
        regions = (piece.region for piece in model.pieces)
        for number, index in enumerate(first_match(regions, rows)):
            yield number, index, 1.0


def predict(model: Model, X: Any) -> Floats:
    if is_lazy(X):
        return lazy_predictions(model.predict, X)
    return np.concatenate(by_chunks(model, X, predict_rows))


def apply(model: Model, X: Any) -> Ints | Bools:
    applied: list[Any] = by_chunks(model, X, apply_rows)
    return np.concatenate(applied)


def predict_rows(model: Model, rows: Rows) -> Floats:
    return model.scale.inverse(predict_raw(model, rows))


def predict_raw(model: Model, rows: Rows) -> Floats:
    """Predict on the model's scale."""
    total = combined(model, rows)
    total = np.clip(total, *model.bounds) if model.bounds else total
    for values in offsets(model, rows).values():
        total += values
    return total


def offsets(model: Model, rows: Rows) -> dict[str, Floats]:
    """Return what the exposure and the offset add to a raw prediction, by their role."""
    found = {}
    if model.exposure is not None:
        with np.errstate(divide="ignore", invalid="ignore"):
            found["exposure"] = np.log(rows.filled(model.exposure))
    if model.offset is not None:
        found["offset"] = rows.filled(model.offset)
    return found


def exposure_of(model: Model, rows: Rows) -> Vector:
    name = model.exposure
    return Vector("", np.ones(len(rows))) if name is None else Vector(name, rows.filled(name))


def combined(model: Model, rows: Rows) -> Floats:
    """Return the total before the model's own bounds, and on the scale that was fitted."""
    total = np.zeros(len(rows))
    equations: Equations | None = model._equations
    if equations and model.combiner == "first":
        numbers = _matches(model, rows) if model.own_pieces[1:] else 0
        return equations.values(rows, numbers, equations.common(rows))
    if equations and model.tree:
        common = equations.common(rows)
        for number, degree in model.tree.blend(rows):
            total += degree * equations.values(rows, number, common)
    elif not any(piece.function.columns for piece in model.pieces) and model.combiner == "sum":
        for piece in model.pieces:
            total += membership(piece.region, rows) * piece.values(rows.take(slice(1)))
    else:
        for number, index, weight in shares(model, rows):
            own = rows.take(index) if len(index) < len(rows) else rows
            total[index] += weight * model.pieces[number].values(own)
    return total


def _matches(model: Model, rows: Rows) -> Ints:
    if model.tree:
        return model.tree.numbers(rows).astype(np.intp)
    return first_numbers([piece.region for piece in model.own_pieces], rows).astype(np.intp)


def apply_rows(model: Model, rows: Rows) -> Ints | Bools:
    if model.combiner == "first":
        return _matches(model, rows)
    weights = np.zeros((len(model.pieces), len(rows)))
    for number, piece in enumerate(model.pieces):
        weights[number] = membership(piece.region, rows)
    return weights.argmax(axis=0) if model.is_smooth else weights.T > 0


def by_chunks(model: Model, table: Any, work: Callable[[Model, Rows], Result]) -> list[Result]:
    """Work on a user's table in chunks of rows, side by side. An empty table is one chunk."""
    frame = Frame.for_schema(model.schema, table)
    read = frame.reader(model.schema, model.inputs)

    def of_chunk(chunk: slice) -> Result:
        return work(model, Rows.of(model.schema, chunk.stop - chunk.start, read(chunk)))

    # Every split of a large tree costs a few calls in each chunk, however few rows reach it.
    size = min(max(2 * CHUNK_ROWS, 256 * len(model.own_pieces)), 8 * CHUNK_ROWS)
    return in_threads(of_chunk, [*chunks(frame.n_rows, size)] or [slice(0, 0)], frame.n_rows)
