"""From a draft to a model: plain knots and boundaries, and coefficients from all rows."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from piecefit.fitting.constraints import declared
from piecefit.fitting.finishing.jumps import placed_jumps
from piecefit.fitting.finishing.tidy import tidy
from piecefit.fitting.search.basis import plain_line
from piecefit.fitting.search.binning import spaced
from piecefit.fitting.solve import solve
from piecefit.fitting.structure import Structure
from piecefit.fitting.training import TrainingSet
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.products import Path, cyclic_slope
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.working import Working
from piecefit.model.conditions import Threshold
from piecefit.model.functions import (
    Factor,
    Indicator,
    Sum,
    Term,
    Value,
    add_terms,
    columns_of,
)
from piecefit.model.inputs.rows import Rows
from piecefit.model.model import Form, Model
from piecefit.model.pieces import Piece, Split, count_parameters
from piecefit.model.regions import Condition, is_gradual
from piecefit.model.schema import Schema
from piecefit.model.usage import terms_of

Coefficients = dict[tuple[Factor, ...], float]

# A step of IRLS that would gain less than this share of the deviance is the last.
_TOLERANCE = 1e-4
# In noise variances, before the coefficients make up for most of it.
_FELT = 30


def with_plain_knots(fit: Working) -> Draft:
    """Put each knot on the nearest value of its column, unless the fit would feel it."""
    draft, rows = fit.draft, fit.sample.training.rows
    hinges = draft.hinges
    moved: dict[Factor, Factor] = {}
    for hinge, slopes in zip(hinges, draft.slopes(hinges, fit.sample), strict=True):
        values = rows.filled(hinge.column)
        nearest = float(values[np.argmin(np.abs(values - hinge.knot))])
        harm = (fit.weights * (hinge.values(rows) > 0)) @ (slopes * (nearest - hinge.knot)) ** 2
        if harm < _FELT * fit.noise and values.min() < nearest < values.max():
            moved[hinge] = replace(hinge, knot=nearest)
    return draft.with_factors(moved)


def as_model(draft: Draft, sample: Sample, rows: Rows) -> Model:
    """Return a draft as it is, with the plainest tests that part `rows` in the same way."""
    plain = ((step, _whole(tidy(step, rows), rows)) for step in draft.steps)
    draft = draft.with_factors(
        {Indicator(a): Indicator(b) for a, b in plain if isinstance(b, Threshold)}
    )
    terms: dict[Path | None, list[Term]] = defaultdict(list)
    lines: dict[str, float] = defaultdict(float)
    for (leaf, factors), coefficient in draft.terms.items():
        terms[leaf].append(Term(coefficient, factors))
        if factors and (slope := cyclic_slope(factors[0], rows)):
            lines[factors[0].column] -= coefficient * slope
    terms[None] += (Term(slope, (Value(name),)) for name, slope in lines.items())

    def node(path: Path, own: Rows) -> Split | int:
        if path not in draft.gates:
            return draft.leaves.index(path)
        condition = draft.gates[path].condition(sample, draft.smooth)
        passes = condition.holds(own)
        if 0 < passes.sum() < len(own) and not draft.smooth:
            condition = _whole(tidy(condition, own, passes), rows)
        yes, no = (own.take(np.flatnonzero(passes == side)) for side in (True, False))
        return Split(condition, node((*path, True), yes), node((*path, False), no))

    tree = node((), rows)
    regions = dict(tree.leaves()) if isinstance(tree, Split) else {0: ()}
    is_blend = any(is_gradual(condition) for region in regions.values() for condition in region)
    directions = sample.permissions.directions.items()
    return Model(
        rows.schema,
        own_pieces=[
            Piece(regions[n], Sum(tuple(terms[leaf]))) for n, leaf in enumerate(draft.leaves)
        ],
        combiner="sum" if is_blend else "first",
        tree=tree if isinstance(tree, Split) else None,
        shared_terms=terms[None],
        link=draft.family.link.name,
        increasing=sorted(name for name, sign in directions if sign > 0),
        decreasing=sorted(name for name, sign in directions if sign < 0),
    )


def _whole(test: Condition, rows: Rows) -> Condition:
    """Among whole numbers, "4 or more" reads better than "3.5 or more"."""
    if not isinstance(test, Threshold) or test.op not in ("<", ">="):
        return test
    has_fractions = (rows[test.column] > np.floor(rows[test.column])).any()
    return test if has_fractions else replace(test, value=float(math.ceil(test.value)))


def on_all_rows(draft: Draft, sample: Sample, training: TrainingSet) -> Model:
    """Fit jumps and coefficients to every row, under the prior that the sample has given them."""
    fit, rows = Working.of(draft, sample), sample.training.rows
    model = placed_jumps(as_model(draft, sample, training.rows), sample.training, training)
    places = {leaf: place for place, leaf in enumerate([*draft.leaves, None])}
    features, terms = sorted(draft.terms, key=lambda own: places[own.leaf]), terms_of(model)
    ridges = fit.equations(draft.products(features, sample), features, draft.ridges).ridges
    return solve(
        Structure.of(model, rows.take(spaced(np.arange(len(rows))))),
        training,
        fit.draft.family,
        declared(model),
        penalty=np.diag(
            np.pad(ridges, (0, len(terms) - len(features)))
        ),  # Seasons' lines come last.
        start=np.array([term.coefficient for term in terms]),
        tolerance=_TOLERANCE,
    )


def arranged(model: Model, rows: Rows, max_parameters: int) -> Model:
    """Arrange the terms for reading: as effects, the largest first, or else as equations."""
    own = [{term.factors: term.coefficient for term in p.function.terms} for p in model.own_pieces]
    shared = {term.factors: term.coefficient for term in model.shared_terms}
    is_plane = model.link == "identity" and all(map(_is_line, shared))
    n_own = sum(len(terms) - 1 for terms in own)
    has_effects = not is_plane and (len(shared) > n_own or (len(own) == 1 and not n_own))
    # An equation reads best with the whole of a coefficient in one place.
    room = max_parameters - model.n_parameters
    for factors in list(shared) if not has_effects and len(own) > 1 else ():
        n_with = sum(factors in terms for terms in own)
        added = (len(own) - n_with - 1) * count_parameters([Term(1.0, factors)])
        if n_with and added <= room:
            coefficient, room = shared.pop(factors), room - added
            for terms in own:
                terms[factors] = terms.get(factors, 0.0) + coefficient
    places = {column.name: place for place, column in enumerate(model.schema.columns)}
    effects: dict[tuple[str, ...], list[Term]] = defaultdict(list)
    if has_effects:
        for factors, coefficient in shared.items():
            effects[columns_of([term := Term(coefficient, factors)])].append(term)
    else:
        shared = _from_zero(shared, own, model.schema)
        own = [_from_zero(terms, [terms], model.schema) for terms in own]
    rows = rows.take(spaced(np.arange(len(rows))))
    sizes = {names: add_terms(terms, rows).std() for names, terms in effects.items()}

    def listed(terms: Coefficients) -> tuple[Term, ...]:
        def rank(term: Term) -> tuple[float, ...]:
            names = columns_of([term])
            return len(names), -float(f"{sizes.get(names, 0):.4g}"), *map(places.__getitem__, names)

        found = (Term(value, factors) for factors, value in terms.items() if value or not factors)
        return tuple(sorted(found, key=rank))

    if len(own) == 1 and not has_effects:
        own, shared = [own[0] | shared], {}
    pieces = tuple(
        p.with_terms(listed(terms)) for p, terms in zip(model.own_pieces, own, strict=True)
    )
    form: Form = "effects" if has_effects else "equations"
    return replace(model, own_pieces=pieces, shared_terms=listed(shared), form=form)


def _is_line(factors: tuple[Factor, ...]) -> bool:
    return len(factors) == 1 and isinstance(factors[0], Value)


def _from_zero(terms: Coefficients, takers: list[Coefficients], schema: Schema) -> Coefficients:
    """Measure lines as an equation does. The constants of the `takers` make up the difference."""
    moved: dict[tuple[Factor, ...], tuple[Factor, ...]] = {}
    for factors, coefficient in list(terms.items()):
        match factors:
            case (Value(name, centre),):
                moved[factors] = (line := plain_line(schema[name]),)
                for taker in takers:
                    taker[()] += coefficient * (line.centre - centre)
    return {moved.get(factors, factors): coefficient for factors, coefficient in terms.items()}
