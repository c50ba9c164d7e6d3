"""One plan's fit under a loss."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from piecefit.arrays import Floats
from piecefit.learners.curve.search.best_fit import best_fit
from piecefit.learners.curve.search.descent import Descent, Fit
from piecefit.learners.curve.search.reweighting import Deviance, Squares, reweighted_fit


@dataclass(frozen=True)
class Candidate:
    descent: Descent
    fit: Fit
    is_optimal: bool
    loss: Squares

    @classmethod
    def of(cls, descent: Descent, loss: Squares) -> Candidate:
        if loss == Squares():
            return cls(descent, *best_fit(descent), loss)
        fit = reweighted_fit(descent, loss, lambda own: best_fit(own)[0])
        # With its breaks given, a deviance has one minimum.
        is_convex = descent.plan.is_linear and (descent.room.low == descent.room.high).all()
        return cls(descent, fit, bool(is_convex) and isinstance(loss, Deviance), loss)

    @cached_property
    def raw(self) -> Floats:
        """The fit at each point, on the scale of any link."""
        return self.descent.equations.predicted(self.fit.values, self.descent.points)

    @cached_property
    def residuals(self) -> Floats:
        means = (
            self.loss.family.link.inverse(self.raw) if isinstance(self.loss, Deviance) else self.raw
        )
        return self.descent.points.y - means

    @cached_property
    def error(self) -> float:
        """The deviance, or else the weighted squared error, whatever the loss."""
        return self.loss.deviance(self.descent.points, self.raw)

    @property
    def weighed(self) -> Descent:
        """The least squares problem that this fit solves."""
        if self.loss == Squares():
            return self.descent
        return self.descent.on(self.loss.working(self.descent.points, self.raw))

    @cached_property
    def squares(self) -> tuple[Descent, Fit]:
        """The least squares problem from which uncertainty is measured, and its solution."""
        if self.loss == Squares():
            return self.descent, self.fit
        points = self.loss.pseudo(self.descent.points, self.raw)
        error = float(points.weights @ (points.y - self.raw) ** 2)
        return self.descent.on(points), Fit(self.fit.values, error)

    @cached_property
    def scores(self) -> Floats:
        """That problem's weighted residuals."""
        points = self.squares[0].points
        return (points.y - self.raw) * points.roots

    @property
    def correlation(self) -> float:
        """That of neighbouring residuals along x."""
        points = self.squares[0].points
        means, weights = points.means(self.scores / points.roots)
        series = means * np.sqrt(weights)
        return float(series[1:] @ series[:-1] / (series @ series or 1))

    @cached_property
    def n_parameters(self) -> int:
        """What is fitted, breaks included, less one for each join and given point."""
        plan, layout = self.descent.plan, self.descent.layout
        n_free = int((layout.low < layout.high)[: layout.origins.start].sum())
        return max(n_free - sum(plan.joined) - len(plan.through), 0)

    @property
    def freedom(self) -> float:
        return self.descent.points.n_rows - self.n_parameters
