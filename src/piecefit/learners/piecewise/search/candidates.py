"""A shortlist of terms, screened on histograms of the residuals.

Each is a factor times a parent, which is 1, a leaf, or another factor.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.search.ties import best_few
from piecefit.learners.piecewise.search import scans
from piecefit.learners.piecewise.search.draft import EVERYWHERE, Candidate, Draft
from piecefit.learners.piecewise.search.factors import CHANCE, Factors
from piecefit.learners.piecewise.search.levels import Grouper
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.scans import BEND_ABOVE, LINE, STEP_ABOVE
from piecefit.learners.piecewise.search.working import Working
from piecefit.learners.piecewise.settings import Settings
from piecefit.model.functions import Factor, Value

_MOST_LINES = 32
# A screened gain is often too low, since it lets no other column give way.
_BENEFIT_OF_DOUBT = 6
# While planes are divided, a bend must remove this share of the error.
_CLEAR_BEND = 0.03


class Screen:
    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.factors = Factors(sample, settings.max_hinges > 0, settings.has_lines)
        self.interactions, self.has_lines = settings.interactions, settings.has_lines
        self.grouper = Grouper(self.factors, max(settings.max_parameters // 4, 2))
        self.n_columns = max(len(sample.permissions.terms), 2)
        self.echoes = sample.echoes
        # By parent: the round in which it was last screened, and its best gain then.
        self._round, self._visits = 0, dict[Hashable, tuple[int, float]]()

    def charges(self, features: Iterable[Feature], draft: Draft) -> Floats:
        """Return about how many noise variances the best of each one's kind gains by chance.

        That is twice the log of the number of columns or pairs on offer, and more for a place in
        them. The more columns have an effect, the likelier it is that another has.
        """
        n_used = len({own.factors[0].column for own in draft.terms if own.leaf is None})
        log_columns = math.log(self.n_columns)
        of_effect, of_pair = 2 * max(log_columns - math.log1p(n_used), 0), 3 * log_columns + 2
        charges = []
        for leaf, factors in features:
            charge = of_pair if len(factors) > 1 else of_effect if leaf is None else log_columns
            for factor in factors:
                charge += self.factors.position(factor).chance
            charges.append(charge)
        return np.array(charges)

    def burdens(self, features: Iterable[Feature], draft: Draft) -> Floats:
        """Return how many parameters each one costs a reader, beyond those that it has.

        That is two for pairing columns that are not yet paired, one for a step in a finely
        measured number, and four for a number that echoes another.
        """
        pairs, burdens = _pairs(draft.terms), []
        for feature in features:
            burden = sum(map(self.factors.is_fine_step, feature.factors)) * self.has_lines
            burden += 4 * any(factor.column in self.echoes for factor in feature.factors)
            burdens.append(
                burden + 2 * (len(feature.factors) > 1 and not _pairs([feature]) <= pairs)
            )
        return np.array(burdens)

    def lines(self, fit: Working) -> list[Feature]:
        """Return the columns' own lines: all of them, or those that promise most."""
        places = np.flatnonzero(self.factors.allowed[:, LINE])
        if len(places) > _MOST_LINES:
            histogram, _ = self.factors.histogram(np.ones(len(fit.raw)), fit.scores, fit.weights)
            gains, _ = self._scanner(EVERYWHERE, [])(histogram, 0 * CHANCE)
            places = places[best_few(gains[places, LINE], _MOST_LINES)]
        return [Feature(None, (self.factors.at(place, LINE),)) for place in places.tolist()]

    def shortlist(
        self, fit: Working, lines: list[Feature], price: float, doubt: float, kind: str
    ) -> list[Candidate]:
        """Return those that promise most for each parameter. The `kind` is a `Move`'s."""
        draft, factors, self._round = fit.draft, self.factors, self._round + 1
        present: dict[Feature, list[Factor]] = defaultdict(list)
        for leaf, own in draft.terms:
            for n, factor in enumerate(own):
                present[Feature(leaf, own[:n] + own[n + 1 :])].append(factor)
        parents = [EVERYWHERE, *(Feature(leaf) for leaf in draft.leaves if leaf)]
        parents += [] if kind != "effects" or not self.interactions else self._parents(draft, lines)
        charges = self.charges(
            (factors.product(own, Value(factors.bins.columns[0].name)) for own in parents), draft
        )
        gains = np.empty((len(parents), *factors.allowed.shape))
        bins, partners = np.empty(gains.shape, np.intp), self._partners(parents, draft)
        charges, groups = (charges[:, None] + CHANCE) * doubt / 2, {}
        grouped = set(map(self.grouper.key, draft.terms)) if factors.unordered else ()
        scanners = [self._scanner(own, present[own]) for own in parents]

        def scanned(number: int, histogram: Floats, n_rows: float) -> tuple[Floats, float]:
            gains[number], bins[number] = scanners[number](histogram, charges[number])
            return histogram, n_rows

        for number, (histogram, n_rows) in enumerate(factors.histograms(parents, fit, scanned)):
            parent = parents[number]
            for place in factors.unordered if number else ():
                is_new = partners[number, place] and (parent, place) not in grouped
                if is_new and (group := self.grouper.first_group(parent, place, histogram, n_rows)):
                    groups[number, place] = group
        gains *= self._allowed(parents) & partners[:, :, None]
        is_number = ~factors.bins.is_category[:, None]
        if kind != "effects":
            bends = gains[:, :, BEND_ABOVE:STEP_ABOVE]
            bends[kind == "bend" :] = 0
            bends *= bends > _CLEAR_BEND * fit.deviance
            gains[:, :, STEP_ABOVE:] *= ~is_number
        sizes = np.array([parent.size for parent in parents])[:, None, None]
        gains /= sizes + is_number * (np.arange(scans.N_KINDS) >= BEND_ABOVE)
        for (number, place), group in groups.items():
            gains[number, place, LINE] = group.gain / group.feature.size
        for parent, gain in zip(parents, gains.max(axis=(1, 2)).tolist(), strict=True):
            self._visits[self._key(parent)] = self._round, gain
        hopeful = np.argwhere(gains > price / _BENEFIT_OF_DOUBT)
        best = hopeful[best_few(np.log(gains[*hopeful.T] / price), 12 + len(draft.terms) // 2)]
        found_ = [
            groups.get((n, place))
            or Candidate(
                factors.product(parents[n], factors.at(place, kind, bins[n, place, kind])),
                gains[n, place, kind],
            )
            for n, place, kind in best.tolist()
        ]
        return self._within_limit(found_, draft)

    def _scanner(
        self, parent: Feature, present: list[Factor]
    ) -> Callable[[Floats, Floats], tuple[Floats, Ints]]:
        """Return `scans.scan_numbers` for a histogram and its charges."""
        own = self.factors
        marks, is_outward = np.zeros(len(own.knots), np.uint8), own.is_trend | bool(parent.factors)
        for kind, bin_, _ in map(own.position, present):
            marks[bin_] |= 1 << kind
        return lambda histogram, charges: scans.scan_numbers(
            histogram, own.spans, own.middles, own.knots, marks, charges, is_outward
        )

    def _parents(self, draft: Draft, lines: list[Feature]) -> list[Feature]:
        """Take turns among the factors in use and the lines: the new first, then the promising."""
        factors = [
            factor
            for own in draft.terms
            if len(own.factors) > 1 or not self.grouper.key(own)
            for factor in own.factors
        ]
        factors += self.grouper.high_levels(draft)
        factors += (line.factors[0] for line in lines)
        pairable = filter(self.factors.may_pair, factors)
        parents = {self._key(own): own for own in (Feature(None, (f,)) for f in pairable)}
        visits = (self._visits.get(key, (0, 1e300)) for key in parents)
        priorities = [math.log((self._round - last) * gain + 1e-300) for last, gain in visits]
        listed = list(parents.values())
        return [listed[n] for n in best_few(np.array(priorities), 4 + len(draft.terms) // 5)]

    def _key(self, parent: Feature) -> Hashable:
        """A knot that has moved within its bin is still the same parent."""
        return parent.leaf, *map(self.factors.position, parent.factors)

    def _allowed(self, parents: list[Feature]) -> Bools:
        """Return it by parent, column and kind. The first parent is `EVERYWHERE`."""
        factors = self.factors
        allowed = np.repeat(factors.allowed[None], len(parents), axis=0)
        allowed[1:, factors.is_cycle] = False
        if factors.is_trend.any() or factors.is_directed.any():
            for own, parent in zip(allowed, parents, strict=True):
                for factor in parent.factors:
                    own[factors.is_trend, :STEP_ABOVE] = False
                    # A line changes sign, and so would the slope of a factor with a direction.
                    own[factors.is_directed] &= not isinstance(factor, Value)
                    own[:, LINE] &= not factors.is_directed[factors.places[factor.column]]
        return allowed

    def _partners(self, parents: list[Feature], draft: Draft) -> Bools:
        """Return for each parent the columns that it may multiply."""
        places = self.factors.places
        partners = np.ones((len(parents), len(places)), dtype=bool)
        pairs = _pairs(draft.terms) if self.interactions < math.inf else set()
        for own, parent in zip(partners, parents, strict=True):
            for name in (factor.column for factor in parent.factors):
                if len(pairs) >= self.interactions:
                    own[:] = [frozenset((name, other)) in pairs for other in places]
                own[places[name]] = False
        return partners

    def _within_limit(self, candidates: list[Candidate], draft: Draft) -> list[Candidate]:
        """Admit the most promising new pairs of columns, up to the limit on interactions."""
        if self.interactions == math.inf:
            return candidates
        pairs = _pairs(draft.terms)
        for candidate in sorted(candidates, key=lambda own: -float(f"{own.gain:.4g}")):
            if len(pairs) < self.interactions:
                pairs |= _pairs([candidate.feature])
        return [own for own in candidates if _pairs([own.feature]) <= pairs]


def _pairs(features: Iterable[Feature]) -> set[frozenset[str]]:
    return {frozenset(f.column for f in own.factors) for own in features if len(own.factors) > 1}
