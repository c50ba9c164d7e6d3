"""Solving for all leaves' equations at once, each shrunk toward its neighbours in the tree.

A term is local, with a coefficient in each leaf, or shared by all. The prior is normal: on the
contrast of a local term across each gate, and on every term's mean. Its variances are
re-estimated from the fit by maximising the evidence (MacKay 1992), so there is nothing to tune.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from piecefit.arrays import Floats, Ints

_LEAST_NOISE = 1e-13
# Degrees of freedom by which one column's variance is drawn toward that of all columns.
_MEAN_PULL, _CONTRAST_PULL = 2.0, 1.0


@dataclass(frozen=True)
class Layout:
    """Parameters are each local term's coefficients, leaf by leaf, and then the shared terms'."""

    n_terms: int
    local: Ints
    contrasts: Floats
    shares: Floats

    @property
    def n_leaves(self) -> int:
        return len(self.shares)

    @cached_property
    def shared(self) -> Ints:
        is_shared = np.ones(self.n_terms, dtype=bool)
        is_shared[self.local] = False
        return np.flatnonzero(is_shared)

    @property
    def size(self) -> int:
        return len(self.local) * self.n_leaves + len(self.shared)

    @cached_property
    def places(self) -> Ints:
        """By leaf and term: the parameter that is its coefficient."""
        places = np.empty((self.n_leaves, self.n_terms), dtype=np.intp)
        n_local = len(self.local) * self.n_leaves
        places[:, self.local] = np.arange(n_local).reshape(-1, self.n_leaves).T
        places[:, self.shared] = np.arange(n_local, self.size)
        return places

    @cached_property
    def blocks(self) -> tuple[Ints, Ints]:
        """Indexes a square matrix by local term, leaf and leaf."""
        own = self.places[:, self.local].T
        return own[:, :, None], own[:, None, :]

    def normal_equations(self, grams: Floats) -> Floats:
        """Add up the leaves' Gram matrices of terms and target, as one of parameters and target."""
        size = self.size + 1
        places = np.column_stack([self.places, np.full(self.n_leaves, self.size)])
        cells = places[:, :, None] * size + places[:, None, :]
        sums = np.bincount(cells.ravel(), grams.ravel(), size * size)
        return sums.astype(float, copy=False).reshape(size, size)


@dataclass(frozen=True)
class Prior:
    """Variances by term, of its mean and of its contrasts, and that of the noise.

    Terms with the same number in `groups`, such as one category's levels, are alike a priori.
    """

    means: Floats
    contrasts: Floats
    groups: Ints
    noise: float = 0.5

    @classmethod
    def vague(cls, groups: Ints) -> Prior:
        size = len(groups)
        return cls(np.full(size, 1 / size), np.full(size, 1 / size), groups)

    def extended(self, count: int) -> Prior:
        """Make room for hinges, each in a group of its own."""
        return Prior(
            np.append(self.means, np.full(count, max(self.noise, self.means[1:].mean()))),
            np.append(self.contrasts, np.full(count, np.median(self.contrasts))),
            np.append(self.groups, np.arange(count) + self.groups.max() + 1),
            self.noise,
        )

    def ridges(self, variances: Floats, weight: float) -> Floats:
        """The least ridge keeps dependent terms solvable."""
        return np.maximum(self.noise / variances, 1e-10 * weight)

    def penalty(self, layout: Layout, weight: float) -> Floats:
        on_means, on_contrasts = (self.ridges(v, weight) for v in (self.means, self.contrasts))
        on_means[0] = 0
        penalty = np.zeros((layout.size, layout.size))
        penalty[layout.blocks] = np.multiply.outer(
            on_contrasts[layout.local], layout.contrasts.T @ layout.contrasts
        ) + np.multiply.outer(on_means[layout.local], np.outer(layout.shares, layout.shares))
        shared = layout.places[0, layout.shared]
        penalty[shared, shared] = on_means[layout.shared]
        return penalty

    def updated(self, fit: Posterior) -> Prior:
        layout, local = fit.layout, fit.layout.local
        coefficients, blocks = fit.coefficients, fit.inverse[layout.blocks]
        spreads = fit.inverse.diagonal()[layout.places[0]]
        spreads[local] = blocks @ layout.shares @ layout.shares
        mean_freedom = (1 - self.ridges(self.means, fit.weight) * spreads).clip(0, 1)
        mean_freedom[0] = 1
        squares = (layout.shares @ coefficients) ** 2
        means = _pooled(squares, mean_freedom, self.groups, _MEAN_PULL, self.means)
        contrasts, freedom = self.contrasts.copy(), np.zeros(1)
        if layout.n_leaves > 1:
            doubt = (blocks * (layout.contrasts.T @ layout.contrasts)).sum(axis=(1, 2))
            ridges = self.ridges(self.contrasts[local], fit.weight)
            freedom = np.maximum(layout.n_leaves - 1 - ridges * doubt, 0)
            squares = ((layout.contrasts @ coefficients[:, local]) ** 2).sum(axis=0)
            contrasts[local] = _pooled(
                squares, freedom, self.groups[local], _CONTRAST_PULL, contrasts[local]
            )
        left = max(fit.weight - mean_freedom.sum() - freedom.sum(), 0.1 * fit.weight)
        noise = max(fit.error / left, _LEAST_NOISE)
        # A variance of zero could never grow again.
        least = 0.1 * noise / fit.weight
        return replace(self, means=means + least, contrasts=contrasts + least, noise=noise)


