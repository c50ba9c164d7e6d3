"""Choosing terms from a Gram matrix, by the sweep operator."""

import numpy as np

from piecefit.arrays import Bools, Floats
from piecefit.fitting.compiled import helper, kernel

# Scores that are closer than this share may differ only by rounding, and the first then wins.
_TIE = 1e-5


@kernel
def stepwise(
    work: Floats, used: Bools, costs: Floats, uses: Floats, limits: Floats, least_gain: float
) -> float:
    """Minimise squared error + the used terms' `costs`, by dropping, adding and swapping terms.

    `work` is the Gram matrix, with the target last. It is overwritten, and so is `used`, the start.
    A cost of -inf holds a term in. `uses` says by resource and term what counts toward `limits`,
    and begins with each term's size. The search first passes the limits, and is then cut back.
    Return the most that a term so cut was worth, for each unit of its size.
    """
    # A bare -1 would have the helpers compiled twice.
    last, shadow_price, none = len(used), 0.0, int(np.intp(-1))
    floors, room = np.empty(last), limits.copy()
    for term in range(last):
        floors[term] = 1e-9 * work[term, term]
    for term in range(last):
        wanted, used[term] = used[term], False
        if wanted and work[term, term] > floors[term]:
            _toggle(work, term, used, uses, room)
    is_limited = False
    for _ in range(6 * last):
        best, weakest, strongest, is_over = 0.0, none, none, False
        for resource in range(len(room)):
            is_over |= is_limited and room[resource] < 0
        least = np.inf if is_over else 0.0
        for term in range(last - 1, -1, -1):
            if used[term] and costs[term] > -np.inf:
                is_due = not is_over
                for resource in range(len(room)):
                    is_due |= room[resource] < 0 < uses[resource, term]
                net = (_loss(work, term) - costs[term]) / uses[0, term]
                if is_due and net < least and (weakest < 0 or net < least - _TIE * abs(least)):
                    least, weakest = net, term
        if weakest >= 0:
            if is_over and room[0] < 0:
                shadow_price = max(shadow_price, least)
            _toggle(work, weakest, used, uses, room)
            continue
        for term in range(last):
            if not used[term] and work[term, term] > floors[term]:
                net = (work[term, last] ** 2 / work[term, term] - costs[term]) / uses[0, term]
                if net > best * (1 + _TIE) and (not is_limited or _fits(uses, room, term, none)):
                    best, strongest = net, term
        if strongest < 0:
            best = least_gain
            for old in range(last):
                if not used[old] or costs[old] == -np.inf:
                    continue
                row, spread, saved = work[old], -work[old, old], costs[old] - _loss(work, old)
                for new in range(last):
                    size = work[new, new] + row[new] ** 2 / spread
                    if not used[new] and size > floors[new]:
                        cross = work[last, new] + row[new] * row[last] / spread
                        net = saved + cross**2 / size - costs[new]
                        if net > best * (1 + _TIE) and (
                            not is_limited or _fits(uses, room, new, old)
                        ):
                            best, weakest, strongest = net, old, new
            if weakest >= 0:
                _toggle(work, weakest, used, uses, room)
        if strongest >= 0:
            _toggle(work, strongest, used, uses, room)
        elif is_limited:
            break
        else:
            is_limited = True
    return shadow_price


@helper
def _loss(work: Floats, term: int) -> float:
    return -(work[term, -1] ** 2) / work[term, term]


@helper
def _fits(uses: Floats, room: Floats, new: int, old: int) -> bool:
    for resource in range(len(room)):
        if uses[resource, new] - (uses[resource, old] if old >= 0 else 0) > max(room[resource], 0):
            return False
    return True


@helper
def _toggle(work: Floats, term: int, used: Bools, uses: Floats, room: Floats) -> None:
    """Sweep a term in or out."""
    pivot, own, sign = work[term, term], work[term], -1.0 if used[term] else 1.0
    for i in range(len(work)):
        if i != term:
            row = work[i]
            factor = row[term] / pivot
            for j in range(len(work)):
                row[j] -= factor * own[j]
            row[term] = sign * factor
    for j in range(len(work)):
        own[j] *= sign / pivot
    own[term], used[term] = -1 / pivot, not used[term]
    for resource in range(len(room)):
        room[resource] -= sign * uses[resource, term]
