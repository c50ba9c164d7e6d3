"""A target of two labels, which a learner sees as 0 and 1."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from operator import add
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from piecefit.errors import DataError
from piecefit.fitting.passes.map_reduce import somewhere
from piecefit.fitting.passes.partitions import Part, Partitions
from piecefit.fitting.training import require_target
from piecefit.model.inputs.cells import nth_row, to_label
from piecefit.model.inputs.frames import Frame
from piecefit.model.inputs.vectors import Place, cells_of, counts_of, weights_of
from piecefit.tables.readings import attach, attached, is_from_file, mark_as_read


@dataclass(frozen=True)
class Labels:
    """The first three labels of the rows that count, and where each was first seen."""

    name: str
    places: dict[Any, str]

    @classmethod
    def of(cls, y: Any, weights: Any, frequency: Any, place: Place, n_rows: int) -> Labels:
        cells = cells_of(y, "y", n_rows)
        labels, index = cells.distinct()
        known = index >= 0
        known &= (weights_of(weights, n_rows, known) > 0) & (
            counts_of(frequency, n_rows, known) > 0
        )
        rows = np.flatnonzero(known)
        rows = np.sort(rows[np.unique(index[rows], return_index=True)[1]])[:3].tolist()
        return cls(cells.name, {labels[index[row]]: place(row) for row in rows})

    def __add__(self, other: Labels) -> Labels:
        return replace(self, places=dict([*(self.places | other.places).items()][:3]))

    def two(self) -> NDArray[Any]:
        """Return them in order, or refuse. scikit-learn's checks ask for some of these words."""
        labels, name = list(self.places), self.name
        if len(labels) > 2:
            is_number = any(isinstance(own, float) and own % 1 for own in labels)
            raise DataError(
                f"Only binary classification is supported, and the target {name!r} has a third "
                f"class, {labels[2]!r}, in {self.places[labels[2]]}, after {labels[0]!r} and "
                f"{labels[1]!r}. "
                + ("It looks continuous." if is_number else "Fit one class against the others.")
            )
        if len(set(map(to_label, labels))) < 2:
            found = f"only one class, {labels[0]!r}, in every row" if labels else "no class"
            raise DataError(f"The target {name!r} has {found} with a weight above zero.")
        is_mixed = len({isinstance(own, str) for own in labels}) > 1
        return np.array(sorted(labels, key=str if is_mixed else None), object if is_mixed else None)


def coded(X: Any, y: Any, weights: Any, frequency: Any) -> tuple[NDArray[Any], Any]:
    """Return the classes, and the target as 0 and 1."""
    require_target(y)
    classes = Labels.of(y, weights, frequency, nth_row, n_rows := Frame(X).n_rows).two()
    codes = _codes(classes, y, n_rows)
    if isinstance(y, np.ndarray):
        return classes, codes.to_numpy().reshape(y.shape)
    attach(codes, attached(y))
    if is_from_file(y):
        mark_as_read(codes)
    return classes, codes


def _codes(classes: NDArray[Any], y: Any, n_rows: int) -> pd.Series:
    """Any third label is in a row without weight."""
    cells = cells_of(y, "y", n_rows)
    labels, index = cells.distinct()
    codes = np.array([*(own == classes[1] for own in labels), np.nan], dtype=float)
    return pd.Series(codes[index], name=cells.name)


def of_partitions(parts: Partitions) -> NDArray[Any]:
    return parts.reduce(_of_part, add).two()


def _of_part(part: Part) -> Labels:
    return Labels.of(part.y, part.weights, part.counts, somewhere, len(part.y))


def coded_part(classes: NDArray[Any], part: Part) -> Part:
    return part._replace(y=_codes(classes, part.y, len(part.y)))


def point_out_classes(y: pd.Series, option: str) -> None:
    """A target of 0 and 1 is numbers, though it seldom means them."""
    if y.dtype.kind in "fiu" and set(y.dropna().unique()) == {0, 1}:
        logging.getLogger("piecefit").warning(
            "The target is only 0 and 1, and is fitted as a number. For probabilities, add %s.",
            option,
        )
