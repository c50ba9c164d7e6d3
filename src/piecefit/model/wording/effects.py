"""Shared terms as effects: for each input a line, a table or groups, measured from a typical row.

Under a log or logit link an effect is a factor, and otherwise an amount to add.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, groupby, pairwise
from typing import NamedTuple, TypeGuard

import numpy as np

from piecefit.arrays import Floats
from piecefit.model.conditions import CategorySet, ColumnTest, Missing, Operator, Threshold
from piecefit.model.contributions import typical_inputs
from piecefit.model.functions import Factor, Hinge, Indicator, Term, Value, add_terms
from piecefit.model.inputs.rows import Rows, chunks
from piecefit.model.model import Model
from piecefit.model.regions import Region
from piecefit.model.schema import CALENDARS, Column, Schema, Target
from piecefit.model.wording import spelling
from piecefit.model.wording.phrases import Phrases, Words, ranks

# All rounding together moves a prediction by about this share of the target's spread at most, or
# under a link by this share of the prediction.
_TOLERANCE = 1e-3
_LONGEST_TITLE, _LONGEST_LIST = 24, 44
_SIDES = {"above": "over", "below": "under"}
_PLAIN_LEVEL = re.compile(r"(?!missing$|all others$)(?!.* (?:and|to) )[^\s,\"](?:[^,\"]*[^\s,\"])?")


class Row(NamedTuple):
    """An amount or a factor, and the rows that get it: in words, and as separate `regions`.

    A band also has its `value`. A curve has no `lead`, and a region for each of its stretches.
    """

    lead: str
    text: str
    regions: tuple[Region, ...] = ()
    value: float | None = None
    levels: tuple[str | float | None, ...] = ()


class Effects:
    """`base` is the largest piece's value for a typical row. `ranged` columns show their ranges."""

    def __init__(self, model: Model) -> None:
        self.model, self.schema = model, model.schema
        self.multiplies = model.scale.name != "identity"
        self.by_column: dict[str, list[Term]] = defaultdict(list)
        self.pairs = [term for term in model.shared_terms if len(term.factors) > 1]
        for term in model.shared_terms:
            if len(term.factors) == 1:
                self.by_column[term.factors[0].column].append(term)
        lines = [t.factors[0] for own in self.by_column.values() for t in own]
        self.ranged = {factor.column for factor in lines if not isinstance(factor, Indicator)}
        # A line is printed with its column's typical value.
        self.straight = self.ranged - {f.column for f in lines if isinstance(f, Hinge)}
        own = max(len(piece.function.terms) for piece in model.own_pieces)
        n_parts = len(self.by_column) + len(self.pairs) + max(own, 1)
        spread = self.schema.target.spread if model.link == "identity" else 1
        # Rounding errors are independent, so they add up as their squares do.
        self.tolerance = _TOLERANCE * spread / 1.5 / math.sqrt(n_parts)
        self.volumes = {volume.region: volume.total for volume in model.volumes}
        self.measure = "rows" if model.exposure is None else "exposure"
        largest = max(model.own_pieces, key=lambda piece: piece.weight)
        self._constant = _constant(largest.function.terms)
        typical = sum(float(self._at(n, [self._typical(n)])[0]) for n in self.by_column)
        self.base = self._constant + _constant(model.shared_terms) + typical

    def opening(self) -> Words:
        model, name = self.model, predicted(self.schema.target)
        if not self.multiplies:
            base, rule = self._number(self.base, self.tolerance), "plus one amount"
        else:
            base = self._number(math.exp(self.base), self.tolerance * math.exp(self.base))
            rule = "times one factor"
        if model.exposure is not None:
            base += f" for each unit of {spelling.name(model.exposure)}"
        if model.offset is not None:
            offset = spelling.name(model.offset)
            base += f" times exp({offset})" if self.multiplies else f" + {offset}"
        side = f"odds of {name}" if model.link == "logit" else name
        if len(model.own_pieces) == 1 and not self.by_column and not self.pairs:
            return f"{side} = {base} for every row".split(" ")
        further = ["each pair"] * bool(self.pairs) + ["its piece"] * (len(model.own_pieces) > 1)
        parts = "".join(f" and for {own}" for own in further)
        # Where most rows have a special value or none, the typical row has its effect too.
        typical = typical_inputs(model)
        numbers = (n for n in typical if self.schema[n].kind != "category" and n != model.exposure)
        is_typical = all(typical[n] == self.schema[n].fill for n in numbers)
        start = "for a typical row" if is_typical else "to start with"
        return f"{side} = {base} {start}, {rule} for each input{parts}".split(" ")

    @property
    def titles(self) -> dict[str, str]:
        """The columns that have rows, by name. Special values are listed with their input."""
        columns = (self.schema[name] for name in self.by_column)
        names = (column.input if column.part == "special" else column.name for column in columns)
        return {name: spelling.column_name(self.schema[name]) for name in names}

    def regions(self) -> list[Region]:
        """Return those whose volumes would be printed."""
        found = [own for name in self.titles for row in self.rows(name) for own in row.regions]
        return list(dict.fromkeys([*found, *(region_of(t, self.schema) for t in self.pairs)]))

    def volume(self, *regions: Region) -> float | None:
        known = [self.volumes[own] for own in regions if own in self.volumes]
        return sum(known) if known and len(known) == len(regions) else None

    def volume_text(self, *regions: Region) -> str:
        if (total := self.volume(*regions)) is None:
            return ""
        return f"{total:,.0f}" if total >= 100 or not total % 1 else f"{total:.3g}"

    def lines(self, width: int) -> Iterator[str]:
        """Yield the table of each input's effect. A band without one is listed for its volume."""
        titles = self.titles
        margin = 2 + min(max(map(len, titles.values()), default=0), _LONGEST_TITLE)
        size = max([0, *(len(self.volume_text(own)) for own in self.volumes)])
        size = size and max(size, len(self.measure))
        sloped = {name for name in self.ranged if not self.schema[name].binary}
        rows = {
            name: [
                row
                for row in self.rows(name, width - margin - (size + 2) * bool(size))
                if row.value != 0 or (self.volume(*row.regions) and name not in sloped)
            ]
            for name in titles
        }
        leads = max((len(row.lead) for own in rows.values() for row in own), default=0) + 2
        if size and leads > 2:
            yield f"{'':{margin + leads}}{self.measure:>{size}}"
        for name, title in titles.items():
            if len(title) + 2 > margin:
                yield title
                title = ""
            for row in rows[name]:
                volume = f"{self.volume_text(*row.regions):>{size}}  " * bool(size)
                yield f"{title:{margin}}{row.lead and f'{row.lead:{leads}}{volume}'}{row.text}"
                title = ""

    def rows(self, name: str, width: int = 1_000_000) -> Iterator[Row]:
        column, terms = self.schema[name], self.by_column.get(name, [])
        if column.kind == "category":
            yield from self._groups(column, width - 12)
            return
        if lines := [term for term in terms if not isinstance(term.factors[0], Indicator)]:
            yield from self._curve(column, lines, width)
        tests = {t.factors[0].test: t for t in terms if isinstance(t.factors[0], Indicator)}
        steps = [term for test, term in tests.items() if isinstance(test, Threshold)]
        yield from self._bands(column, steps)
        if not lines and not steps:
            yield self._band(0, "any other value", [(Missing(name, negated=True),)])
        gaps = [term for term in terms if term not in lines and term not in steps]
        yield from self._gaps(column, gaps + steps)

    def _band(self, value: float, text: str, regions: Iterable[Region]) -> Row:
        value = value if abs(value) > self.tolerance * 1e-6 else 0
        return Row(self._change(value), text, tuple(regions), value)

    def _gaps(self, column: Column, terms: list[Term]) -> Iterator[Row]:
        """A special value is missing too, and may have more of an effect than that."""
        labels = [*(self._point(column, value, 0) for value in column.special), "missing"]
        values = np.diff(self._at(column.name, [column.fill, np.nan], terms)).repeat(len(labels))
        regions: list[Region] = [(Missing(column.name),)] * len(labels)
        for own in map(self.schema.__getitem__, self.by_column):
            if (own.part, own.source) == ("special", column.name):
                more = self._at(own.name, [*range(len(column.special)), np.nan])
                values += more - more[-1]
                regions[:-1] = [(CategorySet(own.name, (level,)),) for level in own.levels]
                regions[-1] += (Missing(own.name),)
        for value in dict.fromkeys(values.tolist()):
            text = ", ".join(compress(labels, is_own := values == value))
            row = self._band(value, text, dict.fromkeys(compress(regions, is_own)))
            yield row._replace(levels=tuple(compress([*column.special, None], is_own)))

    def _curve(self, column: Column, terms: list[Term], width: int) -> Iterator[Row]:
        low, high = column.bounds or (column.fill - 1, column.fill + 1)
        knots = sorted({f.knot for term in terms for f in term.factors if isinstance(f, Hinge)})
        corners = np.array([low, *(knot for knot in knots if low < knot < high), high])
        slopes = np.diff(self._at(column.name, corners, terms)) / (np.diff(corners) + 1e-300)
        if len(corners) == 2:
            if column.binary and column.fill in (0, 1):
                for value, region in enumerate(_stretches(column.name, [1.0])):
                    yield self._band(slopes[0] * (value - column.fill), str(value), [region])
                return
            unit = _unit(high - low)
            start = self._point(column, column.fill, self.tolerance / 2 / (abs(slopes[0]) + 1e-300))
            ends = " to ".join(
                self._point(column, end, 0, (high - low) / 1e3, side)
                for end, side in ((low, -1), (high, 1))
            )
            rate = self._rate(slopes[0] * unit, max(high - column.fill, column.fill - low) / unit)
            above = f" above {start}" * (start != "0")
            text = f"for each {_count(column, unit)}{above} (range {ends})"
            yield Row(rate, text, ((Missing(column.name, negated=True),),))
            return
        # A knot that is moved along one of its two lines is off the other by their difference.
        slack = self.tolerance / (np.abs(np.diff(slopes)) + 1e-300)
        points = [
            self._rounded(column, low, 0, (high - low) / 1e3, -1),
            *(
                self._rounded(column, k, min(own, (high - low) / 1e3))
                for k, own in zip(corners[1:-1], slack, strict=True)
            ),
            self._rounded(column, high, 0, (high - low) / 1e3, 1),
        ]
        values = self._at(column.name, points, terms) - self._at(column.name, [column.fill], terms)
        stretches = _stretches(column.name, corners[1:-1].tolist())
        table = {
            "at": [self._point(column, point, 0) for point in points],
            "x" * self.multiplies: [
                self._change(value, self.tolerance / 2).removeprefix("x") for value in values
            ],
        }
        if self.volume(*stretches):
            table[self.measure] = [*map(self.volume_text, stretches), ""]
        margin = max(map(len, table))
        size = 2 + max(len(text) for texts in table.values() for text in texts)
        for part in chunks(len(points), max((width - margin) // size, 2)):
            for label, texts in table.items():
                cells = "".join(text.rjust(size) for text in texts[part])
                if cells.strip():
                    yield Row("", f"{label:{margin}}{cells}".rstrip(), stretches)

    def _bands(self, column: Column, steps: list[Term]) -> Iterator[Row]:
        tests = (term.factors[0].test for term in steps if isinstance(term.factors[0], Indicator))
        if not (cuts := sorted({test.value for test in tests if isinstance(test, Threshold)})):
            return
        inside = [np.nextafter(cuts[0], -np.inf), *np.nextafter(cuts, np.inf)]
        values = self._at(column.name, inside, steps) - self._at(column.name, [column.fill], steps)
        later, below = ("or later", "before") if column.kind == "date" else ("or more", "under")
        ends = [self._point(column, cut, 0) for cut in cuts]
        between = (f"{low} to {below} {high}" for low, high in pairwise(ends))
        texts = [f"{below} {ends[0]}", *between, f"{ends[-1]} {later}"]
        texts = ["0", "1"] if column.binary and cuts == [1] else texts
        for value, text, region in zip(values, texts, _stretches(column.name, cuts), strict=True):
            yield self._band(float(value), text, [region])

    def _groups(self, column: Column, width: int) -> Iterator[Row]:
        values = add_terms(self.by_column[column.name], Rows.of_levels(self.schema, column.name))
        values = values - self._at(column.name, [self._typical(column.name)])
        groups: dict[float, list[int]] = defaultdict(list)
        for code, value in enumerate(values.tolist()):
            groups[value if abs(value) > self.tolerance * 1e-6 else 0].append(code)
        for value in groups if column.ordered else sorted(groups, reverse=True):
            codes = groups[value]
            levels = tuple(column.levels[code] for code in codes if code < len(column.levels))
            has_gaps = len(levels) < len(codes)
            test = CategorySet(column.name, levels, missing=has_gaps)
            regions = [(test if levels else Missing(column.name),)]
            row = self._band(value, self._levels(column, codes, width), regions)
            yield row._replace(levels=levels + (None,) * has_gaps)

    def _levels(self, column: Column, codes: list[int], width: int) -> str:
        """List levels, with runs of those that have an order. The last code is for a gap."""
        order = ranks(column)
        levels = sorted(
            (column.levels[c] for c in codes if c < len(column.levels)), key=order.__getitem__
        )
        has_order = column.ordered or column.part in CALENDARS
        items: list[tuple[str, int]] = []
        for _, run in groupby(
            enumerate(levels), lambda own: order[own[1]] - own[0] if has_order else own[0]
        ):
            texts = [_level(level) for _, level in run]
            items += (
                [(f"{texts[0]} to {texts[-1]}", len(texts))]
                if len(texts) > 2
                else [(text, 1) for text in texts]
            )
        items += [("missing", 1)] * (len(levels) < len(codes))
        text = ", ".join(text for text, _ in items)
        for n_shown in range(min(len(items) - 1, width // 3), 0, -1):
            if len(text) <= width:
                break
            rest = sum(count for _, count in items[n_shown:])
            text = f"{', '.join(text for text, _ in items[:n_shown])} and {rest:,} more"
        return text

    def phrase(self, term: Term) -> Words:
        """Say what a product of factors adds, or multiplies by."""
        flags = [factor for factor in term.factors if self._is_flag(factor)]
        sign = math.prod(1 - 2 * flag.centre for flag in flags)
        term = Term(sign * term.coefficient, tuple(f for f in term.factors if f not in flags))
        counted = [factor for factor in term.factors if not isinstance(factor, Indicator)]
        reaches = [self._reach(factor) for factor in counted]
        units = list(map(_unit, reaches))
        size = abs(term.coefficient) * math.prod(reaches) + 1e-300
        if counted:
            words = [
                self._rate(
                    term.coefficient * math.prod(units), math.prod(reaches) / math.prod(units)
                )
            ]
        else:
            words = [self._change(term.coefficient)]
        for number, (factor, reach, unit) in enumerate(zip(counted, reaches, units, strict=True)):
            column = self.schema[factor.column]
            origin = factor.centre if isinstance(factor, Value) else factor.knot
            start = self._point(column, origin, reach * min(self.tolerance / size, 1e-3))
            side = "above" if isinstance(factor, Value) else _SIDES[factor.side]
            lead = "times each" if number else "for each"
            words.append(f"{lead} {_count(column, unit)} of {spelling.column_name(column)}")
            words += [f"{side} {start}"] * ((side, start) != ("above", "0"))
        tests = [self._test(f.test) for f in term.factors if isinstance(f, Indicator)]
        for flag in flags:
            tests.append(f"{spelling.column_name(self.schema[flag.column])} is {1 - flag.centre:g}")
        return words + [f"{'and' if n else 'if'} {test}" for n, test in enumerate(tests)]

    def _is_flag(self, factor: Factor) -> TypeGuard[Value]:
        is_binary = self.schema[factor.column].binary
        return is_binary and isinstance(factor, Value) and factor.centre in (0, 1)

    def piece(self, terms: Sequence[Term]) -> Words:
        """Say how a piece differs from the base."""
        phrases = [self.phrase(term) for term in terms if term.factors]
        if (shift := _constant(terms) - self._constant) or not phrases:
            phrases.insert(0, [self._change(shift)])
        words = phrases[0]
        for first, *others in phrases[1:]:
            words = [*words[:-1], f"{words[-1]},", f"and {first}", *others]
        return words

    def _test(self, test: ColumnTest) -> str:
        column = self.schema[test.column]
        if isinstance(test, CategorySet):
            codes = np.flatnonzero(test.holds(Rows.of_levels(self.schema, column.name))).tolist()
            is_code = column.part == "special" and len(column.levels) not in codes
            name = spelling.column_name(self.schema[column.input] if is_code else column)
            return f"{name} is {self._levels(column, codes, _LONGEST_LIST)}"
        return " ".join(Phrases(self.schema).condition(test))

    def _typical(self, name: str) -> float:
        """Return a number's fill value, or a level that has no term, or else a missing one."""
        if (column := self.schema[name]).kind != "category":
            return column.fill
        values = add_terms(self.by_column[name], Rows.of_levels(self.schema, name))
        has_term = values[-1] and column.part != "special"
        return float(np.argmin(np.abs(values[:-1]))) if has_term else np.nan

    def _at(self, name: str, values: Iterable[float], terms: list[Term] | None = None) -> Floats:
        points = np.array(list(values), dtype=float)
        rows = Rows(self.schema, len(points), lambda _: points)
        return add_terms(self.by_column[name] if terms is None else terms, rows)

    def _reach(self, factor: Value | Hinge) -> float:
        origin = factor.centre if isinstance(factor, Value) else factor.knot
        low, high = self.schema[factor.column].bounds or (origin - 1, origin + 1)
        if isinstance(factor, Value):
            return max(high - origin, origin - low) or 1
        return max(high - origin if factor.side == "above" else origin - low, 0) or 1

    def _change(self, value: float, tolerance: float | None = None) -> str:
        tolerance = tolerance or self.tolerance
        if self.multiplies:
            factor = math.exp(min(value, 700))
            return "x" + self._number(factor, tolerance * factor)
        return _signed(self._number(value, tolerance))

    def _rate(self, value: float, n_units: float) -> str:
        """Write what one unit adds, closely enough for so many units."""
        tolerance = self.tolerance / 2 / n_units
        if not self.multiplies:
            return _signed(self._number(value, tolerance))
        return (
            _signed(
                self._number(
                    100 * math.expm1(min(value, 700)), 100 * tolerance * math.exp(min(value, 700))
                )
            )
            + "%"
        )

    @staticmethod
    def _number(value: float, tolerance: float) -> str:
        return grouped(
            spelling.shortened(value, tolerance, 2) if abs(value) > tolerance / 1e3 else 0
        )

    @staticmethod
    def _rounded(
        column: Column, value: float, tolerance: float, margin: float = 0, side: int = 0
    ) -> float:
        """Round within a tolerance, or outwards to one `side` within a margin. Dates take days."""
        if column.kind == "date":
            day = math.ceil(value) if side > 0 else math.floor(value) if side else round(value)
            return day if abs(day - value) <= tolerance + margin else round(value * 86400) / 86400
        return (
            spelling.shortened_towards(value, side * margin)
            if side
            else spelling.shortened(value, tolerance, 1)
        )

    def _point(
        self, column: Column, value: float, tolerance: float, margin: float = 0, side: int = 0
    ) -> str:
        value = self._rounded(column, value, tolerance, margin, side)
        low, high = column.bounds or (0, 0)
        may_be_year = 1000 <= low <= high < 3000
        return (
            spelling.value_of(column, value)
            if column.kind == "date" or may_be_year
            else grouped(value)
        )

    def hints(self) -> Iterator[str]:
        """Yield the sentences that a reader needs for what is printed."""
        terms = [*self.pairs, *(t for piece in self.model.own_pieces for t in piece.function.terms)]
        kinds = {type(f) for own in self.by_column.values() for term in own for f in term.factors}
        if Hinge in kinds:
            course = (
                "a factor changes at a steady rate" if self.multiplies else "an effect is a line"
            )
            yield f"Between the points of a table, {course}."
        if any(
            {Hinge, Threshold} <= {type(getattr(t.factors[0], "test", t.factors[0])) for t in own}
            for own in self.by_column.values()
        ):
            yield "Where an input has a table and bands, a row gets both."
        if any(isinstance(factor, Hinge) for term in terms for factor in term.factors):
            yield 'A count "over" or "under" a value stops at zero; one "above" it goes negative.'
        rates = (f for term in terms for f in term.factors if not isinstance(f, Indicator))
        names = self.straight | {factor.column for factor in rates}
        if self.multiplies and not all(self.schema[name].binary for name in names):
            yield "Percentages compound."
        if Hinge in kinds and self.volumes:
            yield f"A table gives the {self.measure} from each point to the next."


def predicted(target: Target) -> str:
    """Name what a model predicts: the target, one of its classes or one of its quantiles."""
    name = spelling.name(target.name)
    if target.loss.name == "quantile":
        return f"{target.loss.quantile:g} quantile of {name}"
    return f"({name} is {_level(target.classes[1])})" if target.classes else name


def region_of(term: Term, schema: Schema) -> Region:
    """Return where a term acts. A line does so everywhere."""
    tests: list[ColumnTest] = []
    for factor in term.factors:
        if isinstance(factor, Hinge):
            op: Operator = ">" if factor.side == "above" else "<"
            tests.append(Threshold(factor.column, op=op, value=factor.knot))
        elif isinstance(factor, Indicator):
            tests.append(factor.test)
        elif schema[factor.column].binary:
            tests.append(Threshold(factor.column, op="<" if factor.centre else ">=", value=1))
    return tuple(tests)


def _stretches(name: str, cuts: Sequence[float]) -> tuple[Region, ...]:
    """Return the regions that some cuts make of a column, without its missing values."""
    lows = [(), *((Threshold(name, op=">=", value=cut, missing=False),) for cut in cuts)]
    highs = [*((Threshold(name, op="<", value=cut, missing=False),) for cut in cuts), ()]
    return tuple((*low, *high) for low, high in zip(lows, highs, strict=True))


def _constant(terms: Iterable[Term]) -> float:
    return sum(term.coefficient for term in terms if not term.factors)


def _unit(reach: float) -> float:
    """Return a power of ten that goes into a distance some times, and 1 wherever that will do."""
    return 1 if not reach or 1 <= reach <= 100 else 10.0 ** math.floor(math.log10(reach / 2))


def _count(column: Column, unit: float) -> str:
    is_days = column.kind == "date" or column.part in ("season", "difference")
    return grouped(unit) + (f" day{'s' * (unit != 1)}" if is_days else "")


def grouped(value: float) -> str:
    if 1000 <= abs(value) < 1e15:
        return f"{value:,}".removesuffix(".0")
    return spelling.exact(value)


def _signed(text: str) -> str:
    return text if text.startswith("-") or text == "0" else f"+{text}"


def _level(level: str) -> str:
    return level if level.isprintable() and _PLAIN_LEVEL.fullmatch(level) else spelling.level(level)
