"""The order in which a reader expects a category's levels."""

from collections.abc import Iterable
from itertools import groupby

from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Indicator, Term
from piecefit.model.schema import Column, Schema

_CALENDARS = (
    "monday tuesday wednesday thursday friday saturday sunday",
    "january february march april may june july august september october november december",
)


def ranks(column: Column) -> dict[str, int]:
    """Names of weekdays or months follow the calendar, and other levels the column's list."""
    for calendar in _CALENDARS:
        places = {
            level: place
            for place, name in enumerate(calendar.split())
            for level in column.levels
            if len(level) >= 3 and name.startswith(level.lower())
        }
        if len(places) == len(column.levels):
            return places
    return column.codes


def in_level_order(terms: Iterable[Term], schema: Schema) -> list[Term]:
    """Sort each run of terms that test levels of one column."""
    ordered = []
    for name, run in groupby(terms, lambda term: _tested(term)[0]):
        places = {} if name is None else ranks(schema[name])
        ordered += sorted(run, key=lambda term: sorted(map(places.__getitem__, _tested(term)[1])))
    return ordered


def _tested(term: Term) -> tuple[str | None, tuple[str, ...]]:
    match term.factors:
        case (Indicator(CategorySet(column, levels)),):
            return column, levels
    return None, ()
