"""Fitted curves as text, and the warnings that they call for."""

import math
import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from piecefit.fitting.training import TrainingSet
from piecefit.learners.curve.fitted import Curve
from piecefit.learners.curve.inference import fields
from piecefit.learners.curve.inference.estimates import (
    OF_A_JUMP,
    is_place,
    parameter_table,
    selection_table,
)
from piecefit.learners.curve.inference.sharing import are_alike, sharing_table
from piecefit.learners.curve.spec.roles import CurveRoles
from piecefit.model.inputs.cells import to_days
from piecefit.model.schema import Column
from piecefit.model.wording import spelling
from piecefit.model.wording.text import Table

_WIDTH = 100
_MOST_COMPARED, _MOST_PLACES = 12, 10
_MARKS = "*?!#"


def rows_left_out(roles: CurveRoles, training: TrainingSet) -> Iterator[str]:
    for name in filter(None, (roles.x.name, roles.by)):
        if n_rows := float(training.counts @ training.rows.missing(name)):
            yield f"Left out {spelling.count(n_rows, 'row')} with no value of {name!r}."


def _levels_that_meet(curve: Curve) -> Iterator[str]:
    plan = curve.largest
    pairs = zip(pairwise(plan.forms), plan.joined, strict=True)
    if any(joined and left.degree == right.degree == 0 for (left, right), joined in pairs):
        yield (
            "Constant pieces that meet are one level. For steps, set continuous=False, or on the "
            "command line --jumps."
        )


def warnings_of(curve: Curve) -> Iterator[str]:
    yield from _levels_that_meet(curve)
    if _is_persistent(curve):
        yield (
            f"Neighbouring residuals are autocorrelated ({curve.noise.correlation:.2f}): the noise "
            "persists, or the pieces miss some of the curve. Errors and tests allow for that. If "
            "the residuals' plot shows a miss, more pieces or curved ones give narrower intervals."
        )
    if curve.selection.is_at_limit:
        yield f"The most breaks tried, {curve.plan.n_breaks}, fit best. More may fit better."


def _is_persistent(curve: Curve) -> bool:
    """Whether it is clear, and the user has not foreseen it."""
    if curve.settings.errors != "auto" or curve.settings.time is not None:
        return False
    # The plain estimate spares most fits the work of modelling their noise.
    if curve.chosen.correlation < 0.1 or curve.noise.series is None:
        return False
    return bool(curve.noise.correlation > max(0.2, 3 / len(curve.noise.series) ** 0.5))


def group_warnings(curves: Mapping[str, Curve], failures: Mapping[str, str]) -> Iterator[str]:
    yield from _levels_that_meet(next(iter(curves.values())))
    for group, message in failures.items():
        yield f"Group {group!r} could not be fitted. {message}"
    if count := sum(map(_is_persistent, curves.values())):
        yield (
            f"Neighbouring residuals are autocorrelated in {count} of {len(curves)} groups. Errors "
            "and tests allow for that. If the pieces miss some of a curve, more pieces or curved "
            "ones give narrower intervals."
        )
    if count := sum(curve.selection.is_at_limit for curve in curves.values()):
        yield f"In {spelling.count(count, 'group')} the most breaks tried fit best."


def of_curve(curve: Curve, level: float) -> str:
    parts = [str(curve.model), "\n".join(estimates_table(curve, level).lines())]
    parts += (
        "\n".join([title, *own.lines("  ")]) for title, own in field_tables(curve, level).items()
    )
    if len(curve.selection.candidates) > 1:
        parts.append("\n".join(candidates_table(curve).lines()))
    return "\n\n".join([*parts, _paragraph(checks(curve))])


def _paragraph(sentences: Iterable[str]) -> str:
    """A p-value stays on one line."""
    text = re.sub(r"\bp ([<=]) ", "p\xa0\\1\xa0", " ".join(sentences))
    return textwrap.fill(text, _WIDTH).replace("\xa0", " ")


def _interval(level: float) -> str:
    return f"{100 * level:.4g}% interval"


