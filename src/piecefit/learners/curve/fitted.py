"""One fitted curve, and its model in the user's units. Uncertainty is measured only when asked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, wraps
from itertools import pairwise
from typing import ParamSpec, TypeVar

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.estimator import one_blas_thread
from piecefit.fitting.finishing.tidy import plain_value
from piecefit.formula.nodes import Binary, Name, Node, Number, substituted
from piecefit.formula.rendering import render
from piecefit.learners.curve.inference import break_test
from piecefit.learners.curve.inference.intervals import Covariance, Profile
from piecefit.learners.curve.noise.model import Noise, noise_of
from piecefit.learners.curve.search.candidate import Candidate
from piecefit.learners.curve.search.descent import Descent
from piecefit.learners.curve.search.kernels import pushed
from piecefit.learners.curve.selection import generalised, select
from piecefit.learners.curve.spec.equations import ENDS
from piecefit.learners.curve.spec.forms import ORIGIN, Form, X
from piecefit.learners.curve.spec.plan import CurvePlan
from piecefit.learners.curve.spec.points import Points
from piecefit.learners.curve.spec.roles import CurveRoles
from piecefit.model.conditions import Threshold
from piecefit.model.functions import Formula, Function, Parameter, Sum, Term, Value
from piecefit.model.model import Model
from piecefit.model.pieces import DOMINANT, Piece, Split
from piecefit.model.schema import Schema

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def numerical(work: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Run on one thread, and let trials overflow in silence, since each is checked."""

    @wraps(work)
    def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        with one_blas_thread(), np.errstate(all="ignore"):
            return work(*args, **kwargs)

    return run


class Curve:
    """`raw_x` holds each distinct x in the user's units, and `breaks` are in those units too."""

    @numerical
    def __init__(
        self, roles: CurveRoles, plans: Sequence[CurvePlan], points: Points, raw_x: Floats
    ) -> None:
        self.roles, self.points, self.raw_x, self.settings = roles, points, raw_x, roles.settings
        self.selection = select(plans, points, self.settings)
        best = self.selection.candidates[self.selection.best]
        self.chosen = tidied(generalised(best) if self.settings.errors == "ar1" else best, roles)
        self.plan, self.largest = self.chosen.descent.plan, plans[-1]
        self.breaks = self.breaks_of(self.chosen)
        self.model = curve_model(self.chosen, roles, self.breaks)
        self._intervals: dict[float, Floats] = {}
        self._p_values: dict[int, float] = {}

    @cached_property
    @numerical
    def noise(self) -> Noise:
        return noise_of(self.chosen, self.settings.errors)

    def breaks_of(self, candidate: Candidate) -> Floats:
        return self.in_users_units(candidate.descent.breaks(candidate.fit))

    def in_users_units(self, places: Floats) -> Floats:
        return in_users_units(places, self.roles, self.points.distinct, self.raw_x)

    @numerical
    def intervals(self, level: float) -> Floats:
        """Return a row of low and high for each break, on the scale of the fit."""
        if level not in self._intervals:
            profile, x = Profile(self.chosen, self.noise), self.points.distinct
            found = np.reshape(
                [profile.interval(j, level) for j in range(len(self.breaks))], (-1, 2)
            )
            if self.plan.observed and not np.isnan(found).any():
                places = (
                    np.searchsorted(x, found[:, 0], "right") - 1,
                    np.searchsorted(x, found[:, 1]),
                )
                found = x[np.column_stack(places).clip(0, len(x) - 1)]
            self._intervals[level] = found
        return self._intervals[level].copy()

    @cached_property
    @numerical
    def covariance(self) -> Covariance:
        return Covariance(self.chosen, self.noise)

    @numerical
    def p_value(self, k: int = 0) -> float:
        """Test k breaks against more. Its pieces are of the largest kind, with no constraints."""
        if k in self._p_values:
            return self._p_values[k]
        plan = self.plan if self.plan.n_breaks else self.largest
        form = max(plan.forms, key=lambda form: len(form.free))
        like = replace(
            plan, forms=(form,), least_points=(min(plan.least_points) if k else 1,), signs=(0,)
        )
        like = replace(like, places=((-np.inf, np.inf),), joined=(all(plan.joined),), label="")
        like = replace(like, trend=0, bend=0, through=(), least_width=0.0).with_breaks(k)
        known = (own for own in self.selection.candidates if k and own.descent.plan.n_breaks == k)
        fitted, room = next(known, None), like.room(self.points.distinct)
        if room and not fitted:
            fitted = Candidate.of(Descent.of(like, self.points, room), self.chosen.loss)
        found, scale = np.nan, self.chosen.squares[0].points.scale
        if fitted and fitted.fit.cost < np.inf:
            found = break_test.p_value(fitted, plan, self.noise, scale)
        return self._p_values.setdefault(k, found)


