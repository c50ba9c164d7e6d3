"""A grown and pruned tree, read as one model or as a rule from each tree's best leaf."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.finishing.assembly import assemble, assemble_tree
from piecefit.fitting.search.ties import first_best
from piecefit.fitting.solvers.global_fit import GlobalFit, Scaled, listed_equations
from piecefit.fitting.training import TrainingSet
from piecefit.learners.trees.attributes import Attributes
from piecefit.learners.trees.growth import Settings, grow
from piecefit.learners.trees.pruning import limited, worthwhile_splits
from piecefit.learners.trees.regression import fit_nodes
from piecefit.learners.trees.slanting import slanted_condition
from piecefit.model.functions import Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece, Split
from piecefit.model.regions import Condition, Region, merged

# Quinlan's constant: a parent's equation counts for this many of its child's rows.
SMOOTHING = 15

logger = logging.getLogger("piecefit")

RULE_SEARCH_ROWS = 20_000


class ModelTree:
    """A path is the nodes from the root down to a leaf."""

    def __init__(self, attributes: Attributes, index: Ints, settings: Settings) -> None:
        self.attributes = attributes
        self.smoothing = settings.smoothing
        self.grown = grown = grow(attributes, index, settings)
        self.is_split = grown.columns >= 0
        self._settled: dict[int, Bools] = {}
        # Each node follows the nodes below it.
        order = np.lexsort((-grown.spans[:, 0], grown.spans[:, 1]))
        nodes = grown.spans[order], ~self.is_split[order], grown.allowed[order]
        fits = fit_nodes(
            attributes.blocks(grown.index), attributes.data.weights[grown.index], *nodes
        )
        places = np.argsort(order)
        self.coefficients = [fits[0][place] for place in places]  # Views, where a copy is large.
        errors, self.counts = (part[places] for part in fits[1:])
        if settings.prune:
            parameters = 1.0 + np.count_nonzero(fits[0][:, 1:], axis=1)[places]
            slants = np.zeros(len(order))
            slants[list(grown.directions)] = list(map(np.count_nonzero, grown.directions.values()))
            # A larger table offers more splits that gain by chance, so each counts for more.
            # One counts as a parameter up to 100 rows, as two at 10,000; a slope in it as half.
            in_splits = max(1, np.log10(len(index)) / 2) + slants / 2
            self.is_split = worthwhile_splits(
                self.is_split,
                grown.lows,
                self.counts,
                errors,
                parameters,
                in_splits,
                settings.pruning_factor,
            )
        if settings.max_pieces:
            self.is_split = limited(self.is_split, grown.lows, errors, settings.max_pieces)

    def paths(self, path: tuple[int, ...] = (0,)) -> Iterator[tuple[int, ...]]:
        if self.is_split[path[-1]]:
            low = int(self.grown.lows[path[-1]])
            yield from self.paths((*path, low))
            yield from self.paths((*path, low + 1))
        else:
            yield path

    def splits(self, node: int = 0) -> Split | int:
        """Return the hierarchy, whose leaves are nodes' numbers."""
        if not self.is_split[node]:
            return node
        low = int(self.grown.lows[node])
        return Split(self._condition(node), self.splits(low), self.splits(low + 1))

    def region(self, path: tuple[int, ...]) -> Region:
        conditions = []
        for node, child in pairwise(path):
            condition = self._condition(node)
            conditions.append(condition if child == self.grown.lows[node] else condition.negation())
        return merged(conditions)

    def function(self, path: tuple[int, ...]) -> Sum:
        """Return a leaf's equation, with those above it blended in if the tree is smoothed."""
        coefficients = self.coefficients[path[-1]]
        for node, child in zip(path[-2::-1], path[::-1], strict=False) if self.smoothing else ():
            share = SMOOTHING / (self.counts[child] + SMOOTHING)
            coefficients = (1 - share) * coefficients + share * self.coefficients[node]
        return self.attributes.data.equation(
            self.attributes.design, self._folded(coefficients, path)
        )

    def _folded(self, coefficients: Floats, path: tuple[int, ...]) -> Floats:
        """Move into the constant the terms that a path's conditions leave with one value."""
        grown, is_fixed = self.grown, np.zeros(len(coefficients), dtype=bool)
        for node, child in pairwise(path):
            if child not in self._settled:
                low = int(grown.lows[node])
                self._settled[low], self._settled[low + 1] = self.attributes.settled(
                    int(grown.columns[node]), grown.rows(low), grown.rows(low + 1)
                )
            is_fixed[1:] |= self._settled[child]
        values = (
            self.attributes.block(grown.rows(path[-1])[:1])[0, :-1]
            if is_fixed.any()
            else coefficients
        )
        folded = np.where(is_fixed, 0.0, coefficients)
        folded[0] += coefficients[is_fixed] @ values[is_fixed]
        return folded

    def _condition(self, node: int) -> Condition:
        grown, low = self.grown, int(self.grown.lows[node])
        sides = grown.rows(low), grown.rows(low + 1)
        if grown.columns[node] < len(self.attributes.columns):
            return self.attributes.condition(int(grown.columns[node]), *sides)
        return slanted_condition(self.attributes, grown.directions[node], *sides)


def fit_tree(training: TrainingSet, settings: Settings) -> Model:
    attributes = Attributes(Scaled.of(training), settings.linear)
    tree = ModelTree(attributes, np.arange(len(training)), settings)
    functions = {path[-1]: tree.function(path) for path in tree.paths()}
    splits = tree.splits()
    del attributes, tree  # Measuring the pieces needs their memory.
    return assemble_tree(training, splits, functions)


def fit_rules(training: TrainingSet, settings: Settings, max_rules: int | None, seed: int) -> Model:
    """Every rule costs a tree, so a large table's rules are found on a sample."""
    sample = training.sample(RULE_SEARCH_ROWS, seed)
    attributes = Attributes(Scaled.of(sample), settings.linear)
    coverage = training.coverage_in(sample, settings.min_coverage)
    pieces = _best_leaves(attributes, replace(settings, min_coverage=coverage), max_rules)
    if len(sample) < len(training):
        data, regions = Scaled.of(training), dict(enumerate(piece.region for piece in pieces))
        global_fit = GlobalFit.on(data, attributes.design)
        functions = listed_equations(data, dict.fromkeys(regions, global_fit), regions)
        pieces = [Piece(region, functions[number]) for number, region in regions.items()]
    return assemble(training, pieces)


def _best_leaves(attributes: Attributes, settings: Settings, max_rules: int | None) -> list[Piece]:
    """The best leaf is the one that covers most rows. The last tree's root is the default rule."""
    remaining, pieces = np.arange(len(attributes.data.y)), list[Piece]()
    while len(remaining):
        logger.info("Learning rule %d, with %d rows left", len(pieces) + 1, len(remaining))
        tree = ModelTree(attributes, remaining.copy(), settings)
        paths = [(0,)] if len(pieces) + 1 == max_rules else list(tree.paths())
        path = paths[first_best([tree.counts[path[-1]] for path in paths])]
        pieces.append(Piece(tree.region(path), tree.function(path)))
        remaining = np.setdiff1d(remaining, tree.grown.rows(path[-1]), assume_unique=True)
    return pieces
