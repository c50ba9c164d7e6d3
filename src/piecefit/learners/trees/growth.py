"""The options of the model trees, and growing a whole tree one level at a time."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting import options
from piecefit.fitting.training import TrainingSet
from piecefit.learners.trees.attributes import Attributes
from piecefit.learners.trees.slanting import Slanting
from piecefit.learners.trees.splitting import split_nodes
from piecefit.threads import in_threads, n_threads

# A node is not split once its standard deviation is below this share of the target's.
_LEAST_DEVIATION = 0.05
# Nor if it has less than this share of the rows, which bounds the work on a large table.
_LEAST_SHARE = 1 / 8192
# Whatever `max_depth` says, because trees are walked by recursion.
_MAX_DEPTH = 60
# A functional tree tries to turn a split only with this many rows for each coefficient.
_ROWS_TO_TURN = 10
# And with this share of all rows, which bounds the number of tries.
_SHARE_TO_TURN = 1 / 256


@dataclass(frozen=True)
class Settings:
    slanted: bool = False
    linear: bool = True
    smoothing: bool = True
    prune: bool = True
    pruning_factor: float = 2.0
    max_depth: float = math.inf
    max_pieces: int | None = None
    min_coverage: float | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any], slanted: bool = False) -> Settings:
        leaves = options.choice("leaves", given.get("leaves", "linear"), ("linear", "constant"))
        max_depth = options.limit("max_depth", given["max_depth"], least=0)
        return cls(
            slanted=slanted,
            linear=leaves == "linear",
            smoothing=options.flag("smoothing", given["smoothing"]),
            prune=options.flag("prune", given["prune"]),
            pruning_factor=options.number("pruning_factor", given["pruning_factor"], 0, 1e6),
            max_depth=math.inf if max_depth is None else max_depth,
            max_pieces=options.limit("max_pieces", given.get("max_pieces"), least=1),
            min_coverage=options.coverage(given["min_coverage"]),
        )

    def least_rows(self, training: TrainingSet) -> float:
        """Return the least coverage of a leaf, in the units of `Scaled.counts`."""
        least = 2.0 if self.min_coverage is None else training.relative(self.min_coverage)
        return least * (1 - 1e-9)


@dataclass(frozen=True)
class Grown:
    """Nodes in level order. A node's rows are its span of `index`.

    `columns` is -1 for a leaf, and past the last column where `directions` gives a slanted
    split. The low child is `lows`, and the high child the node after it. `allowed` marks the
    terms that a node brings into its own equation and those above.
    """

    index: Ints
    spans: Ints
    columns: Ints
    lows: Ints
    directions: dict[int, Floats]
    allowed: Bools

    def rows(self, node: int) -> Ints:
        return self.index[self.spans[node, 0] : self.spans[node, 1]]


def grow(attributes: Attributes, index: Ints, settings: Settings) -> Grown:
    """`index` is reordered."""
    data = attributes.data
    least = settings.least_rows(data.training)
    slanting = Slanting(attributes, least) if settings.slanted else None
    codes = slanting.codes if slanting else attributes.codes
    n_columns, n_terms = len(attributes.columns), len(attributes.design.features)
    limits = least, _LEAST_DEVIATION**2
    rows = data.y, data.weights, data.counts, index
    split = partial(split_nodes, codes, attributes.n_bins, *rows, *limits)
    spans = np.array([[0, len(index)]])
    levels: list[tuple[Ints, Ints, Bools]] = []
    slants: list[Floats] = []
    while len(spans):
        sizes = spans[:, 1] - spans[:, 0]
        is_open = sizes >= max(2, _LEAST_SHARE * len(index))
        is_deepest = len(levels) == min(settings.max_depth, _MAX_DEPTH)
        nodes = np.flatnonzero(is_open & (not is_deepest))
        # A category with many levels can fit a small node by chance (Wang and Witten's beta).
        discounts = np.exp(7 * (2 - attributes.n_levels) / sizes[nodes, None])
        directions = np.zeros((len(spans), n_terms))
        if slanting:
            directions[nodes], trust = slanting.construct(index, spans[nodes])
            discounts = np.column_stack([discounts, trust])
        columns, middles = np.full(len(spans), -1), spans[:, 1].copy()
        shares = [slice(first, None, n_threads()) for first in range(n_threads())]
        parts = [(spans[nodes[share]], discounts[share].copy()) for share in shares]
        found = in_threads(lambda part: split(*part), parts, sizes[nodes].sum())
        for share, result in zip(shares, found, strict=True):
            columns[nodes[share]], middles[nodes[share]] = result
        if slanting:
            enough = max(_ROWS_TO_TURN * (n_terms + 1), _SHARE_TO_TURN * len(index))
            for node in np.flatnonzero((columns >= 0) & (sizes >= enough)):
                start, end = spans[node]
                if turned := slanting.turn(index[start:end], middles[node] - start):
                    columns[node], directions[node] = n_columns, turned[0]
                    middles[node] = start + turned[1]
        directions[columns != n_columns] = 0
        # A limit on depth hides the splits that would have chosen a leaf's terms.
        allowed = (directions != 0) | is_deepest
        upright = np.flatnonzero((columns >= 0) & (columns < n_columns))
        if len(upright):
            allowed[upright] |= attributes.tested(
                columns[upright], index, spans[upright], middles[upright]
            )
        levels.append((spans, columns, allowed))
        slants.extend(directions[columns == n_columns])
        bounds = np.column_stack([spans[:, 0], middles, middles, spans[:, 1]])
        spans = bounds[columns >= 0].reshape(-1, 2)
    spans, columns, allowed = map(np.concatenate, zip(*levels, strict=True))
    lows = 2 * np.cumsum(columns >= 0) - 1
    # Only pruning or smoothing would bring a leaf any term, so it is offered those tested above.
    for node in () if settings.prune or settings.smoothing else np.flatnonzero(columns >= 0):
        allowed[lows[node] : lows[node] + 2] |= allowed[node]
    by_node = dict(zip(np.flatnonzero(columns == n_columns).tolist(), slants, strict=True))
    return Grown(index, spans, columns, lows, by_node, allowed)
