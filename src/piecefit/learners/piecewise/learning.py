"""The default learner from start to end: choose a size, fit it to all rows, and finish it."""

import logging
import math
from dataclasses import dataclass, replace
from itertools import islice

from piecefit.fitting.training import TrainingSet
from piecefit.learners.piecewise.distillation import imitation_rows
from piecefit.learners.piecewise.finishing import finished, on_all_rows
from piecefit.learners.piecewise.fits import Draft, TreeFit
from piecefit.learners.piecewise.growth import drafts
from piecefit.learners.piecewise.roles import Roles
from piecefit.learners.piecewise.sample import Sample, saturation
from piecefit.learners.piecewise.settings import Settings
from piecefit.learners.piecewise.sharp import SharpFit
from piecefit.learners.piecewise.smooth import SmoothFit
from piecefit.learners.piecewise.validation import GROWTH_ROWS, folds, validated
from piecefit.model.model import Model

logger = logging.getLogger("piecefit")

# Gates are finished on a sample of this many rows; equations are fitted on all rows.
GATE_ROWS = 50_000
PATH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48)
LAST_REFINEMENTS, _TOLERANCE = 6, 0.002
# An imitation grows until its own squared error is this share of the error on held-out rows.
IMITATION_ROUNDS, _CLOSE_ENOUGH = 14, 0.03


@dataclass(frozen=True)
class Step:
    """A model, and the RMSE on held-out rows of trees grown as far."""

    model: Model
    error: float


class Learning:
    def __init__(self, training: TrainingSet, settings: Settings) -> None:
        self.training, self.settings = training, settings
        self.roles, self.limits = Roles.of(settings, training.schema), saturation(training)
        self.kind = SmoothFit if settings.smooth else SharpFit

    def steps(self) -> list[Step]:
        """Return some smaller models, and last the chosen one."""
        training, settings = self.training, self.settings
        pairs = folds(training, settings)
        if not pairs or training.is_table_of_cases:
            *_, last = islice(
                drafts(self._begun(training)), None if training.is_table_of_cases else 1
            )
            return [Step(self._polished(last), math.nan)]
        validation = validated(pairs, self._begun, settings)
        errors = validation.errors[: validation.chosen + 1]
        is_random = settings.group_by is None and settings.order_by is None
        if is_random and len(pairs) == 1:
            path = [draft for (draft,) in validation.drafts[: len(errors)]]
        else:
            fit = self._begun(training.sample(GROWTH_ROWS, settings.seed))
            path = list(islice(drafts(fit), len(errors)))
        logger.info("Finishing %d pieces", path[-1].shape.n_leaves)
        model = None
        if settings.smooth and is_random and len(pairs) > 1 and len(path) > 1:
            model = self._imitation(path[-1].sample, validation.drafts[-1], errors[-1])
        model = model or self._polished(path[-1])
        by_size = {draft.shape.n_leaves: (draft, e) for draft, e in zip(path, errors, strict=False)}
        smaller = (by_size[n] for n in PATH_SIZES if n in by_size and n < len(model.pieces))
        steps = [Step(finished(d, d.sample.data.training, settings), e) for d, e in smaller]
        return [*steps, Step(model, errors[-1])]

    def _settings_for(self, rows: TrainingSet) -> Settings:
        coverage = self.training.coverage_in(rows, self.settings.min_coverage)
        return replace(self.settings, min_coverage=coverage)

    def _begun(self, rows: TrainingSet) -> TreeFit:
        sample = Sample.of(rows, self.roles, self.limits, self.settings.smooth)
        return self.kind(sample, self._settings_for(rows))

    def _polished(self, draft: Draft) -> Model:
        rows = self.training.sample(GATE_ROWS, self.settings.seed)
        fit = self.kind(draft.sample.on(rows), self._settings_for(rows), draft)
        fit.solve()
        fit.settle(LAST_REFINEMENTS, _TOLERANCE)
        return finished(on_all_rows(fit, self.training), self.training, self.settings)

    def _imitation(self, sample: Sample, teachers: list[Draft], error: float) -> Model | None:
        """Return None if there is nothing to gain, or a piece would have too few real rows."""
        if not IMITATION_ROUNDS or error < 0.01 * sample.data.scale:
            return None
        made = imitation_rows(sample, teachers, self.settings)
        least = self.settings.least_weight(self.training) * self.training.unit
        share = min(1.2 * least / self.training.weights.sum(), 0.99)
        settings = replace(self.settings, min_coverage=share)
        fit = SmoothFit(Sample.of(made, self.roles, self.limits, smooth=True), settings)
        enough = _CLOSE_ENOUGH * (error / fit.sample.data.scale) ** 2 * len(made)
        for _ in islice(drafts(fit), IMITATION_ROUNDS):
            if fit.loss < enough:
                break
        fit.settle(LAST_REFINEMENTS, _TOLERANCE)
        model = finished(on_all_rows(fit, made), self.training, self.settings)
        return model if min(piece.weight for piece in model.pieces) >= least else None
