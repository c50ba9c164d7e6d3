"""Features' values on a sample's rows, worked out block by block so that no matrix is kept."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.compiled import helper, kernel, summing_kernel
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.model.functions import Factor, Hinge, Indicator
from piecefit.model.inputs.rows import Rows, chunks
from piecefit.model.pieces import is_fitted
from piecefit.model.schema import YEAR
from piecefit.threads import in_threads

# The answers that lead from the root to a node.
Path: TypeAlias = tuple[bool, ...]
_RAMP, _TEST, _DEGREE = range(3)
# A block stays in a core's cache. Threads take pairs of shares of at most so many rows.
_BLOCK_ROWS, _SHARE_ROWS = 1024, 6 * 1024


class Feature(NamedTuple):
    """A product of factors within a leaf, or everywhere if that is None."""

    leaf: Path | None
    factors: tuple[Factor, ...] = ()

    @property
    def size(self) -> int:
        size = 1
        for factor in self.factors:
            size += is_fitted(factor, len(self.factors))
        return size


class Degrees(NamedTuple):
    """`values` holds, at each node's place, the degree to which each row reaches it."""

    places: Mapping[Path, int]
    values: Floats

    def of(self, path: Path) -> Floats:
        return np.asarray(self.values[self.places[path]])


class Products(NamedTuple):
    """A feature's span lists its `shapes`: each a kind, a place among that kind's values, and for
    a ramp its sign, knot, floor and tilt.
    """

    spans: Ints
    shapes: Floats
    numbers: Floats
    tests: Bools
    degrees: Floats

    @classmethod
    def of(cls, features: Iterable[Feature], degrees: Degrees, sample: Sample) -> Products:
        rows, ends, shapes, tests = sample.training.rows, [0], list[float](), list[Bools]()
        for leaf, factors in features:
            if leaf:
                shapes += _DEGREE, degrees.places[leaf], 0, 0, 0, 0
            for own in factors:
                if isinstance(own, Indicator):
                    shapes += _TEST, len(tests), 0, 0, 0, 0
                    tests.append(sample.passes(own.test))
                elif isinstance(own, Hinge):
                    sign, tilt = 1 if own.side == "above" else -1, cyclic_slope(own, rows)
                    shapes += _RAMP, sample.place_of(own.column), sign, own.knot, 0, tilt
                else:
                    shapes += _RAMP, sample.place_of(own.column), 1, own.centre, -np.inf, 0
            ends.append(len(shapes) // 6)
        return cls(
            np.array([ends[:-1], ends[1:]], np.intp).T.copy(),
            np.array(shapes, float).reshape(-1, 6),
            sample.numbers,
            np.array(tests, bool).reshape(-1, len(sample)),
            degrees.values,
        )

    def only(self, index: Ints) -> Products:
        return self._replace(spans=self.spans[index])

    def matrix(self) -> Floats:
        """Return the values, by feature and row."""
        return self.totals(np.ones(size := len(self.spans)), np.arange(size), size)

    def times(self, coefficients: Floats) -> Floats:
        return np.asarray(self.totals(coefficients, np.zeros(len(self.spans), np.intp), 1)[0])

    def totals(self, coefficients: Floats, owners: Ints, n_totals: int) -> Floats:
        """Add each feature, times its coefficient, to the total that owns it."""
        totals = np.zeros((n_totals, n_rows := self.degrees.shape[1]))

        def add(share: slice) -> None:
            _add(*self, coefficients, owners, share.start, share.stop, totals)

        in_threads(add, _shares(n_rows), n_rows * len(self.spans) // 20)
        return totals

    def gram(
        self, others: Floats, target: Floats, weights: Floats, scores: Floats
    ) -> tuple[Floats, Floats]:
        """Return the weighted Gram matrix of the features, some `others` and the target.

        Also return for all but the target their weights where they are not zero, and the sums of
        their products with the scores: of the squares of those, and of themselves.
        """
        size, roots = len(self.spans) + len(others), np.sqrt(weights)

        def summed(share: slice) -> tuple[Floats, Floats]:
            sums, extras = np.zeros((size + 1, size + 1)), np.zeros((3, size))
            for start in range(share.start, share.stop, _BLOCK_ROWS):
                block = np.empty((size + 1, min(_BLOCK_ROWS, share.stop - start)))
                _weigh(*self, others, target, roots, scores, start, block, extras)
                sums += block.dot(block.T)
            return sums, extras

        shares = in_threads(summed, _shares(len(roots)), len(roots) * size // 4)
        sums, extras = (reduce(np.add, own) for own in zip(*shares, strict=True))
        return sums, extras


def cyclic_slope(factor: Factor, rows: Rows) -> float:
    """A season's hinge comes less the line of this slope, so that the year ends as it began."""
    if not isinstance(factor, Hinge) or rows.schema[factor.column].part != "season":
        return 0.0
    return (factor.side == "above") - factor.knot / YEAR


def _shares(n_rows: int) -> Iterable[slice]:
    n_shares = 2 * -(-n_rows // (2 * _SHARE_ROWS))
    return chunks(n_rows, max(-(-n_rows // n_shares), _BLOCK_ROWS))


@helper
def _multiply(
    shapes: Floats, numbers: Floats, tests: Bools, degrees: Floats, start: int, out: Floats
) -> None:
    for n in range(len(shapes)):
        kind, place = shapes[n, 0], int(shapes[n, 1])
        if kind == _TEST:
            passes = tests[place, start:]
            for row in range(len(out)):
                out[row] *= passes[row]
        elif kind == _DEGREE:
            x = degrees[place, start:]
            for row in range(len(out)):
                out[row] *= x[row]
        else:
            x, sign, knot = numbers[place, start:], shapes[n, 2], shapes[n, 3]
            floor, tilt = shapes[n, 4], shapes[n, 5]
            for row in range(len(out)):
                out[row] *= max(sign * (x[row] - knot), floor) - tilt * x[row]


@kernel
def _add(
    spans: Ints,
    shapes: Floats,
    numbers: Floats,
    tests: Bools,
    degrees: Floats,
    coefficients: Floats,
    owners: Ints,
    first: int,
    stop: int,
    totals: Floats,
) -> None:
    spare = np.empty(_BLOCK_ROWS)
    for start in range(first, stop, _BLOCK_ROWS):
        values = spare[: min(stop - start, _BLOCK_ROWS)]
        for n in range(len(spans)):
            coefficient, total = coefficients[n], totals[owners[n], start:]
            for row in range(len(values)):
                values[row] = coefficient
            _multiply(shapes[spans[n, 0] : spans[n, 1]], numbers, tests, degrees, start, values)
            for row in range(len(values)):
                total[row] += values[row]


@summing_kernel
def _weigh(
    spans: Ints,
    shapes: Floats,
    numbers: Floats,
    tests: Bools,
    degrees: Floats,
    others: Floats,
    target: Floats,
    roots: Floats,
    scores: Floats,
    start: int,
    block: Floats,
    extras: Floats,
) -> None:
    own_roots, own_scores = roots[start:], scores[start:]
    for row in range(block.shape[1]):
        block[-1, row] = target[start + row] * own_roots[row]
    for n in range(len(block) - 1):
        values = block[n]
        if n < len(spans):
            for row in range(len(values)):
                values[row] = 1.0
            _multiply(shapes[spans[n, 0] : spans[n, 1]], numbers, tests, degrees, start, values)
        else:
            given = others[n - len(spans), start:]
            for row in range(len(values)):
                values[row] = given[row]
        support = squares = total = 0.0
        for row in range(len(values)):
            value = values[row]
            support += own_roots[row] ** 2 if value != 0 else 0.0
            squares += (value * own_scores[row]) ** 2
            total += value * own_scores[row]
            values[row] = value * own_roots[row]
        extras[0, n] += support
        extras[1, n] += squares
        extras[2, n] += total