def _figures(value: float, low: float, high: float, place: Column | None = None) -> list[str]:
    texts = [_text(own, high - low, place) for own in (value, low, high)]
    return [texts[0], texts[1] and f"{texts[1]} to {texts[2]}"]


def _p(value: float) -> str:
    return "" if np.isnan(value) else "<0.001" if value < 0.001 else f"{value:.2g}"


def estimates_table(curve: Curve, level: float) -> Table:
    """A slope along dates is given for a span that reads well."""
    rows, (size, unit) = [], fields.slope_unit(curve)
    for own in _records(parameter_table(curve, level)):
        place, note = curve.roles.x if is_place(own) else None, own.note
        figures = np.array([own.estimate, own.low, own.high, own.std_error])
        if unit and own.name in ("slope", "change of slope"):
            figures, note = figures * size, "; ".join(filter(None, [f"per {unit}", note]))
        value, interval = _figures(figures[0], figures[1], figures[2], place)
        error = "" if np.isnan(figures[3]) else _error(figures[3], place)
        rows.append([own.part, own.name, value, error, interval, _p(own.p_value), note])
    return Table(["", "", "estimate", "std error", _interval(level), "p", ""], rows, "<<>>>><")


def break_texts(curve: Curve, level: float) -> list[tuple[str, str]]:
    """Return each break, and its interval."""
    rows = (own for own in _records(parameter_table(curve, level)) if is_place(own))
    texts = (_figures(own.estimate, own.low, own.high, curve.roles.x) for own in rows)
    return [(place, interval) for place, interval in texts]


def field_tables(curve: Curve, level: float) -> dict[str, Table]:
    """Return by title those that suit this kind of curve."""
    tables, x = {}, curve.roles.x
    if fields.is_interrupted(curve):
        rows = [
            [
                f"{own.part}, {own.when}",
                spelling.brief(own.counterfactual),
                *_figures(own.estimate, own.low, own.high),
                *_percents(own.percent, own.percent_low, own.percent_high),
            ]
            for own in _records(fields.effects(curve, level))
            if not curve.plan.joined[int(own.part.split()[1]) - 1] or own.when != "at the break"
        ]
        heads = ["", "without it", "effect", _interval(level), "percent", _interval(level)]
        tables["The effect of each break, against the piece before it"] = Table(
            heads, rows, "<>>>>>"
        )
    elif fields.has_percent_change(curve) and any(form.degree for form in curve.plan.forms):
        changes, span = fields.percent_change(curve, level), float(np.ptp(curve.raw_x))
        edges = [
            _text(own, span / 10, x) for own in (curve.raw_x[0], *curve.breaks, curve.raw_x[-1])
        ]
        spans = [*pairwise(edges), (edges[0], edges[-1])]
        rows = [
            [
                own.part,
                " to ".join(ends),
                *_percents(own.estimate, own.low, own.high),
                _p(own.p_value),
            ]
            for own, ends in zip(_records(changes), spans, strict=True)
        ]
        unit = "a year" if x.kind == "date" else f"as {spelling.name(x.name)} rises by 1"
        table = Table(
            ["", "", "percent", _interval(level), "p"],
            rows[: None if len(curve.breaks) else 1],
            "<<>>>",
        )
        tables[f"Percent change {unit}"] = table
    if fields.is_growing(curve):
        rows = [
            [
                own.name,
                *_figures(own.estimate, own.low, own.high),
                _text(at, np.ptp(curve.raw_x), x),
            ]
            for own, at in zip(*_growth(curve, level), strict=True)
        ]
        tables["Growth at its fastest"] = Table(
            ["", "estimate", _interval(level), "at"], rows, "<>>>"
        )
    return tables


def _growth(curve: Curve, level: float) -> tuple[list[Any], list[Any]]:
    table = fields.growth(curve, level)
    return _records(table), [
        to_days(at) if curve.roles.x.kind == "date" else at for at in table["at"]
    ]


def _records(table: pd.DataFrame) -> list[Any]:
    return list(table.itertuples(index=False))


