"""Dask's frames and arrays, which are never gathered. Dask is imported only by its own objects."""

from collections.abc import Callable
from typing import Any

from piecefit.arrays import Floats
from piecefit.errors import DataError


def is_lazy(table: Any) -> bool:
    return hasattr(type(table), "__dask_graph__") and hasattr(type(table), "to_delayed")


def require_in_memory(table: Any) -> None:
    if is_lazy(table):
        raise DataError(
            "This needs rows held in memory, and not a Dask collection. PiecewiseRegressor and "
            "EMPRRegressor fit one, and any model predicts on one. For anything else, pass "
            "X.compute(), or a sample such as X.sample(frac=0.01).compute()."
        )


def lazy_predictions(predict: Callable[[Any], Floats], table: Any) -> Any:
    """Return a Dask series for a frame, and a Dask array for an array."""
    if hasattr(table, "map_partitions"):
        return table.map_partitions(_as_series, predict, meta=("prediction", float))
    if table.ndim == 1:
        return table.map_blocks(predict, dtype=float)
    return table.rechunk({1: -1}).map_blocks(predict, drop_axis=1, dtype=float)


def _as_series(part: Any, predict: Callable[[Any], Floats]) -> Any:
    import pandas as pd

    return pd.Series(predict(part), part.index, name="prediction")
