"""The refit, edit and diff commands."""

import csv
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import piecefit
from piecefit.cli import account, terminal
from piecefit.cli.commands.predict import with_kept
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.outputs import check_output, csv_text, save
from piecefit.errors import OptionError
from piecefit.evaluation.checking.result import document
from piecefit.evaluation.difference import compared, describe
from piecefit.fitting.objective import Objective
from piecefit.model.inputs.cells import to_number
from piecefit.model.model import Model
from piecefit.model.wording import spelling
from piecefit.model.wording.text import Table
from piecefit.tables.matching import expecting, frame_for
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table
from piecefit.tables.roles import Observations, Weighing, rows_for


@dataclass(frozen=True)
class Request:
    model: Path
    data: Path | None
    reading: ReadOptions
    output: Path
    target: str | None
    weighing: Weighing


def refit(request: Request, only_level: bool) -> None:
    old, rows = _read(request)
    assert rows
    with terminal.progress("Refitting"):
        given = rows.X, rows.y, rows.weights
        new = piecefit.refit(old, *given, frequency=rows.frequency, only_level=only_level)
    _conclude(request, old, new, rows)


def edit(request: Request, flags: Mapping[str, Any]) -> None:
    if request.data is None and any([request.target, *request.weighing]):
        raise OptionError("--target, --weights and --frequency need --data.")
    edits: dict[str, Any] = {"coefficients": {}, "merge": {}, "move": {}, "scale": flags["scale"]}
    old, rows = _read(request)
    edits |= {name: [_term(old, text) for text in flags[name] or ()] for name in ("fix", "drop")}
    for text in flags["set"] or ():
        term, _, value = text.rpartition("=")
        if not term or (number := to_number(value)) is None:
            raise OptionError(f"--set takes a term and a number, as in age=0.1, not {text!r}.")
        edits["coefficients"][_term(old, term.strip())] = number
    for text in flags["move"] or ():
        name, _, places = text.rpartition("=")
        if not name or places.count(",") != 1:
            raise OptionError(
                f"--move takes a column and two places, as in age=62,65, not {text!r}."
            )
        start, end = places.split(",")
        edits["move"].setdefault(name.strip(), {})[start.strip()] = end.strip()
    for text in flags["merge"] or ():
        name, _, levels = text.partition("=")
        if not levels or name.strip() in edits["merge"]:
            raise OptionError(f"--merge takes each column once, as in zone=A,B, not {text!r}.")
        edits["merge"][name.strip()] = next(csv.reader([levels], skipinitialspace=True))
    given = (rows.X, rows.y, rows.weights) if rows else ()
    with spelled_as_flags(edits, {"coefficients": "set"}):
        new = piecefit.edit(old, *given, frequency=rows and rows.frequency, **edits)
    _conclude(request, old, new, rows)


def _term(model: Model, text: str) -> int | str:
    return int(text) if text.isdecimal() and text not in model.inputs else text


def _read(request: Request) -> tuple[Model, Observations | None]:
    check_output(request.output, request.model, request.data, suffix=".json")
    model = piecefit.load(request.model)
    if request.data is None:
        return model, None
    table = open_table(request.data, expecting(model, request.reading))
    rows = rows_for(model, table, request.target, request.weighing)
    Objective.of_model(model).check_file(rows)
    if model.schema.target.log:
        rows.check_positive()
    account.report_rows(request.data, rows.count)
    return model, rows


def _conclude(request: Request, old: Model, new: Model, rows: Observations | None) -> None:
    new.save(request.output)
    terminal.result(describe(piecefit.diff(old, new, rows and rows.X), terminal.width()))
    if old.calibration and not new.calibration:
        terminal.note("The model's intervals went stale, and were dropped. Calibrate it again.")
    terminal.notice(f"Saved the model to {request.output}.")


def diff(
    paths: tuple[Path, Path],
    data: Path | None,
    reading: ReadOptions,
    output: Path | None,
    keep: list[str],
    shows_all: bool,
    as_json: bool,
) -> None:
    check_output(output, *paths, data, suffix=".csv")
    if (output and not data) or (keep and not output):
        raise OptionError("-o writes the rows of DATA, and --keep adds columns to them.")
    old, new = map(piecefit.load, paths)
    table = data and open_table(data, expecting(new, reading))
    found = compared(old, new, *(table and frame_for(model, table) for model in (old, new)))
    if output and table and found.rows is not None:
        save(csv_text(with_kept(found.rows, table, keep)), output, "each row's change")
    if as_json:
        terminal.json_result({k: v for k, v in document(found).items() if k != "rows"})
    else:
        terminal.result(describe(found, terminal.width(), *[math.inf] * shows_all))


def effects_text(model: Model) -> str:
    table = model.effects()

    def number(value: float) -> str:
        return "" if math.isnan(value) else spelling.brief(value)

    has_pieces = len(model.own_pieces) > 1
    rows = [
        (
            str(place),
            number(own["estimate"]),
            "fixed" if own["fixed"] else number(own["std_error"]),
            "" if math.isnan(own["rows"]) else f"{own['rows']:,.0f}",
            *["all" if own["piece"] is None else str(own["piece"] + 1)] * has_pieces,
            own["term"],
        )
        for place, own in enumerate(table.to_dict("records"))
    ]
    heads = ["", "estimate", "std. error", "rows", *["piece"] * has_pieces, "term"]
    lines = Table(heads, rows, ">" * (len(heads) - 1) + "<").lines()
    notes = [f"Estimates are on the {model.scale.name} scale."] * (model.scale.name != "identity")
    if table["std_error"].notna().any():
        notes.append("The errors take the terms as given, and the rows as independent.")
    else:
        notes.append("piecefit refit would measure standard errors.")
    return "\n".join([*lines, "", " ".join(notes)])
