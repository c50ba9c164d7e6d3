"""Which plans are fitted, and choosing among them by a penalised likelihood."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError, OptionError
from piecefit.learners.curve.noise.criteria import criteria, plain_criteria
from piecefit.learners.curve.noise.model import is_a_series, likelihood_of
from piecefit.learners.curve.noise.series import EITHER, Series, Whitening
from piecefit.learners.curve.search import reweighting
from piecefit.learners.curve.search.candidate import Candidate
from piecefit.learners.curve.search.descent import Descent
from piecefit.learners.curve.search.lines import is_plain
from piecefit.learners.curve.search.partition import has_like_steps, penalised_steps
from piecefit.learners.curve.search.refinement import finished
from piecefit.learners.curve.search.reweighting import LOSSES, Deviance, Squares
from piecefit.learners.curve.search.starts import Starts
from piecefit.learners.curve.spec.plan import USUAL_MOST_BREAKS, CurvePlan
from piecefit.learners.curve.spec.points import Points
from piecefit.learners.curve.spec.settings import Settings
from piecefit.model.wording.spelling import count

logger = logging.getLogger("piecefit")

# How many more breaks to try after the best so far: more where a fit is quick.
_PATIENCE, _QUICK_PATIENCE = 2, 3
# The penalties of a search for any number of jumps, as multiples of about a jump's price.
_PENALTIES = 0.7 * 1.3 ** np.arange(30)
# Residuals that are so correlated may hide many more kinks.
_HIDING = 0.75


class Selection(NamedTuple):
    """`is_at_limit` says that the best is the largest that was allowed."""

    candidates: list[Candidate]
    criteria: Floats
    is_at_limit: bool = False

    @property
    def best(self) -> int:
        return int(np.argmin(self.criteria))


def select(plans: Sequence[CurvePlan], points: Points, settings: Settings) -> Selection:
    search = _Search(plans, points, settings)
    if plans[0].label or settings.n_breaks is not None or len(plans) == 1:
        for plan in plans:
            search.fit(plan)
    else:
        search.by_size()
    candidates = search.candidates
    if not candidates:
        raise _failure(search.failed) if search.failed else _no_room(plans[0], points)
    scores = criteria(candidates, settings.errors)
    is_at_limit = candidates[int(scores.argmin())].descent.plan.n_breaks == search.most
    return Selection(candidates, scores, is_at_limit and len(plans) > 1 and not plans[0].label)


class _Search:
    def __init__(self, plans: Sequence[CurvePlan], points: Points, settings: Settings) -> None:
        self.plans, self.points, self.loss = plans, points, LOSSES[settings.loss]
        self.candidates: list[Candidate] = []
        self.failed: Candidate | None = None
        is_exact = plans[-1].is_steps and points.covariates.shape[1] == points.n_varying
        usual = len(points.distinct) if is_exact else USUAL_MOST_BREAKS
        self.most = usual if settings.max_breaks is None else settings.max_breaks

    def descent(self, plan: CurvePlan) -> Descent | None:
        room = plan.room(self.points.distinct)
        return room and Descent.of(plan, self.points, room)

    def fit(self, plan: CurvePlan) -> None:
        is_known = any(own.descent.plan == plan for own in self.candidates)
        if not is_known and (descent := self.descent(plan)):
            logger.info("Trying %s", plan.label or count(plan.n_breaks + 1, "piece"))
            self._add(Candidate.of(descent, self.loss))

    def _add(self, candidate: Candidate) -> None:
        if candidate.fit.error < np.inf and not candidate.fit.breach:
            self.candidates.append(candidate)
            self.candidates.sort(key=lambda own: own.descent.plan.n_breaks)
        else:
            self.failed = candidate

    @property
    def _best(self) -> Candidate:
        return self.candidates[int(plain_criteria(self.candidates).argmin())]

    def by_size(self) -> None:
        """Add breaks until a few more gain nothing. Then look for many more that gain together."""
        one = self.descent(self.plans[1])
        is_penalised = bool(one and has_like_steps(one) and not self.points.n_varying)
        self.fit(self.plans[0])
        self._onwards(1, min(self.most, _QUICK_PATIENCE + 1) if is_penalised else self.most)
        if not (one and self.candidates) or self.candidates[-1].error <= self.points.least_error:
            return
        last = self.candidates[-1].descent.plan.n_breaks
        if is_penalised:
            if self._best.correlation > 0.1 or self._best.descent.plan.n_breaks:
                self._penalised(one)
            self._around_the_best()
        elif (
            last < self.most
            and (is_plain(one) or one.plan.is_steps)
            and self._best.correlation > _HIDING
        ):
            # A count that is too low can fit no better than none, so try one that is high.
            k = min(self.most, 3 * USUAL_MOST_BREAKS, len(self.points.distinct) // 8)
            if k > last and (descent := self.descent(self.plans[1].with_breaks(k))):
                self._add(Candidate.of(descent, self.loss))
                self._around_the_best()

    def _onwards(self, first: int, most: int) -> None:
        for k in range(first, most + 1):
            if self.candidates and self._is_enough():
                break
            if not (plan := self.plans[1].with_breaks(k)).room(self.points.distinct):
                break
            self.fit(plan)

    def _is_enough(self) -> bool:
        last = self.candidates[-1]
        is_quick = is_plain(self.descent(self.plans[1]) or last.descent) and self.loss == Squares()
        n_worse = len(self.candidates) - 1 - int(plain_criteria(self.candidates).argmin())
        is_exact = last.error <= self.points.least_error
        return (
            is_exact or last.freedom <= 3 or n_worse >= (_QUICK_PATIENCE if is_quick else _PATIENCE)
        )

    def _around_the_best(self) -> None:
        """Fit its neighbours, for as long as one of them becomes the best."""
        tried = {own.descent.plan.n_breaks for own in self.candidates}
        while (k := self._best.descent.plan.n_breaks) <= 3 * USUAL_MOST_BREAKS:
            near = [n for n in range(max(k - 2, 1), min(k + 2, self.most) + 1) if n not in tried]
            if not near:
                break
            tried.add(near[0])
            self.fit(self.plans[1].with_breaks(near[0]))

    def _penalised(self, one: Descent) -> None:
        """Each penalty gives the best jumps of some number, with no search for that number."""
        points, first = self.points, self.loss.first(self.points)
        steps = np.diff(first.y, prepend=first.y[0]) / np.sqrt(2)
        variance = 1 / first.scale if isinstance(self.loss, Deviance) else 0.0
        variance = max(variance, reweighting.noise(first, steps) ** 2, points.least_error)
        price = variance * ((len(one.plan.forms[0].free) + 1) * np.log(points.n_rows) + 4)
        n_before = np.inf
        for multiple in _PENALTIES:
            breaks, is_proven = penalised_steps(one.on(first), price * multiple)
            if len(breaks) <= _QUICK_PATIENCE + 1:
                break
            is_new = len(breaks) < (
                n_before if len(breaks) < 3 * USUAL_MOST_BREAKS else 0.98 * n_before
            )
            if is_new and len(breaks) <= self.most:
                self._add(self._at(one, breaks, is_proven))
                n_before = len(breaks)
            elif is_new and n_before == np.inf and self.most <= 3 * USUAL_MOST_BREAKS:
                self.fit(one.plan.with_breaks(self.most))
                n_before = self.most

    def _at(self, one: Descent, breaks: Floats, is_proven: bool) -> Candidate:
        descent = self.descent(one.plan.with_breaks(len(breaks)))
        assert descent
        if self.loss == Squares():
            return Candidate(descent, Starts(descent).at(breaks), is_proven, self.loss)
        fit = Starts(descent.on(self.loss.first(self.points))).at(breaks)
        return Candidate(
            descent, reweighting.settled(descent, self.loss, fit, 1e-3), False, self.loss
        )


def generalised(candidate: Candidate) -> Candidate:
    """Refit by generalised least squares, with the likeliest first-order autocorrelation."""
    descent, before = candidate.descent, np.inf
    series = Series.of(descent.points)
    if (
        candidate.loss != Squares()
        or not is_a_series(candidate)
        or len(series) < candidate.n_parameters + 3
    ):
        return candidate
    series = series.fitted_to(candidate.scores, candidate.n_parameters)
    for _ in range(10):
        correlation = likelihood_of(
            candidate, candidate.scores, series, None, EITHER
        ).unrestricted()
        if abs(correlation - before) < 1e-5:
            break
        own = Descent(
            descent.equations, descent.points, descent.room, Whitening(series, correlation)
        )
        if descent.plan.observed:
            own = own.within(
                own.room._replace(low=own.breaks(candidate.fit), high=own.breaks(candidate.fit))
            )
        fit, before = finished(own, own.solved(candidate.fit.values)), correlation
        candidate = Candidate(own.within(descent.room), fit, False, candidate.loss)
    return candidate


def _no_room(plan: CurvePlan, points: Points) -> Exception:
    size, needed = len(points.distinct), sum(plan.least_points) - sum(plan.joined)
    if size < needed:
        fewer = ", or a lower `min_points`" * (max(plan.least_points) > 2)
        return OptionError(
            f"{len(plan.forms)} pieces need {needed} distinct values of x, but the data have "
            f"{size}. Ask for fewer breaks with `n_breaks` or `pieces`{fewer}."
        )
    counts = " or ".join(map(str, sorted(set(plan.least_points))))
    wide = " and a width of `min_width`" * bool(plan.least_width)
    placed = ", with each break within `breaks_at`" * bool(np.isfinite(plan.places).any())
    return OptionError(
        f"The breaks have no room: each piece needs {counts} distinct values of x (`min_points`)"
        f"{wide}{placed}."
    )


def _failure(candidate: Candidate) -> Exception:
    if candidate.fit.error < np.inf:
        return OptionError(
            "No curve was found that meets all constraints: the joins, given points, signs, shape "
            "and fixed or bounded parameters. Relax one of them."
        )
    forms = candidate.descent.plan.forms
    names = " or ".join(map(repr, dict.fromkeys(f.label for f in forms if f.degree is None)))
    return DataError(
        f"The piece {names} is undefined or infinite at some x, for all the values tried. Look for "
        "a division by zero, or a logarithm, root or power of a value that is not positive."
    )
