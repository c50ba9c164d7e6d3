"""Proposals to divide one leaf: the best plain split of its residuals, and then a slanted one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.search.binning import spaced
from piecefit.fitting.search.splits import Splits
from piecefit.fitting.search.ties import first_best, steadied
from piecefit.fitting.solvers.grams import products, ridge_errors
from piecefit.fitting.solvers.least_squares import stacked_fits
from piecefit.learners.piecewise.search.gates import (
    GATE_SIZE,
    TERM_PRICE,
    Gate,
    logistic,
    with_best_threshold,
)
from piecefit.learners.piecewise.search.products import Feature, Path
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.working import Working
from piecefit.learners.piecewise.settings import SHARP_BOUNDARY_TERMS, Settings
from piecefit.model.functions import Factor
from piecefit.model.schema import Column

# Plain splits are scored on this many terms, since the cost grows with its square.
_SCREENING_TERMS, _RIDGE = 8, 1.0
_TURNS, _NEWTON_STEPS, _TOLERANCE = 8, 3, 0.003
_FAR_BETTER = 0.7
MAX_LOCAL_TERMS, _DIVISION_ROWS = 16, 3000
# A row with less than this share in a leaf is left out when the leaf is divided.
_NEGLIGIBLE = 0.05
# The deviation of a new smooth gate's logits.
_FIRST_STEEPNESS = 3.5


@dataclass(frozen=True)
class Offer:
    """`gain` is the fall in squared error, less what chance would give."""

    gain: float
    gate: Gate


class Division(NamedTuple):
    """A gate to put in a leaf's place, and the terms that may then differ across it."""

    leaf: Path
    gate: Gate
    products: list[tuple[Factor, ...]]


class Divider:
    """Keeps each leaf's best plain split. An old one is renewed only when it comes to the top."""

    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.least = settings.least_rows(sample.training)
        self.gains: dict[Path, float] = {}

    def best(self, fit: Working, lines: list[Feature], price: float) -> Division | None:
        leaves = fit.draft.leaves
        if len(leaves) >= self.settings.max_pieces or not self.sample.permissions.splits:
            return None
        renewed: dict[Path, tuple[Leaf, Offer | None, list[tuple[Factor, ...]]]] = {}
        while leaves:
            leaf = leaves[first_best([self.gains.get(own, np.inf) for own in leaves])]
            if self.gains.get(leaf, np.inf) == -np.inf:
                return None
            if leaf in renewed:
                rows, offer, products = renewed[leaf]
                if offer is None:
                    return None
                gate = rows.turned(
                    offer, min(self.settings.max_boundary_terms, SHARP_BOUNDARY_TERMS), price
                ).gate
                if fit.draft.smooth and gate.slopes is not None:
                    logits = gate.slopes @ self.sample.slant_matrix[:, rows.index]
                    gate = Gate(slopes=gate.slopes * _FIRST_STEEPNESS / logits.std())
                return Division(leaf, gate, products)
            if fit.draft.degrees(self.sample).of(leaf).max() <= _NEGLIGIBLE:
                self.refuse(leaf)  # In a blend it may be spread thinly over all rows.
                continue
            rows, products = self._rows(fit, leaf, lines)
            renewed[leaf] = rows, (offer := rows.plain()), products
            self.gains[leaf] = offer.gain if offer else -np.inf
        return None

    def refuse(self, leaf: Path) -> None:
        self.gains[leaf] = -np.inf

    def _rows(
        self, fit: Working, leaf: Path, lines: list[Feature]
    ) -> tuple[Leaf, list[tuple[Factor, ...]]]:
        """Return a sample of a leaf, and the terms that are most likely to differ within it."""
        draft, sample = fit.draft, self.sample
        degrees = draft.degrees(sample).of(leaf)
        index = np.flatnonzero(degrees > _NEGLIGIBLE)
        scale, index = len(index) / max(len(chosen := spaced(index, _DIVISION_ROWS)), 1), chosen
        weights, counts = (own[index] * degrees[index] for own in (fit.weights, sample.counts))
        unit = weights.sum() / counts.sum()
        own = [f.factors for f in draft.terms if f.leaf == leaf and f.factors]
        shared = [
            f.factors for f in (*draft.terms, *lines) if f.leaf is None and len(f.factors) == 1
        ]
        schema = sample.training.schema
        products = [p for p in dict.fromkeys(own + shared) if schema[p[0].column].part != "season"]
        terms = draft.products([Feature(None, p) for p in products], sample).matrix()[:, index]
        terms -= (terms @ weights / weights.sum())[:, None]
        spreads = np.sqrt(terms**2 @ weights / weights.sum())
        varies = np.ptp(terms, axis=1) > 0
        terms /= np.where(varies, spreads, np.inf)[:, None]
        coefficients = [
            sum(draft.terms.get(Feature(at, p), 0.0) for at in (None, leaf)) for p in products
        ]
        strengths = (
            np.abs(coefficients) * spreads
            + np.abs(terms @ (weights * fit.residuals[index])) / weights.sum()
        ) * varies
        order = np.argsort(-steadied(strengths / (strengths.max(initial=0) or 1)), kind="stable")
        order = order[varies[order]][:MAX_LOCAL_TERMS]
        least = self.least / scale
        # A side that only just has enough of a sample may have too few of all the rows.
        least += 3 * np.sqrt(least) * (scale > 1)
        spread = np.sqrt(fit.noise / unit)
        matrix = np.column_stack([np.ones(len(index)), terms[order].T])
        rows = Leaf(
            sample,
            index,
            matrix,
            fit.residuals[index] / spread,
            fit.raw[index] / spread,
            weights / unit,
            counts,
            scale * fit.noise,
            least,
            draft.smooth,
        )
        return rows, list(dict.fromkeys([(), *own, *(products[n] for n in order)]))


