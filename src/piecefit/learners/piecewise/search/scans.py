"""Kernels that score every knot, step and group of levels from a histogram of the residuals.

A histogram has three sums for each bin. With g the factor that a candidate is to multiply, w the
weights and r the residuals, they are of w g r, of w g^2, and of (w g r)^2.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.compiled import helper, kernel

LINE, GAP, BEND_ABOVE, BEND_BELOW, STEP_ABOVE, STEP_BELOW = range(6)
N_KINDS = 6
# Twice the log likelihood ratio at which levels are taken to differ: about 1 in 100 by chance.
_LEAST_EVIDENCE = 5.0


@kernel
def add_rows(
    codes: NDArray[Any],
    offsets: Ints,
    parent: Floats,
    scores: Floats,
    weights: Floats,
    sums: Floats,
) -> int:
    """Add up the rows in `sums`, and return how many the parent is not zero on."""
    n_rows = 0
    for row, value in enumerate(parent):
        if value != 0:
            n_rows += 1
            cross, weight = value * scores[row], value * value * weights[row]
            for column in range(codes.shape[1]):
                place = np.uint64(offsets[column] + codes[row, column])
                sums[place, 0] += cross
                sums[place, 1] += weight
                sums[place, 2] += cross * cross
    return n_rows


@kernel
def scan_numbers(
    histogram: Floats,
    spans: Ints,
    middles: Floats,
    knots: Floats,
    present: NDArray[np.uint8],
    charges: Floats,
    is_outward: Bools,
) -> tuple[Floats, Ints]:
    """Return by column and kind the best candidate's fall in squared error, and its bin.

    `spans` has each column's bin of gaps, the bin of its typical value, and its end. `present` has
    a bit for each kind that the model already has at a bin; candidates are projected off those.
    The fall is less `charges` times the noise variance of the rows that the candidate touches.
    A step is zero at the typical value, and so is a bend if its column has a line or `is_outward`.
    """
    gains, places = np.zeros((len(spans), N_KINDS)), np.zeros((len(spans), N_KINDS), np.int64)
    width = 1
    for column in range(len(spans)):
        width = max(width, spans[column, 2] - spans[column, 0])
    basis, sums, tails = np.empty((width, width)), np.empty((3, width)), np.empty((2, width + 3))
    for column in range(len(spans)):
        gap, typical, end = spans[column, 0], spans[column, 1], spans[column, 2]
        first, size = gap + 1, end - gap - 1
        total = 0.0
        for b in range(gap, end):
            total += histogram[b, 1]
        if 0 < histogram[gap, 1] < total and not present[gap] >> GAP & 1:
            cross, weight, squares = histogram[gap, 0], histogram[gap, 1], histogram[gap, 2]
            gains[column, GAP] = (
                cross**2 / (weight * (1 - weight / total)) - charges[GAP] * squares / weight
            )
        if size < 2 or not total > 0:
            continue
        for b in range(size):
            for own in range(3):
                sums[own, b] = (
                    histogram[first + b, own] + (first + b == typical) * histogram[gap, own]
                )
        # A bare 0 would have the helper compiled twice.
        rank, has_line = int(np.intp(0)), present[gap] >> LINE & 1
        for b in range(-2, size):
            for kind in range(BEND_ABOVE, N_KINDS if b >= 0 else BEND_ABOVE + 1):
                if rank < size and (
                    b == -2 or (has_line if b < 0 else present[first + b] >> kind & 1)
                ):
                    for i in range(size):
                        x = middles[first + i]
                        if b < 0:
                            basis[rank, i] = 1.0 if b == -2 else x
                        elif (i >= b) == (kind in (BEND_ABOVE, STEP_ABOVE)):
                            basis[rank, i] = 1.0 if kind >= STEP_ABOVE else x - knots[first + b]
                        else:
                            basis[rank, i] = 0.0
                    rank += _project_out(basis, rank, sums, size)
        for side in range(2):
            # Running sums over the bins beyond a knot: of 1 and x against the statistics and the
            # basis, and of x^2 against the last two statistics.
            for k in range(rank + 3):
                tails[0, k] = tails[1, k] = 0.0
            weight_xx = squares_xx = 0.0
            for step in range(size):
                i = step if side else size - 1 - step
                x, b = middles[first + i], first + i + side
                for k in range(rank + 3):
                    value = sums[k, i] if k < 3 else sums[1, i] * basis[k - 3, i]
                    tails[0, k] += value
                    tails[1, k] += value * x
                weight_xx, squares_xx = (
                    weight_xx + sums[1, i] * x * x,
                    squares_xx + sums[2, i] * x * x,
                )
                is_line = step == size - 1
                is_inward = not is_line and (b > typical) == (side == 1)
                if (is_line and side) or (is_inward and is_outward[column]):
                    continue
                for is_step in range(1 if is_line else 2):
                    kind = LINE if is_line else BEND_ABOVE + side + 2 * is_step
                    if is_inward and (has_line or is_step):
                        continue
                    # The candidate is constant + slope * x on these bins.
                    constant, slope = (
                        (1.0, 0.0) if is_step else (-knots[typical if is_line else b], 1.0)
                    )
                    weight = (
                        constant * (constant * tails[0, 1] + 2 * slope * tails[1, 1])
                        + slope * weight_xx
                    )
                    squares = (
                        constant * (constant * tails[0, 2] + 2 * slope * tails[1, 2])
                        + slope * squares_xx
                    )
                    left = weight
                    for k in range(3, rank + 3):
                        left -= (constant * tails[0, k] + slope * tails[1, k]) ** 2
                    if left > 1e-6 * weight + 1e-12 * total:
                        cross = constant * tails[0, 0] + slope * tails[1, 0]
                        gain = cross**2 / left - charges[kind] * squares / weight
                        if gain > gains[column, kind] * (1 + 1e-5):
                            gains[column, kind], places[column, kind] = gain, b
    return gains, places


@helper
def _project_out(basis: Floats, rank: int, sums: Floats, size: int) -> int:
    """Make row `rank` orthonormal to the earlier ones, and take it out of the residuals.

    Return 0 if it adds nothing to them.
    """
    new, before = basis[rank], 0.0
    for i in range(size):
        before += sums[1, i] * new[i] ** 2
    for k in range(rank):
        product = 0.0
        for i in range(size):
            product += sums[1, i] * new[i] * basis[k, i]
        for i in range(size):
            new[i] -= product * basis[k, i]
    norm = cross = 0.0
    for i in range(size):
        norm, cross = norm + sums[1, i] * new[i] ** 2, cross + sums[0, i] * new[i]
    if not norm > 1e-9 * before:
        return 0
    for i in range(size):
        sums[0, i] -= cross / norm * sums[1, i] * new[i]
        new[i] /= math.sqrt(norm)
    return 1


@kernel
def level_effects(histogram: Floats, effects: Floats, n_rows: float) -> float:
    """Replace the levels' present `effects` by their best linear unbiased predictions.

    The levels' variance maximises the marginal likelihood. Return the ridge that it amounts to,
    or infinity if the levels cannot be told apart.
    """
    total = squares = between = 0.0
    n_levels = 0
    for b in range(len(effects)):
        weight = histogram[b, 1]
        if weight > 0:
            total, squares, n_levels = total + weight, squares + histogram[b, 2], n_levels + 1
            between += histogram[b, 0] ** 2 / weight
            effects[b] += histogram[b, 0] / weight
    if n_levels < 2:
        return np.inf
    within = max(n_rows * squares / total - between, 1e-9 * between) + 1e-300
    least, best, centre = np.inf, np.inf, 0.0
    for power in range(45):
        # The first stands for no effect at all.
        ridge = total / n_levels * (1e9 if power == 0 else 2.0 ** (9 - power * 0.75))
        precision = cross = error = volume = 0.0
        product = 1.0  # One logarithm then serves many levels.
        for b in range(len(effects)):
            own = histogram[b, 1] * ridge / (histogram[b, 1] + ridge)
            precision, cross = precision + own, cross + own * effects[b]
            error += own * effects[b] ** 2
            product *= 1 + histogram[b, 1] / ridge
            if product > 1e200:
                volume, product = volume + math.log(product), 1.0
        cost = (n_rows - 1) * math.log(within + max(error - cross**2 / precision, 0))
        cost += volume + math.log(product * precision / total) - (power == 0) * _LEAST_EVIDENCE
        if cost < least:
            least, best, centre = cost, ridge if power else np.inf, cross / precision
    for b in range(len(effects)):
        effects[b] = (effects[b] - centre) * histogram[b, 1] / (histogram[b, 1] + best)
    return best


@kernel
def best_runs(weights: Floats, sums: Floats, price: float) -> Ints:
    """Cut a sequence into runs, to minimise squared error about their means + `price` for each.

    The arguments are running totals that begin with 0. Return where each end's last run starts.
    """
    costs, starts = np.zeros(len(weights)), np.zeros(len(weights), np.int64)
    for end in range(1, len(weights)):
        costs[end] = np.inf
        for start in range(end):
            cost = (
                costs[start]
                + price
                - (sums[end] - sums[start]) ** 2 / (weights[end] - weights[start])
            )
            if cost < costs[end] - 1e-6 * price:
                costs[end], starts[end] = cost, start
    return starts
