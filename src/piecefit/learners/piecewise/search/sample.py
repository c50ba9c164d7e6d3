"""Some training rows, in the forms that a search needs."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting import weighted
from piecefit.fitting.caching import unlocked_property
from piecefit.fitting.search.basis import Design, is_indicator, linear_features
from piecefit.fitting.search.binning import Bins, quantile_openers, spaced
from piecefit.fitting.search.ties import best_few
from piecefit.fitting.training import TrainingSet, by_content
from piecefit.learners.piecewise.columns import Permissions
from piecefit.model.conditions import ColumnTest
from piecefit.model.inputs.rows import chunks

MAX_COLUMNS, MAX_SLANT_TERMS = 2000, 48
LEAST_BINS, _LEAST_TAIL_ROWS = 32, 10
# A number with so many evenly spaced values is taken for a weekday, a month, an hour or a day.
_CYCLES = (7, 12, 24, 31)
# The correlation from which two numbers' effects would be large, and nearly cancel.
_ECHO = 0.98
_MOST_KEPT_TESTS = 256


@dataclass(frozen=True)
class Sample:
    """`columns` are all that may be used, and `slants` the numbers that a gate may weigh.

    `echoes` are the numbers that nearly repeat one which says more of the target.
    """

    training: TrainingSet
    permissions: Permissions
    columns: list[str]
    slants: Design
    echoes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, training: TrainingSet, permissions: Permissions) -> Sample:
        used = permissions.splits | permissions.terms
        names = [column.name for column in training.schema.columns if column.name in used]
        # Ties go to the first, which must not depend on the order of the table's columns.
        order = by_content([training.rows[name] for name in names], training.y, training.counts)
        names = [names[position] for position in order]
        splits = [n for n in _numbers(training, names) if n in permissions.splits]
        splits = [
            n
            for n in _screened(training, splits, MAX_SLANT_TERMS)
            if not _is_code(training.rows[n])
        ]
        lines = (own for own in linear_features(training, splits) if not is_indicator(own))
        names = names or [training.schema.columns[0].name]
        echoes = _echoes(training, [n for n in _numbers(training, names) if n in permissions.terms])
        return cls(training, permissions, names, Design.of(training, lines), echoes)

    def on(self, training: TrainingSet) -> Sample:
        """Return other rows on the same scales, so that a draft fitted here applies to them."""
        return replace(self, training=training)

    def __len__(self) -> int:
        return len(self.training)

    @unlocked_property
    def weights(self) -> Floats:
        return self.training.weights / self.training.unit

    @unlocked_property
    def counts(self) -> Floats:
        """What each row adds to a piece's coverage, whatever its weight. They average one."""
        return self.training.counts / self.training.counts.mean()

    @unlocked_property
    def slant_matrix(self) -> Floats:
        """By term and row, beginning with ones."""
        return self.slants.matrix(self.training.rows).T

    @unlocked_property
    def slant_places(self) -> dict[str, int]:
        return {feature[0].column: place for place, feature in enumerate(self.slants.features, 1)}

    @unlocked_property
    def names(self) -> list[str]:
        """The columns to search. Each fold screens them for itself, or its error would flatter."""
        numbers = _numbers(self.training, self.columns)
        dropped = set(numbers).difference(_screened(self.training, numbers, MAX_COLUMNS))
        return [name for name in self.columns if name not in dropped]

    @unlocked_property
    def passes(self) -> Callable[[ColumnTest], Bools]:
        rows = self.training.rows
        return lru_cache(_MOST_KEPT_TESTS)(lambda test: test.holds(rows))

    @unlocked_property
    def last_degrees(self) -> dict[Hashable, Any]:
        return {}

    @unlocked_property
    def numbers(self) -> Floats:
        """Filled values by column and row. Memory is touched only where `place_of` is asked."""
        return np.empty((len(self.columns), len(self)))

    @unlocked_property
    def _places(self) -> dict[str, int]:
        return {}

    def place_of(self, name: str) -> int:
        """Return a column's place in `numbers`."""
        if (place := self._places.get(name)) is None:
            place = self._places[name] = len(self._places)
            self.numbers[place] = self.training.rows.filled(name)
        return place

    @unlocked_property
    def ranked(self) -> Callable[[str], tuple[Floats, Ints]]:
        """It gives a number's distinct values, and each row's place among them."""
        rows = self.training.rows
        return cache(lambda name: np.unique(rows.filled(name), return_inverse=True))

    @unlocked_property
    def bins(self) -> Bins:
        return Bins.of(self.training, _cut, self.names)


def _numbers(training: TrainingSet, names: list[str]) -> list[str]:
    return [name for name in names if training.schema[name].kind != "category"]


def _screened(training: TrainingSet, names: list[str], most: int) -> list[str]:
    """Keep the numbers that are most correlated with the target."""
    if len(names) <= most:
        return names
    few, sizes = training.take(spaced(np.arange(len(training)))), []
    target = few.weights * (few.y - weighted.mean(few.y, few.weights))
    for chunk in chunks(len(names), 256):
        values = np.array([few.rows.filled(name) for name in names[chunk]])
        values -= values.mean(axis=1, keepdims=True)
        sizes.append(np.abs(values @ target) / (np.linalg.norm(values, axis=1) + 1e-300))
    return [names[place] for place in best_few(np.concatenate(sizes), most)]


def _echoes(training: TrainingSet, names: list[str]) -> frozenset[str]:
    few, names = training.take(spaced(np.arange(len(training)))), _screened(training, names, 256)
    values = np.array([few.y, *map(few.rows.filled, names)])
    values = values.clip(*np.quantile(values, (0.01, 0.99), axis=1, keepdims=True))
    values -= values.mean(axis=1, keepdims=True)
    values /= np.abs(values).max(axis=1, keepdims=True) + 1e-300
    values /= np.linalg.norm(values, axis=1, keepdims=True) + 1e-300
    sizes = np.abs(values @ values.T).round(9)
    kept: list[int] = []
    for place in np.argsort(-sizes[0, 1:], kind="stable") + 1:
        kept += [place] * bool(sizes[place, kept].max(initial=0) < _ECHO)
    return frozenset(name for place, name in enumerate(names, 1) if place not in kept)


def _is_code(values: Floats) -> bool:
    if len(np.unique(values[:200])) > max(_CYCLES) + 1:
        return False
    gaps = np.diff(np.unique(values[~np.isnan(values)]))
    return len(gaps) + 1 in _CYCLES and np.ptp(gaps) < 1e-3 * gaps.min()


def _cut(values: Floats, _: Ints) -> Floats:
    """Quantiles, and finer ones in the tails, where a small region may hide."""
    n_bins = max(int(len(values) ** 0.5), LEAST_BINS)
    ordered = np.sort(values)
    openers = quantile_openers(ordered, n_bins)
    depths = len(values) // (n_bins * 2 ** np.arange(1, 5))
    depths = depths[depths >= _LEAST_TAIL_ROWS]
    return np.union1d(openers, ordered[np.append(depths, -depths)])
