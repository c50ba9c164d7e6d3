"""The predict command."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from piecefit.cli import terminal
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.outputs import check_output, column_text, csv_text
from piecefit.evaluation.unusual import Departures, departures
from piecefit.files import replacing
from piecefit.model.inputs.frames import Columns
from piecefit.model.model import Model
from piecefit.model.storage import load
from piecefit.model.wording.spelling import count
from piecefit.tables.matching import expecting, frame_for, tables_of
from piecefit.tables.notices import once_each
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import TableFile
from piecefit.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Request:
    model: Path
    data: Path
    reading: ReadOptions
    output: Path | None
    level: float | None
    explain: bool
    keep: list[str]
    keep_all: bool
    stream: bool | None


def run(request: Request) -> None:
    output = request.output
    check_output(output, request.model, request.data, suffix=".csv")
    model = load(request.model)
    file = TableFile(request.data, expecting(model, replace(request.reading, every_row=True)))
    unusual = Departures()
    with (
        ExitStack() as stack,
        terminal.progress("Predicting", in_place=output is not None),
        spelled_as_flags(["level"], {"level": "interval"}),
    ):
        write: Callable[[str], object] = terminal.program
        if streams := file.is_large if request.stream is None else request.stream:
            stack.enter_context(once_each())
        for number, table in enumerate(tables_of(file, streams)):
            X = frame_for(model, table)
            text = _text(request, model, table, X, header=number == 0)
            unusual += departures(model, X)
            if output and number == 0:
                write = stack.enter_context(replacing(output)).write
            write(text)
    if classes := model.schema.target.classes:
        terminal.notice(f"A prediction is the probability of {classes[1]!r}.")
    for notice in unusual.notices("row"):
        terminal.note(notice)
    if output:
        terminal.notice(f"Wrote {count(unusual.n_rows, 'prediction')} to {output}.")


def _text(request: Request, model: Model, table: Table, X: Columns, header: bool) -> str:
    """A row that is no data, such as a subtotal, is left empty, so that none below it moves up."""
    gaps = table.source.gaps
    if request.level is None and not (request.explain or request.keep or request.keep_all):
        return column_text("prediction", np.insert(model.predict(X), gaps, np.nan), header)
    results = _annotate(request, model, table, X)
    if gaps:  # As objects, whole numbers stay whole beside a gap.
        results = results.astype(object).reindex(np.insert(results.index, gaps, -1))
    return csv_text(results, header=header)


def _annotate(request: Request, model: Model, file: Table, X: Columns) -> "pd.DataFrame":
    """Put some of the file's columns before the predictions, and intervals and reasons after."""
    import pandas as pd  # It is slow to import, and a plain prediction does without it.

    limits = None if request.level is None else model.predict_interval(X, request.level)
    table = model.explain(X) if request.explain else pd.DataFrame({"prediction": model.predict(X)})
    if limits is not None:
        table.insert(1, "low", limits[:, 0])
        table.insert(2, "high", limits[:, 1])
    if request.explain:
        table["piece"] = table["piece"].map(_as_printed)
    return with_kept(table, file, file.names if request.keep_all else request.keep)


def with_kept(table: "pd.DataFrame", file: Table, kept: list[str]) -> "pd.DataFrame":
    """Put some of a file's columns before our own."""
    import pandas as pd

    names = [file.find([name])[name] for name in kept]
    carried, taken = {}, {*table.columns, *names}
    for name in dict.fromkeys(names):
        label = name
        while name in table.columns and label in taken:  # Our own columns keep their names.
            label += " (input)"
        carried[label] = file.source.texts(name)
    return pd.concat([pd.DataFrame(carried, index=table.index), table], axis=1)


def _as_printed(piece: int | tuple[int, ...]) -> int | str:
    """The printed model counts from 1."""
    return " ".join(str(each + 1) for each in piece) if isinstance(piece, tuple) else piece + 1
