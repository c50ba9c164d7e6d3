"""Parts that Dask loads and works on, with its current scheduler. Only statistics come back."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import dask
import pandas as pd

from piecefit.errors import DataError
from piecefit.fitting.partitions import Loader, Part, Partitions
from piecefit.model.lazy import is_lazy
from piecefit.model.rows import chunks
from piecefit.model.vectors import vector
from piecefit.threads import Result

_MERGED_AT_ONCE = 4
_ADDED = ["piecefit target", "piecefit weights"]


@dataclass(frozen=True)
class _Delayed(Partitions):
    parts: Sequence[Any]

    def reduce(
        self, work: Callable[[Part], Result], merge: Callable[[Result, Result], Result]
    ) -> Result:
        logging.getLogger("piecefit").info("Passing over %d partitions", len(self.parts))
        # As a task of its own, the work and all that it holds are sent once.
        sent = dask.delayed(_Sealed(work), traverse=False)
        results = [dask.delayed(_Sealed.run)(sent, part) for part in self.parts]
        while len(results) > 1:
            groups = (results[chunk] for chunk in chunks(len(results), _MERGED_AT_ONCE))
            results = [dask.delayed(_merged)(merge, *group) for group in groups]
        return results[0].compute()


class _Sealed:
    """Dask would take a bare function for a task."""

    def __init__(self, work: Callable[[Part], Any]) -> None:
        self._work = work

    def run(self, part: Part) -> Any:
        return self._work(part)


def _merged(merge: Callable[[Result, Result], Result], *results: Result) -> Result:
    return reduce(merge, results)


def on_cluster(loaders: Sequence[Loader]) -> Partitions:
    return _Delayed([dask.delayed(load)() for load in loaders])


def of_collections(X: Any, y: Any, sample_weight: Any) -> Partitions:
    """Pair the partitions of Dask frames, or the row chunks of Dask arrays."""
    if X.ndim != 2:
        raise DataError(f"X must be a table of rows and columns, but it has {X.ndim} dimension(s).")
    given = {"X": X, "y": y} | ({} if sample_weight is None else {"sample_weight": sample_weight})
    blocks = {name: _blocks(name, collection, X) for name, collection in given.items()}
    for name, own in blocks.items():
        if len(own) != len(blocks["X"]):
            raise DataError(
                f"X has {len(blocks['X'])} partitions, but {name} has {len(own)}. Take both from "
                "one Dask frame."
            )
    if all(hasattr(each, "map_partitions") for each in given.values()):
        return _Delayed(_aligned(*given.values()))
    return _Delayed([dask.delayed(_part)(*own) for own in zip(*blocks.values(), strict=True)])


def _aligned(X: Any, *vectors: Any) -> list[Any]:
    """As one frame. Computed apart, the rows of a shuffle or a join could come in two orders."""
    series = [each.squeeze(axis=1) if each.ndim == 2 else each for each in vectors]
    joined = X.assign(**dict(zip(_ADDED, series, strict=False)))
    return [dask.delayed(_split)(part, series[0].name) for part in joined.to_delayed()]


def _split(joined: pd.DataFrame, target: Any) -> Part:
    y, weights = (joined.get(name) for name in _ADDED)
    return _part(joined.drop(columns=_ADDED, errors="ignore"), pd.Series(y, name=target), weights)


def _blocks(name: str, collection: Any, X: Any) -> list[Any]:
    if not is_lazy(collection):
        raise DataError(f"X is a Dask collection, so {name} must be one too, with the same rows.")
    if not hasattr(collection, "chunks"):
        return list(collection.to_delayed())
    if hasattr(X, "chunks") and collection.shape[0] == X.shape[0]:  # An unknown length is NaN.
        collection = collection.rechunk({0: X.chunks[0]})
    return list(
        (collection.rechunk({1: -1}) if collection.ndim == 2 else collection).to_delayed().flat
    )


def _part(X: Any, y: Any, weights: Any = None) -> Part:
    name, target = vector(y, "y", len(X))
    counts = None if weights is None else vector(weights, "sample_weight", len(X)).values
    return Part(pd.DataFrame(X), pd.Series(target, name=name), counts)
