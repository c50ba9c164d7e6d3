"""Measuring what a model keeps of its training rows: their shares, and its standard errors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting import weighted
from piecefit.fitting.constraints import constraints_of, joins_of
from piecefit.fitting.families import Family
from piecefit.fitting.objective import Objective
from piecefit.fitting.solvers.inequalities import solutions
from piecefit.fitting.structure import Structure
from piecefit.fitting.training import TrainingSet
from piecefit.model.inputs.rows import Rows, chunk_rows, chunks
from piecefit.model.model import Model
from piecefit.model.prediction import combined, shares
from piecefit.model.regions import contains
from piecefit.model.statistics import BULK, Errors, Shares, Statistics
from piecefit.model.usage import owners_of, terms_of
from piecefit.model.wording.effects import region_of
from piecefit.model.wording.listing import total_rows
from piecefit.threads import as_ready

# More rows are measured by a sample of so many.
_SHARE_ROWS, _ERROR_ROWS = 20_000, 50_000
_DECILES = np.arange(1, 10) / 10
_MOST_LEVELS, _LEAST_SHARE = 24, 0.005
# A term's own residuals are pooled with so many rows' worth of the whole model's.
_POOLED_ROWS = 10


def as_read_by(model: Model, training: TrainingSet) -> TrainingSet:
    """Return rows in a model's own schema, which may order levels and derive columns anew."""
    inputs = {}
    for name in model.inputs:
        inputs[name], own = training.rows[name], model.schema[name]
        if own.levels != (levels := training.schema[name].levels):
            codes = np.array([*(own.codes.get(level, np.nan) for level in levels), np.nan])
            inputs[name] = codes[training.rows.codes(name)]
    schema, read = model.schema, Rows.of(model.schema, len(training), inputs)

    def fetch(name: str) -> Floats:
        """A number that is read in the same way needs no second copy."""
        is_same = name in inputs and schema[name] == training.schema[name]
        is_same = is_same and schema.limits(name) == training.schema.limits(name)
        return inputs[name] if is_same else read[name]

    return replace(training, rows=Rows(schema, len(training), fetch))


def described(models: Iterable[Model], training: TrainingSet, huber: bool) -> list[Model]:
    """Give statistics, without errors, to models of one objective whose columns the rows have."""
    models, sample = list(models), training.sample(_SHARE_ROWS, 0)
    loss, reduced = models[0].schema.target.loss, Objective.of_model(models[0]).reduced(training)
    if loss.name == "quantile":
        constant = weighted.quantile(reduced.y, reduced.weights, loss.quantile)
    else:
        constant = weighted.mean(
            training.schema.target.transform.inverse(reduced.y), reduced.weights
        )
    known: dict[str, Shares] = {}

    def of_model(model: Model) -> Model:
        names = dict.fromkeys([*model.inputs, *model.columns])
        names = {name: None for name in names if model.schema[name].part != "log"}
        known.update((n, _shares(sample.rows, n, sample.counts)) for n in names if n not in known)
        n_rows = float(round(total_rows(model) or training.counts.sum()))
        found = Statistics(n_rows, constant, tuple(known[name] for name in names), huber)
        return replace(model, statistics=found)

    return list(map(of_model, models))


def _shares(rows: Rows, name: str, counts: Floats) -> Shares:
    column, is_present = rows.schema[name], ~rows.missing(name)
    cuts, levels, bulk = list[float](), list[str](), None
    if column.kind == "category":
        sizes = np.bincount(rows.codes(name), counts, len(column.levels) + 1)[:-1] / counts.sum()
        commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
        levels = [column.levels[code] for code in commonest if sizes[code] >= _LEAST_SHARE]
    elif is_present.any():
        values, places = np.unique(rows[name][is_present], return_inverse=True)
        reached = np.cumsum(np.bincount(places, counts[is_present]))
        # A cut above a common value keeps it from sharing a bin with the rare ones after it.
        after = np.unique(np.searchsorted(reached, (_DECILES - 1e-9) * reached[-1]) + 1)
        after = np.unique(after.clip(max=len(values) - 1))
        cuts = values[after[after > 0]].tolist()
        bulk = tuple(values[np.searchsorted(reached, np.multiply(BULK, reached[-1]))].tolist())
    is_whole = bool(cuts) and not (rows[name] > np.floor(rows[name])).any()
    size = len(cuts) + len(levels) + 2
    found = Shares(name, (0.0,) * size, tuple(cuts), tuple(levels), is_whole, bulk)
    totals = np.bincount(found.bins(rows), counts, size) / counts.sum()
    return replace(found, shares=tuple(totals.round(5).tolist()))


