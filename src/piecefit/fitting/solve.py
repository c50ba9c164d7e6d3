"""A structure's coefficients under any family and linear constraints, by passes over all rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cholesky, lapack, solve_triangular

from piecefit.arrays import Floats
from piecefit.fitting.families import Family
from piecefit.fitting.passes.map_reduce import over_rows
from piecefit.fitting.solvers import inequalities
from piecefit.fitting.structure import Structure, with_coefficients
from piecefit.fitting.training import TrainingSet
from piecefit.model.model import Model

_MOST_PASSES = 100
# It keeps dependent terms solvable. It damps only the step, so the minimum does not move.
_DAMPING = 1e-12


@dataclass(frozen=True)
class Constraints:
    """Rows (a, c) that ask for a'b = c, and for a'b >= c, of the coefficients b."""

    equal: Floats
    at_least: Floats

    @classmethod
    def none(cls, size: int) -> Constraints:
        return cls(np.zeros((0, size + 1)), np.zeros((0, size + 1)))

    def on_step(self, start: Floats, change: Floats) -> Constraints:
        """Return them for d, where b = start + change @ d."""
        equal, at_least = (
            np.column_stack([rows[:, :-1] @ change, rows[:, -1] - rows[:, :-1] @ start])
            for rows in (self.equal, self.at_least)
        )
        return Constraints(equal, at_least)


class _Sums(NamedTuple):
    """The Gram matrix of the columns, their products with the residuals, and the deviance."""

    gram: Floats
    score: Floats
    deviance: float


def solve(
    structure: Structure,
    training: TrainingSet,
    family: Family,
    constraints: Constraints | None = None,
    *,
    penalty: Floats | None = None,
    start: Floats | None = None,
    pull: Floats | float = 0.0,
    tolerance: float = 1e-15,
) -> Model:
    """Minimise deviance + b'Pb by iteratively reweighted least squares, halving a step that fails.

    b is the coefficients, in the order of `terms_of`, and the rows' weights are scaled to average
    one. It stops when a step promises less than `tolerance` of the minimum. A start need not keep
    to the constraints. `pull` penalises the square of each standardised column's change from it.
    The model's pieces are not measured again.
    """
    change, size = structure.to_coefficients(), len(structure.scales)
    constraints = constraints or Constraints.none(size)
    penalty = np.zeros((size, size)) if penalty is None else change.T @ penalty @ change

    def sums_at(point: Floats | None) -> _Sums:
        mean = float(np.average(training.y, weights=training.weights))
        of_chunk = partial(_sums, structure, family, training.unit, point, mean)
        return over_rows(training, of_chunk, _added, size)

    def step_from(point: Floats, sums: _Sums) -> tuple[Floats, float]:
        curvature = sums.gram + penalty + pull * np.eye(size)
        score = sums.score - penalty @ point - pull * (point - origin)
        step = newton_step(curvature, score, constraints.on_step(change @ point, change))
        return step, float(step @ (2 * score - curvature @ step))

    origin = np.zeros(size) if start is None else np.linalg.solve(change, start).astype(float)
    point = step_from(origin, sums_at(None))[0] if start is None else origin
    step, least = np.zeros(size), np.inf
    for number in range(_MOST_PASSES):
        sums = sums_at(trial := point + step)
        objective = sums.deviance + float(
            trial @ penalty @ trial + np.sum(pull * (trial - origin) ** 2)
        )
        if not objective <= least * (1 + 1e-12) and number:
            step /= 2
            continue
        point, (step, promised) = trial, step_from(trial, sums)
        # A start that breaks the constraints is no mark to beat.
        least = objective if promised >= 0 else np.inf
        if family.is_least_squares or abs(promised) <= tolerance * objective:
            point = point + step
            break
    return with_coefficients(structure.template, (change @ point).tolist())


def newton_step(curvature: Floats, score: Floats, constraints: Constraints) -> Floats:
    """Return the d that minimises d'Cd - 2d's within the constraints."""
    scales = np.sqrt(np.where(curvature.diagonal() > 0, curvature.diagonal(), 1))
    scaled = curvature / scales / scales[:, None]
    scaled.flat[:: len(score) + 1] += _DAMPING
    if len(score) and not len(constraints.equal) and not len(constraints.at_least):
        _, step, has_failed = lapack.dposv(scaled, score / scales)
        if not has_failed:
            return np.asarray(step / scales)
    root = cholesky(scaled, check_finite=False)
    target = solve_triangular(root, score / scales, trans="T", check_finite=False)
    own = constraints.on_step(np.zeros(len(score)), np.diag(1 / scales))
    return inequalities.solve(np.column_stack([root, target]), own.equal, own.at_least) / scales


def _sums(
    structure: Structure,
    family: Family,
    unit: float,
    point: Floats | None,
    mean: float,
    chunk: TrainingSet,
) -> _Sums:
    """Without a point, start from means halfway between each target and the `mean` of all."""
    size = len(structure.scales)
    gram, score, deviance = np.zeros((size, size)), np.zeros(size), 0.0
    for index, places, matrix, fixed in structure.blocks(chunk.rows):
        y, weights = chunk.y[index], chunk.weights[index] / unit
        with np.errstate(all="ignore"):  # A step too long overflows, and is then halved.
            raw = (
                family.link.link((y + mean) / 2)
                if point is None
                else point[places] @ matrix + fixed
            )
            deviance += float(weights @ family.deviance(y, raw))
            residuals, working = family.working(y, raw)
            roots = np.sqrt(weights * working)
            matrix *= roots
            gram[np.ix_(places, places)] += matrix.dot(matrix.T)
            score[places] += matrix.dot(roots * (residuals + (raw - fixed if point is None else 0)))
    return _Sums(gram, score, deviance)


def _added(first: _Sums, second: _Sums) -> _Sums:
    return _Sums(
        first.gram + second.gram, first.score + second.score, first.deviance + second.deviance
    )
