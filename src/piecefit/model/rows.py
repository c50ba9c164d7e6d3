"""Encoded rows: the one form in which conditions and functions see data."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.errors import DataError
from piecefit.model.schema import Part, Schema

CHUNK_ROWS = 32_768


class Rows:
    """Columns by name, each computed when first asked for.

    A number is clipped as the schema says, a level is its index, and NaN marks a missing value
    or an unseen level.
    """

    def __init__(self, schema: Schema, size: int, fetch: Callable[[str], Floats]) -> None:
        self.schema = schema
        self._size = size
        self._fetch = fetch
        self._fetched: dict[str, Floats] = {}
        self._filled: dict[str, Floats] = {}

    @classmethod
    def of(cls, schema: Schema, size: int, inputs: Mapping[str, Floats]) -> Rows:
        """Wrap the encoded inputs that `Frame.encode` returns."""

        def fetch(name: str) -> Floats:
            values = unclipped(schema, inputs, name)
            if schema[name].kind == "category":
                return np.where(values < 0, np.nan, values)
            limits = schema.limits(name)
            return np.clip(values, *limits) if limits else values

        return cls(schema, size, fetch)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, name: str) -> Floats:
        if name not in self._fetched:
            self._fetched[name] = self._fetch(name)
        return self._fetched[name]

    def missing(self, name: str) -> Bools:
        return np.isnan(self[name])

    def filled(self, name: str) -> Floats:
        if name not in self._filled:
            values, missing = self[name], self.missing(name)
            fill = self.schema[name].fill
            self._filled[name] = np.where(missing, fill, values) if missing.any() else values
        return self._filled[name]

    def take(self, index: Ints | slice) -> Rows:
        size = len(range(self._size)[index]) if isinstance(index, slice) else len(index)
        return Rows(self.schema, size, lambda name: self[name][index])


def chunks(n_rows: int) -> Iterator[slice]:
    """Cut rows into chunks whose size depends on nothing else, so that sums repeat exactly."""
    for start in range(0, n_rows, CHUNK_ROWS):
        yield slice(start, min(start + CHUNK_ROWS, n_rows))


def unclipped(schema: Schema, inputs: Mapping[str, Floats], name: str) -> Floats:
    column = schema[name]
    values = inputs[column.input]
    return _derive(values, column.part, column.input) if column.part else values


def _derive(values: Floats, part: Part, source: str) -> Floats:
    if part == "log":
        if (values <= 0).any():
            raise DataError(f"The model takes the logarithm of {source!r}, which must be positive.")
        return np.log(values)
    missing = np.isnan(values)
    days = np.floor(np.where(missing, 0, values)).astype(np.int64)
    if part == "weekday":
        codes = (days + 3) % 7  # 1970-01-01 was a Thursday.
    else:
        codes = days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12
    return np.where(missing, np.nan, codes)
