"""Pieces, each a region with its own equation, and the optional tree behind them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from piecefit.arrays import Floats, Ints
from piecefit.errors import ModelError, locating
from piecefit.model.conditions import CategorySet, Threshold, require_ordered
from piecefit.model.functions import Factor, Formula, Function, Hinge, Indicator, Sum, Term
from piecefit.model.inputs.rows import Rows
from piecefit.model.regions import Condition, Curved, HalfSpace, Region, membership, narrowed
from piecefit.model.schema import Schema

DOMINANT = 0.9
# Bounds come in pairs of finite numbers, so an end this far out stands for none.
OPEN = 1e300


def count_parameters(parts: Iterable[Condition | Function | Term]) -> int:
    """Count non-zero coefficients, knots, thresholds, groups of levels and columns of slants."""
    total = 0
    for part in parts:
        if isinstance(part, Term):
            for factor in part.factors if part.coefficient else ():
                total += is_fitted(factor, len(part.factors))
            total += bool(part.coefficient)
        elif isinstance(part, Sum | Formula):
            total += count_parameters(part.terms) + len(getattr(part, "parameters", ()))
        elif isinstance(part, HalfSpace):
            total += sum(bool(term.coefficient and term.factors) for term in part.terms)
        else:
            total += len(part.formula.parameters) if isinstance(part, Curved) else 1
    return total


def is_fitted(factor: Factor, n_factors: int) -> bool:
    """Whether it has a knot, a threshold or a group. A group alone counts with its coefficient."""
    if not isinstance(factor, Indicator):
        return isinstance(factor, Hinge)
    if isinstance(factor.test, CategorySet):
        return n_factors > 1 and len(factor.test.levels) > 1
    return isinstance(factor.test, Threshold)


@dataclass(frozen=True)
class Range:
    """The least and the greatest value of a number or date among a piece's training rows.

    Parameters
    ----------
    column : str
    low, high : float

    Examples
    --------
    >>> piecefit.parts.Range("age", 18, 90)
    Range(column='age', low=18, high=90)
    """

    column: str
    low: float
    high: float


@dataclass(frozen=True)
class Volume:
    """The total exposure of the training rows in a region; without an exposure, their number."""

    region: Region
    total: float


@dataclass(frozen=True)
class Piece:
    """A region of the inputs, with its own equation.

    Parameters
    ----------
    region : list of conditions
        All must hold.
    function : Sum or Formula
    weight : float
        Its number of training rows.
    error : float
        Their RMSE, in the target's units.
    bounds : (float, float), optional
        The function's value is clipped to these.
    dominated : float
        In a blend, the training rows that are at least 90% its own.
    ranges : list of Range
        They affect no prediction.

    Examples
    --------
    >>> from piecefit.parts import Piece, Sum, Term, Threshold
    >>> Piece([Threshold("age", op="<", value=30)], Sum([Term(10)])).columns
    ('age',)
    """

    region: Region
    function: Function
    weight: float = 0.0
    error: float = 0.0
    bounds: tuple[float, float] | None = None
    dominated: float = 0.0
    ranges: tuple[Range, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        tested = [name for condition in self.region for name in condition.columns]
        return tuple(dict.fromkeys([*tested, *self.function.columns]))

    def with_terms(self, terms: Iterable[Term]) -> Piece:
        return replace(self, function=replace(self.function, terms=tuple(terms)))

    def values(self, rows: Rows) -> Floats:
        values = self.function.values(rows)
        return np.clip(values, *self.bounds) if self.bounds else values

    def check(self, schema: Schema) -> None:
        for condition in self.region:
            condition.check(schema)
        self.function.check(schema)
        if min(self.weight, self.error, self.dominated) < 0:
            raise ModelError("A piece's weight, error and dominated rows cannot be negative.")
        for own in self.ranges:
            require_ordered(schema, own.column)
            if own.low > own.high:
                raise ModelError(f"A piece's range of {own.column!r} is in the wrong order.")
        if self.bounds and self.bounds[0] > self.bounds[1]:
            raise ModelError("A piece's bounds are in the wrong order.")


# In so small a tree, testing every row at every split is quicker than parting the rows.
_FEW_LEAVES = 24


@dataclass(frozen=True)
class Split:
    """A node of the tree behind the pieces.

    Parameters
    ----------
    condition : Threshold, CategorySet, Missing, HalfSpace or Curved
    yes, no : Split or int
        Each is another split, or the index of a piece.

    Examples
    --------
    >>> piecefit.parts.Split(piecefit.parts.Missing("income"), 0, 1).n_leaves
    2
    """

    condition: Condition
    yes: Split | int
    no: Split | int

    def conditions(self) -> Iterator[Condition]:
        yield self.condition
        for branch in (self.yes, self.no):
            if isinstance(branch, Split):
                yield from branch.conditions()

    def leaves(self, path: Region = ()) -> Iterator[tuple[int, Region]]:
        """Yield each leaf's piece, with the region that the path to it describes."""
        for branch, condition in ((self.yes, self.condition), (self.no, self.condition.negation())):
            if isinstance(branch, Split):
                yield from branch.leaves(narrowed(path, condition))
            else:
                yield branch, narrowed(path, condition)

    def check(self, schema: Schema, regions: Sequence[Region]) -> None:
        with locating("the tree"):
            for condition in self.conditions():
                condition.check(schema)
        if fault := self._mismatch(dict(enumerate(regions))):
            raise ModelError(
                f"The tree does not lead to the pieces' regions: {fault}. Edit both alike, or "
                "remove the tree and the last piece's conditions."
            )

    def _mismatch(self, unreached: dict[int, Region]) -> str | None:
        for index, region in self.leaves():
            if index not in unreached:
                return f"its leaf {index} is repeated, or is no piece's index"
            if unreached.pop(index) != region:
                return f"piece {index + 1} has other conditions than its path"
        return f"it has no leaf for piece {min(unreached) + 1}" if unreached else None

    def renumbered(self, numbers: Mapping[int, int]) -> Split:
        yes, no = (
            b.renumbered(numbers) if isinstance(b, Split) else numbers[b]
            for b in (self.yes, self.no)
        )
        return Split(self.condition, yes, no)

    def blend(self, rows: Rows, reaching: Floats | float = 1.0) -> Iterator[tuple[int, Floats]]:
        """Yield each leaf's piece, with the degree to which each row is in it."""
        degree = membership((self.condition,), rows)
        for branch, share in ((self.yes, reaching * degree), (self.no, reaching * (1 - degree))):
            if isinstance(branch, Split):
                yield from branch.blend(rows, share)
            else:
                yield branch, share

    @cached_property
    def n_leaves(self) -> int:
        return sum(b.n_leaves if isinstance(b, Split) else 1 for b in (self.yes, self.no))

    def numbers(self, rows: Rows) -> NDArray[np.int32]:
        """Return the piece that each row reaches."""
        passes = self.condition.holds(rows)
        if self.n_leaves <= _FEW_LEAVES:
            yes, no = (_numbers(branch, rows) for branch in (self.yes, self.no))
            return np.asarray(no + (yes - no) * passes)
        numbers = np.empty(len(rows), dtype=np.int32)
        for branch, chosen in ((self.yes, passes), (self.no, ~passes)):
            if len(index := np.flatnonzero(chosen)):
                numbers[index] = _numbers(branch, rows.take(index))
        return numbers

    def route(self, rows: Rows, index: Ints) -> Iterator[tuple[int, Ints]]:
        """Yield each leaf's piece, with those of the rows at `index` that reach it."""
        passes = self.condition.holds(rows.take(index))
        for branch, chosen in ((self.yes, passes), (self.no, ~passes)):
            if not isinstance(branch, Split):
                yield branch, np.compress(chosen, index)
            elif chosen.any():
                yield from branch.route(rows, np.compress(chosen, index))


def _numbers(branch: Split | int, rows: Rows) -> NDArray[np.int32] | np.int32:
    return branch.numbers(rows) if isinstance(branch, Split) else np.int32(branch)
