"""Finding a model's inputs in a file, and reading them with the model's own kinds."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from piecefit.errors import DataError, suggest
from piecefit.model.inputs.cells import Cells
from piecefit.model.inputs.frames import Columns, matches_by_name
from piecefit.model.inputs.names import match_names
from piecefit.model.model import Model
from piecefit.model.wording.spelling import listed
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import TableFile
from piecefit.tables.table import Table


def expecting(model: Model, options: ReadOptions) -> ReadOptions:
    """Return options with which a model's own columns help to find the table in a file."""
    return replace(options, known=[model.schema[name] for name in model.inputs])


def tables_of(file: TableFile, in_blocks: bool) -> Iterator[Table]:
    if not in_blocks:
        return iter([file.whole()])
    from piecefit.tables.streaming.blocks import blocks_of

    return blocks_of(file)


def frame_for(model: Model, table: Table) -> Columns:
    """Return the columns that a model needs."""
    schema = model.schema
    names = [column.name for column in schema.inputs]
    if schema.named or (table.source.named and matches_by_name(schema, table.names)):
        check_numbering(table, names, schema.target.name)
        in_file = find_needed(table, names, model.inputs)
    elif len(table.names) == len(names):
        in_file = dict(zip(names, table.names, strict=True))
    else:
        raise DataError(
            f"The model was fitted without column names, so the file must hold exactly its "
            f"{len(names)} inputs in order, but it has {len(table.names)} columns."
        )
    # An unused column keeps the table named, even if none is needed.
    columns = {name: np.full(table.n_rows, np.nan) for name in names[:1]}
    columns |= {name: table.read_as(in_file[name], schema[name]) for name in model.inputs}
    cells = [Cells(name, values, verbatim=True).coded() for name, values in columns.items()]
    return Columns(cells, table.n_rows)


def find_needed(table: Table, names: Collection[str], needed: Collection[str]) -> dict[str, str]:
    """Return the file's own spelling of `names`, of which it must have the `needed` ones."""
    in_file = match_names(names, table.names, loosely=True)
    if absent := [name for name in needed if name not in in_file]:
        hint = suggest(absent[0], [name for name in table.names if name not in in_file.values()])
        what = "columns" if absent[1:] else "a column"
        raise DataError(
            f"The file lacks {what} that the model needs: {listed([*map(repr, absent)])}."
            + (f" {hint}" if hint.endswith("?") else "")
        )
    return in_file


def check_numbering(table: Table, inputs: Sequence[str], target: str) -> None:
    """Without names, columns are known only by their place, so none may have been taken out."""
    if table.source.named:
        return
    places = [int(name[1:]) for name in inputs if re.fullmatch("x[1-9][0-9]{0,5}", name)]
    if len(places) < len(inputs):
        raise DataError(
            f"The file has no row of names, and the model finds its inputs by name, such as "
            f"{inputs[0]!r}. Add the names as a first row."
        )
    if len(table.names) < max(places, default=0):
        raise DataError(
            f"The file has no row of names, so it must have the training file's columns in their "
            f"places, up to column {max(places)}, but it has {len(table.names)}. The cells of the "
            f"target, {target}, may be empty."
        )