def tidied(candidate: Candidate, roles: CurveRoles) -> Candidate:
    return _without_rounding_errors(_at_plain_places(candidate, roles))


def _without_rounding_errors(candidate: Candidate) -> Candidate:
    """Zero a term that adds only rounding error, as a constant target's slope does."""
    descent, values = candidate.descent, candidate.fit.values
    layout, points = descent.layout, descent.points
    sizes = np.full(layout.size, np.inf)
    sizes[layout.covariates] = np.abs(points.covariates).max(axis=0)
    for j, own in enumerate(layout.pieces):
        if descent.plan.forms[j].degree is not None:  # Its terms are largest at its ends.
            ends = descent.equations.along(j, ENDS, 0, values, layout.linear)
            sizes[own] = np.abs(ends[:, own]).max(axis=0)
    may_vanish = layout.linear & (layout.low <= 0) & (layout.high >= 0) & (sizes > 0)
    is_noise = may_vanish & (np.abs(values) * sizes < 1e-12 * points.spread)
    if not is_noise.any():
        return candidate
    return replace(candidate, fit=candidate.fit._replace(values=np.where(is_noise, 0.0, values)))


def _at_plain_places(candidate: Candidate, roles: CurveRoles) -> Candidate:
    """Put a join that is all but on a point onto it, a jump mid-gap, and shorten the origins."""
    descent, values = candidate.descent, candidate.fit.values.copy()
    layout, x, span = descent.layout, descent.room.x, descent.points.span
    breaks, limits = values[layout.breaks], [ends[layout.breaks] for ends in descent.limits(values)]
    for j, place in enumerate(breaks.tolist() if not descent.plan.is_smooth else []):
        below, above = x[np.searchsorted(x, place) - 1 :][:2].tolist()
        if descent.plan.is_jump(j):
            low, high = (ends[j] for ends in limits)
            low, high = max(low, np.nextafter(below, np.inf)), min(high, above)
            breaks[j] = high if descent.plan.observed else _mid_gap(low, high, roles)
        elif min(place - below, above - place) <= 1e-9 * span + 2 * abs(np.spacing(place)):
            breaks[j] = below if place - below < above - place else above
    values[layout.breaks] = pushed(descent.room, breaks)
    edges = descent.equations.edges(values)
    for j, (origin, start, end) in enumerate(
        zip(descent.origins(values), edges, edges[1:], strict=False)
    ):
        slack = (end - start) / 200 if origin == start else 0.0
        values[layout.origins.start + j] = (
            plain_value(roles.axis, origin - slack, origin + slack, origin) if slack else origin
        )
    if np.array_equal(values, candidate.fit.values):
        return candidate
    weighed = candidate.weighed
    fit = weighed.solved(values)
    if descent.plan.is_constrained or not descent.plan.is_linear:
        # A constraint, or a formula's domain, can make the place within a gap matter.
        before = weighed.solved(candidate.fit.values)
        fit = before if before.cost * (1 + 1e-7) + descent.points.least_error < fit.cost else fit
    return replace(candidate, fit=fit)


def _mid_gap(low: float, high: float, roles: CurveRoles) -> float:
    if low >= high:
        return high
    if roles.x.kind == "date":  # "Before the next day" reads better than "before noon".
        return plain_value(roles.x, low + (high - low) / 20, high, (low + high) / 2)
    ends = np.exp([low, high]) if roles.axis.part else (low, high)
    middle, quarter = ends[0] / 2 + ends[1] / 2, (ends[1] - ends[0]) / 4
    plain = plain_value(roles.x, middle - quarter, middle + quarter, middle)
    return float(np.log(plain)) if roles.axis.part else plain


def in_users_units(places: Floats, roles: CurveRoles, x: Floats, raw_x: Floats) -> Floats:
    """Undo a logarithm, such that a point stays exactly itself and a short number short."""
    if not roles.axis.part:
        return places
    index = np.searchsorted(x, places).clip(max=len(x) - 1)
    short = np.reshape([float(f"{value:.14g}") for value in np.exp(places).ravel()], places.shape)
    return np.where(x[index] == places, raw_x[index], short)