def _percents(value: float, low: float, high: float) -> list[str]:
    digits = 2 if abs(value) < 10 else 1
    texts = ["" if np.isnan(own) else f"{own:+z,.{digits}f}" for own in (value, low, high)]
    return [texts[0], texts[1] and f"{texts[1]} to {texts[2]}"]


def sharing(curves: Sequence[Curve]) -> Table | None:
    """Return the tests of what groups share, if they are few and alike."""
    if len(curves) > _MOST_COMPARED or not are_alike(curves):
        return None
    x, span = curves[0].roles.x, float(np.ptp(curves[0].raw_x))
    size = fields.slope_unit(curves[0])[0]
    rows = [
        [
            own.part,
            own.name,
            _text(own.common, span / 10, x)
            if own.name == "position"
            else _text(own.common * size, np.nan),
            _p(own.p_value),
        ]
        for own in _records(sharing_table(curves))
    ]
    return Table(["", "", "common value", "p"], rows, "<<>>") if rows else None


def of_groups(curves: Mapping[str, Curve], failures: Mapping[str, str], level: float) -> str:
    """One row of estimates for each group, without those that follow from others."""
    cells: dict[str, dict[tuple[str, str], str]] = {}
    origins: dict[tuple[str, str], set[str]] = {}
    marks: dict[str, str] = {}
    per, unit = fields.slope_unit(next(iter(curves.values())))
    for group, curve in curves.items():
        cells[group] = {("", "shape"): curve.plan.label} if curve.plan.label else {}
        for own in _records(parameter_table(curve, level)):
            if own.name == "change of slope":
                continue
            key, place = (own.part, own.name), curve.roles.x if is_place(own) else None
            reach = own.high - own.low if place else np.nan
            notes = [note for note in own.note.split("; ") if note not in ("", "fixed", OF_A_JUMP)]
            origin = notes.pop(0) if notes and notes[0].startswith("at ") else ""
            origins.setdefault(key, set()).add(origin)
            mark = "".join(marks.setdefault(n, _MARKS[len(marks) % len(_MARKS)]) for n in notes)
            size = per if own.name == "slope" else 1
            cells[group][key] = mark + _text(own.estimate * size, reach, place)
    keys = list(dict.fromkeys(k for own in sorted(cells.values(), key=len)[::-1] for k in own))
    by = spelling.name(str(next(iter(curves.values())).roles.by))
    rows = [
        ["", *(part for part, _ in keys), "", ""],
        [by, *(n for _, n in keys), "RMSE", "optimal"],
    ]
    for group, curve in curves.items():
        rmse = math.sqrt(np.average(curve.chosen.residuals**2, weights=curve.points.importance))
        values = (cells[group].get(key, "") for key in keys)
        proof = "proven" if curve.chosen.is_optimal else "unproven"
        rows.append([spelling.printable(group), *values, spelling.brief(rmse), proof])
    lines = [f"{mark} {note[0].upper()}{note[1:]}." for note, mark in marks.items()]
    lines += [*_origins(origins), *[f"Slopes are per {unit}."] * bool(unit)]
    if next(iter(curves.values())).roles.schema.target.log:
        lines.append("Parameters and RMSE are those of the target's logarithm.")
    lines += (spelling.printable(f"{group} failed. {why}") for group, why in failures.items())
    if failures:
        lines.append("The model has no prediction for a group that failed.")
    tests = sharing(list(curves.values()))
    parts = [
        Table(rows[0], rows[1:], "<" + ">" * (len(keys) + 2)).lines(),
        lines,
        ["Tests that the groups are alike", *tests.lines("  ")] if tests else [],
    ]
    for group, curve in curves.items() if len(curves) <= _MOST_COMPARED else ():
        for title, table in field_tables(curve, level).items():
            parts.append([f"{spelling.printable(group)}: {title}", *table.lines("  ")])
    return "\n\n".join("\n".join(own) for own in parts if own)


