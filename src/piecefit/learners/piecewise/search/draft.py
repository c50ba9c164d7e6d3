"""A model as the search holds it: a tree of gates, and terms that are shared or a leaf's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.families import Family
from piecefit.learners.piecewise.search.gates import Gate
from piecefit.learners.piecewise.search.products import Degrees, Feature, Path, Products
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Factor, Hinge, Indicator

EVERYWHERE = Feature(None)


class Candidate(NamedTuple):
    feature: Feature
    gain: float
    ridge: float = 0.0


@dataclass(frozen=True)
class Draft:
    """`terms` has each feature's coefficient, and `ridges` any penalty that its levels bring."""

    family: Family
    smooth: bool
    terms: Mapping[Feature, float]
    gates: Mapping[Path, Gate] = field(default_factory=dict)
    ridges: Mapping[Feature, float] = field(default_factory=dict)

    @classmethod
    def constant(cls, sample: Sample, family: Family, smooth: bool) -> Draft:
        return cls(
            family, smooth, {Feature(()): family.constant(sample.training.y, sample.weights)}
        )

    @cached_property
    def leaves(self) -> list[Path]:
        children = ((*path, side) for path in self.gates for side in (True, False))
        return sorted((path for path in children if path not in self.gates), reverse=True) or [()]

    @property
    def gate_size(self) -> int:
        return sum(gate.n_terms for gate in self.gates.values())

    @cached_property
    def size(self) -> int:
        return self.gate_size + sum(feature.size for feature in self.terms)

    def degrees(self, sample: Sample) -> Degrees:
        """Gates change far more seldom than terms, so the sample keeps the last result."""
        key = tuple(self.gates.items())
        if (found := sample.last_degrees.get(key)) is None:
            places: dict[Path, int] = {(): 0}
            values = np.ones((1 + 2 * len(self.gates), len(sample)))
            for path in sorted(self.gates, key=len):
                parent, yes = values[places[path]], len(places)
                places[*path, True], places[*path, False] = yes, yes + 1
                np.multiply(parent, self.gates[path].degree(sample, self.smooth), values[yes])
                np.subtract(parent, values[yes], values[yes + 1])
            sample.last_degrees.clear()
            found = sample.last_degrees[key] = Degrees(places, values)
        return found

    def products(self, features: Iterable[Feature], sample: Sample) -> Products:
        return Products.of(features, self.degrees(sample), sample)

    def raw(self, sample: Sample) -> Floats:
        return self.products(self.terms, sample).times(np.array([*self.terms.values()], float))

    def means(self, sample: Sample) -> Floats:
        with np.errstate(over="ignore"):
            return self.family.link.inverse(self.raw(sample))

    def node_values(self, sample: Sample) -> dict[Path, Floats]:
        """Return what each node's own terms would add, if all rows were sent to it."""
        own = ((f.leaf, Feature(None, f.factors), c) for f, c in self.terms.items())
        values = dict(zip(self.leaves, self._totals(self.leaves, own, sample), strict=True))
        for path in sorted(self.gates, key=len, reverse=True):
            yes, no = values[*path, True], values[*path, False]
            values[path] = no + self.gates[path].degree(sample, self.smooth) * (yes - no)
        return values

    def slopes(self, factors: Sequence[Factor], sample: Sample) -> Floats:
        """Return the raw prediction's derivative by each factor's value."""
        rests = (
            (factor, Feature(leaf, own[:n] + own[n + 1 :]), coefficient)
            for (leaf, own), coefficient in self.terms.items()
            for n, factor in enumerate(own)
        )
        return self._totals(factors, rests, sample)

    def _totals(
        self,
        owners: Sequence[Hashable],
        terms: Iterable[tuple[Hashable, Feature, float]],
        sample: Sample,
    ) -> Floats:
        """Return for each owner the sum of the terms that name it."""
        if not (places := {owner: place for place, owner in enumerate(owners)}):
            return np.empty((0, len(sample)))
        kept = [(n, f, c) for owner, f, c in terms if (n := places.get(owner)) is not None]
        return self.products((own[1] for own in kept), sample).totals(
            np.array([own[2] for own in kept], float),
            np.array([own[0] for own in kept], np.intp),
            len(places),
        )

    def mapped(self, change: Callable[[Feature], Feature | None]) -> Draft:
        """Return it with each feature replaced, or dropped for None."""
        terms: dict[Feature, float] = defaultdict(float)
        ridges = {}
        for old, coefficient in self.terms.items():
            if new := change(old):
                terms[new] += coefficient
                ridges[new] = self.ridges.get(old, 0.0)
        return replace(self, terms=dict(terms), ridges=ridges)

    def with_factors(self, moved: Mapping[Factor, Factor]) -> Draft:
        return self.mapped(
            lambda f: Feature(f.leaf, tuple(moved.get(own, own) for own in f.factors))
        )

    @property
    def hinges(self) -> list[Hinge]:
        return [factor for factor in self.factors if isinstance(factor, Hinge)]

    @property
    def steps(self) -> list[Threshold]:
        tests = (factor.test for factor in self.factors if isinstance(factor, Indicator))
        return [test for test in tests if isinstance(test, Threshold)]

    @cached_property
    def factors(self) -> list[Factor]:
        return list(dict.fromkeys(factor for feature in self.terms for factor in feature.factors))
