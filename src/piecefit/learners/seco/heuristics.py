"""How good a rule is. A new heuristic subclasses `Heuristic`, and needs nothing else."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from piecefit.arrays import Floats
from piecefit.learners.seco.rules import Pool, Refinements, Rule

# In noise variances. A further condition is the best of all columns, so it gains more by chance.
_CHARGE_FOR_MORE_CONDITIONS = 4.0
# A rule's purity is judged as if it also covered this many average rows.
_PRIOR_ROWS = 5


class Heuristic:
    # Whether a new rule may take its rows from any rule, and not only from those left uncovered.
    revisits = False
    # Whether the search goes on refining a rule after a condition has failed to improve it.
    persists = True
    # The default coverage. A covering loop never returns to a rule, so each must take a real share.
    least_share = 0.04

    def scores(self, candidates: Refinements, pool: Pool) -> Floats:
        raise NotImplementedError

    def baseline(self, pool: Pool) -> float:
        """The score of covering the whole pool, which a rule must beat."""
        return 0.0

    def ceiling(self, rule: Rule, pool: Pool) -> float:
        """No refinement of the rule scores higher."""
        return np.inf


@dataclass(frozen=True)
class CostMeasure(Heuristic):
    """alpha * (1 - RRMSE) + (1 - alpha) * relative coverage, as published."""

    alpha: float

    def scores(self, candidates: Refinements, pool: Pool) -> Floats:
        weights = candidates.sums[:, 0]
        rrmse = np.sqrt(pool.costs(candidates.sums) / weights / (pool.cost / pool.rule.weight))
        return self.alpha * (1 - rrmse) + (1 - self.alpha) * weights / pool.rule.weight

    def baseline(self, pool: Pool) -> float:
        return 1 - self.alpha

    def ceiling(self, rule: Rule, pool: Pool) -> float:
        """At best the error falls to zero and the coverage stays."""
        return self.alpha + (1 - self.alpha) * rule.weight / pool.rule.weight


class Gain(Heuristic):
    """The fall in the whole list's squared error, less what chance would give."""

    revisits = True
    persists = False
    least_share = 0.002

    def scores(self, candidates: Refinements, pool: Pool) -> Floats:
        own, rest = pool.costs(candidates.sums), pool.costs(pool.rule.sums - candidates.sums)
        gains = pool.cost - own - rest - pool.variance * candidates.freedom
        if candidates.parent is not pool.rule:
            return gains - pool.variance * _CHARGE_FOR_MORE_CONDITIONS
        # Of a split's two sides, the one with more left to explain keeps the shorter conditions.
        return gains - 1e-3 * own * (own > rest * (1 + 1e-6))


class Purity(Gain):
    """For a target of 0 and 1: the m-estimate of the ones, among rules that beat chance."""

    # Small rules are the purest, so without this a list would grow with the table.
    least_share = 0.01

    def scores(self, candidates: Refinements, pool: Pool) -> Floats:
        weights, ones = candidates.sums[:, 0], candidates.sums[:, 1]
        rate = pool.rule.sums[1] / pool.rule.weight
        gains = super().scores(candidates, pool)
        is_gainful = gains > _CHARGE_FOR_MORE_CONDITIONS * pool.variance
        return np.maximum(ones - rate * weights, 0) / (weights + _PRIOR_ROWS) * is_gainful


# From the shares of a pool that are covered and positive, covered, and positive, to a score.
Measure: TypeAlias = Callable[[Floats, Floats, Floats], Floats]


def correlation(hits: Floats, covered: Floats, positive: Floats) -> Floats:
    spread = np.sqrt(np.maximum(covered * (1 - covered) * positive * (1 - positive), 1e-12))
    return weighted_relative_accuracy(hits, covered, positive) / spread


def weighted_relative_accuracy(hits: Floats, covered: Floats, positive: Floats) -> Floats:
    return hits - covered * positive


@dataclass(frozen=True)
class Reduction(Heuristic):
    """Dynamic reduction to classification.

    A row is positive if the rule's prediction misses it by no more than the rule's own RMSE.
    """

    measure: Measure

    def scores(self, candidates: Refinements, pool: Pool) -> Floats:
        index, head = pool.rule.index, pool.head
        shares = head.data.weights / pool.rule.weight
        limits = np.sqrt(head.errors(candidates.sums)[0] / candidates.sums[:, 0]) + 1e-5
        hits, positive = np.zeros((2, len(candidates)))
        near, pooled = np.zeros(len(shares)), shares[index]
        for number, sums in enumerate(candidates.sums):
            near[index] = pooled * (np.abs(head.residuals(sums, index)) <= limits[number])
            hits[number], positive[number] = near[candidates.covered(number)].sum(), near.sum()
        return self.measure(hits, candidates.sums[:, 0] / pool.rule.weight, positive)

    def ceiling(self, rule: Rule, pool: Pool) -> float:
        """At best, the covered rows are the positive ones."""
        share = np.array([min(rule.weight / pool.rule.weight, 0.5)])
        return float(self.measure(share, share, share)[0])
