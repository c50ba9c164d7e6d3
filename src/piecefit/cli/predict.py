"""The predict command."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from piecefit.cli import terminal
from piecefit.cli.csv_text import csv_text
from piecefit.cli.options_text import spelled_as_flags
from piecefit.cli.outputs import check_output
from piecefit.files import replacing
from piecefit.model.frames import Frame
from piecefit.model.model import Model, load
from piecefit.model.prediction import departures
from piecefit.model.spelling import count
from piecefit.tables.matching import expecting, frame_for
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table
from piecefit.tables.table import Table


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


def run(request: Request) -> None:
    output, level, explain = request.output, request.level, request.explain
    check_output(output, request.model, request.data)
    model = load(request.model)
    with terminal.progress("Predicting"), spelled_as_flags(["level"], {"level": "interval"}):
        file = open_table(request.data, expecting(model, request.reading))
        kept = [file.find([name])[name] for name in request.keep]
        X = frame_for(model, file)
        limits = None if level is None else model.predict_interval(X, level)
        table = model.explain(X) if explain else pd.DataFrame({"prediction": model.predict(X)})
        if limits is not None:
            table.insert(1, "low", limits[:, 0])
            table.insert(2, "high", limits[:, 1])
        if explain:
            table["piece"] = table["piece"].map(_as_printed)
        text = csv_text(_after_inputs(table, file, file.names if request.keep_all else kept))
    report_departures(model, X, "row")
    if output is None:
        terminal.program(text)
        return
    with replacing(output) as stream:
        stream.write(text)
    terminal.notice(f"Wrote {count(len(X), 'prediction')} to {output}.")


def _after_inputs(results: pd.DataFrame, file: Table, names: list[str]) -> pd.DataFrame:
    """Put some of the file's columns first. Our own columns keep their names."""
    carried, taken = {}, {*results.columns, *names}
    for name in dict.fromkeys(names):
        label = name
        while name in results.columns and label in taken:
            label += " (input)"
        carried[label] = file.as_written(name)
    return pd.concat([pd.DataFrame(carried, index=results.index), results], axis=1)


def _as_printed(piece: int | tuple[int, ...]) -> int | str:
    """The printed model counts from 1."""
    return " ".join(str(each + 1) for each in piece) if isinstance(piece, tuple) else piece + 1


def report_departures(model: Model, X: pd.DataFrame, noun: str) -> None:
    """Say how many rows were predicted by the model's rules for unusual inputs."""
    found = departures(model, X)
    if found.clipped:
        terminal.notice(
            f"Note: {found.clipped:,} of {count(len(X), noun)} had an input or a prediction "
            "clipped to the model's range."
        )
    for name, n_rows in found.unseen.items():
        terminal.notice(
            f"Note: in {count(n_rows, noun)}, {name!r} has a level not seen in training, "
            "which counts as missing."
        )
    for name, values in Frame(X).encode(model.schema, model.inputs).items():
        if n_missing := int(np.isnan(values).sum()):
            terminal.notice(f"Note: in {count(n_missing, noun)}, {name!r} is missing.")
