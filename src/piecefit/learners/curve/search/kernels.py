"""Least squares for straight and flat pieces, in constant time for each placement of a break.

A stretch of points is known by its `Moments`. All that lies on one side of a join acts on the
other side as a single weighted point at the join, its *message*. So one or two breaks are placed
exactly between any others: each is on a data point, or else where two free lines cross (Hudson,
JASA 1966). These kernels call each other, so numba's cache needs them in one file.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.compiled import helper, kernel

# Weight, the means of x and y, and the centred sums of xx, xy and yy. The last also carries the
# squared error behind any message that was merged in.
Moments: TypeAlias = tuple[float, float, float, float, float, float]
NOTHING = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)


class Room(NamedTuple):
    """Where breaks may lie among the distinct `x`. A point on a break is in the right piece."""

    x: Floats
    joined: Bools
    least_points: Ints
    low: Floats
    high: Floats
    least_width: float


@helper
def _n_below(x: Floats, value: float) -> int:
    """This compiles in a fraction of the time that np.searchsorted takes."""
    low, high = 0, len(x)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if x[middle] < value else (low, middle)
    return low


@kernel
def earliest(room: Room, j: int, start: float) -> float:
    """Return the first place for break j, if the piece before it begins at `start`."""
    last = _n_below(room.x, start) + room.least_points[j] - 1
    if last >= len(room.x):
        return np.inf
    enough = room.x[last] if room.joined[j] else np.nextafter(room.x[last], np.inf)
    return max(enough, start + room.least_width, room.low[j])


@kernel
def latest(room: Room, j: int, end: float, is_last: bool) -> float:
    """Return the last place for break j, if the piece after it ends at `end`."""
    beyond = np.nextafter(end, np.inf) if is_last or room.joined[j + 1] else end
    first = _n_below(room.x, beyond) - room.least_points[j + 1]
    return -np.inf if first < 0 else min(room.x[first], end - room.least_width, room.high[j])


@kernel
def pushed(room: Room, breaks: Floats) -> Floats:
    """Return allowed breaks near to the given ones."""
    moved, end, start = np.empty(len(breaks)), room.x[-1], room.x[0]
    for j in range(len(breaks) - 1, -1, -1):
        moved[j] = end = latest(room, j, end, j == len(breaks) - 1)
    for j in range(len(breaks)):
        moved[j] = start = min(max(breaks[j], earliest(room, j, start)), moved[j])
    return moved


@helper
def _load(table: Floats, i: int) -> Moments:
    return table[i, 0], table[i, 1], table[i, 2], table[i, 3], table[i, 4], table[i, 5]


@helper
def _store(table: Floats, i: int, m: Moments) -> None:
    table[i, 0], table[i, 1], table[i, 2], table[i, 3], table[i, 4], table[i, 5] = m


@helper
def _merged(a: Moments, b: Moments) -> Moments:
    if a[0] == 0:
        return b[0], b[1], b[2], b[3], b[4], a[5] + b[5]
    share, dx, dy = b[0] / (a[0] + b[0]), b[1] - a[1], b[2] - a[2]
    pull = a[0] * share
    xx, xy = a[3] + b[3] + pull * dx * dx, a[4] + b[4] + pull * dx * dy
    return a[0] + b[0], a[1] + share * dx, a[2] + share * dy, xx, xy, a[5] + b[5] + pull * dy * dy


@kernel
def moment_tree(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return a segment tree. Differences of running sums would lose a short piece's digits."""
    tree = np.zeros((2 * len(x), 6))
    for i in range(len(x)):
        _store(tree, len(x) + i, (weights[i], x[i], y[i], 0.0, 0.0, 0.0))
    for i in range(len(x) - 1, 0, -1):
        _store(tree, i, _merged(_load(tree, 2 * i), _load(tree, 2 * i + 1)))
    return tree


@helper
def _between(tree: Floats, first: int, stop: int) -> Moments:
    total, first, stop = NOTHING, first + len(tree) // 2, stop + len(tree) // 2
    while first < stop:
        if first & 1:
            total = _merged(total, _load(tree, first))
        if stop & 1:
            total = _merged(total, _load(tree, stop - 1))
        first, stop = (first + 1) >> 1, stop >> 1
    return total


@helper
def _slope(m: Moments, flat: bool) -> float:
    return 0.0 if flat or m[3] <= 0 else m[4] / m[3]