def with_errors(model: Model, training: TrainingSet, family: Family) -> Model:
    """Add the errors that an unpenalised fit of a described model's terms would have.

    Under a deviance they follow the family's variance, as a GLM's do. Otherwise
    they are a sandwich of the residuals, which leans on that variance for a term with few rows.
    """
    assert model.statistics
    given, size = training.sample(_ERROR_ROWS, 0), len(terms_of(model))
    times = model.statistics.n_rows / given.counts.sum() if not training.is_all_in(given) else 1
    acting = _acting_rows(model, given)
    structure = Structure.of(replace(model, exposure=None, offset=None), given.rows)
    change = structure.to_coefficients()
    equal = constraints_of(model, joins_of(model)).equal
    free = solutions(np.column_stack([equal[:, :-1] @ change, equal[:, -1]]))[1]
    with np.errstate(all="ignore"):
        sandwich, modelled = (
            change @ free @ root for root in _roots(model, structure, given, family, free)
        )
        loss = model.schema.target.loss
        # Few rows lie beyond an extreme quantile.
        telling = acting * (loss.quantile * (1 - loss.quantile) if loss.name == "quantile" else 1)
        trust = (telling / (telling + _POOLED_ROWS))[:, None] * (not loss.is_deviance)
        root = np.hstack([np.sqrt(trust) * sandwich, np.sqrt(1 - trust) * modelled])
        if loss.name == "quantile":
            is_constant = np.array([[not term.factors] for term in terms_of(model)])
            root = np.hstack([root, is_constant * _level_error(model, given, family)])
        largest = np.abs(root).max(axis=1, initial=0, keepdims=True)
        is_free = np.array([not term.fixed for term in terms_of(model)]) & (acting > 0)
        lengths = np.linalg.norm(root / largest, axis=1, keepdims=True) * largest
        root = np.nan_to_num(root / lengths) * is_free[:, None]
        std_errors = np.nan_to_num(lengths[:, 0] / np.sqrt(times), posinf=0) * is_free
    triangle = np.asarray(np.linalg.qr(np.pad(root, ((0, 0), (0, size))).T, mode="r")).T
    triangle *= np.where(triangle.diagonal() < 0, -1, 1)
    errors = Errors(
        tuple(term.coefficient for term in terms_of(model)),
        tuple((acting * times).round().tolist()),
        tuple(float(f"{value:.5g}") for value in std_errors),
        tuple(tuple(row[: n + 1]) for n, row in enumerate((triangle.round(5) + 0).tolist())),
    )
    return replace(model, statistics=replace(model.statistics, errors=errors))


def _level_error(model: Model, given: TrainingSet, family: Family) -> float:
    """A quantile's level is set without the smoothing, and so varies by this much more."""
    training, share = Objective.of_model(model).reduced(given), model.schema.target.loss.quantile
    raw, weights = combined(model, training.rows), training.weights
    scores, curvatures, _ = family.adapted(training.y, raw, weights).derivatives(training.y, raw)
    excess = (share * (1 - share) - scores**2) @ (weights**2 / given.counts)
    return float(np.nan_to_num(np.sqrt(np.maximum(excess, 0)) / (weights @ curvatures), posinf=0))


def _acting_rows(model: Model, training: TrainingSet) -> Floats:
    counts: dict[int | None, Floats] = {None: training.counts}
    counts |= {number: np.zeros(len(training)) for number in range(len(model.own_pieces))}
    for number, index, degree in shares(model, training.rows):
        counts[number][index] = training.counts[index] * degree
    pairs = zip(terms_of(model), owners_of(model), strict=True)
    return np.array(
        [counts[own] @ contains(region_of(t, model.schema), training.rows) for t, own in pairs]
    )


def _roots(
    model: Model, structure: Structure, given: TrainingSet, family: Family, free: Floats
) -> tuple[Floats, Floats]:
    """Return square roots of the two covariances, along the `free` directions."""
    training, size = Objective.of_model(model).reduced(given), len(free)
    weights, raw = training.weights / training.unit, combined(model, training.rows)
    family = family.adapted(training.y, raw, weights)
    scores, curvatures, shapes = weights * np.array(family.derivatives(training.y, raw))
    unit = np.abs(scores).max() or 1  # Divided out, so that no square overflows.
    # An exposure is evidence, and a user's weight is not.
    expected = shapes * given.weights / given.counts / training.unit
    squares, n_rows = (scores / unit) ** 2 / given.counts, given.counts.sum()
    squares *= n_rows / (n_rows - free.shape[1]) if n_rows > free.shape[1] else np.nan
    is_known = model.schema.target.loss.name == "binomial"
    expected *= unit**-2 if is_known else squares.sum() / expected.sum()
    shapes *= curvatures.sum() / shapes.sum()
    parts = np.array([0.9 * curvatures + 0.1 * shapes, squares, shapes, expected])
    if not np.isfinite(parts).all():
        return np.zeros((free.shape[1], 0)), np.zeros((free.shape[1], 0))

    # Under most losses all but the squares are multiples of one another, and share one matrix.
    totals = parts.sum(axis=1, keepdims=True) + 1e-300
    parts /= totals
    likes = [0 if np.allclose(own, parts[0], 1e-9, 0) else n for n, own in enumerate(parts)]
    distinct, places_among = np.unique(likes, return_inverse=True)
    parts = parts[distinct]

    def of_chunk(chunk: slice) -> Floats:
        grams = np.zeros((len(parts), size, size))
        for index, places, matrix, _ in structure.blocks(training.rows.take(chunk)):
            for gram, own in zip(grams, np.sqrt(parts[:, chunk][:, index]), strict=True):
                gram[np.ix_(places, places)] += (scaled := matrix * own).dot(scaled.T)
        return grams

    sums = as_ready(of_chunk, chunks(len(training), chunk_rows(size)), 5 * len(training))
    grams = (free.T @ reduce(np.add, sums) @ free)[places_among] * totals[:, :, None]
    return _sandwich(*grams[:2]) * unit, _sandwich(*grams[2:]) * unit


def _sandwich(bread: Floats, meat: Floats) -> Floats:
    """Directions that the rows cannot tell apart get no variance."""
    scales = np.sqrt(np.where(bread.diagonal() > 0, bread.diagonal(), 1))
    bread, meat = (own / np.outer(scales, scales) for own in (bread, meat))
    values, vectors = np.linalg.eigh(meat)
    inverse = np.linalg.pinv(bread, 1e-11, hermitian=True)
    return np.asarray(inverse @ (vectors * np.sqrt(values.clip(0))) / scales[:, None])