def curve_model(candidate: Candidate, roles: CurveRoles, breaks: Floats) -> Model:
    """`breaks` are in the user's units."""
    layout, values = candidate.descent.layout, candidate.fit.values
    n_shared = len(roles.covariates) - len(roles.centres)

    def terms(j: int) -> tuple[Term, ...]:
        """A varying covariate is measured from its mean, which a constant makes up for."""
        effects = values[layout.covariates].copy()
        effects[n_shared:] += values[layout.changes_in(j)] if j else 0
        own = (Term(v, own) for v, own in zip(effects.tolist(), roles.covariates, strict=True) if v)
        return *own, *[Term(-float(effects[n_shared:] @ roles.centres))] * bool(roles.centres)

    forms, origins = candidate.descent.plan.forms, values[layout.origins].tolist()
    functions = [
        _function(forms[j], values[own].tolist(), origins[j], terms(j), roles)
        for j, own in enumerate(layout.pieces)
    ]
    model = partial(Model, roles.schema, link=roles.settings.link, exposure=roles.exposure)
    if not candidate.descent.plan.is_smooth:
        regions = [*((Threshold(roles.x.name, op="<", value=b),) for b in breaks.tolist()), ()]
        pieces = map(Piece, regions, functions)
        return model(tuple(_measured(list(pieces), candidate, roles)))
    tree: Split | int = len(breaks)
    for j in reversed(range(len(breaks))):
        place, width = float(values[layout.breaks][j]), float(values[layout.widths][j])
        tree = Split(Threshold(roles.axis.name, op="<", value=place, width=width), j, tree)
    assert isinstance(tree, Split)
    blended = [Piece(region, functions[j]) for j, region in tree.leaves()]
    return model(tuple(_measured(blended, candidate, roles)), "sum", tree)


def _function(
    form: Form, values: list[float], origin: float, shared: tuple[Term, ...], roles: CurveRoles
) -> Function:
    name = roles.axis.name
    if form.degree is not None:
        values[0] += sum(term.coefficient for term in shared if not term.factors)
        shared = tuple(term for term in shared if term.factors)
        powers = (Term(v, (Value(name, origin),) * n) for n, v in enumerate(values) if v or not n)
        return Sum((*powers, *shared))
    names = [_unlike_columns(own, roles.schema) for own in form.names]
    renamed: dict[str, Node] = {old: Name(new) for old, new in zip(form.names, names, strict=True)}
    text = render(substituted(_from_origin(form.tree, origin), renamed | {X: Name(name)}))
    return Formula(text, tuple(map(Parameter, names, values)), shared)


def _unlike_columns(name: str, schema: Schema) -> str:
    """A family's parameter gives way to a column of the same name."""
    while name in schema:
        name += "_"
    return name


def _from_origin(node: Node, origin: float) -> Node:
    """Write x - origin with the origin as a number, or as x alone."""
    if node == Binary("-", Name(X), Name(ORIGIN)):
        return (
            Binary("-" if origin > 0 else "+", Name(X), Number(abs(origin))) if origin else Name(X)
        )
    inner = {k: _from_origin(v, origin) for k, v in vars(node).items() if isinstance(v, Node)}
    return replace(node, **inner)  # type: ignore[arg-type]


def _measured(pieces: list[Piece], candidate: Candidate, roles: CurveRoles) -> Iterator[Piece]:
    points, residuals = candidate.descent.points, candidate.residuals
    if roles.schema.target.log:
        residuals = -np.exp(points.y) * np.expm1(-residuals)
    if roles.exposure and points.exposure is not None:
        residuals = residuals * points.exposure
    scale = float(np.abs(residuals).max()) or 1.0
    squares = (residuals / scale) ** 2
    for piece, (rows, degrees) in zip(pieces, _degrees(candidate), strict=True):
        weight, own = (
            float((points.counts[rows] * degrees).sum()),
            points.importance[rows] * degrees,
        )
        error = scale * float(own @ squares[rows] / (own.sum() or 1)) ** 0.5
        dominated = float(points.counts @ (degrees >= DOMINANT)) if np.ndim(degrees) else 0.0
        yield replace(piece, weight=weight, error=error, dominated=dominated)


def _degrees(candidate: Candidate) -> Iterator[tuple[slice, Floats | float]]:
    layout, values, x = candidate.descent.layout, candidate.fit.values, candidate.descent.points.x
    if not candidate.descent.plan.is_smooth:
        cuts = [0, *np.searchsorted(x, values[layout.breaks]).tolist(), len(x)]
        yield from ((slice(start, stop), 1.0) for start, stop in pairwise(cuts))
        return
    reaching = np.ones(len(x))
    for place, width in zip(values[layout.breaks], values[layout.widths], strict=True):
        after = 0.5 + 0.5 * np.tanh((x - place) / (2 * width))
        yield slice(None), reaching * (1 - after)
        reaching = reaching * after
    yield slice(None), reaching
