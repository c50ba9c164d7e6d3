"""Local fitting of any plan: Marquardt's method under constraints, by variable projection.

The linear parameters are solved exactly after each step of the others and of the breaks.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats
from piecefit.fitting.solvers import inequalities
from piecefit.learners.curve.noise.series import Whitening
from piecefit.learners.curve.search.kernels import Room, earliest, latest, pushed
from piecefit.learners.curve.spec.equations import Equations, constraints
from piecefit.learners.curve.spec.plan import CurvePlan
from piecefit.learners.curve.spec.points import Points

_FIRST_DAMPING, _LEAST_DAMPING, _MOST_REFUSALS = 1e-3, 1e-20, 7
# The price of breaking a constraint by one spread of the target.
_PENALTY = 100.0
# A constraint binds within this share of that spread.
_BINDING = 1e-8
_CELLS_WORTH_REDUCING = 1000


class Fit(NamedTuple):
    """`breach` is how far it misses constraints that the linear parameters could not meet."""

    values: Floats
    error: float
    breach: float = 0.0

    @property
    def cost(self) -> float:
        return self.error + _PENALTY * self.breach

    def beats(self, other: Fit, margin: float = 1e-9) -> bool:
        return self.cost < other.cost * (1 - margin) - 1e-28


class Linearised(NamedTuple):
    """Least squares for a change of the wanted values, in the form that `constrained` takes."""

    system: Floats
    equal: Floats
    at_least: Floats

    def scaled(self, sizes: Floats) -> Linearised:
        return Linearised(*(matrix / np.append(sizes, 1.0) for matrix in self))


class Descent:
    """With `whiten`, which mixes a matrix's weighted rows, it is generalised least squares."""

    def __init__(
        self,
        equations: Equations,
        points: Points,
        room: Room,
        whiten: Whitening | None = None,
    ) -> None:
        self.equations, self.points, self.room, self.whiten = equations, points, room, whiten
        self.plan, self.layout = equations.plan, equations.layout

    @classmethod
    def of(cls, plan: CurvePlan, points: Points, room: Room) -> Descent:
        return cls(Equations(plan, points), points, room)

    def on(self, points: Points) -> Descent:
        return Descent(self.equations, points, self.room)

    def within(self, room: Room) -> Descent:
        return Descent(self.equations, self.points, room, self.whiten)

    def jacobian(self, values: Floats) -> Floats:
        """Return the weighted derivatives by the free values, for each row."""
        free = self.layout.free
        matrix = self.equations.dense(values, self.points, free).T[:-1][free].T
        _made_finite(matrix, strict=True)
        return np.asarray(matrix * self.points.roots[:, None])

    def leeway(self, values: Floats) -> Floats:
        """Return the changes of the free values that keep the joins, and any limit that binds."""
        layout, wanted = self.layout, self.layout.free
        zeros, positives = constraints(self.equations, values, wanted)
        is_held = (values <= layout.low) | (values >= layout.high)
        held = np.eye(len(values) + 1)[np.flatnonzero(is_held & wanted)]
        equal = np.vstack(
            [zeros, positives[positives[:, -1] < _BINDING * self.points.spread], held]
        )
        equal = np.nan_to_num(equal[:, :-1][:, wanted], posinf=0, neginf=0)
        sizes = np.abs(equal).max(axis=0, initial=0)
        sizes = np.where(sizes > 0, sizes, 1.0)
        return (
            inequalities.solutions(np.column_stack([equal / sizes, np.zeros(len(equal))]))[1]
            / sizes[:, None]
        )

    def breaks(self, fit: Fit) -> Floats:
        return fit.values[self.layout.breaks].copy()

    def moved(self, values: Floats, breaks: Floats) -> Fit:
        """Return the fit with allowed breaks near to the given ones."""
        values = values.copy()
        values[self.layout.breaks] = pushed(self.room, breaks)
        values[self.layout.origins] = self.origins(values)
        return self.solved(values)

    def origins(self, values: Floats) -> list[float]:
        """A curved piece is measured from its start, unless that is near zero."""
        edges, origins = self.equations.edges(values), []
        for form, start, end in zip(self.plan.forms, edges, edges[1:], strict=False):
            if any(name in form.bounds for name in form.measured_at_origin):
                origins.append(0.0)
            elif form.degree in (0, 1):
                origins.append(self.plan.origin)
            else:
                is_near = abs(start) <= (end - start) * (3 if form.degree else 0.1)
                origins.append(0.0 if is_near else start)
        return origins

    def solved(self, values: Floats) -> Fit:
        """Return the fit with the best linear parameters for the other values."""
        layout, values = self.layout, np.where(self.layout.linear, 0.0, values)
        problem = self.linearised(values, layout.linear, layout.low, layout.high, strict=True)
        if problem is None:
            return Fit(values, np.inf)
        sizes = self.sizes(problem, layout.linear)
        found = inequalities.solve(*problem.scaled(sizes)) / sizes
        values[layout.linear] = found = found.clip(
            layout.low[layout.linear], layout.high[layout.linear]
        )
        point = np.append(found, -1.0)
        residuals = problem.system @ point
        error = float(residuals @ residuals)
        rows = np.concatenate([problem.equal, -problem.equal, problem.at_least])
        breaches = -(rows @ point) - 1e-11 * (np.abs(rows) @ np.abs(point))
        breach = float(np.maximum(breaches / self.points.spread - 1e-9, 0).sum())
        return Fit(values, error, breach) if np.isfinite(error + breach) else Fit(values, np.inf)

    def linearised(
        self, values: Floats, wanted: Bools, low: Floats, high: Floats, strict: bool = False
    ) -> Linearised | None:
        """An undefined derivative counts as zero, or with `strict` makes the result None."""
        points, parts = self.points, []
        for rows, columns, block in self.equations.blocks(values, points, wanted):
            np.subtract(points.y[rows], block[:, -1], out=block[:, -1])
            block *= points.roots[rows, None]
            if not _made_finite(block, strict):
                return None
            if len(block) * len(values) > _CELLS_WORTH_REDUCING and not self.whiten:
                block = inequalities.triangle(block)
            parts.append(np.zeros((len(block), len(values) + 1)))
            parts[-1][:, columns] = block
        zeros, positives = constraints(self.equations, values, wanted)
        if not (_made_finite(zeros, strict) and _made_finite(positives, False)):
            return None
        zeros[:, -1] *= -1
        positives[:, -1] *= -1
        limits = [positives]
        for sign, ends in ((1, low), (-1, high)):
            if len(bounded := np.flatnonzero(wanted & np.isfinite(ends))):
                limits.append(np.eye(len(values) + 1)[bounded] * sign)
                limits[-1][:, -1] = sign * (ends - values)[bounded]
        kept = np.append(wanted, True)
        system = np.concatenate(parts)[:, kept]
        system = inequalities.triangle(self.whiten(system) if self.whiten else system)
        if not np.isfinite(system).all():
            return None
        return Linearised(system, zeros[:, kept], np.concatenate(limits)[:, kept])

    def sizes(self, problem: Linearised, wanted: Bools) -> Floats:
        """Return how much a unit of each value matters."""
        sizes = np.zeros(len(wanted))
        sizes[self.layout.breaks] = sizes[self.layout.widths] = 1 / self.points.span
        in_joins = np.abs(problem.equal[:, :-1]).max(axis=0, initial=0.0) / self.points.spread
        sizes = np.maximum(sizes[wanted], np.abs(problem.system[:, :-1]).max(axis=0, initial=0.0))
        sizes = np.maximum(sizes, 1e-6 * in_joins)
        return np.where(sizes > 1e-290, sizes, 1.0)

    def descended(
        self, fit: Fit, steps: int, tolerance: float, box: tuple[Floats, Floats] | None = None
    ) -> Fit:
        """Stop when a step gains less than the share `tolerance`. Breaks stay within `box`."""
        wanted = self.layout.free.copy()
        # A jump's place within its gap matters only to constraints.
        wanted[self.layout.breaks] |= self.plan.is_constrained or self.room.least_width > 0
        wanted[self.layout.breaks] &= self.room.low < self.room.high
        is_damped = ~self.layout.linear[wanted]
        damping, sizes = _FIRST_DAMPING, np.zeros(len(is_damped))
        for _ in range(steps if is_damped.any() and fit.cost < np.inf else 0):
            low, high = self.limits(fit.values, box, together=True)
            if not (problem := self.linearised(fit.values, wanted, low, high)):
                break
            problem = self._spaced(problem, fit.values, wanted)
            # A value that has lost its effect keeps its earlier size, or it would leap.
            sizes = np.maximum(self.sizes(problem, wanted), sizes * is_damped / 10)
            system, equal, at_least = problem.scaled(sizes)
            brakes = np.eye(len(sizes), len(sizes) + 1)[is_damped]
            for _ in range(_MOST_REFUSALS):
                damped = np.concatenate([system, np.sqrt(damping) * brakes])
                step, values = inequalities.solve(damped, equal, at_least), fit.values.copy()
                values[wanted] += np.nan_to_num(step / sizes)
                values = values.clip(low, high)
                trial = self.moved(values, values[self.layout.breaks])
                residuals = system @ np.append(step, -1.0)
                is_settled = residuals @ residuals > fit.cost * (1 - tolerance)
                if trial.cost < fit.cost or is_settled:
                    break
                damping = max(damping * 10, min(damping * 1e3, 1e-3))
            has_gained = trial.beats(fit, tolerance)
            fit = trial if trial.cost < fit.cost else fit
            if not has_gained and (not is_settled or damping <= _LEAST_DAMPING):
                break
            # In a narrow valley any damping stalls the search, so try once without it.
            damping = max(damping / 10, _LEAST_DAMPING) if has_gained else _LEAST_DAMPING
        return fit

    def limits(
        self, values: Floats, box: tuple[Floats, Floats] | None = None, together: bool = False
    ) -> tuple[Floats, Floats]:
        """Return every value's bounds, with each break's as they are while the others stay.

        With `together`, the least width between two breaks is left to `_spaced`.
        """
        low, high, own = self.layout.low.copy(), self.layout.high.copy(), self.layout.breaks
        edges, k = self.equations.edges(values), self.plan.n_breaks
        inner = self.room._replace(least_width=0.0) if together else self.room
        rooms = [self.room, *[inner] * (k - 1), self.room]
        low[own] = [earliest(rooms[j], j, edges[j]) for j in range(k)]
        high[own] = [latest(rooms[j + 1], j, edges[j + 2], j == k - 1) for j in range(k)]
        if box:
            low[own], high[own] = np.maximum(low[own], box[0]), np.minimum(high[own], box[1])
        return np.minimum(low, values), np.maximum(high, values)

    def _spaced(self, problem: Linearised, values: Floats, wanted: Bools) -> Linearised:
        """Keep the least width as a constraint, so that breaks held apart by it can slide."""
        if not self.room.least_width:
            return problem
        rows = np.diff(np.eye(len(values))[self.layout.breaks], axis=0)
        rows = np.column_stack([rows[:, wanted], self.room.least_width - rows @ values])
        return problem._replace(at_least=np.concatenate([problem.at_least, rows]))


def _made_finite(matrix: Floats, strict: bool) -> bool:
    if (is_finite := np.isfinite(matrix)).all():
        return True
    matrix[~is_finite] = 0.0
    return not strict and bool(is_finite[:, -1].all())
