"""From a training set to a model: one tree, or the best leaf of one tree after another."""

import logging

import numpy as np

from piecefit.fitting.assembly import assemble, assemble_tree
from piecefit.fitting.overall import Scaled
from piecefit.fitting.ties import first_best
from piecefit.fitting.training import TrainingSet
from piecefit.learners.trees.attributes import Attributes
from piecefit.learners.trees.settings import Settings
from piecefit.learners.trees.tree import ModelTree
from piecefit.model.model import Model
from piecefit.model.pieces import Piece

logger = logging.getLogger("piecefit")


def fit_tree(training: TrainingSet, settings: Settings) -> Model:
    attributes = Attributes(Scaled.of(training), settings.linear)
    tree = ModelTree(attributes, np.arange(len(training)), settings)
    functions = {path[-1]: tree.function(path) for path in tree.paths()}
    return assemble_tree(training, tree.splits(), functions, bounded=True)


def fit_rules(training: TrainingSet, settings: Settings, max_rules: int | None) -> Model:
    """The best leaf is the one that covers most rows. The last tree's root is the default rule."""
    attributes = Attributes(Scaled.of(training), settings.linear)
    remaining, pieces = np.arange(len(training)), list[Piece]()
    while len(remaining):
        logger.info("Learning rule %d, with %d rows left", len(pieces) + 1, len(remaining))
        tree = ModelTree(attributes, remaining, settings)
        paths = [(0,)] if len(pieces) + 1 == max_rules else list(tree.paths())
        path = paths[first_best([tree.counts[path[-1]] for path in paths])]
        pieces.append(Piece(tree.region(path), tree.function(path)))
        remaining = np.setdiff1d(remaining, tree.grown.rows(path[-1]), assume_unique=True)
    return assemble(training, pieces, bounded=True)
