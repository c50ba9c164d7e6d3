"""From the conditions that a search found to a finished list of rules."""

import numpy as np

from piecefit.arrays import Ints
from piecefit.fitting.assembly import assemble
from piecefit.fitting.training import TrainingSet
from piecefit.learners.seco.heads import Head
from piecefit.learners.seco.settings import Settings
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.regions import Region, contains


def finished_list(
    training: TrainingSet, regions: list[Region], head: Head, settings: Settings
) -> Model:
    least = settings.least_rows(training) if settings.min_coverage else 0.0
    members = members_of(regions, training, least * training.unit * (1 - 1e-8))
    functions = head.functions(training, list(members.values()))
    return assemble(training, list(map(Piece, members, functions)), bounded=True)


def members_of(
    regions: list[Region], training: TrainingSet, least: float = 0
) -> dict[Region, Ints]:
    """Return each rule's rows. Drop a rule, found on a sample, that takes or leaves too few."""
    members, left = {}, np.arange(len(training))
    for region in regions:
        inside, weights = contains(region, training.rows.take(left)), training.weights[left]
        if inside.all():
            break
        if inside.any() and min(weights[inside].sum(), weights[~inside].sum()) >= least:
            members[region], left = left[inside], left[~inside]
    return members | {(): left}
