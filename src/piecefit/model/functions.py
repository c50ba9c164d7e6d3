"""A piece's equation: a sum of terms, or a formula with named parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import ModelError
from piecefit.formula.nodes import Node, evaluate, names_in
from piecefit.formula.parsing import parse
from piecefit.model.conditions import ColumnTest, require_ordered
from piecefit.model.inputs.rows import CHUNK_ROWS, Rows, chunks
from piecefit.model.schema import Schema
from piecefit.threads import in_threads

_MOST_ROWS_AT_ONCE = 2 * CHUNK_ROWS


@dataclass(frozen=True)
class Value:
    """A factor that is a column less its centre.

    Parameters
    ----------
    column : str
    centre : float

    Examples
    --------
    >>> piecefit.parts.Value("year", 2000)
    Value(column='year', centre=2000)
    """

    column: str
    centre: float = 0.0

    def values(self, rows: Rows) -> Floats:
        return rows.filled(self.column) - self.centre if self.centre else rows.filled(self.column)


@dataclass(frozen=True)
class Hinge:
    """A factor that is zero on one side of a knot, and grows on the other.

    Parameters
    ----------
    column : str
    knot : float
    side : {"above", "below"}
        It is max(0, column - knot) for "above", and max(0, knot - column) for "below".

    Examples
    --------
    >>> piecefit.parts.Hinge("age", 65)
    Hinge(column='age', knot=65, side='above')
    """

    column: str
    knot: float
    side: Literal["above", "below"] = "above"

    def values(self, rows: Rows) -> Floats:
        x = rows.filled(self.column)
        ends = (x, self.knot) if self.side == "above" else (self.knot, x)
        distance = np.subtract(*ends, dtype=float)
        return distance.clip(0.0, np.inf, out=distance)


@dataclass(frozen=True)
class Indicator:
    """A factor that is 1 where a test holds, and else 0.

    Parameters
    ----------
    test : Threshold, CategorySet or Missing
        It cannot have a width.

    Examples
    --------
    >>> piecefit.parts.Indicator(piecefit.parts.Missing("income")).column
    'income'
    """

    test: ColumnTest

    @property
    def column(self) -> str:
        return self.test.column

    def values(self, rows: Rows) -> Floats:
        return self.test.holds(rows).astype(float)


Factor: TypeAlias = Value | Hinge | Indicator


@dataclass(frozen=True)
class Term:
    """A coefficient times a product of factors; with no factors, a constant.

    Parameters
    ----------
    coefficient : float
    factors : list of Value, Hinge or Indicator
    fixed : bool
        Whether a refit keeps the coefficient.

    Examples
    --------
    >>> piecefit.parts.Term(2.5, [piecefit.parts.Value("age")]).coefficient
    2.5
    """

    coefficient: float
    factors: tuple[Factor, ...] = ()
    fixed: bool = field(default=False, kw_only=True, repr=False)

    def values(self, rows: Rows) -> Floats | float:
        product: Floats | float = float(self.coefficient)
        for factor in self.factors:
            product *= factor.values(rows)
        return product

    def check(self, schema: Schema) -> None:
        for factor in self.factors:
            if isinstance(factor, Indicator):
                factor.test.check(schema)
                if getattr(factor.test, "width", 0):
                    raise ModelError("An indicator's test cannot have a width.")
            else:
                require_ordered(schema, factor.column)


def add_terms(terms: Sequence[Term], rows: Rows) -> Floats:
    """Add terms one by one in stored order, so that every program rounds the same way."""
    total = np.zeros(len(rows))

    def add(chunk: slice) -> None:
        own = rows.take(chunk) if len(rows) > _MOST_ROWS_AT_ONCE else rows
        part = total[chunk]
        for term in terms:
            part += term.values(own)

    in_threads(add, chunks(len(rows), _MOST_ROWS_AT_ONCE), len(rows))
    return total


def columns_of(terms: Iterable[Term]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(factor.column for term in terms for factor in term.factors))


@dataclass(frozen=True)
class Sum:
    """An equation that is a sum of terms.

    Parameters
    ----------
    terms : list of Term

    Examples
    --------
    >>> from piecefit.parts import Sum, Term, Value
    >>> Sum([Term(10), Term(2.5, [Value("age")])]).columns
    ('age',)
    """

    terms: tuple[Term, ...]

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_of(self.terms)

    def values(self, rows: Rows) -> Floats:
        return add_terms(self.terms, rows)

    def check(self, schema: Schema) -> None:
        for term in self.terms:
            term.check(schema)


@dataclass(frozen=True)
class Parameter:
    """A named number in a formula.

    Parameters
    ----------
    name : str
    value : float

    Examples
    --------
    >>> piecefit.parts.Parameter("rate", 0.3)
    Parameter(name='rate', value=0.3)
    """

    name: str
    value: float


@dataclass(frozen=True)
class Formula:
    """An equation that is a formula.

    Parameters
    ----------
    text : str
        Every name in it is one of the parameters, or else a column.
    parameters : list of Parameter
    terms : list of Term
        Added to the formula's value.

    Examples
    --------
    >>> piecefit.parts.Formula("exp(k*t)", [piecefit.parts.Parameter("k", 0.3)]).columns
    ('t',)
    """

    text: str
    parameters: tuple[Parameter, ...] = ()
    terms: tuple[Term, ...] = ()

    @property
    def tree(self) -> Node:
        return parse(self.text)

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.named_columns + columns_of(self.terms)))

    @property
    def named_columns(self) -> tuple[str, ...]:
        parameters = {parameter.name for parameter in self.parameters}
        return tuple(name for name in names_in(self.tree) if name not in parameters)

    def values(self, rows: Rows) -> Floats:
        known: dict[str, Floats | float] = {n: rows.filled(n) for n in self.named_columns}
        known.update((parameter.name, parameter.value) for parameter in self.parameters)
        return evaluate(self.tree, known, len(rows)) + add_terms(self.terms, rows)

    def check(self, schema: Schema) -> None:
        if len({parameter.name for parameter in self.parameters}) < len(self.parameters):
            raise ModelError(f"The formula {self.text!r} lists a parameter twice.")
        for name in self.named_columns:
            require_ordered(schema, name)
        Sum(self.terms).check(schema)


Function: TypeAlias = Sum | Formula
# The equation of a piece that has no prediction to give.
UNDEFINED = Formula("0/0")