def _pooled(squares: Floats, freedom: Floats, groups: Ints, pull: float, old: Floats) -> Floats:
    """Estimate each group's variance, drawn toward that of all the slopes by `pull` degrees."""
    typical = (squares[1:].sum() + 1e-3 * old.mean()) / (freedom[1:].sum() + 1e-3)
    return (
        (np.bincount(groups, squares) + pull * typical) / (np.bincount(groups, freedom) + pull)
    )[groups]


@dataclass(frozen=True)
class Posterior:
    """`inverse` times the noise is the parameters' covariance."""

    layout: Layout
    parameters: Floats
    inverse: Floats
    error: float
    weight: float

    @classmethod
    def of(
        cls, equations: Floats, layout: Layout, prior: Prior, signs: Floats, weight: float
    ) -> Posterior:
        """A term's slope must have its entry in `signs`, if that is not zero."""
        gram, cross = equations[:-1, :-1], equations[-1, :-1]
        inverse = inverted(gram + prior.penalty(layout, weight))
        parameters = inverse @ cross
        if signs.any():
            wanted = np.zeros(layout.size)
            wanted[layout.places] = signs
            parameters, inverse = with_signs(parameters, inverse, wanted)
        error = equations[-1, -1] - parameters @ (2 * cross - gram @ parameters)
        return cls(layout, parameters, inverse, max(float(error), 0.0), weight)

    @cached_property
    def coefficients(self) -> Floats:
        """By leaf and term."""
        return self.parameters[self.layout.places]


def inverted(matrix: Floats) -> Floats:
    """Invert a positive definite matrix."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    if failed:  # Rounding made it indefinite.
        return np.linalg.pinv(matrix, hermitian=True).astype(float)
    lower, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
    inverse = lower + lower.T
    inverse.flat[:: len(inverse) + 1] /= 2
    return inverse


def with_signs(parameters: Floats, inverse: Floats, wanted: Floats) -> tuple[Floats, Floats]:
    """Hold the parameter that most clearly has the wrong sign at zero, until none has."""
    while (wrong := np.flatnonzero(parameters * wanted < 0)).size:
        worst = wrong[(parameters[wrong] ** 2 / np.maximum(inverse[wrong, wrong], 1e-300)).argmax()]
        shift = inverse[worst] / max(inverse[worst, worst], 1e-300)
        parameters, inverse = (
            parameters - parameters[worst] * shift,
            inverse - np.outer(inverse[worst], shift),
        )
        parameters[worst] = inverse[worst] = inverse[:, worst] = 0
    return parameters, inverse
