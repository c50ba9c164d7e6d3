"""The default learner from start to end: validate, search all rows, and finish."""

import logging
import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from piecefit.arrays import Floats
from piecefit.fitting.families import Family, Huber
from piecefit.fitting.finishing.statistics import described, with_errors
from piecefit.fitting.finishing.tallies import measured_on_all_rows, with_volumes
from piecefit.fitting.objective import levelled
from piecefit.fitting.progress import Progress
from piecefit.fitting.training import TrainingSet
from piecefit.learners.piecewise.columns import Permissions, with_derived_columns
from piecefit.learners.piecewise.finishing import arranged, as_model, on_all_rows, with_plain_knots
from piecefit.learners.piecewise.limits import Limits
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.rare import with_rare_regions
from piecefit.learners.piecewise.search.rounds import Move, Search
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.working import Working
from piecefit.learners.piecewise.settings import Settings
from piecefit.learners.piecewise.validation import (
    FALL,
    LAST_ROWS,
    Stage,
    Validation,
    folds,
    growth_rows,
)
from piecefit.model.model import Model

logger = logging.getLogger("piecefit")

# The last rounds see at least so many rows for each level of a category.
_LEVEL_ROWS = 30
# In noise variances: the price of a parameter in imitating a committee, and the least that the
# folds must differ by on a typical row for that to be worth while.
_IMITATION_LEVEL, _LEAST_DISAGREEMENT = 0.3, 0.005


@dataclass(frozen=True)
class Step:
    """A model, and the error on held-out rows of the folds' models at the same stage."""

    model: Model
    error: float


