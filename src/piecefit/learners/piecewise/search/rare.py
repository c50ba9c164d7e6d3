"""Regions too rare for a sample to show.

One pass over all rows gathers those that a draft misses by most. Where they crowd into a box, the
box is offered as a term, to a last round on a sample that holds every one of them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.families import Family
from piecefit.fitting.passes.map_reduce import over_rows
from piecefit.fitting.search.binning import spaced
from piecefit.fitting.search.splits import between
from piecefit.fitting.search.ties import first_best
from piecefit.fitting.training import TrainingSet
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.factors import among
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.working import Working
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Factor, Indicator
from piecefit.model.inputs.rows import Rows
from piecefit.model.model import Model
from piecefit.model.prediction import predict_raw

# In noise deviations: the least miss that is gathered, and the least mean of a box.
_LEAST_MISS, _LEAST_HEIGHT = 3.5, 2.0
_MOST_MISSES = 4000
# Boxes are sought among enough other rows for the smallest box to hold this many.
_OTHERS_IN_BOX = 2.5
# A term that acts on less than this share of a sample may be a poor likeness of a region.
_RARE = 0.01
_MOST_BOXES, _MOST_COLUMNS, _MOST_MOVES = 6, 4, 12
# Each column of a box must multiply its gain by this.
_COLUMN_PRICE = 1.1


def with_rare_regions(
    fit: Working, training: TrainingSet, least_rows: float, as_model: Callable[[Draft], Model]
) -> tuple[Sample, Draft] | None:
    """Return a sample that shows them, and the draft with their boxes. None if there are none."""
    sample, draft = fit.sample, _without_rare_terms(fit.draft, fit.sample)
    noise = fit.noise * sample.training.unit / float(sample.training.counts.mean())
    yardstick = _Yardstick(as_model(draft), draft.family, noise)
    if not (found := _rare_regions(yardstick, sample, training, least_rows / len(training))):
        return None
    return found[0], replace(fit.draft, terms=dict.fromkeys(found[1], 0.0) | dict(fit.draft.terms))


def _without_rare_terms(draft: Draft, sample: Sample) -> Draft:
    few = sample.on(sample.training.take(spaced(np.arange(len(sample)))))
    shares = np.count_nonzero(draft.products(draft.terms, few).matrix(), axis=1) / len(few)
    rare = {own for own, share in zip(draft.terms, shares, strict=True) if share < _RARE}
    return draft.mapped(lambda own: None if own.factors and own in rare else own)


@dataclass(frozen=True)
class _Yardstick:
    """`noise` is the variance of a row whose weight is 1."""

    model: Model
    family: Family
    noise: float

    def misses(self, rows: TrainingSet) -> Floats:
        """Return the residuals, in noise deviations."""
        with np.errstate(all="ignore"):
            residuals, weights = self.family.working(rows.y, predict_raw(self.model, rows.rows))
            own = residuals * np.sqrt(weights * rows.weights / rows.counts / self.noise)
        return np.nan_to_num(own).clip(-1e3, 1e3)


@dataclass(frozen=True)
class _Gathered:
    """Every row that is missed by more than `least`: its miss, target, weight, count and inputs."""

    cells: Floats
    least: float = _LEAST_MISS

    @classmethod
    def of(cls, yardstick: _Yardstick, chunk: TrainingSet) -> _Gathered:
        misses = yardstick.misses(chunk)
        own = chunk.take(index := np.flatnonzero(np.abs(misses) > _LEAST_MISS))
        return cls(np.vstack([misses[index], _cells(own)]))

    def __add__(self, other: _Gathered) -> _Gathered:
        cells, least = np.hstack([self.cells, other.cells]), max(self.least, other.least)
        if len(sizes := np.abs(cells[0])) > _MOST_MISSES:
            least = max(least, np.sort(sizes)[-_MOST_MISSES - 1])
        return _Gathered(cells[:, sizes > least], least)


def _cells(rows: TrainingSet) -> Floats:
    inputs = (rows.rows[column.name] for column in rows.schema.columns)
    return np.array([rows.y, rows.weights, rows.counts, *inputs])


def _rare_regions(
    yardstick: _Yardstick, sample: Sample, training: TrainingSet, least_share: float
) -> tuple[Sample, list[Feature]] | None:
    """Return a sample that shows them, and the boxes that hold at least a share of all rows."""
    gathered = over_rows(training, partial(_Gathered.of, yardstick), _Gathered.__add__)
    misses, least = gathered.cells[0], least_share * training.counts.sum()
    if np.bincount(misses > 0, gathered.cells[3], minlength=1).max() < least * 0.75:
        return None
    is_other = np.abs(yardstick.misses(sample.training)) <= gathered.least
    others = sample.training.take(np.flatnonzero(is_other))
    few = others.take(spaced(np.arange(len(others)), int(_OTHERS_IN_BOX / least_share) + 1))
    rows = _joined(gathered.cells[1:], few, training)
    permissions = sample.permissions
    names = [name for name in sample.names if name in permissions.steps & permissions.splits]
    boxes = list(_Boxes(rows, np.pad(misses, (0, len(few))), names).found(least))
    if not boxes:
        return None
    rows = _joined(gathered.cells[1:], others, training)
    return sample.on(rows.take(np.argsort(rows.y, kind="stable"))), boxes


def _joined(cells: Floats, others: TrainingSet, training: TrainingSet) -> TrainingSet:
    """The gathered rows stand for themselves, and the others for all the rest."""
    rest = _cells(others)
    rest[1:3] *= (training.counts.sum() - cells[2].sum()) / others.counts.sum()
    y, weights, counts, *inputs = np.hstack([cells, rest])
    columns = dict(zip((c.name for c in training.schema.columns), inputs, strict=True))
    rows = Rows(training.schema, len(y), columns.__getitem__)
    return TrainingSet(training.schema, rows, y, weights, counts)


class _Side(NamedTuple):
    """What a box asks of one column."""

    factors: tuple[Factor, ...]
    passes: Bools


class _Boxes:
    """A box gains what its mean explains of the misses. Rows that were not gathered miss by 0."""

    def __init__(self, rows: TrainingSet, misses: Floats, names: list[str]) -> None:
        self.rows, self.counts, self.misses = rows.rows, rows.counts, misses
        # A box could dodge the sampled rows, so it is taken to hold one more of them.
        self.doubt = float(rows.counts[-1])
        self.values: dict[str, Floats] = {}
        self.ranks: dict[str, Ints] = {}
        for name in names:
            is_category = rows.schema[name].kind == "category"
            cells = self.rows.codes(name) if is_category else self.rows.filled(name)
            values, self.ranks[name] = np.unique(cells, return_inverse=True)
            self.values[name] = values.astype(float)

    def found(self, least: float) -> Iterator[Feature]:
        for sign in (1, -1):
            sums = sign * self.misses * self.counts
            for _ in range(_MOST_BOXES // 2):
                sides = self._best(sums - self.counts * sums.sum() / self.counts.sum())
                inside = self._inside(sides)
                size = self.counts[inside].sum()
                if not sides or size < least or sums[inside].sum() < _LEAST_HEIGHT * size:
                    break
                names = [name for name in self.ranks if name in sides]
                yield Feature(None, tuple(f for name in names for f in sides[name].factors))
                sums[inside] = 0

    def _inside(self, sides: dict[str, _Side]) -> Bools:
        everywhere = np.ones(len(self.counts), dtype=bool)
        return np.logical_and.reduce([everywhere, *(side.passes for side in sides.values())])

    def _gain(self, sums: Floats, sides: dict[str, _Side]) -> float:
        inside = self._inside(sides)
        gain = max(float(sums @ inside), 0) ** 2 / (self.counts @ inside + self.doubt)
        return float(gain / _COLUMN_PRICE ** len(sides))

    def _best(self, sums: Floats) -> dict[str, _Side]:
        """Add, change or drop one column at a time."""
        sides: dict[str, _Side] = {}
        for _ in range(_MOST_MOVES):
            options = [sides]
            for name in self.ranks if len(sides) < _MOST_COLUMNS else list(sides):
                rest = {other: side for other, side in sides.items() if other != name}
                options += [rest] * (name in sides)
                if side := self._side(name, sums, np.flatnonzero(self._inside(rest))):
                    options.append({**rest, name: side})
            if not (best := first_best([self._gain(sums, own) for own in options])):
                break
            sides = options[best]
        return sides

    def _side(self, name: str, sums: Floats, index: Ints) -> _Side | None:
        """Return the interval, or the levels, that gain most among some rows."""
        ranks, column = self.ranks[name][index], self.rows.schema[name]
        counts = np.bincount(ranks, self.counts[index]).astype(float)
        present = np.flatnonzero(counts)
        totals, counts = np.bincount(ranks, sums[index])[present].astype(float), counts[present]
        if column.kind == "category":
            counts += self.doubt
            order = np.argsort(-totals / counts, kind="stable")
            start, end = _densest(totals[order], counts[order], self.doubt)
            codes = self.values[name][present[order[start:end]]].astype(np.intp)
            factors = [among(column, (codes + 1) % (len(column.levels) + 1))] if end else []
        else:
            start, end = _densest(totals, counts, self.doubt)
            factors = list(self._edges(name, present[start:end], totals, start)) if end else []
        if not factors:
            return None
        passes = np.logical_and.reduce([factor.test.holds(self.rows) for factor in factors])
        return _Side(tuple(factors), passes)

    def _edges(self, name: str, ranks: Ints, totals: Floats, start: int) -> Iterator[Indicator]:
        """Edges hug the gathered rows, since the next sampled row may be far beyond them."""
        values, (first, last) = self.values[name], ranks[[0, -1]]
        slack = (values[last] - values[first]) / len(ranks) or np.inf
        if start > 0:
            low = between(max(values[first - 1], values[first] - 2 * slack), values[first])
            yield Indicator(Threshold(name, op=">=", value=low))
        if start + len(ranks) < len(totals):
            high = between(values[last], min(values[last + 1], values[last] + 2 * slack))
            yield Indicator(Threshold(name, op="<", value=high))


def _densest(sums: Floats, counts: Floats, doubt: float) -> tuple[int, int]:
    """Return a run whose sum, squared and over its count, is a local maximum.

    The tangent of that gain is linear in the cells, so running totals give its best run.
    """
    reached, totals = (np.append(0, np.cumsum(own)) for own in (counts, sums))
    run, mean = (0, 0), max(totals[-1] / (reached[-1] + doubt), 0)
    for _ in range(_MOST_MOVES):
        net = totals - mean / 2 * reached
        end = int(np.argmax(net - np.minimum.accumulate(net)))
        if not end or (start := int(np.argmin(net[:end])), end) == run:
            break
        run = start, end
        mean = (totals[end] - totals[start]) / (reached[end] - reached[start] + doubt)
    return run
