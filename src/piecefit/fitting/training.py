"""A user's training data, checked and put in one order."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.errors import DataError
from piecefit.fitting import weighted
from piecefit.fitting.columns import calendar_columns, read_column, still_true, with_range
from piecefit.fitting.passes.partitions import Partitions
from piecefit.fitting.search.ties import steadied
from piecefit.model.inputs.copies import copies_notice, without_copies
from piecefit.model.inputs.frames import Frame
from piecefit.model.inputs.rows import Rows
from piecefit.model.inputs.vectors import check_target, counts_of, vector, weights_of
from piecefit.model.schema import Column, Extrapolation, Reading, Schema, Target
from piecefit.tables.readings import attached
from piecefit.tables.roles import RowCount
from piecefit.threads import in_threads

# A table of counts becomes at most this many rows, or twice its own. More would change little.
MOST_SPREAD_ROWS = 250_000


@dataclass(frozen=True)
class TrainingSet:
    """Rows in order of their target, so that a fit cannot depend on the order they came in.

    Each row is one row of evidence. `weights` say how much each matters, and only their ratios
    count. `counts` are the observations that each stands for: one, except in a vast table.

    If these rows are a sample that stands for a table too large to hold, that table is `whole`,
    its target spans `whole_range`, and its weights are on this scale once divided by `heaviest`.
    Any `view` has changed these rows, and so must change that table's.
    """

    schema: Schema
    rows: Rows
    y: Floats
    weights: Floats
    counts: Floats
    sigma: Floats | None = None
    whole: Partitions | None = None
    heaviest: float = 1.0
    notices: tuple[str, ...] = ()
    whole_range: tuple[float, float] | None = None
    view: Callable[[TrainingSet], TrainingSet] | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def y_range(self) -> tuple[float, float]:
        return self.whole_range or (float(self.y.min()), float(self.y.max()))

    def take(self, index: Ints) -> TrainingSet:
        sigma = None if self.sigma is None else self.sigma[index]
        own = self.y[index], self.weights[index], self.counts[index]
        return TrainingSet(self.schema, self.rows.take(index), *own, sigma)

    def is_all_in(self, sample: TrainingSet) -> bool:
        return len(sample) == len(self) and self.whole is None

    @property
    def unit(self) -> float:
        """The weight of an average row."""
        return float(self.weights.mean())

    def relative(self, coverage: float) -> float:
        """Return a number of observations, or below 1 a share of them, as a number of rows."""
        return coverage * len(self) if coverage < 1 else coverage / float(self.counts.mean())

    def coverage_in(self, sample: TrainingSet, coverage: float | None) -> float | None:
        """Ask a sample for its share of a coverage, and three standard errors to be safe."""
        if coverage is None or len(sample) == len(self):
            return coverage
        share = self.relative(coverage) / len(self)
        return min(share + 3 * math.sqrt(share / len(sample)), 0.99)

    def sample(self, limit: int, seed: int) -> TrainingSet:
        if len(self) <= limit:
            return self
        return self.take(np.sort(np.random.default_rng(seed).choice(len(self), limit, False)))


def training_set(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    frequency: Any = None,
    *,
    log_target: bool = False,
    extrapolation: Extrapolation = "clip",
    sigma: Any = None,
    categorical: Collection[str | int] = (),
    measured: Collection[str | int] = (),
    spread_counts: bool = True,
    repeats: Ints | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    drop_missing: bool = False,
) -> TrainingSet:
    """`sigma` holds measurement errors. A `measured` column's text is never taken for labels.

    Without `spread_counts`, observations that agree stay one row, for a fit that reads `counts`.
    If the rows were drawn from a larger table, `repeats` says how often each occurs there, with
    `frequency` as their total, and `bounds` are the ranges of its numbers and dates.
    With `drop_missing`, rows without a target are left out and not refused.
    """
    frame = Frame(X)
    _require_cells(frame)
    known: Any = ~np.isnan(vector(y, "y", frame.n_rows).values) if drop_missing else True
    weights = weights_of(sample_weight, frame.n_rows, known)
    counts = counts_of(frequency, frame.n_rows, known)
    notices = []
    if drop_missing:
        weights, counts = np.where(known, weights, 0), np.where(known, counts, 0)
        found = RowCount.of(known, (weights > 0) & (counts > 0))
        found.require_rows(str(getattr(y, "name", "y")))
        notices += [found.summary()] * (found.used < found.read)
    if not (kept := (weights > 0) & (counts > 0)).any():
        raise DataError("Every weight or frequency is zero, so there is nothing to fit.")
    heaviest = float(weights[kept].max())
    counts = counts * kept
    target_name, target = _target(y, kept, log_target)
    readings = defaultdict(Reading, attached(y) | attached(X))

    def decided(position: int) -> tuple[Column, Floats, str | None]:
        cells, names = frame.cells(position), {position, frame.names[position]}
        cells = replace(cells, categorical=cells.categorical or not names.isdisjoint(categorical))
        return read_column(cells, counts, readings[cells.name], names.isdisjoint(measured))

    read = in_threads(decided, range(len(frame.names)), frame.n_rows)
    notices += (notice for *_, notice in read if notice)
    errors = [] if sigma is None else [measurement_errors(sigma, kept)]
    positions = by_content([values for _, values, _ in read], target, counts[kept])
    order, starts = _sorted_rows(target, chain((read[n][1] for n in positions), errors))
    del positions  # It holds the columns.
    repeats = np.ones(len(kept), np.intp) if repeats is None else repeats
    repeats, counts, weights = (
        _totals(own[kept], order, starts)
        for own in (repeats, counts, weights * kept / heaviest * counts)
    )
    target = target[order := order[starts]]
    left = without_copies((values[order] for _, values, _ in read), target, repeats)
    if n_copies := int((repeats - left).sum()):
        notices.append(copies_notice(n_copies))
        counts, weights = counts * left / repeats, weights * left / repeats
    sizes = _spread(counts) if spread_counts else np.sign(left)
    if (sizes != 1).any():
        order, target = np.repeat(order, sizes), np.repeat(target, sizes)
        counts, weights = (np.repeat(own / sizes.clip(1), sizes) for own in (counts, weights))
    # One allocation leaves no holes between the columns, which the process could not give back.
    block = np.empty((len(read), len(order)))

    def in_order(position: int) -> Column:
        column, values, _ = read[position]
        # A column of a row-major array is gathered far more quickly from a copy.
        values = np.ascontiguousarray(values, float).take(order, out=block[position], mode="clip")
        read[position] = column, values, None
        column = with_range(column, values, weights)
        return replace(
            column, bounds=column.bounds and (bounds or {}).get(column.name, column.bounds)
        )

    columns = in_threads(in_order, range(len(read)), len(order))
    inputs = {column.name: values for column, values, _ in read}
    columns += [derived for column in columns for derived in calendar_columns(column, inputs)]
    reading = still_true(
        readings[target_name], Column(""), np.exp(target) if log_target else target
    )
    described = Target(target_name, log_target, weighted.spread(target, weights), reading)
    schema = Schema(tuple(columns), described, extrapolation, frame.named)
    rows = Rows.of(schema, len(order), inputs, is_clipped=True)
    sigmas = errors[0][order] if errors else None
    return TrainingSet(
        schema, rows, target, weights, counts, sigmas, heaviest=heaviest, notices=tuple(notices)
    )


def _totals(values: np.ndarray, order: Ints, starts: Ints) -> np.ndarray:
    """Add up each run of equal rows. Most tables have only ones, which need not be put in order."""
    if (values == 1).all():
        return np.diff(starts, append=len(order)).astype(values.dtype, copy=False)
    return np.add.reduceat(values[order], starts)


def _spread(counts: Floats) -> Ints:
    """Return over how many rows each count is spread, so that folds and samples can part it."""
    step = max(1.0, counts.sum() / max(MOST_SPREAD_ROWS, 2 * len(counts)))
    return np.ceil(counts / step).astype(np.intp)


def measurement_errors(sigma: Any, kept: Bools) -> Floats:
    """Read one error for each row, or one for all."""
    given = np.full(len(kept), sigma) if np.isscalar(sigma) else sigma
    name, errors = vector(given, "sigma", len(kept))
    if (invalid := kept & ~(errors > 0)).any():
        raise DataError(
            f"The measurement error {name!r} must be above zero, but is "
            f"{'missing' if np.isnan(errors[invalid][0]) else f'{errors[invalid][0]:g}'} "
            f"in row {invalid.argmax() + 1}."
        )
    return errors[kept]


def _require_cells(frame: Frame) -> None:
    shape = (frame.n_rows, len(frame.names))
    for size, noun in zip(shape, ("sample", "feature"), strict=True):
        if not size:
            raise DataError(
                f"There is nothing to fit: the data have 0 {noun}(s) (shape={shape}) while a "
                "minimum of 1 is required."
            )


def require_target(y: Any) -> None:
    if y is None:
        raise DataError("Fitting requires y to be passed, but the target y is None.")


def _target(y: Any, kept: Bools, log: bool) -> tuple[str, Floats]:
    require_target(y)
    name, values = target = vector(y, "y", len(kept))
    check_target(target, log, kept)
    return name, np.log(values[kept]) if log else values[kept]


def by_content(columns: Sequence[Floats], y: Floats, counts: Floats) -> Iterator[int]:
    """Yield the columns' positions in an order that neither their places nor their units decide."""
    weights = counts * (1 + (y - y.min()) / (np.ptp(y) or 1))

    def key(position: int) -> float:
        is_present = ~np.isnan(columns[position])
        values = columns[position][is_present].astype(float) / 2
        if not len(values) or not (span := np.ptp(values)):
            return 0
        return float(steadied((values - values.min()) / span @ weights[is_present] / weights.sum()))

    yield from sorted(range(len(columns)), key=key)


def _sorted_rows(y: Floats, columns: Iterable[Floats]) -> tuple[Ints, Ints]:
    """Return the rows' order, and where in it each run of equal rows begins."""
    order = np.argsort(y)
    is_first = np.append(True, np.diff(y.take(order)) != 0)
    for column in () if is_first.all() else columns:
        # Only rows that are tied so far need sorting again, and most tables soon have none.
        tied = np.flatnonzero(~(is_first & np.append(is_first[1:], True)))
        if not len(tied):
            break
        values = np.nan_to_num(column[order[tied]], nan=np.inf)
        within = np.lexsort((values, np.cumsum(is_first[tied])))
        order[tied], values = order[tied][within], values[within]
        is_first[tied[1:]] |= values[1:] != values[:-1]
    return order, np.flatnonzero(is_first)