class Learning:
    def __init__(self, training: TrainingSet, settings: Settings) -> None:
        self.objective = settings.objective
        self.given = with_derived_columns(self.objective.described(training), settings)
        self.training = training = self.objective.reduced(self.given)
        self.limits = Limits.of(training)
        self.settings = replace(
            settings.for_table(training.counts.sum()),
            families=self.limits.families(settings.families, training),
        )
        n_levels = max(len(column.levels) for column in training.schema.columns)
        n_rows = max(LAST_ROWS, growth_rows(training, settings), _LEVEL_ROWS * n_levels)
        permissions = Permissions.of(settings, training.schema)
        self.sample = Sample.of(training.sample(n_rows, settings.seed), permissions)

    def steps(self, progress: Progress) -> list[Step]:
        """Return some smaller models, and last the chosen one, which has standard errors too."""
        steps = self._searched(progress)
        link = steps[-1].model.link
        family = next(own for own in self.settings.families if own.link.name == link)
        is_huber = isinstance(getattr(family, "inner", family), Huber)
        models = described((step.model for step in steps), self.given, is_huber)
        models[-1] = with_errors(models[-1], self.given, family)
        return [Step(model, step.error) for model, step in zip(models, steps, strict=True)]

    def _searched(self, progress: Progress) -> list[Step]:
        sample, settings = self.sample, self.settings
        pairs = [
            (sample.on(self.objective.reduced(kept)), sample.on(self.objective.reduced(held)))
            for kept, held in folds(self.given, settings)
        ]
        if not pairs:
            search = self._search(
                sample, Draft.constant(sample, settings.families[0], settings.smooth)
            )
            search.advance(Move(1.0, "plane"))
            return [Step(self._finished(search, settings.families[0]), math.nan)]
        limits = self.limits.for_columns(self.training.schema.columns)
        validation = Validation.of(pairs, self._settings_for(pairs[0][0]), limits, progress)
        best = validation.winner.best
        progress.say("Fitting all rows")
        search = self._imitation(validation) or self._repeated(best, pairs[0][0])
        last = Step(self._finished(search, best.drafts[0].family), self._error(validation, best))
        steps = [
            Step(
                self._as_it_stands(stage.drafts[0], pairs[0][0]),
                self._error(validation, stage),
            )
            for stage in validation.smaller(last.model.n_parameters)
        ]
        if search.shadow_price:
            logger.warning(
                "The model stopped growing at `max_parameters` (%d), and the data would bear more. "
                "A higher limit gives a more accurate model, and a longer one.",
                settings.max_parameters,
            )
        steps = [step for step in [*steps, last] if self._is_covered(step.model)]
        if not steps:
            constant = Draft.constant(sample, best.drafts[0].family, settings.smooth)
            return [Step(self._as_it_stands(constant, sample), math.nan)]
        return steps

    def _error(self, validation: Validation, stage: Stage) -> float:
        """Return a loss for each row, and not for each unit of exposure."""
        error, size = validation.held.error(stage.predicted), self.training.unit / self.given.unit
        return error * (math.sqrt(size) if self.objective.loss.is_squared else size)

    def _repeated(self, best: Stage, kept: Sample) -> Search:
        """Make the best stage's moves on the whole sample, or go on from a lone fold's draft."""
        draft, moves = best.drafts[0], best.moves
        if len(best.drafts) == 1 and self.settings.has_random_folds:
            level, kind = moves[-1]
            level *= math.sqrt(len(self.sample) / len(kept))
            moves = (Move(level, "plane" if kind == "divide" else kind),)
        else:
            draft = Draft.constant(self.sample, draft.family, draft.smooth)
        search = self._search(self.sample, draft)
        for move in moves:
            search.advance(move)
        return self._with_rare_regions(search, moves[-1]) if len(best.drafts) == 1 else search

    def _with_rare_regions(self, search: Search, move: Move) -> Search:
        fit, sample, settings = search.fit, search.sample, self.settings
        is_sampled = len(self.training) > growth_rows(self.training, settings)
        if not is_sampled or settings.interactions < math.inf or settings.smooth or fit.is_exact:
            return search
        model_of = partial(as_model, sample=sample, rows=sample.training.rows)
        least = settings.least_rows(self.training)
        if found := with_rare_regions(fit, self.training, least, model_of):
            search = self._search(*found)
            search.advance(move)
        return search

    def _imitation(self, validation: Validation) -> Search | None:
        """Fit the mean of several folds' drafts, which on a small table beats any one of them."""
        best, sample = validation.winner.best, self.sample
        if len(best.drafts) == 1 or best.n_gates or not self.settings.has_random_folds:
            return None
        limits, fit = validation.held.limits, Working.of(best.drafts[0], sample)
        family = fit.draft.family.imitator

        def means(drafts: list[Draft]) -> Floats:
            return np.array([draft.means(sample).clip(*limits) for draft in drafts])

        with np.errstate(divide="ignore"):
            raw = family.link.link((own := means(best.drafts)).mean(axis=0))
        # A noise variance, as the imitator's deviance counts it.
        weights = family.working(sample.training.y, fit.raw)[1]
        unit = fit.unit * float(weights @ sample.weights / fit.weights.sum())
        if not np.median(family.deviance(own, raw).mean(axis=0)) > _LEAST_DISAGREEMENT * unit:
            return None
        y = means(validation.committee()).mean(axis=0)
        pupil = sample.on(replace(sample.training, y=y))
        least_price = _IMITATION_LEVEL * unit
        search = self._search(pupil, Draft.constant(pupil, family, fit.draft.smooth), least_price)
        level, is_last = len(sample) / 10, False
        while not is_last:
            is_last = level * search.fit.unit <= least_price
            search.advance(Move(level))
            level /= FALL
        return search

    def _search(self, sample: Sample, draft: Draft, least_price: float = 0.0) -> Search:
        return Search(sample, self._settings_for(sample), draft, least_price)

    def _settings_for(self, sample: Sample) -> Settings:
        coverage = self.training.coverage_in(sample.training, self.settings.min_coverage)
        return replace(self.settings, min_coverage=coverage)

    def _finished(self, search: Search, family: Family) -> Model:
        draft, sample = with_plain_knots(search.fit), search.sample
        if search.least_price:
            # The committee has shrunk the coefficients, so only the level is fitted.
            fit = Working.of(draft, sample).refitted(draft)
            draft = Working.of(replace(fit.draft, family=family), self.sample).levelled()
            model = as_model(draft, sample, sample.training.rows)
        else:
            model = on_all_rows(draft, sample, self.training)
        return self._completed(model, sample, self.given)

    def _as_it_stands(self, draft: Draft, sample: Sample) -> Model:
        """To save time, it is measured on the rows that grew it, unless coverage matters."""
        rows = self.given if self.settings.min_coverage else self.objective.given(sample.training)
        return self._completed(as_model(draft, sample, sample.training.rows), sample, rows)

    def _completed(self, model: Model, sample: Sample, rows: TrainingSet) -> Model:
        model = arranged(model, sample.training.rows, self.settings.max_parameters)
        model = self.objective.restored(self.limits.applied(model))
        model = measured_on_all_rows(levelled(model, rows), rows)
        is_tariff = self.objective.loss.is_deviance or model.exposure is not None
        return with_volumes(model, rows) if is_tariff else model

    def _is_covered(self, model: Model) -> bool:
        """Whether it keeps to a user's `min_coverage`, which a search on a sample cannot ensure."""
        if self.settings.min_coverage is None or len(model.own_pieces) == 1:
            return True
        least = self.settings.least_rows(self.training) * float(self.training.counts.mean())
        return min(piece.weight for piece in model.own_pieces) >= least
