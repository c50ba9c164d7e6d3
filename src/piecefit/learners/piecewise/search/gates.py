"""Gates, and how to find the one that best follows what each row prefers."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.search.binning import spaced
from piecefit.fitting.search.ties import first_best
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.stepwise import stepwise
from piecefit.model.conditions import ColumnTest, Threshold
from piecefit.model.functions import Term, Value
from piecefit.model.regions import Condition, HalfSpace, reaches

_LOGISTIC_ROWS = 2000
_FIRST_STEEPNESS = 2
# Standardised positions that are closer than this may differ only by rounding.
_LEAST_GAP = 1e-6
# What each further term of a gate must gain, in noise variances.
TERM_PRICE = 6.0
# And in parameters: a term of a slant is as hard to read as this many others.
GATE_SIZE = 2
# The squared z-score that a term needs, the most that a row weighs, and a logit that is settled.
_LEAST_EVIDENCE, _HEAVIEST, _FAR = 8.0, 4.0, 8.0


@dataclass(frozen=True, eq=False)
class Gate:
    """A test of one column, or else `slopes`: a row passes if its logit is positive."""

    test: ColumnTest | None = None
    slopes: Floats | None = None

    @classmethod
    def of(cls, test: ColumnTest, sample: Sample, smooth: bool) -> Gate:
        """A plain threshold on a number becomes slopes, so that it can move and turn."""
        place = sample.slant_places.get(test.column)
        if not (isinstance(test, Threshold) and (smooth or test.missing is None) and place):
            return cls(test)
        design, slopes = sample.slants, np.zeros(len(sample.slant_matrix))
        origin = getattr(design.features[place - 1][0], "centre", 0.0) + design.centres[place - 1]
        slopes[0], slopes[place] = (test.value - origin) / design.scales[place - 1], -1
        return cls(slopes=slopes * _FIRST_STEEPNESS)

    @property
    def n_terms(self) -> int:
        return 1 if self.slopes is None else int(np.count_nonzero(self.slopes[1:]))

    def passes(self, sample: Sample) -> Bools:
        if self.slopes is None:
            assert self.test is not None
            return sample.passes(self.test)
        logits = np.zeros(len(sample))
        for term in np.flatnonzero(self.slopes):
            logits += self.slopes[term] * sample.slant_matrix[term]
        return logits > 0

    def degree(self, sample: Sample, smooth: bool) -> Floats | Bools:
        if self.slopes is None or not smooth:
            return self.passes(sample)
        return 0.5 + 0.5 * np.tanh(self.slopes @ sample.slant_matrix / 2)

    def condition(self, sample: Sample, smooth: bool = False) -> Condition:
        """Return it in the user's units, with a coefficient of one on its strongest term."""
        if self.slopes is None:
            assert self.test is not None
            return self.test
        constant, terms = sample.slants.terms(self.slopes)
        used = 1 + np.flatnonzero(self.slopes[1:])
        strongest = 0
        if len(used) > 1:
            strongest = first_best(reaches(self.slopes[used, None] * sample.slant_matrix[used]))
        unit = terms[strongest].coefficient
        ordered = terms[strongest], *terms[:strongest], *terms[strongest + 1 :]
        op: Literal["<", ">="] = ">=" if unit > 0 else "<"
        value, width = -constant / unit, 1 / abs(unit) if smooth else 0.0
        if len(terms) == 1 and isinstance(factor := terms[0].factors[0], Value):
            return Threshold(factor.column, op=op, value=value + factor.centre, width=width)
        scaled = tuple(Term(term.coefficient / unit, term.factors) for term in ordered)
        return HalfSpace(scaled, op=op, value=value, width=width)


def logistic(
    inputs: Floats,
    savings: Floats,
    start: Floats,
    most: int,
    steps: int,
    noise: float = np.inf,
    evidence: float = _LEAST_EVIDENCE,
) -> Floats:
    """Fit sparse slopes to the rows' preferences. `inputs` is by term and row.

    A row prefers the yes side if its saving is positive, and counts by the saving's size, up to a
    limit: a far row's saving comes from extrapolation. Savings are measured against their mean, or
    against `noise` if that is less. A term needs a squared z-score of `evidence`.
    """
    sizes = np.abs(savings)
    weights = np.minimum(sizes / (min(sizes.mean(), noise) + 1e-300), _HEAVIEST)
    signs = np.sign(savings)
    # Rows that are far on their preferred side have no say.
    near = np.flatnonzero((start @ inputs * signs < _FAR) & (weights > 0.01))
    if len(near) < 4:
        return start
    index = spaced(near, _LOGISTIC_ROWS)
    weights, labels = weights[index] * (len(near) / len(index)), signs[index] / 2
    work, scaled = np.empty((2, len(inputs) + 1, len(index)))
    np.take(inputs, index, axis=1, out=work[:-1], mode="clip")
    slopes, used = start, start != 0
    used[0], costs = True, np.append(-np.inf, np.full(len(inputs) - 1, evidence))
    for _ in range(steps):
        logits = slopes @ work[:-1]
        centred = np.tanh(logits / 2) / 2
        curvature = np.maximum(0.25 - centred * centred, 1e-4)
        work[-1] = logits + (labels - centred) / curvature
        np.multiply(work, np.sqrt(weights * curvature), out=scaled)
        gram = scaled.dot(scaled.T)
        gram.flat[:: len(gram) + 1] += 1e-3
        stepwise(gram, used, costs, np.ones((1, len(used))), np.array([most + 1.0]), evidence / 8)
        slopes = gram[-1, :-1] * used
    return slopes if slopes[1:].any() else start


def with_best_threshold(
    slopes: Floats, inputs: Floats, savings: Floats, counts: Floats, least: float
) -> tuple[Floats, Bools] | None:
    """Shift a gate to where its yes side saves most, with `least` rows on each side."""
    logits = slopes @ inputs
    order: Ints = np.argsort(logits)[::-1]
    ordered, saved = logits[order], np.cumsum(savings[order])
    is_gap = ordered[:-1] - ordered[1:] > _LEAST_GAP * np.abs(slopes[1:]).max()
    counts = np.cumsum(counts[order])
    is_gap &= (counts[:-1] >= least) & (counts[:-1] <= counts[-1] - least)
    if not (gaps := np.flatnonzero(is_gap)).size:
        return None
    best = gaps[first_best(saved[gaps], 1e-9)]
    level = 0.501 * ordered[best] + 0.499 * ordered[best + 1]
    # The fitted position is the better guess wherever it sorts the rows the same way.
    level = 0.0 if ordered[best] > 0 > ordered[best + 1] else level
    return np.append(slopes[0] - level, slopes[1:]), logits > level
