"""A plan as a function of one vector of values, with its constraints and all derivatives."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import accumulate, pairwise

import numpy as np
from scipy.special import expit

from piecefit.arrays import Bools, Floats, Ints
from piecefit.learners.curve.spec.forms import ORIGIN, Form, X, is_family
from piecefit.learners.curve.spec.plan import CurvePlan
from piecefit.learners.curve.spec.points import Inputs, Points
from piecefit.model.inputs.rows import chunks

# A fitted width stays between these shares of the range of x.
_NARROWEST, _WIDEST = 1e-5, 1.0

ENDS = np.array([0.0, 1.0])
# Between these places a sign can fail by about a millionth of the derivative's size.
_GRID = np.linspace(0, 1, 1001)


class ValueLayout:
    """Where each value lies in the vector, its bounds, and which values are fitted.

    The last covariates may vary. Each piece after the first then has its `changes` to them.
    """

    def __init__(self, plan: CurvePlan, points: Points) -> None:
        sizes = [len(form.names) for form in plan.forms]
        n_covariates, n_changes = points.covariates.shape[1], points.n_varying * plan.n_breaks
        sizes += [n_covariates, n_changes, plan.n_breaks, len(plan.widths), len(plan.forms)]
        parts = [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]
        *self.pieces, self.covariates, self.changes, self.breaks, self.widths, self.origins = parts
        self.size, self.n_varying = self.origins.stop, points.n_varying
        bounds = [form.limits(name) for form in plan.forms for name in form.names]
        bounds += [(-np.inf, np.inf)] * (n_covariates + n_changes) + list(plan.places)
        fitted = _NARROWEST * points.span, _WIDEST * points.span
        bounds += [fitted if np.isnan(width) else (width, width) for width in plan.widths]
        self.low, self.high = np.array(bounds + [(-np.inf, np.inf)] * len(plan.forms)).T.copy()
        self.linear: Bools = np.zeros(self.size, dtype=bool)
        self.linear[self.covariates] = self.linear[self.changes] = True
        for form, own in zip(plan.forms, self.pieces, strict=True):
            self.linear[own] = [name in form.linear for name in form.names]
        # What has a derivative to follow: neither an origin nor a jump's place.
        self.free: Bools = self.low < self.high
        self.free[self.origins] = False
        self.free[self.breaks] &= ~np.array([plan.is_jump(j) for j in range(plan.n_breaks)], bool)

    def changes_in(self, j: int) -> range:
        stop = self.changes.start + j * self.n_varying
        return range(stop - self.n_varying * bool(j), stop)


class Equations:
    """Each matrix has a row for each x, a column for each value's derivative, and last the value.

    Only the derivatives in `wanted` are computed. Callers silence NumPy's warnings, since a trial
    may overflow.
    """

    def __init__(self, plan: CurvePlan, points: Points) -> None:
        self.plan, self.layout = plan, ValueLayout(plan, points)
        self.first, self.last = float(points.x[0]), float(points.x[-1])

    def edges(self, values: Floats) -> list[float]:
        return [self.first, *values[self.layout.breaks].tolist(), self.last]

    def predicted(self, values: Floats, inputs: Inputs) -> Floats:
        nothing = np.zeros(self.layout.size, dtype=bool)
        return np.concatenate(
            [block[:, -1] for _, _, block in self.blocks(values, inputs, nothing)]
        )

    def dense(self, values: Floats, inputs: Inputs, wanted: Bools) -> Floats:
        matrix = np.zeros((len(inputs.x), self.layout.size + 1), order="F")
        for rows, columns, block in self.blocks(values, inputs, wanted):
            matrix[rows, columns] = block
        return matrix

    def blocks(
        self, values: Floats, inputs: Inputs, wanted: Bools
    ) -> Iterator[tuple[slice, list[int], Floats]]:
        """Yield runs of rows, the columns that are not zero there, and their contents."""
        shared = self.layout.covariates
        for j, (rows, columns, block) in enumerate(self._own_blocks(values, inputs, wanted)):
            if inputs.covariates.size:
                own, changes = inputs.covariates[rows], self.layout.changes_in(j)
                own = np.hstack([own, own[:, -len(changes) :]]) if changes else own
                places = [*range(shared.start, shared.stop), *changes]
                block[:, -1] += own @ values[places]
                if wanted[shared.start]:
                    columns, block = [*places, *columns], np.hstack([own, block])
            yield rows, columns, block

    def along(self, j: int, shares: Floats, order: int, values: Floats, wanted: Bools) -> Floats:
        """Evaluate piece j, or a derivative in x, at shares of the way between its moving ends."""
        start, end = self.edges(values)[j : j + 2]
        known = self._known(j, values, (1 - shares) * start + shares * end)
        columns, names = self._wanted(j, wanted)
        ends = [(j - 1, 1 - shares), (j, shares)]
        first = self.layout.breaks.start
        moving = [(first + i, share) for i, share in ends if 0 <= i < self.plan.n_breaks]
        moving = [(column, share) for column, share in moving if wanted[column]]
        matrix = np.zeros((len(shares), self.layout.size + 1))
        form = self.plan.forms[j]
        matrix[:, columns] = form.evaluated(known, names, order)
        if moving:
            slopes = form.evaluated(known, (), order + 1)[:, 0]
            for column, share in moving:
                matrix[:, column] = np.where(share, slopes * share, 0.0)
        return matrix

    def _own_blocks(
        self, values: Floats, inputs: Inputs, wanted: Bools
    ) -> Iterator[tuple[slice, list[int], Floats]]:
        if self.plan.is_smooth:
            everything = list(range(self.layout.size + 1))
            shared = self.layout.covariates
            own = everything[: shared.start] + everything[shared.stop :]
            for rows in chunks(len(inputs.x)):
                yield rows, own, self._blend(values, inputs.x[rows], wanted)[:, own]
            return
        cuts: Ints = np.searchsorted(inputs.x, values[self.layout.breaks])
        for j, ends in enumerate(pairwise([0, *cuts.tolist(), len(inputs.x)])):
            rows = slice(*ends)
            known = self._known(j, values, inputs.x[rows])
            known.update((name, column[rows]) for name, column in inputs.columns.items())
            columns, names = self._wanted(j, wanted)
            yield rows, columns, self.plan.forms[j].evaluated(known, names)

    def _blend(self, values: Floats, x: Floats, wanted: Bools) -> Floats:
        """From the last piece back, each sigmoid mixes one piece with the blend of all after it."""
        layout = self.layout
        blend = np.zeros((len(x), layout.size + 1))
        for j in range(self.plan.n_breaks, -1, -1):
            columns, names = self._wanted(j, wanted)
            own = self.plan.forms[j].evaluated(self._known(j, values, x), names)
            if j < self.plan.n_breaks:
                place, width = layout.breaks.start + j, layout.widths.start + j
                distance = (x - values[place]) / values[width]
                after, before = expit(distance), expit(-distance)
                by_place = (own[:, -1] - blend[:, -1]) * after * before / values[width]
                blend *= after[:, None]
                blend[:, place], blend[:, width] = by_place, by_place * distance
                own *= before[:, None]
            blend[:, columns] += own
        return blend

    def _known(self, j: int, values: Floats, x: Floats) -> dict[str, Floats | float]:
        own = values[self.layout.pieces[j]].tolist()
        known: dict[str, Floats | float] = dict(zip(self.plan.forms[j].names, own, strict=True))
        known[X], known[ORIGIN] = x, values[self.layout.origins.start + j]
        return known

    def _wanted(self, j: int, wanted: Bools) -> tuple[list[int], list[str]]:
        start, names = self.layout.pieces[j].start, self.plan.forms[j].names
        chosen = [i for i in range(len(names)) if wanted[start + i]]
        return [*(start + i for i in chosen), self.layout.size], [names[i] for i in chosen]


def constraints(equations: Equations, values: Floats, wanted: Bools) -> tuple[Floats, Floats]:
    """Return the rows that must be zero, and those that must not be negative, in y's units."""
    plan, width = equations.plan, equations.layout.size + 1
    zeros, positives = [np.empty((0, width))], [np.empty((0, width))]
    if any(plan.joined) or plan.trend:
        for joined, step in zip(plan.joined, steps(equations, values, wanted, 0), strict=True):
            if joined:
                zeros.append(step[None])
            elif plan.trend:
                positives.append(plan.trend * step[None])
    if plan.through:
        x, y = np.array(plan.through).T
        zeros.append(equations.dense(values, Inputs(x, np.empty((len(x), 0)), {}), wanted))
        zeros[-1][:, -1] -= y
    positives += _shape(equations, values, wanted)
    signs = np.concatenate(positives)
    # A slope may be infinite at an end, as that of a square root is.
    return np.concatenate(zeros), signs[np.isfinite(signs[:, -1])]


def steps(equations: Equations, values: Floats, wanted: Bools, order: int) -> Floats:
    """Return for each break by how much the curve, or its slope, changes there."""
    if not equations.plan.n_breaks:
        return np.empty((0, len(values) + 1))
    pieces = range(len(equations.plan.forms))
    ends = np.array([equations.along(j, ENDS, order, values, wanted) for j in pieces])
    return ends[1:, 0] - ends[:-1, 1]


def _shape(equations: Equations, values: Floats, wanted: Bools) -> Iterator[Floats]:
    plan, span = equations.plan, equations.last - equations.first
    for j, form in enumerate(plan.forms):
        for order, sign in ((1, plan.signs[j] or plan.trend), (2, plan.bend)):
            if sign and len(shares := _probes(form, order)):
                yield sign * span**order * equations.along(j, shares, order, values, wanted)
    if plan.bend:
        yield plan.bend * span * steps(equations, values, wanted, 1)


def _probes(form: Form, order: int) -> Floats:
    """Where a derivative can change its sign only once, a piece's ends decide."""
    if form.degree is not None and form.degree <= order + 1:
        return ENDS[: max(form.degree - order + 1, 0)]
    return ENDS if form.degree is None and is_family(form.label) else _GRID
