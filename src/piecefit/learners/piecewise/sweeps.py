"""Choosing terms one at a time, by the sweep operator."""

import numpy as np

from piecefit.arrays import Bools, Floats
from piecefit.fitting.compiled import kernel


@kernel
def stepwise(gram: Floats, used: Bools, most: int, least_gain: float) -> Floats:
    """Improve a regression on a constant and at most `most` terms, starting from those `used`.

    `gram` has the target last, and is overwritten, as is `used`. One term always stays.
    """
    last, count = len(gram) - 1, -1
    floors = np.empty(last)
    for term in range(last):
        floors[term] = 1e-6 * gram[term, term]
    for term in range(last):
        used[term] = used[term] and gram[term, term] > floors[term]
        if used[term]:
            _sweep(gram, term, 1.0)
            count += 1
    for _ in range(most):
        best, strongest = least_gain if count else 0.0, 0
        for term in range(1, last):
            if not used[term] and gram[term, term] > floors[term]:
                gain = gram[term, last] ** 2 / gram[term, term]
                if gain > best * (1 + 1e-5):
                    best, strongest = gain, term
        if strongest:
            _sweep(gram, strongest, 1.0)
            used[strongest], count = True, count + 1
        least, weakest = np.inf, 0
        for term in range(last - 1, 0, -1):
            loss = -(gram[term, last] ** 2) / gram[term, term] if used[term] else np.inf
            if loss < least * (1 - 1e-5):
                least, weakest = loss, term
        if count > most or (count > 1 and least < least_gain):
            _sweep(gram, weakest, -1.0)
            used[weakest], count = False, count - 1
            if weakest == strongest:
                break
        elif not strongest:
            break
    coefficients = np.zeros(last)
    for term in range(last):
        if used[term]:
            coefficients[term] = gram[term, last]
    return coefficients


@kernel
def _sweep(work: Floats, term: int, sign: float) -> None:
    pivot, own = work[term, term], work[term]
    for i in range(len(work)):
        if i != term:
            row = work[i]
            factor = row[term] / pivot
            for j in range(len(work)):
                row[j] -= factor * own[j]
            row[term] = sign * factor
    for j in range(len(work)):
        own[j] *= sign / pivot
    own[term] = -1 / pivot
