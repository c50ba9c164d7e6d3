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
        edges = np.column_stack([np.full(len(x), x.min()), boundaries, np.full(len(x), x.max())])
        self._x, self._scales = x[:, None], scales
        self._centres = (edges[:, :-1] + edges[:, 1:]) / 2
        self._half_widths = np.diff(edges) / 2
        self.deltas = m_function(self._x, self._centres, self._half_widths / scales)
        below = np.column_stack([self._x < boundaries, np.ones(len(x), dtype=bool)])
        self.regimes: Ints = below.argmax(axis=1)
        self._steps = np.arange(len(scales)) - self.regimes[:, None]

    def values(self, functions: Floats) -> Floats:
        """Eq. 4.10, given a column of values for each regime's function."""
        return self._own(functions) + np.sum(self.deltas * self._pulls(functions), axis=1)

    def derivatives(self, functions: Floats) -> Floats:
        """Return the derivative of each row's value with respect to each of its boundaries."""
        with np.errstate(all="ignore"):
            offsets = (self._x - self._centres) / self._half_widths
            rates = self._pulls(functions) * self.deltas * self._scales**2 * offsets
            by_lower, by_upper = (
                np.where(self.deltas > 0, rates * (1 + side * offsets) / (2 * self._half_widths), 0)
                for side in (-1, 1)
            )
        return by_upper[:, :-1] + by_lower[:, 1:]

    def certainties(self) -> Floats:
        """Section 4.3.3: 1 / sigma for each row in each regime, clipped at zero.

        The formula falls to zero at a neighbour's centre and then rises again, so rows past that
        centre, like rows beyond the neighbour, get nothing.
        """
        padded = np.pad(self.deltas, ((0, 0), (1, 1)))
        certainties = np.maximum(1 - padded[:, :-2] - padded[:, 2:], 0.0)
        side = np.sign(self._x[:, 0] - self._own(self._centres))[:, None]
        return np.where((self._steps == 0) | (self._steps == side), certainties, 0.0)

    def _own(self, by_regime: Floats) -> Floats:
        return by_regime[np.arange(len(by_regime)), self.regimes]

    def _pulls(self, functions: Floats) -> Floats:
        """Return f_j - f_i for the neighbours j of a row's regime i, where both are defined."""
        with np.errstate(all="ignore"):
            pulls = functions - self._own(functions)[:, None]
        return np.where((np.abs(self._steps) == 1) & np.isfinite(pulls), pulls, 0.0)
