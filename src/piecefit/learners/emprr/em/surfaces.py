"""Regime functions during the search: how each family is fitted to weighted rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from piecefit.arrays import Floats, Ints
from piecefit.fitting import weighted
from piecefit.fitting.basis import Design, Feature, feature_matrix
from piecefit.fitting.formulas import fit_formula
from piecefit.fitting.least_squares import Moments, likeliest_ridge, ridge_fit
from piecefit.fitting.ties import best_few
from piecefit.fitting.training import TrainingSet
from piecefit.learners.emprr.families import Family
from piecefit.model.functions import Formula
from piecefit.model.rows import chunks

# Fitting costs the cube of the number of terms, so wide tables are screened down to these.
MAX_TERMS = 400
MAX_SEARCH_TERMS = 32
# A row with less than this share in a regime is left out of its fit.
NEGLIGIBLE = 1e-9
_MARQUARDT_STEPS = 3
# Stands in for the error of a formula where it is undefined, in standard deviations of y.
_UNDEFINED = 1e6


@dataclass(frozen=True)
class Scaled:
    """A training set with a standardised target, and weights that average one."""

    training: TrainingSet
    centre: float
    scale: float
    y: Floats
    weights: Floats

    @classmethod
    def of(cls, training: TrainingSet) -> Scaled:
        centre = weighted.mean(training.y, training.weights)
        scale = weighted.spread(training.y, training.weights) or 1.0
        weights = training.weights / training.weights.mean()
        return cls(training, centre, scale, (training.y - centre) / scale, weights)

    def moments(self, design: Design, index: Ints) -> Moments:
        parts = [
            Moments.of(design.matrix(self.training.rows.take(i)), self.y[i], self.weights[i])
            for i in (index[chunk] for chunk in chunks(len(index)))
        ]
        return sum(parts[1:], parts[0])


@dataclass(frozen=True)
class Surface:
    """A regime's function, as its error on every row.

    `departure` is the squared distance of a polynomial's slopes from those of the global fit.
    """

    errors: Floats
    departure: float = 0.0
    moments: Moments | None = None
    formula: Formula | None = None


@dataclass(frozen=True)
class GlobalFit:
    """One ridge fit to all rows, toward which every regime is shrunk."""

    design: Design
    coefficients: Floats
    ridge: float
    variances: Floats

    @classmethod
    def of(cls, data: Scaled, features: tuple[Feature, ...]) -> GlobalFit:
        design = _screened(data, Design.of(data.training, features))
        moments = data.moments(design, np.arange(len(data.y)))
        ridge = likeliest_ridge([moments])
        coefficients = ridge_fit(moments, ridge, np.zeros(len(moments.cross)))
        return cls(design, coefficients, ridge, moments.centred[0].diagonal() / moments.weight)

    def strongest(self, count: int) -> Design:
        return self.design.only(best_few(self.coefficients[1:] ** 2 * self.variances, count))


def _screened(data: Scaled, design: Design) -> Design:
    if len(design.features) <= MAX_TERMS:
        return design
    rows, target = data.training.rows, data.y * data.weights
    covariances = [
        target @ (feature_matrix([feature], rows)[:, 0] - centre)
        for feature, centre in zip(design.features, design.centres, strict=True)
    ]
    return design.only(best_few(np.abs(covariances / design.scales), MAX_TERMS))


class Polynomials:
    """Regimes that depart from the global fit in its strongest terms."""

    def __init__(self, data: Scaled, features: tuple[Feature, ...]) -> None:
        self.overall = GlobalFit.of(data, features)
        rows = data.training.rows
        self.matrix = self.overall.strongest(MAX_SEARCH_TERMS).matrix(rows)
        self.target = data.y - self.overall.design.matrix(rows) @ self.overall.coefficients

    def fit(self, weights: Floats, ridge: float, previous: Surface | None) -> Surface:
        weights = weights * (weights > NEGLIGIBLE * weights.max())
        moments = Moments.of(self.matrix, self.target, weights)
        coefficients = ridge_fit(moments, ridge, np.zeros(len(moments.cross)))
        departure = float(coefficients[1:] @ coefficients[1:])
        return Surface(self.target - self.matrix @ coefficients, departure, moments)


class Formulas:
    """Regimes that each have their own values for a formula's parameters."""

    def __init__(self, data: Scaled, text: str) -> None:
        self.data, self.text = data, text

    def fit(self, weights: Floats, ridge: float, previous: Surface | None) -> Surface:
        training = self.data.training
        index = np.flatnonzero(weights > NEGLIGIBLE * weights.max())
        own = training.rows.take(index), training.y[index], weights[index]
        if previous and previous.formula:
            formula = fit_formula(self.text, *own, previous.formula, max_iter=_MARQUARDT_STEPS)
        else:
            formula = fit_formula(self.text, *own)
        with np.errstate(over="ignore"):
            errors = (training.y - formula.values(training.rows)) / self.data.scale
        errors = np.nan_to_num(errors, nan=_UNDEFINED).clip(-_UNDEFINED, _UNDEFINED)
        return Surface(errors, formula=formula)


Space: TypeAlias = Polynomials | Formulas


def space_of(data: Scaled, family: Family) -> Space:
    return Formulas(data, family) if isinstance(family, str) else Polynomials(data, family)
