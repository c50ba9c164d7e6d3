"""The smooth stand-in for a piecewise model: M-functions, and the blend of eq. 4.10."""

import numpy as np

from piecefit.arrays import Floats, Ints


def m_function(x: Floats, centre: Floats, deviation: Floats) -> Floats:
    """Eq. 4.8: a normal curve of height 1. With no positive deviation, it is zero."""
    with np.errstate(all="ignore"):
        return np.where(deviation > 0, np.exp(-0.5 * ((x - centre) / deviation) ** 2), 0.0)


def weighted_scales(errors: Floats, scale: float, k: float) -> Floats:
    """Eq. 4.14: each regime's S, from its share of the squared error."""
    return 10**k * scale * np.sqrt(errors / errors.sum() + 10 ** (-4 * k))


class Blend:
    """Each row's share in its own regime and in the two beside it.

    `boundaries` has a column for each boundary, with its value of x on each row, and `scales`
    has each regime's S. The outer regimes end at the least and the greatest x.
    """

    def __init__(self, x: Floats, boundaries: Floats, scales: Floats) -> None:
        self._x, self._scales, self._rows = x, scales, np.arange(len(x))
        self._edges = np.vstack([np.full(len(x), x.min()), boundaries.T, np.full(len(x), x.max())])
        self.regimes: Ints = np.full(len(x), len(scales) - 1)
        for regime in reversed(range(len(scales) - 1)):
            self.regimes[x < self._edges[regime + 1]] = regime
        # Only a row's two neighbours pull on it. At an end, its own regime stands in, with no pull.
        self._beside = np.clip(self.regimes + np.array([[-1], [1]]), 0, len(scales) - 1)

    @property
    def deltas(self) -> Floats:
        """Every regime's M-function, a column each."""
        regimes = np.arange(len(self._scales))[:, None]
        centres, half_widths = self._spans(regimes)
        return m_function(self._x, centres, half_widths / self._scales[regimes]).T

    def values(self, functions: Floats) -> Floats:
        """Eq. 4.10, given a column of values for each regime's function."""
        centres, half_widths = self._spans(self._beside)
        deltas = m_function(self._x, centres, half_widths / self._scales[self._beside])
        return functions[self._rows, self.regimes] + np.sum(deltas * self._pulls(functions), axis=0)

    def derivatives(self, functions: Floats) -> Floats:
        """Return the derivative of each row's value with respect to each of its boundaries."""
        (centres, half_widths), scales = self._spans(self._beside), self._scales[self._beside]
        deltas = m_function(self._x, centres, half_widths / scales)
        by_edge = np.zeros((len(self._x), len(self._edges)))
        with np.errstate(all="ignore"):
            offsets = (self._x - centres) / half_widths
            rates = self._pulls(functions) * deltas * scales**2 * offsets / (2 * half_widths)
            for edges, side in ((self._beside, -1), (self._beside + 1, 1)):
                changes = np.where(deltas > 0, rates * (1 + side * offsets), 0)
                for edge, change in zip(edges, changes, strict=True):
                    by_edge[self._rows, edge] += change
        return by_edge[:, 1:-1]

    def certainties(self) -> Floats:
        """Section 4.3.3: 1 / sigma for each row in each regime, clipped at zero.

        The formula falls to zero at a neighbour's centre and then rises again, so rows past that
        centre, like rows beyond the neighbour, get nothing.
        """
        padded = np.pad(self.deltas, ((0, 0), (1, 1)))
        certainties = np.maximum(1 - padded[:, :-2] - padded[:, 2:], 0.0)
        side = np.sign(self._x - self._spans(self.regimes)[0])[:, None]
        steps = np.arange(len(self._scales)) - self.regimes[:, None]
        return np.where((steps == 0) | (steps == side), certainties, 0.0)

    def _spans(self, regimes: Ints) -> tuple[Floats, Floats]:
        """Return the centres and half-widths of these regimes, on each row."""
        places = regimes * len(self._x) + self._rows
        lower, upper = self._edges.take(places), self._edges.take(places + len(self._x))
        return (lower + upper) / 2, (upper - lower) / 2

    def _pulls(self, functions: Floats) -> Floats:
        """Return f_j - f_i for the neighbours j of a row's regime i, where both are defined."""
        with np.errstate(all="ignore"):
            pulls = functions[self._rows, self._beside] - functions[self._rows, self.regimes]
        return np.where(np.isfinite(pulls), pulls, 0.0)