def _origins(origins: Mapping[tuple[str, str], set[str]]) -> Iterator[str]:
    parts: dict[tuple[str, str], list[str]] = {}
    for (part, name), places in origins.items():
        if len(places) > 1:
            yield f"In {part}, each group measures {name} at its own place: see its estimates."
        elif place := min(places):
            parts.setdefault((name, place), []).append(part)
    for (name, place), own in parts.items():
        yield f"In {spelling.listed(own)}, {name} is measured {place}."


def _error(value: float, place: Column | None) -> str:
    return spelling.exact(float(f"{value:.3g}")) + " days" * bool(place and place.kind == "date")


def _text(value: float, reach: float, place: Column | None = None) -> str:
    """Write enough digits to tell the ends of an interval apart."""
    if np.isnan(value):
        return ""
    tolerance = reach / 200 if reach > 0 else np.inf if np.isnan(reach) else 0.0
    if place and place.kind == "date":
        per_day = next((n for n in (1, 24, 1440) if 1 / n <= 50 * tolerance), 86_400)
        return spelling.value_of(place, round(value * per_day) / per_day)
    # Rounding errors are hidden, but a place far from zero, as in Unix time, needs its decimals.
    rounding = min(1e-10 * abs(value), 1e-6 if place else np.inf)
    return spelling.exact(spelling.shortened(value, max(tolerance, rounding), 4))


def candidates_table(curve: Curve) -> Table:
    table, span, rows = selection_table(curve), float(np.ptp(curve.raw_x)), []
    measure = "sse" if "sse" in table else "deviance"
    for _, own in table.iterrows():
        places = [_text(place, span / 10, curve.roles.x) for place in own["breakpoints"]]
        at = ", ".join(places) if len(places) <= _MOST_PLACES else ""
        mark, name = "chosen" * own["chosen"], str(own.get("shape", own["n_breaks"]))
        criterion = f"{own['criterion']:.1f}" if own["criterion"] < np.inf else "too few rows"
        rows.append(
            [mark, name, str(own["n_parameters"]), spelling.brief(own[measure]), criterion, at]
        )
    first, error = (
        "shape" if curve.plan.label else "breaks",
        measure.replace("sse", "squared error"),
    )
    marked = int(table["chosen"].to_numpy().argmax())
    return Table(["", first, "free parameters", error, "criterion", "at"], rows, "<>>>><", marked)


def p_text(value: float) -> str:
    return "p < 1e-12" if value < 1e-12 else f"p = {value:.2g}"


def checks(curve: Curve) -> Iterator[str]:
    chosen, error, k = curve.chosen, curve.chosen.error * curve.points.scale, curve.plan.n_breaks
    of_log = " of the logarithm" if curve.roles.schema.target.log else ""
    is_weighted = curve.roles.has_sigma or curve.points.is_weighted
    kind = "weighted squared error" if is_weighted else "squared error"
    kind = kind if curve.settings.link == "identity" else "deviance"
    freedom = spelling.count(max(chosen.freedom, 0), "degree")
    yield f"The {kind}{of_log} is {error:.6g}, with {freedom} of freedom."
    if curve.plan.label:
        [own] = _records(fields.quality(curve))
        yield f"CV(RMSE) is {own.cv_rmse:.2f}%, NMBE {own.nmbe:z.2f}% and R2 {own.r2:.3f}."
    if chosen.descent.whiten:
        yield "The fit is by generalised least squares."
    elif chosen.is_optimal:
        yield "This is the proven optimum."
    else:
        yield "This is the best fit found, but not a proven optimum."
    if curve.largest.n_breaks and np.isnan(curve.p_value()):
        yield "There are too few points to test for a break."
    elif curve.largest.n_breaks:
        where = " there" * fields.is_interrupted(curve)
        yield f"Test of no break{where}: {p_text(curve.p_value())}."
        if k and len(curve.selection.candidates) > 1 and curve.p_value() > 0.05:
            yield "So a break fits best, but this test, which is more cautious, does not prove it."
        if k and not where and not np.isnan(p := curve.p_value(k)):
            yield f"Test of {spelling.count(k, 'break')} against {k + 1}: {p_text(p)}."
    if allowed := list(curve.noise.describe()):
        yield f"Errors and tests allow for {spelling.listed(allowed)}."