@dataclass(frozen=True)
class Leaf:
    """A sample of a leaf's rows, on which a unit of squared error is worth `scale` of deviance.

    `terms` begins with ones and goes on with the local terms, the strongest first. `counts`
    are the `weights` that the rows would have if the user had given none.
    """

    sample: Sample
    index: Ints
    terms: Floats
    residuals: Floats
    fitted: Floats
    weights: Floats
    counts: Floats
    scale: float
    least: float
    smooth: bool

    @property
    def variance(self) -> float:
        return float(self.weights @ self.residuals**2 / self.counts.sum())

    def plain(self) -> Offer | None:
        """Return the best split on one column, by a ridge fit to each side."""
        if self.counts.sum() < 2 * self.least:
            return None
        statistics = products(self.residuals, self.terms[:, 1 : 1 + _SCREENING_TERMS], self.weights)
        bins = replace(self.sample.bins, codes=self.sample.bins.codes[self.index])
        splits = Splits.of(bins, np.arange(len(self.index)), statistics, self.counts)
        total, sums = splits.total, splits.sums
        may_split = np.array([self._may_split(column) for column in bins.columns])
        allowed = np.flatnonzero(
            (splits.coverages.min(axis=0) >= self.least) & may_split[splits.columns]
        )
        sums = sums[allowed]
        errors, volumes = ridge_errors(np.concatenate([total[None], sums, total - sums]), _RIDGE)
        costs = errors + self.variance * volumes
        gains = costs[0] - costs[1:].reshape(2, -1).sum(axis=0)
        gains -= self.variance * splits.freedom[allowed]
        if not len(gains):
            return None
        best = first_best(gains)
        gate = Gate.of(splits.condition(allowed[best]), self.sample, self.smooth)
        return Offer(float(gains[best]) * self.scale, gate)

    def turned(self, plain: Offer, most_terms: int, price: float) -> Offer:
        """Return the best of a plain split and the slanted ones that grow from it and from strays.

        A slanted gate must gain more than its further terms would by chance.
        """
        if not len(self.sample.slants.features) or most_terms < 2:
            return plain
        first, savings = self._planes(plain.gate.passes(self.sample)[self.index])
        starts = [] if plain.gate.slopes is None else [(plain.gate.slopes, savings)]
        if (fits := self._fitting_rows()) is not None:
            starts.append((np.zeros(len(self._inputs)), np.where(fits, 1.0, -1.0)))

        def offers(start: tuple[Floats, Floats]) -> Iterator[tuple[Offer, float]]:
            for gate, error in self._rounds(*start, most_terms):
                charge = (gate.n_terms - 1) * (
                    TERM_PRICE * error / self.counts.sum() + GATE_SIZE * price / self.scale
                )
                yield Offer(plain.gain + (first - error - charge) * self.scale, gate), error

        best, least = plain, first
        for offer, error in chain.from_iterable(map(offers, starts)):
            if offer.gain > best.gain + 1e-6 * first * self.scale:
                best, least = offer, error
        if self.smooth:
            return best
        # A slanted jump may leave no plain split a gain, but it parts high targets from low. This
        # start also finds much that only fits by chance, so it must win by far.
        y = self.fitted + self.residuals
        sides = np.where(y > self.weights @ y / self.weights.sum() + 1e-9, 1.0, -1.0)
        for offer, error in offers((np.zeros(len(self._inputs)), sides)):
            if error < _FAR_BETTER * least and offer.gain > best.gain + 1e-6 * first * self.scale:
                best = offer
            elif error > least:
                break
        return best

    def _may_split(self, column: Column) -> bool:
        """In a blend, a plain threshold on a number that no gate may weigh would be a jump."""
        if self.smooth and column.kind != "category":
            return column.name in self.sample.slant_places
        return column.name in self.sample.permissions.splits

    @cached_property
    def _inputs(self) -> Floats:
        return self.sample.slant_matrix.take(self.index, axis=1)

    @cached_property
    def _scaled(self) -> Floats:
        return np.column_stack([self.terms, self.residuals]) * np.sqrt(self.weights)[:, None]

    @cached_property
    def _gram(self) -> Floats:
        return self._scaled.T @ self._scaled

    def _rounds(
        self, slopes: Floats, savings: Floats, most_terms: int
    ) -> Iterator[tuple[Gate, float]]:
        """Alternate between a plane on each side and the gate that those planes prefer."""
        previous = np.inf
        for _ in range(_TURNS):
            steps = _NEWTON_STEPS * (1 if slopes.any() else 2)
            slopes = logistic(self._inputs, savings, slopes, most_terms, steps)
            moved = with_best_threshold(slopes, self._inputs, savings, self.counts, self.least)
            if moved is None:
                return
            error, savings = self._planes(moved[1])
            yield Gate(slopes=moved[0]), error
            if error > (1 - _TOLERANCE) * previous:
                return
            previous = error

    def _fitting_rows(self) -> Bools | None:
        """Return the rows that lie close to one plane, if the rest are far from it.

        The plane is refitted to its closest two thirds, and abandoned unless their errors soon
        fall below a tenth of the mean square. Close means within four times the largest of those.
        """
        scaled = self._scaled
        if len(scaled) < 4 * scaled.shape[1]:
            return None
        squares = scaled[:, -1] ** 2
        for number in range(5):
            limit = np.partition(squares, len(squares) * 2 // 3)[len(squares) * 2 // 3]
            if number == 2 and limit > 0.1 * self._gram[-1, -1] / len(squares):
                return None
            close = np.compress(squares <= limit * (1 + 1e-6), scaled, axis=0)
            fit, _ = stacked_fits(close.T @ close, np.full(close.shape[1] - 1, 1e-3))
            squares = (scaled[:, -1] - scaled[:, :-1] @ fit) ** 2
        return squares < 16 * limit + 1e-12

    def _planes(self, passes: Bools) -> tuple[float, Floats]:
        """Fit each side. Return their error, and what each row would save on the yes side."""
        scaled, whole = self._scaled, self._gram
        own = np.compress(passes, scaled, axis=0)
        grams = np.empty((2, *whole.shape))
        grams[0] = own.T @ own
        grams[1] = whole - grams[0]
        ridge = np.full(len(whole) - 1, _RIDGE)
        ridge[0] = 1e-9
        fits, _ = stacked_fits(grams, ridge)
        yes, no = (scaled[:, -1] - fits @ scaled[:, :-1].T) ** 2
        return float(np.where(passes, yes, no).sum()), no - yes
