"""From a file's name to a data frame."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piecefit.errors import DataError, suggest
from piecefit.model.cells import Cells, to_label
from piecefit.model.frames import matches_by_name
from piecefit.model.model import Model
from piecefit.model.names import match_names
from piecefit.tables.arff import ArffFile
from piecefit.tables.delimited import DelimitedFile
from piecefit.tables.kinds import kind_of
from piecefit.tables.sources import Source

_OTHER_FORMATS = {".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".zip"}


def read_table(path: str | os.PathLike[str], *, categorical: Collection[str] = ()) -> pd.DataFrame:
    """Read a CSV or ARFF file, gzipped or not, into float, datetime and category columns.

    The columns named in `categorical` are categories whatever they hold.
    """
    source = open_table(path)
    declared = [categorical] if isinstance(categorical, str) else categorical
    return typed_frame(source, source.names, find_names(source, declared).values())


def open_table(path: str | os.PathLike[str]) -> Source:
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    try:
        if suffix in _OTHER_FORMATS:
            raise DataError(f"Files of type {suffix} are not read. Save the table as CSV.")
        return ArffFile(Path(path)) if suffix == ".arff" else DelimitedFile(Path(path))
    except DataError as error:
        raise DataError(f"Cannot read {os.fspath(path)}. {error}") from None


def find_names(source: Source, names: Collection[str]) -> dict[str, str]:
    """Return the file's own spelling of each name, or refuse a name that it lacks."""
    in_file = match_names(names, source.names)
    for name in names:
        if name not in in_file:
            raise DataError(f"There is no column {name!r}. {suggest(name, source.names)}")
    return in_file


def typed_frame(source: Source, names: Iterable[str], categorical: Collection[str]) -> pd.DataFrame:
    """Return some columns, each converted to the kind that its cells show."""
    columns = {name: _typed(source.cells(name, categorical=name in categorical)) for name in names}
    return pd.DataFrame(columns, index=pd.RangeIndex(source.n_rows))


def frame_for(model: Model, source: Source) -> pd.DataFrame:
    """Return the columns that a model needs, for it to read with its own kinds."""
    schema = model.schema
    in_file = match_names((column.name for column in schema.inputs), source.names)
    if not matches_by_name(schema, source.names):
        if len(source.names) != len(schema.inputs):
            raise DataError(
                f"The model was fitted without column names, so the file must hold exactly its "
                f"{len(schema.inputs)} inputs in order, but it has {len(source.names)} columns."
            )
        in_file = {c.name: name for c, name in zip(schema.inputs, source.names, strict=True)}
    if absent := [name for name in model.inputs if name not in in_file]:
        spare = [name for name in source.names if name not in in_file.values()]
        hint = suggest(absent[0], spare)
        raise DataError(
            f"The file lacks a column that the model needs: {', '.join(map(repr, absent))}."
            + (f" {hint}" if hint.endswith("?") else "")
        )
    # An unused column keeps the frame named and its rows counted, even if none is needed.
    columns: dict[str, Any] = {c.name: np.nan for c in schema.inputs[:1]}
    for name in model.inputs:
        cells = source.cells(in_file[name], categorical=schema[name].kind == "category")
        columns[name] = cells.values
    return pd.DataFrame(columns, index=pd.RangeIndex(source.n_rows))


def _typed(cells: Cells) -> Any:
    kind = kind_of(cells)
    if kind == "number":
        return cells.numbers()
    if kind == "date":
        return np.round(cells.days() * 86_400e6).astype("datetime64[us]")
    present, index = cells.distinct()
    labels = np.array([*map(to_label, present), None], dtype=object)
    return pd.Categorical(labels[index])
