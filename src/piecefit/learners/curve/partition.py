"""The best places for jumps between pieces that are linear in their parameters."""

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.compiled import kernel
from piecefit.learners.curve.forms import ORIGIN, Form, X
from piecefit.learners.curve.kernels import Room, pushed


def best_jumps(forms: tuple[Form, ...], room: Room, y: Floats, weights: Floats) -> Floats:
    """Dynamic programming over the distinct x, which takes their square with two jumps or more."""
    x, k, size = room.x, len(forms) - 1, len(room.x)
    y = y - np.average(y, weights=weights) if all(_has_constant(form) for form in forms) else y
    roots = np.sqrt(weights)

    def errors(form: Form, rows: slice) -> Floats:
        known = {name: form.limits(name)[0] for name in form.names} | dict.fromkeys(form.free, 0.0)
        origin = 0.0 if set(form.bounds) & set(form.measured_at_origin) else x[rows][0]
        system = form.evaluated({**known, X: x[rows], ORIGIN: origin}, form.free)
        system[:, -1] = y[rows] - system[:, -1]
        system *= roots[rows, None]
        return running_errors(np.ascontiguousarray(system))

    # A jump at node b falls after x[b - 1], and at or before x[b].
    places = np.clip(x, room.low[:, None], room.high[:, None])
    is_open = (places > np.append(np.inf, x[:-1])) & (places <= x)
    # For each jump and node: the least error of all that follows, and the next jump's node.
    ahead, following = np.full((k, size), np.inf), np.zeros((k, size), dtype=np.intp)
    ahead[-1] = errors(forms[-1], slice(None, None, -1))[::-1]
    ahead[-1, size - room.least_points[-1] + 1 :] = np.inf
    ahead[-1, (places[-1] > x[-1] - room.least_width) | ~is_open[-1]] = np.inf

    def best_next(j: int, node: int, start: float, own: Floats) -> tuple[float, int]:
        first = node + room.least_points[j]
        if room.least_width:
            first = max(first, np.searchsorted(places[j], start + room.least_width))
        if first >= size:
            return np.inf, size - 1
        totals = own[first - node - 1 : -1] + ahead[j, first:]
        best = int(totals.argmin())
        best = int((totals[: best + 1] <= totals[best] * (1 + 1e-11) + 1e-15).argmax())
        return totals[best], first + best

    for node in np.flatnonzero(is_open[:-1].any(axis=0))[::-1].tolist():
        known: dict[int, Floats] = {}
        for j in np.flatnonzero(is_open[:-1, node]).tolist():
            if (key := id(forms[j + 1])) not in known:
                known[key] = errors(forms[j + 1], slice(node, None))
            ahead[j, node], following[j, node] = best_next(j + 1, node, places[j, node], known[key])
    nodes = [best_next(0, 0, x[0], errors(forms[0], slice(None)))[1]]
    for j in range(k - 1):
        nodes.append(following[j, nodes[-1]])
    return pushed(room, places[np.arange(k), nodes])


def _has_constant(form: Form) -> bool:
    return form.degree is not None and form.names[0] in form.free


@kernel
def running_errors(system: Floats) -> Floats:
    """Return the squared error of the fit to the first row, the first two, and so on.

    The last column is the target. Each row is rotated into a triangle by Gentleman's method,
    which needs no square roots. From a row that is not finite onwards, the error is infinite.
    """
    size = system.shape[1] - 1
    errors, total = np.full(len(system), np.inf), 0.0
    pivots, upper, row = np.zeros(size), np.zeros((size, size + 1)), np.empty(size + 1)
    for i in range(len(system)):
        weight = 1.0
        for column in range(size + 1):
            row[column] = system[i, column]
        for column in range(size):
            entry = row[column]
            pivot = pivots[column] + weight * entry * entry
            if pivot == 0 or weight == 0:
                continue
            kept, taken = pivots[column] / pivot, weight * entry / pivot
            weight, pivots[column] = weight * kept, pivot
            for later in range(column + 1, size + 1):
                old = row[later]
                row[later] -= entry * upper[column, later]
                upper[column, later] = kept * upper[column, later] + taken * old
        total += weight * row[size] * row[size]
        if not total < np.inf:
            break
        errors[i] = total
    return errors
