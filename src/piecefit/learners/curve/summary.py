"""Fitted curves as text, and the warnings that they call for."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from piecefit.fitting.training import TrainingSet
from piecefit.learners.curve.estimates import parameter_table, selection_table
from piecefit.learners.curve.fitted import Curve
from piecefit.learners.curve.roles import Roles
from piecefit.model import spelling
from piecefit.model.schema import Column

_WIDTH = 100


def rows_left_out(roles: Roles, training: TrainingSet) -> Iterator[str]:
    for name in filter(None, (roles.x.name, roles.by)):
        if weight := float(training.weights @ training.rows.missing(name)):
            yield f"Left out {spelling.count(weight, 'row')} with no value of {name!r}."


def warnings_of(curve: Curve) -> Iterator[str]:
    if curve.autocorrelation:
        yield (
            f"Neighbouring residuals are autocorrelated ({curve.autocorrelation:.2f}): the noise "
            "persists, or the pieces miss some of the curve. Intervals allow for that by taking "
            f"the standard errors {math.sqrt(curve.chosen.inflation):.1f} times."
        )
    if curve.is_at_limit:
        yield f"The most breaks tried, {curve.plan.n_breaks}, fit best. More may fit better."


def group_warnings(curves: Mapping[str, Curve], failures: Mapping[str, str]) -> Iterator[str]:
    for group, message in failures.items():
        yield f"Group {group!r} could not be fitted. {message}"
    if count := sum(bool(curve.autocorrelation) for curve in curves.values()):
        yield (
            f"Neighbouring residuals are autocorrelated in {count} of {len(curves)} groups. Their "
            "intervals allow for that, but their standard errors do not."
        )
    if count := sum(curve.is_at_limit for curve in curves.values()):
        yield f"In {spelling.count(count, 'group')} the most breaks tried fit best."


def of_curve(curve: Curve, level: float) -> str:
    rows = [["", "", "estimate", "std error", f"{100 * level:.4g}% interval", ""]]
    for _, own in parameter_table(curve, level).iterrows():
        place = curve.roles.x if _is_place(own) else None
        reach = own["high"] - own["low"]
        value, low, high = (_text(own[key], reach, place) for key in ("estimate", "low", "high"))
        error = "" if np.isnan(own["std_error"]) else f"{own['std_error']:.3g}"
        rows.append(
            [own["part"], own["name"], value, error, low and f"{low} to {high}", own["note"]]
        )
    parts = [str(curve.model), _aligned(rows, "<<>>><")]
    if len(curve.selection.candidates) > 1:
        parts.append(_selection(curve))
    return "\n\n".join([*parts, textwrap.fill(" ".join(_checks(curve)), _WIDTH)])


def of_groups(curves: Mapping[str, Curve], failures: Mapping[str, str], level: float) -> str:
    """One row of estimates for each group, without those that follow from others."""
    cells: dict[str, dict[tuple[str, str], str]] = {}
    for group, curve in curves.items():
        cells[group] = {("", "shape"): curve.plan.label} if curve.plan.label else {}
        for _, own in parameter_table(curve, level).iterrows():
            place = curve.roles.x if _is_place(own) else None
            if own["name"] != "change of slope":
                reach = own["high"] - own["low"] if place else np.nan
                cells[group][own["part"], own["name"]] = _text(own["estimate"], reach, place)
    keys = list(dict.fromkeys(k for own in sorted(cells.values(), key=len)[::-1] for k in own))
    by = spelling.name(str(next(iter(curves.values())).roles.by))
    rows = [
        ["", *(part for part, _ in keys), "", ""],
        [by, *(n for _, n in keys), "RMSE", "optimal"],
    ]
    for group, curve in curves.items():
        rmse = math.sqrt(np.average(curve.chosen.misses**2, weights=curve.points.counts))
        values = (cells[group].get(key, "") for key in keys)
        proof = "proven" if curve.chosen.is_optimal else "unproven"
        rows.append([spelling.printable(group), *values, spelling.brief(rmse), proof])
    lines = [
        f"{spelling.printable(g)} failed. {spelling.printable(m)}" for g, m in failures.items()
    ]
    if next(iter(curves.values())).roles.schema.target.log:
        lines.insert(0, "Parameters and RMSE are those of the target's logarithm.")
    return "\n\n".join(
        filter(None, [_aligned(rows, "<" + ">" * (len(keys) + 2)), "\n".join(lines)])
    )


def _is_place(row: pd.Series) -> bool:
    return bool(row["name"] == "position" and row["part"].startswith("break"))


def _text(value: float, reach: float, place: Column | None = None) -> str:
    """Write enough digits to tell the ends of an interval apart."""
    if np.isnan(value):
        return ""
    tolerance = reach / 200 if reach > 0 else np.inf if np.isnan(reach) else 0.0
    if place and place.kind == "date":
        per_day = next((n for n in (1, 24, 1440) if 1 / n <= 50 * tolerance), 86_400)
        return spelling.value_of(place, round(value * per_day) / per_day)
    return spelling.exact(spelling.shortened(value, max(tolerance, 1e-10 * abs(value)), 4))


def _selection(curve: Curve) -> str:
    table = selection_table(curve)
    rows = [
        [
            "",
            "shape" if curve.plan.label else "breaks",
            "parameters",
            "squared error",
            "criterion",
            "at",
        ]
    ]
    for _, own in table.iterrows():
        span = float(curve.raw_x[-1] - curve.raw_x[0])
        places = ", ".join(_text(place, span / 10, curve.roles.x) for place in own["breakpoints"])
        mark, name = "chosen" * own["chosen"], str(own.get("shape", own["n_breaks"]))
        scores = spelling.brief(own["sse"]), f"{own['criterion']:.1f}"
        rows.append([mark, name, str(own["n_parameters"]), *scores, places])
    return _aligned(rows, "<>>>><")


def _checks(curve: Curve) -> Iterator[str]:
    chosen, error = curve.chosen, curve.chosen.error * curve.points.scale
    of_log = " of the logarithm" if curve.roles.schema.target.log else ""
    yield (
        f"The weighted squared error{of_log} is {error:.6g}, with {max(chosen.freedom, 0):,.10g} "
        "degrees of freedom."
    )
    yield (
        "This is the proven optimum."
        if chosen.is_optimal
        else ("This is the best fit found, but not a proven optimum.")
    )
    if curve.largest.n_breaks and np.isnan(curve.p_value):
        yield "There are too few points to test for a break."
    elif curve.largest.n_breaks:
        p = "< 1e-12" if curve.p_value < 1e-12 else f"= {curve.p_value:.2g}"
        yield f"Test of no break: p {p}."
    if curve.autocorrelation:
        yield f"Intervals and test allow for an autocorrelation of {curve.autocorrelation:.2f}."


def _aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = (
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=True)
        )
        for row in rows
    )
    return "\n".join(line.rstrip() for line in lines)
