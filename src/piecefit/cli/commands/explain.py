"""The explain command."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piecefit.cli import terminal
from piecefit.cli.commands.predict import with_kept
from piecefit.cli.outputs import check_output, csv_text
from piecefit.errors import OptionError
from piecefit.evaluation.reasons import Account, accounts
from piecefit.files import replacing
from piecefit.model.model import Model
from piecefit.model.prediction import Encoded
from piecefit.model.storage import load
from piecefit.model.wording import spelling
from piecefit.model.wording.effects import predicted
from piecefit.model.wording.text import Table as Cells
from piecefit.tables.matching import expecting, frame_for, tables_of
from piecefit.tables.notices import once_each
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import TableFile
from piecefit.tables.table import Table

_ROWS_SHOWN, _N_REASONS, _N_STEPS = 10, 4, 10


@dataclass(frozen=True)
class Request:
    model: Path
    data: Path
    reading: ReadOptions
    output: Path | None
    rows: list[int]
    top: int | None
    keep: list[str]
    as_json: bool
    stream: bool | None


def run(request: Request) -> None:
    check_output(request.output, request.model, request.data, suffix=".csv")
    if request.output and request.as_json:
        raise OptionError("-o writes CSV, so it does not go with --json.")
    if min([*request.rows, 1 if request.top is None else request.top]) < 1:
        raise OptionError("--row and --top count from 1.")
    model = load(request.model)
    file = TableFile(request.data, expecting(model, replace(request.reading, every_row=True)))
    is_text = not (request.output or request.as_json)
    wanted = request.rows or [*range(1, _ROWS_SHOWN + 1)] * is_text
    n_read, records = 0, list[Any]()
    with ExitStack() as stack, once_each():
        write = stack.enter_context(replacing(request.output)).write if request.output else None
        for number, table in enumerate(
            tables_of(file, file.is_large if request.stream is None else request.stream)
        ):
            numbers = np.arange(table.n_rows) + n_read + 1
            index = np.flatnonzero(np.isin(numbers, wanted) | (not wanted))
            n_read += table.n_rows
            if is_text:
                _print(request, model, table, index, numbers[index])
                continue
            results = with_kept(
                _results(model, table, numbers, request.top or _N_REASONS), table, request.keep
            )
            if write:
                write(csv_text(results.iloc[index], header=number == 0))
            else:
                records += results.iloc[index].to_dict("records")
        if (last := max(request.rows, default=0)) > n_read:
            raise OptionError(f"There is no row {last:,}: the file has {n_read:,}.")
    if request.as_json:
        terminal.json_result(records)
    if request.output:
        terminal.notice(
            f"Wrote {spelling.count(len(set(request.rows)) or n_read, 'row')} to {request.output}."
        )
    elif is_text and not request.rows and n_read > _ROWS_SHOWN:
        terminal.notice(
            f"These are the first {_ROWS_SHOWN} of {n_read:,} rows. Choose others with --row N, or "
            "write all with -o FILE.csv."
        )


def _results(model: Model, table: Table, numbers: Any, top: int) -> pd.DataFrame:
    """Under a link, the base times the factors is the prediction, or a classifier's odds."""
    X, is_sum = frame_for(model, table), model.scale.name == "identity"
    parts = model.contributions(X)
    used = [True, *(column.name in model.inputs for column in model.schema.inputs)]
    parts = parts.loc[:, used] if is_sum else parts.loc[:, used].apply(np.exp)
    names = [c.name for c in model.schema.inputs if c.name in model.inputs]
    parts.columns = ["base", *(f"{'amount' if is_sum else 'factor'}: {name}" for name in names)]
    first = pd.DataFrame({"row": numbers, "prediction": model.predict(X)})
    return pd.concat([first, model.reasons(X, top), parts], axis=1)


def _print(request: Request, model: Model, table: Table, index: Any, numbers: Any) -> None:
    rows = Encoded.of(model, frame_for(model, table)).take(index)
    kept = {name: table.source.texts(table.find([name])[name]) for name in request.keep}
    found = accounts(model, rows, request.top or _N_STEPS)
    for place, number, own in zip(index, numbers, found, strict=True):
        labels = ", ".join(f"{name} {texts[place]}" for name, texts in kept.items())
        title = f"Row {number:,}{labels and f' ({labels})'}"
        terminal.result("\n".join([spelling.printable(title), *_lines(model, own), ""]))


def _lines(model: Model, own: Account) -> Iterator[str]:
    rows = [
        ("a typical row", "", "", own.base_text),
        *((step.name, step.value, step.typical, step.text) for step in own.steps),
        ("this row", "", "", own.prediction_text),
    ]
    yield from Cells(["", "value", "typical", predicted(model.schema.target)], rows, "<>>>").lines(
        "  "
    )
