"""The notes below a printed model: its rules for unusual inputs, and its notation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Indicator
from piecefit.model.links import IDENTITY
from piecefit.model.model import Model
from piecefit.model.pieces import OPEN
from piecefit.model.schema import Column
from piecefit.model.usage import all_conditions, all_terms, filled_columns, valued_columns
from piecefit.model.wording import spelling
from piecefit.model.wording.digits import rounded_fill
from piecefit.model.wording.effects import Effects, grouped, predicted

MEDIANS = "The logarithm was fitted, so predictions are medians, and not means."


def notes(model: Model, exact: bool, effects: Effects | None = None) -> Iterator[list[str]]:
    """Yield the words of each note. A table of `effects` shows some ranges itself."""
    schema = model.schema
    columns = [schema[name] for name in model.columns]
    shown = effects.ranged if effects else set()
    lines = {f.column for t in all_terms(model) for f in t.factors if not isinstance(f, Indicator)}
    valued = lines - shown if effects else valued_columns(model)
    if schema.target.log:
        yield f"{MEDIANS} They tend to add up to less than the actual total.".split()
    if not effects and (schema.target.classes or schema.target.loss.name == "quantile"):
        what = "probability of" if schema.target.classes else ""
        yield f"A prediction is the {what} {predicted(schema.target)}.".split()
    if model.bounds:
        yield _bounds_note(model, *model.bounds, exact).split()
    ranges = [
        f"{spelling.column_name(column)} {_range_text(limits, exact)}"
        for column in columns
        if (limits := schema.limits(column.name)) and column.name in valued
    ]
    if any(map(schema.limits, shown)):
        others = ", and others within these:" if ranges else "."
        yield [*f"Numbers are kept within the ranges shown{others}".split(), *_items(ranges)]
    else:
        yield from _listing("Inputs are kept within their training range:", ranges)
    filled = filled_columns(model) - (effects.straight if effects else set())
    fills = []
    for column in columns:
        if column.name in filled:
            fill = column.fill if exact else rounded_fill(column, all_conditions(model))
            fills.append(f"{spelling.column_name(column)} {spelling.value_of(column, fill)}")
    title = "Typical values:" if effects else "In sums and comparisons, a missing value counts as:"
    yield from _listing(title, fills)
    yield from _listing("These values count as missing:", _by_input(model, _marks))
    title = "Special values, which count as missing unless they have a term:"
    yield from _listing(title, _by_input(model, _codes))
    hints = list(effects.hints()) if effects else []
    if effects and filled_columns(model):
        hints.append("A missing number counts as typical, unless it is listed.")
    if not effects and any(
        isinstance(f, Indicator) for term in all_terms(model) for f in term.factors
    ):
        hints.append("[...] is 1 when true and 0 when false.")
    if any(column.kind == "category" for column in columns):
        rest = " A level in no group changes nothing." * bool(effects)
        hints.append(f"A level not seen in training counts as missing.{rest}")
    tests = (
        (c for piece in model.own_pieces for c in piece.region)
        if effects
        else all_conditions(model)
    )
    if any(isinstance(c, CategorySet) and not c.missing for c in tests):
        hints.append("A missing level fails a test unless it says (or missing).")
    if not effects and any(column.kind == "date" or column.since for column in columns):
        hints.append("A difference of dates is in days.")
    if any(column.part == "season" for column in columns):
        hints.append("A season counts the days since 1 January.")
    if hints:
        yield " ".join(hints).split()
    if model.edits:
        yield spelling.printable(f"Since its fit: {' '.join(model.edits)}").split(" ")


def _listing(title: str, items: list[str]) -> Iterator[list[str]]:
    if items:
        yield [*title.split(), *_items(items)]


def _items(items: list[str]) -> list[str]:
    return [*(f"{item}," for item in items[:-1]), *items[-1:]]


def _by_input(model: Model, values: Callable[[Column], list[str]]) -> list[str]:
    found = ((name, values(model.schema[name])) for name in model.inputs)
    return [f"{spelling.name(name)} {' or '.join(own)}" for name, own in found if own]


def _marks(column: Column) -> list[str]:
    return list(map(spelling.level, column.reading.missing))


def _codes(column: Column) -> list[str]:
    return [spelling.value_of(column, value) for value in column.special]


def _bounds_note(model: Model, low: float, high: float, exact: bool) -> str:
    """Under a log link the bounds are given in the target's units."""
    is_plain = model.link == "log" and model.exposure is None and model.offset is None and not exact
    if model.link == "logit" and low == -high > -700 and model.offset is None and not exact:
        return f"A probability stays {1 / (1 + math.exp(high)):.3g} away from 0 and 1."
    scale = "" if model.scale is IDENTITY or is_plain else f", on the {model.scale.name} scale"
    if model.exposure is not None or model.offset is not None:
        scale += f", before the {'offset' if model.exposure is None else 'exposure'}"

    def text(end: float) -> str:
        tolerance = 0 if exact else 2e-4 * model.schema.target.spread
        if is_plain:
            end = math.exp(min(end, 700))
            tolerance = 1e-4 * end
        write = grouped if model.form == "effects" and not exact else spelling.exact
        return write(spelling.shortened(end, tolerance))

    if high >= OPEN or low <= -OPEN:
        side, end = ("below", low) if high >= OPEN else ("above", high)
        return f"The total is never {side} {text(end)}{scale}."
    return f"The total is held from {text(low)} to {text(high)}{scale}."


def _range_text(limits: tuple[float, float], exact: bool) -> str:
    """Round outwards, so that the printed range clips no training row."""
    low, high = limits
    if not exact:
        margin = 1e-5 * (high - low)
        low, high = (
            spelling.shortened_towards(low, -margin),
            spelling.shortened_towards(high, margin),
        )
    return f"{spelling.exact(low)} to {spelling.exact(high)}"
