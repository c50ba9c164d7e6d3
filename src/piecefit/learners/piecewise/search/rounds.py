"""Spending parameters: the best draft for some rows, as the price of a parameter falls.

A round minimises penalised deviance + price * parameters + what the terms would gain by chance.
It does so on the quadratic approximation of IRLS, over the present terms and a shortlist.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.learners.piecewise.search.candidates import Screen
from piecefit.learners.piecewise.search.directions import inequalities
from piecefit.learners.piecewise.search.division import Divider
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.gates import GATE_SIZE, TERM_PRICE
from piecefit.learners.piecewise.search.products import Feature
from piecefit.learners.piecewise.search.refinement import Refiner
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.stepwise import stepwise
from piecefit.learners.piecewise.search.working import Equations, Working
from piecefit.learners.piecewise.settings import Settings
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Hinge

# At one price, so many rounds are made while each gains this many times the price. A deviance has
# no links to choose from, which leaves time for more.
_MOST_ROUNDS, _DEVIANCE_ROUNDS, _WORTHWHILE = 3, 5, 4
# A piece must be worth this many parameters more than it has.
_PIECE_SIZE = 3


class Move(NamedTuple):
    """`level` is the price of a parameter, in noise variances. Below 2, chance is discounted too.

    "plane" takes a linear model's terms freely, and groups of levels. "bend" adds clear bends,
    and "divide" tries one more piece.
    """

    level: float
    kind: Literal["effects", "plane", "bend", "divide"] = "effects"


class _Choice(NamedTuple):
    places: Ints
    objective: float
    shadow_price: float


class Search:
    """With a `least_price`, the target is taken to have no noise, and so no term gains by chance.

    `shadow_price` is what a parameter is worth where `max_parameters` binds, and otherwise 0.
    """

    def __init__(
        self, sample: Sample, settings: Settings, draft: Draft, least_price: float = 0.0
    ) -> None:
        self.sample, self.settings, self.least_price = sample, settings, least_price
        self.screen, self.divider = Screen(sample, settings), Divider(sample, settings)
        self.refiner, self.fit = Refiner(sample, settings), Working.of(draft, sample)
        self.shadow_price = 0.0

    def advance(self, move: Move) -> Draft:
        is_deviance = self.settings.objective.loss.is_deviance
        n_left: float = _DEVIANCE_ROUNDS if is_deviance else _MOST_ROUNDS
        while n_left > 0 and not self.fit.is_exact:
            before = self.fit
            self._select(move)
            price = max(self._price(move), self.shadow_price)
            self.fit = after = self.refiner.refined(self.fit, price)
            if move.kind == "divide":
                if len(after.draft.leaves) > len(before.draft.leaves):
                    self._select(Move(move.level, "bend"))
                break
            gain = before.deviance - after.deviance - price * (after.draft.size - before.draft.size)
            if after.deviance < before.deviance * 2 / 3:  # The price has fallen with it.
                n_left -= 0.25
            else:
                n_left = n_left - 1 if gain > _WORTHWHILE * price else 0
        if self.fit.is_exact:  # It may have taken a roundabout way.
            self._select(Move(move.level, "plane" if move.kind == "divide" else move.kind))
        return self.fit.draft

    def _price(self, move: Move) -> float:
        return max(move.level * self.fit.unit, self.least_price)

    def _select(self, move: Move) -> None:
        fit, draft, screen = self.fit, self.fit.draft, self.screen
        price = self._price(move)
        going_price, is_plain = max(price, self.shadow_price), move.kind != "effects"
        doubt = 0 if self.least_price else min(move.level / 2, 1)
        groups = {own.feature: own.ridge for own in screen.grouper.regrouped(fit, going_price)}
        start = {
            own: draft.ridges.get(own, 0) for own in draft.terms if not screen.grouper.key(own)
        }
        start |= groups
        lines = screen.lines(fit)
        ridges = dict.fromkeys(lines, 0.0) | dict(self._twins())
        ridges |= {
            own.feature: own.ridge
            for own in screen.shortlist(fit, lines, going_price, doubt, move.kind)
        }
        divided = draft
        if division := move.kind == "divide" and self.divider.best(fit, lines, going_price):
            leaf, gate, products = division
            divided = replace(draft, gates={**draft.gates, leaf: gate})
            for factors in products:
                ridge = draft.ridges.get(Feature(leaf or None, factors), 0.0)
                start |= {Feature((*leaf, side), factors): ridge for side in (True, False)}
        ridges = start | ridges | start
        # Constants come first, so that none is left out as a copy of other terms.
        pool = sorted(ridges, key=lambda own: bool(own.factors))
        values = divided.products(pool, self.sample)
        equations = fit.equations(values, pool, ridges)
        is_charged = [
            bool(own.factors)
            and own not in groups
            and not (is_plain and screen.factors.is_plain(own))
            for own in pool
        ]
        charges = screen.charges(pool, draft) * is_charged * (1 if is_plain else doubt)
        sizes = np.array([own.size for own in pool], dtype=float)
        problem = pool, equations, np.array([own in start for own in pool]), sizes
        costs = price * (sizes + screen.burdens(pool, draft)) + charges * equations.noises
        choice = self._choose(draft, *problem, costs, price)
        if division:
            other = self._choose(divided, *problem, costs, price)
            toll = max(price, other.shadow_price) * (_PIECE_SIZE + GATE_SIZE * gate.n_terms)
            if (
                other.objective + toll + fit.noise * TERM_PRICE * (gate.n_terms - 1)
                < choice.objective
            ):
                choice, draft = other, divided
            else:
                self.divider.refuse(leaf)
        chosen, self.shadow_price = [pool[n] for n in choice.places], choice.shadow_price
        draft = replace(
            draft, terms=dict.fromkeys(chosen, 0.0), ridges={f: ridges[f] for f in chosen}
        )
        equations = equations.only(choice.places)
        self.fit = fit.refitted(draft, going_price, values.only(choice.places), equations)

    def _twins(self) -> Iterator[tuple[Feature, float]]:
        """A leaf's term may do better in all leaves, or in its sibling."""
        draft = self.fit.draft
        for feature in draft.terms:
            if (leaf := feature.leaf) and feature.factors and not self.screen.grouper.key(feature):
                yield feature._replace(leaf=None), 0.0
                if (sibling := (*leaf[:-1], not leaf[-1])) in draft.leaves:
                    yield feature._replace(leaf=sibling), 0.0

    def _choose(
        self,
        draft: Draft,
        pool: list[Feature],
        equations: Equations,
        start: Bools,
        sizes: Floats,
        costs: Floats,
        price: float,
    ) -> _Choice:
        """Choose among the features that belong to a draft's tree."""
        leaves = {None, *draft.leaves}
        index = np.flatnonzero([own.leaf in leaves for own in pool])
        features, equations, used = [pool[n] for n in index], equations.only(index), start[index]
        own_costs = np.where([bool(own.factors) for own in features], costs[index], -np.inf)
        uses, limits = self._resources(draft, features, sizes[index])
        rows = inequalities(features, self.sample)
        is_held = np.zeros(len(rows), dtype=bool)
        while True:
            # What binds is held by a steep penalty, so that the terms which it makes useless go.
            work = equations.with_rows_held(rows[is_held])
            excess = stepwise(work, used, own_costs, uses, limits, price / 100)
            if not len(rows) or not (binds := equations.binding(rows, used) & ~is_held).any():
                break
            is_held |= binds
        objective = work[-1, -1] + costs[index] @ used if (uses @ used <= limits).all() else np.inf
        return _Choice(index[used], objective, excess and price + excess)

    def _resources(
        self, draft: Draft, features: list[Feature], sizes: Floats
    ) -> tuple[Floats, Floats]:
        """Return what each feature uses of the parameters, the knots and each equation's terms."""
        settings, factors = self.settings, self.screen.factors
        # A season's bends will need a line.
        n_lines = np.count_nonzero(factors.allowed[factors.is_cycle].any(axis=1))
        uses, limits = [sizes], [float(settings.max_parameters - draft.gate_size - n_lines)]
        if settings.max_hinges < np.inf:
            tests = (
                [getattr(factor, "test", factor) for factor in own.factors] for own in features
            )
            uses.append(
                np.array([sum(isinstance(t, Hinge | Threshold) for t in own) for own in tests])
            )
            limits.append(settings.max_hinges)
        for leaf in draft.leaves if settings.max_terms < np.inf else ():
            uses.append(np.array([bool(f.factors) and f.leaf in (None, leaf) for f in features]))
            limits.append(settings.max_terms)
        return np.array(uses, dtype=float), np.array(limits, dtype=float)
