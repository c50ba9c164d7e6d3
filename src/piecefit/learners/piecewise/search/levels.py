"""Groups of a category's levels, alone or times a parent.

The levels' effects have a normal prior, so each level brings its group a ridge. Grouping them is
then only a restriction of that model, and sorting them by their effects cannot overfit.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.fitting.search.ties import first_best, steadied
from piecefit.learners.piecewise.search import scans
from piecefit.learners.piecewise.search.draft import EVERYWHERE, Candidate, Draft
from piecefit.learners.piecewise.search.factors import Factors, among
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.working import Working
from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Factor, Indicator

# Sorted levels are cut at no more places than this.
_MOST_CUTS = 256


class Grouper:
    def __init__(self, factors: Factors, most_groups: int) -> None:
        self.factors, self.most_groups = factors, most_groups

    def key(self, feature: Feature) -> tuple[Feature, int] | None:
        """If just one factor is a group of unordered levels, return its parent and its column."""
        if not self.factors.unordered:
            return None
        places = self.factors.places
        groups = [f for f in feature.factors if places[f.column] in self.factors.unordered]
        if len(groups) != 1 or len(feature.factors) > 2:
            return None
        others = tuple(factor for factor in feature.factors if factor is not groups[0])
        return Feature(feature.leaf, others), places[groups[0].column]

    def regrouped(self, fit: Working, price: float) -> Iterator[Candidate]:
        """Yield new groups in place of all present ones, and for every category's own effect."""
        if not (effects := self._effects(fit.draft)):
            return
        offsets = self.factors.bins.offsets
        parents = list(dict.fromkeys(parent for parent, _ in effects))
        for number, histogram, n_rows in self.factors.histograms(parents, fit, lambda *own: own):
            parent = parents[number]
            own_price = price * (parent.size + bool(parent.factors))
            for place in (place for own, place in effects if own == parent):
                sums, own = histogram[offsets[place] : offsets[place + 1]], effects[parent, place]
                if (ridge := scans.level_effects(sums, own, n_rows)) < np.inf:
                    for bins in self._groups(
                        *_sorted(own, sums, ridge),
                        own_price * (1 + 9 * self.factors.is_second_best[place]),
                    ):
                        feature = self.factors.product(
                            parent, among(self.factors.bins.columns[place], bins)
                        )
                        yield Candidate(feature, np.inf, ridge * len(bins))

    def _groups(self, order: Ints, reached: Floats, sums: Floats, price: float) -> list[Ints]:
        """The group nearest to the mean needs no term, and so takes any level not seen here."""
        cuts = np.unique(np.linspace(0, len(order), _MOST_CUTS).astype(np.intp))
        while True:
            starts, ends = scans.best_runs(reached[cuts], sums[cuts], price), [len(cuts) - 1]
            while ends[0]:
                ends.insert(0, starts[ends[0]])
            if len(edges := cuts[ends]) <= self.most_groups + 1:
                break
            price *= 1.5
        groups = np.split(order, edges[1:-1])
        del groups[first_best(-np.abs(np.diff(sums[edges]) / np.diff(reached[edges])))]
        return groups

    def first_group(
        self, parent: Feature, place: int, histogram: Floats, n_rows: float
    ) -> Candidate | None:
        """Return the levels whose effects, times a parent, lie furthest to one side."""
        sums = histogram[slice(*self.factors.bins.offsets[place : place + 2])]
        if (ridge := scans.level_effects(sums, effects := np.zeros(len(sums)), n_rows)) == np.inf:
            return None
        order, reached, totals = _sorted(effects, sums, ridge)
        gains = totals[1:-1] ** 2 / (reached[1:-1] * (1 - reached[1:-1] / reached[-1]))
        cut = first_best(gains) + 1
        bins = order[:cut] if reached[cut] <= reached[-1] * 0.500001 else order[cut:]
        feature = self.factors.product(parent, among(self.factors.bins.columns[place], bins))
        return Candidate(feature, float(gains[cut - 1]), ridge * cut * (1 - cut / len(order)))

    def high_levels(self, draft: Draft) -> Iterator[Factor]:
        """Yield for each category with an effect the levels on one side of the others."""
        for (parent, place), effects in self._effects(draft).items():
            if parent == EVERYWHERE and effects.any():
                is_high = effects > 0 if (effects > 0).any() else effects < 0
                yield among(self.factors.bins.columns[place], np.flatnonzero(is_high))

    def _effects(self, draft: Draft) -> dict[tuple[Feature, int], Floats]:
        """Return by parent and category the present effect in each of its bins."""
        sizes = np.diff(self.factors.bins.offsets)
        effects = {(EVERYWHERE, p): np.zeros(sizes[p]) for p in sorted(self.factors.unordered)}
        for feature, coefficient in draft.terms.items() if effects else ():
            if key := self.key(feature):
                column, bins = self.factors.bins.columns[key[1]], [0]
                match next(f for f in feature.factors if f.column == column.name):
                    case Indicator(CategorySet(levels=levels, missing=missing)):
                        bins = [1 + column.codes[level] for level in levels] + [0] * missing
                effects.setdefault(key, np.zeros(sizes[key[1]]))[bins] += coefficient
        return effects


def _sorted(effects: Floats, sums: Floats, ridge: float) -> tuple[Ints, Floats, Floats]:
    """Sort the levels that have rows. Also return running sums of their weights and effects."""
    seen = np.flatnonzero(sums[:, 1])
    order = seen[np.argsort(steadied(effects[seen] / (np.ptp(effects) or 1)), kind="stable")]
    weights = sums[order, 1] + ridge
    centred = effects[order] - weights @ effects[order] / weights.sum()
    return order, np.append(0, np.cumsum(weights)), np.append(0, np.cumsum(weights * centred))