@helper
def _error(m: Moments, flat: bool) -> float:
    return m[5] - _slope(m, flat) * m[4]


@helper
def _message(m: Moments, flat: bool, at: float, joined: bool) -> Moments:
    slope, dx = _slope(m, flat), at - m[1]
    weight = m[0] if joined else 0.0
    if weight and dx and not flat:
        weight = weight * m[3] / (m[3] + weight * dx * dx)
    return weight, at, m[2] + slope * dx, 0.0, 0.0, m[5] - slope * m[4]


@helper
def _crossing(left: Moments, flat_left: bool, right: Moments, flat_right: bool) -> float:
    before, after = _slope(left, flat_left), _slope(right, flat_right)
    if before == after:
        return np.nan
    return left[1] + (right[2] + after * (left[1] - right[1]) - left[2]) / (before - after)


@helper
def _is_lower(error: float, best: float) -> bool:
    """Among errors that differ only by rounding the first wins, whatever the units."""
    return error * (1 + 1e-11) + 1e-15 < best


@helper
def _nodes(x: Floats, low: float, high: float, most: int) -> tuple[Floats, Ints, bool]:
    """Return both ends and points between, the points left of each, and whether that is all."""
    first, stop = _n_below(x, np.nextafter(low, np.inf)), _n_below(x, high)
    step = max(1, (stop - first + most - 1) // most)
    size = max(0, (stop - first + step - 1) // step) + 2
    places, index = np.empty(size), np.empty(size, np.intp)
    for node in range(1, size - 1):
        index[node] = first + (node - 1) * step
        places[node] = x[index[node]]
    places[0], index[0], places[-1], index[-1] = low, _n_below(x, low), high, stop
    return places, index, step == 1


@helper
def _sides(room: Room, tree: Floats, flat: Bools, breaks: Floats, joined: Bools) -> Floats:
    """Return by piece: the message from its left, that from its right, and the total with both."""
    k, sides = len(breaks), np.zeros((3, len(breaks) + 1, 6))
    first = 0
    for j in range(k + 1):
        stop = _n_below(room.x, breaks[j]) if j < k else len(room.x)
        _store(sides[2], j, _between(tree, first, stop))
        first = stop
    for j in range(k):
        left = _merged(_load(sides[0], j), _load(sides[2], j))
        _store(sides[0], j + 1, _message(left, flat[j], breaks[j], joined[j]))
    for j in range(k, -1, -1):
        right = _merged(_load(sides[1], j), _load(sides[2], j))
        if j:
            _store(sides[1], j - 1, _message(right, flat[j], breaks[j - 1], joined[j - 1]))
        _store(sides[2], j, _merged(_load(sides[0], j), right))
    return sides


@kernel
def total_error(room: Room, tree: Floats, flat: Bools, breaks: Floats) -> float:
    return _error(_load(_sides(room, tree, flat, breaks, room.joined)[2], 0), flat[0])


@helper
def _steps(tree: Floats, index: Ints) -> Floats:
    """Return for each node the points since the one before."""
    steps = np.empty((len(index), 6))
    for node in range(len(index)):
        _store(steps, node, _between(tree, index[max(node - 1, 0)], index[node]))
    return steps


@helper
def _running(tree: Floats, message: Moments, edge: int, index: Ints, steps: Floats) -> Floats:
    """Return for each node the message merged with the points from `edge` to that node."""
    table, backward = np.empty((len(index), 6)), edge > index[0]
    node = len(index) - 1 if backward else 0
    message = _merged(message, _between(tree, min(edge, index[node]), max(edge, index[node])))
    _store(table, node, message)
    for _ in range(len(index) - 1):
        node += -1 if backward else 1
        message = _merged(message, _load(steps, node + backward))
        _store(table, node, message)
    return table


@helper
def _around(
    room: Room, tree: Floats, flat: Bools, breaks: Floats, j: int, after: int
) -> tuple[tuple[Moments, Moments], tuple[float, float]]:
    """Return the messages into the stretch that holds `breaks[j:after]`, and its ends."""
    sides = _sides(room, tree, flat, breaks, room.joined)
    ends = breaks[j - 1] if j else room.x[0], breaks[after] if after < len(breaks) else np.inf
    return (_load(sides[0], j), _load(sides[1], after)), ends


@kernel
def best_one(
    room: Room, tree: Floats, flat: Bools, breaks: Floats, j: int, after: int, most: int
) -> tuple[float, float]:
    """Return the least error and the place for one break, in place of `breaks[j:after]`."""
    sides, ends = _around(room, tree, flat, breaks, j, after)
    is_last = ends[1] == np.inf
    low = earliest(room, j, ends[0])
    high = latest(room, j, room.x[-1] if is_last else ends[1], is_last)
    first, stop = _n_below(room.x, ends[0]), _n_below(room.x, ends[1])
    best, place, is_all = np.inf, low, low > high
    while not is_all:
        places, index, is_all = _nodes(room.x, low, high, most)
        steps = _steps(tree, index)
        lefts = _running(tree, sides[0], first, index, steps)
        rights = _running(tree, sides[1], stop, index, steps)
        best, chosen = np.inf, 0
        for node in range(len(places)):
            left, right = _load(lefts, node), _load(rights, node)
            apart = _error(left, flat[j]) + _error(right, flat[j + 1])
            if not _is_lower(apart, best):
                continue
            crossing = _crossing(left, flat[j], right, flat[j + 1])
            if is_all and room.joined[j] and node and places[node - 1] < crossing < places[node]:
                best, place, chosen = apart, crossing, node
                continue
            message = _message(left, flat[j], places[node], room.joined[j])
            error = _error(_merged(message, right), flat[j + 1])
            if _is_lower(error, best):
                best, place, chosen = error, places[node], node
        low, high = places[max(chosen - 1, 0)], places[min(chosen + 1, len(places) - 1)]
    return best, place


@kernel
def best_two(
    room: Room, tree: Floats, flat: Bools, breaks: Floats, j: int, after: int, most: int
) -> tuple[float, float, float]:
    """The same for two breaks, among `most` nodes each."""
    sides, ends = _around(room, tree, flat, breaks, j, after)
    is_last = ends[1] == np.inf
    low = earliest(room, j, ends[0])
    high = latest(room, j + 1, room.x[-1] if is_last else ends[1], is_last)
    middle_low, middle_high = earliest(room, j + 1, low), latest(room, j, high, False)
    best = (np.inf, low, high)
    if low > middle_high or middle_low > high:
        return best
    ones, one_index, _ = _nodes(room.x, low, middle_high, most)
    twos, two_index, _ = _nodes(room.x, middle_low, high, most)
    first, stop = _n_below(room.x, ends[0]), _n_below(room.x, ends[1])
    lefts = _running(tree, sides[0], first, one_index, _steps(tree, one_index))
    steps, messages = _steps(tree, two_index), np.empty((len(twos), 6))
    rights = _running(tree, sides[1], stop, two_index, steps)
    flat_left, flat_middle, flat_right = flat[j], flat[j + 1], flat[j + 2]
    for b in range(len(twos)):
        _store(messages, b, _message(_load(rights, b), flat_right, twos[b], room.joined[j + 1]))
    for a in range(len(ones)):
        left, nearest = _load(lefts, a), _n_below(twos, earliest(room, j + 1, ones[a]))
        from_left = _message(left, flat_left, ones[a], room.joined[j])
        is_gap = a > 0 and room.joined[j] and one_index[a] - one_index[a - 1] <= 1
        middle = NOTHING
        for b in range(nearest, len(twos)):
            step = _load(steps, b) if b > nearest else _between(tree, one_index[a], two_index[b])
            middle = _merged(middle, step)
            apart = from_left[5] + _error(middle, flat_middle) + messages[b, 5]
            if not _is_lower(apart, best[0]):
                continue
            right, from_right = _load(rights, b), _load(messages, b)
            may_cross = b > nearest and room.joined[j + 1] and two_index[b] - two_index[b - 1] <= 1
            for option in range(4):
                free_one, free_two = option & 1, option & 2
                if (free_one and not is_gap) or (free_two and not may_cross):
                    continue
                line = middle if free_one else _merged(middle, from_left)
                line = line if free_two else _merged(line, from_right)
                error = _error(line, flat_middle) + (from_left[5] if free_one else 0.0)
                error += from_right[5] if free_two else 0.0
                if not _is_lower(error, best[0]):
                    continue
                one = _crossing(left, flat_left, line, flat_middle) if free_one else ones[a]
                two = _crossing(line, flat_middle, right, flat_right) if free_two else twos[b]
                if (not free_one or ones[a - 1] < one < ones[a]) and (
                    not free_two or twos[b - 1] < two < twos[b]
                ):
                    best = (error, one, two)
    return best


@helper
def _at_crossings(room: Room, tree: Floats, flat: Bools, breaks: Floats, pinned: bool) -> Floats:
    """Free the joins, except with `pinned` those on a point, and move them to where lines cross."""
    joined, moved = room.joined.copy(), breaks.copy()
    for j in range(len(breaks)):
        is_on_point = room.x[_n_below(room.x, breaks[j])] == breaks[j]
        joined[j] &= (pinned and is_on_point) or not room.low[j] < breaks[j] < room.high[j]
    lines = _sides(room, tree, flat, breaks, joined)[2]
    for j in range(len(breaks)):
        crossing = _crossing(_load(lines, j), flat[j], _load(lines, j + 1), flat[j + 1])
        if room.joined[j] and not joined[j] and np.isfinite(crossing):
            moved[j] = crossing
    return pushed(room, moved)


@kernel
def polished(
    room: Room, tree: Floats, flat: Bools, breaks: Floats, most: int
) -> tuple[float, Floats]:
    """Move each break to its best in turn, and all to their crossings, until nothing gains."""
    breaks = pushed(room, breaks)
    error = total_error(room, tree, flat, breaks)
    n_still = 0  # A break need not be tried again until another has moved.
    for _ in range(100):
        before = error
        for j in range(len(breaks)):
            if n_still >= len(breaks):
                break
            found, place = best_one(room, tree, flat, breaks, j, j + 1, most)
            n_still += 1
            if _is_lower(found, error):
                error, breaks[j], n_still = found, place, 1
        for pinned in (False, True):
            moved = _at_crossings(room, tree, flat, breaks, pinned)
            found = total_error(room, tree, flat, moved)
            # The last digits of a crossing gain too little to measure, so a tie is enough.
            if _is_lower(found, error) or (pinned and not _is_lower(error, found)):
                n_still *= not _is_lower(found, error)
                error, breaks = found, moved
        if not _is_lower(error, before):
            break
    return error, breaks


@kernel
def grid_pass(
    room: Room, tree: Floats, flat: Bools, places: Floats, ahead: Floats, backward: bool
) -> tuple[Floats, Ints, Floats]:
    """Dynamic programming over a grid, which keeps one message for each break and place.

    A message is judged together with the one in `ahead`, which an earlier pass sent the other way.
    Return the messages, the place of the break before each, and each one's score.
    """
    k, size = ahead.shape[0], len(places)
    messages, parents = np.zeros((k, size, 6)), np.zeros((k, size), np.intp)
    scores, index = np.full((k, size), np.inf), np.empty(size, np.intp)
    steps, direction = np.empty((size, 6)), -1 if backward else 1
    for b in range(size):
        index[b] = _n_below(room.x, places[b])
        _store(steps, b, _between(tree, index[max(b - 1, 0)], index[b]))
    for turn in range(k):
        j = k - 1 - turn if backward else turn
        is_flat, own, facing = flat[j + backward], messages[j], ahead[j]
        # The first turn has one source, the data's end.
        for a in range(size) if turn else range(-1, 0):
            if a < 0:
                b, source = (size - 1, room.x[-1]) if backward else (0, room.x[0])
                total = (
                    _between(tree, index[b], len(room.x))
                    if backward
                    else _between(tree, 0, index[b])
                )
            elif scores[j - direction, a] < np.inf:
                b, source, total = a, places[a], _load(messages[j - direction], a)
            else:
                continue
            low = room.low[j] if backward else earliest(room, j, source)
            high = latest(room, j, source, a < 0) if backward else room.high[j]
            while True:
                if (
                    low <= places[b] <= high
                    and _error(total, is_flat) + facing[b, 5] < scores[j, b]
                ):
                    message = _message(total, is_flat, places[b], room.joined[j])
                    score = _merged(message, _load(facing, b))[5]
                    if _is_lower(score, scores[j, b]):
                        scores[j, b], parents[j, b] = score, a
                        _store(own, b, message)
                b += direction
                if not 0 <= b < size:
                    break
                total = _merged(total, _load(steps, b + backward))
    return messages, parents, scores
