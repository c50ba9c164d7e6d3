"""From a model to an expression, with every operation in the order that `predict` uses."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

from piecefit.exports.expression import (
    Among,
    Apply,
    Choice,
    Expression,
    Program,
    Read,
    Step,
    apply,
    either,
    unless,
)
from piecefit.formula import nodes
from piecefit.model import spelling
from piecefit.model.conditions import CategorySet, Comparison, Missing, Threshold
from piecefit.model.functions import Factor, Formula, Hinge, Indicator, Term
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.regions import Condition, HalfSpace, Region, is_gradual
from piecefit.model.rows import chunks
from piecefit.model.schema import Column
from piecefit.model.text import headline

# Parsers nest a sum as deeply as it is long, and give up at about a thousand.
_LONGEST_SUM = 100


def lower(model: Model) -> Program:
    lowering = _Lowering(model)
    result = lowering.result()
    inputs = tuple(column for column in model.schema.inputs if column.name in model.inputs)
    return Program(inputs, tuple(lowering.steps.values()), result, headline(model))


def _chain(name: str, operands: Iterable[Expression], empty: Expression) -> Expression:
    listed = tuple(operands)
    return Apply(name, listed) if len(listed) > 1 else listed[0] if listed else empty


def _total(parts: list[Expression]) -> Expression:
    if len(parts) > _LONGEST_SUM:
        return _total([_total(parts[chunk]) for chunk in chunks(len(parts), _LONGEST_SUM)])
    return _chain("+", parts, 0.0)


def _clipped(value: Expression, bounds: tuple[float, float] | None) -> Expression:
    return apply("clip", value, float(bounds[0]), float(bounds[1])) if bounds else value


def _minus(value: Expression, number: float) -> Expression:
    return apply("-" if number > 0 else "+", value, abs(float(number))) if number else value


def _not_positive(column: Column) -> Expression:
    return apply(">=", 0.0, either(Read(column, "missing"), 1.0, Read(column, "value")))


class _Lowering:
    def __init__(self, model: Model) -> None:
        self.model, self.schema = model, model.schema
        self.steps: dict[Hashable, Step] = {}

    def result(self) -> Expression:
        model = self.model
        if model.combiner == "sum":
            total = _total([self._share(piece) for piece in model.pieces])
        else:
            # A tree's leaves exclude each other, so they too can be tried in turn.
            cases = tuple((self._holds(p.region), self._value(p)) for p in model.pieces[:-1])
            last = self._value(model.pieces[-1])
            total = Choice(cases, last) if cases else last
        if model.bounds or self.schema.target.log:
            total = self._step("total", "total", "the pieces together", lambda: total)
        total = _clipped(total, model.bounds)
        total = apply("exp", total) if self.schema.target.log else total
        # `predict` refuses such a row. Clipping or a comparison would hide its undefined logarithm.
        used = (self.schema[name] for name in model.columns)
        logged = [self.schema[column.input] for column in used if column.part == "log"]
        return unless(_chain("or", map(_not_positive, logged), False), total) if logged else total

    def _step(self, key: Hashable, kind: str, about: str, value: Callable[[], Expression]) -> Step:
        if key not in self.steps:
            built = value()
            number = 1 + sum(step.name.startswith(kind) for step in self.steps.values())
            self.steps[key] = Step(f"{kind}{number}", about, built)
        return self.steps[key]

    def _share(self, piece: Piece) -> Expression:
        value = self._value(piece)
        if gradual := [c for c in piece.region if isinstance(c, Comparison) and is_gradual(c)]:
            degree = _chain("*", map(self._degree, gradual), 1.0)
            value = apply("*", degree, value)
            if isinstance(piece.function, Formula):  # It may be undefined far from its region.
                value = either(apply("<", 0.0, degree), value, 0.0)
        sharp = tuple(c for c in piece.region if not is_gradual(c))
        return either(self._holds(sharp), value, 0.0) if sharp else value

    def _value(self, piece: Piece) -> Expression:
        function, parts = piece.function, []
        if isinstance(function, Formula):
            known = {parameter.name: float(parameter.value) for parameter in function.parameters}
            parts.append(apply("formula", self._formula(function.tree, known)))
        shared = self.model.shared_terms
        own = list(function.terms)
        for term in shared:
            own.remove(term)
        parts += map(self._term, own)
        if shared:
            parts.append(
                self._step("shared", "shared", "terms in every piece", lambda: self._sum(shared))
            )
        return _clipped(_total(parts), piece.bounds)

    def _formula(self, node: nodes.Node, known: dict[str, float]) -> Expression:
        match node:
            case nodes.Number(value):
                return float(value)
            case nodes.Name(name):
                return known[name] if name in known else self._filled(name)
            case nodes.Negation(operand):
                return apply("neg", self._formula(operand, known))
            case nodes.Call(function, argument):
                return apply(function, self._formula(argument, known))
            case nodes.Binary(operator, left, right):
                operands = self._formula(left, known), self._formula(right, known)
                return Apply("pow" if operator == "**" else operator, operands)

    def _sum(self, terms: Iterable[Term]) -> Expression:
        return _chain("+", map(self._term, terms), 0.0)

    def _term(self, term: Term) -> Expression:
        factors = [self._factor(factor) for factor in term.factors]
        coefficient = [] if term.coefficient == 1 else [float(term.coefficient)]
        return _chain("*", [*coefficient, *factors], 1.0)

    def _factor(self, factor: Factor) -> Expression:
        if isinstance(factor, Indicator):
            return either(self._test(factor.test), 1.0, 0.0)
        value = self._filled(factor.column)
        if not isinstance(factor, Hinge):
            return _minus(value, factor.centre)
        above = factor.side == "above"
        return apply(
            "max",
            _minus(value, factor.knot) if above else apply("-", float(factor.knot), value),
            0.0,
        )

    def _holds(self, region: Region) -> Expression:
        return _chain("and", map(self._test, region), True)

    def _test(self, condition: Condition) -> Expression:
        if isinstance(condition, Missing):
            missing = self._missing(condition.column)
            return apply("not", missing) if condition.negated else missing
        if isinstance(condition, CategorySet):
            column = self.schema[condition.column]
            # Naming the levels that differ from a missing one needs no test for that.
            is_listed = condition.negated == condition.missing
            codes = [
                code for v, code in column.codes.items() if (v in condition.levels) == is_listed
            ]
            among = Among(self._code(condition.column), tuple(codes)) if codes else False
            return apply("not", among) if condition.missing else among
        test = apply(condition.op, self._quantity(condition), float(condition.value))
        if condition.missing is None:
            return test
        gaps = self._gaps(condition)
        return (
            apply("or", gaps, test) if condition.missing else apply("and", apply("not", gaps), test)
        )

    def _degree(self, condition: Comparison) -> Expression:
        above = condition if condition.op == ">=" else condition.negation()

        def value() -> Expression:
            distance = _minus(self._quantity(above), above.value)
            lean = apply("tanh", apply("/", distance, 2.0 * above.width))
            if above.missing is None:
                return lean
            return either(self._gaps(above), 1.0 if above.missing else -1.0, lean)

        lean = self._step(above, "side", "from -1 below a gradual boundary to 1 above", value)
        return apply("+" if condition is above else "-", 0.5, apply("*", 0.5, lean))

    def _quantity(self, condition: Comparison) -> Expression:
        if isinstance(condition, Threshold):
            return self._filled(condition.column)
        assert isinstance(condition, HalfSpace)
        terms = condition.terms
        return self._step(terms, "score", "a slanted boundary's sum", lambda: self._sum(terms))

    def _gaps(self, condition: Comparison) -> Expression:
        return _chain("or", map(self._missing, condition.columns), False)

    def _missing(self, name: str) -> Expression:
        source = self.schema[self.schema[name].input]
        if source.kind != "category":
            return Read(source, "missing")
        codes = tuple(range(len(source.levels)))
        return apply("not", Among(self._code(name), codes)) if codes else True

    def _code(self, name: str) -> Expression:
        column = self.schema[name]
        source = self.schema[column.input]
        value: Expression = Read(source, "level")
        if column.part in ("month", "weekday"):
            value = either(Read(source, "missing"), -1.0, Read(source, column.part))
        return self._step(("code", name), "code", spelling.column_name(column), lambda: value)

    def _filled(self, name: str) -> Expression:
        column = self.schema[name]
        source = self.schema[column.input]
        value: Expression = Read(source, "value")
        value = _clipped(apply("log", value) if column.part else value, self.schema.limits(name))
        filled = either(Read(source, "missing"), float(column.fill), value)
        return self._step(("value", name), "x", spelling.column_name(column), lambda: filled)
