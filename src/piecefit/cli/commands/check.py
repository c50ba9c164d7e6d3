"""The check command."""

import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from piecefit.cli import account, terminal
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.outputs import check_report
from piecefit.errors import DataError, OptionError
from piecefit.evaluation.checking.evaluating import Check
from piecefit.evaluation.checking.exhibits import Evidence
from piecefit.evaluation.checking.result import Evaluation, document
from piecefit.evaluation.checking.text import describe
from piecefit.evaluation.unusual import Departures, departures
from piecefit.fitting import options
from piecefit.fitting.objective import Objective
from piecefit.model.inputs.names import match_names
from piecefit.model.model import Model
from piecefit.model.schema import Column
from piecefit.model.storage import load
from piecefit.tables.matching import expecting, frame_for, tables_of
from piecefit.tables.notices import once_each
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import TableFile, shown_name
from piecefit.tables.roles import Observations, RowCount, Weighing, rows_for
from piecefit.tables.table import Table

# 1 is a fault in the input, and 2 one in the command.
PAST_A_LIMIT = 3


class Limits(NamedTuple):
    bias: float | None
    coverage: float | None
    drift: float | None
    spared: list[str]


@dataclass(frozen=True)
class Request:
    model: Path
    data: Path
    reading: ReadOptions
    target: str | None
    weighing: Weighing
    by: str | None
    period: str | None
    baseline: str | None
    level: float
    limits: Limits
    report: Path | None
    unseen: bool
    as_json: bool
    stream: bool | None


def run(request: Request) -> None:
    check_report(request.report, request.model, request.data)
    if request.report and request.stream:
        raise OptionError("--report needs all rows in memory, so it does not go with --stream.")
    model = load(request.model)
    _require_measurable(model, request.limits)
    file = TableFile(request.data, expecting(model, request.reading))
    streams = file.is_large and not request.report if request.stream is None else request.stream
    with (
        terminal.collecting() as notes,
        terminal.progress("Checking"),
        spelled_as_flags(["by", "period", "baseline", "level"]),
        once_each(),
    ):
        reader = _Reader(request, Check(model, request.period, request.level))
        found = reader.check.finished(reduce(add, map(reader.evidence, tables_of(file, streams))))
    account.report_rows(request.data, reader.count, ", in blocks" * streams)
    for notice in reader.unusual.notices("row"):
        terminal.note(notice)
    breaches = list(_breaches(found, request.limits))
    if request.as_json:
        terminal.json_result(document(found) | {"breaches": breaches})
    else:
        terminal.result(describe(found, terminal.width()))
    if request.report:
        from piecefit.cli.report import write_check_report

        assert reader.last
        write_check_report(request, found, reader.last, [*notes, *breaches])
    for breach in breaches:
        terminal.notice(f"Past a limit: {breach}")
    if breaches:
        sys.exit(PAST_A_LIMIT)


def _require_measurable(model: Model, limits: Limits) -> None:
    """A limit that nothing could pass would guard nothing."""
    for flag, limit in zip(
        ("--max-bias", "--min-coverage", "--max-drift"), limits[:3], strict=True
    ):
        if limit is not None and not 0 <= limit <= (math.inf if flag == "--max-drift" else 1):
            raise OptionError(
                f"{flag} takes a number such as {0.8 if 'min' in flag else 0.1}, not {limit:g}."
            )
    if limits.coverage is not None and not (
        model.calibration or model.schema.target.loss.name == "quantile"
    ):
        raise OptionError("--min-coverage needs a model of a quantile, or a calibrated one.")
    for name in limits.spared:
        options.among_names("--may-drift", name, [column.name for column in model.schema.inputs])
    if limits.drift is not None and not model.statistics:
        raise OptionError(
            "--max-drift needs the shares of the training rows, which this model does not store. "
            "Fit it again, or run piecefit refit on those rows."
        )


def _breaches(found: Evaluation, limits: Limits) -> Iterator[str]:
    """A figure that is undefined is past any limit."""
    if limits.bias is not None and not (abs(found.relative_bias) <= limits.bias or found.bias == 0):
        yield f"The bias is {found.relative_bias:+.1%}, and the limit {limits.bias:.1%} either way."
    if limits.coverage is not None and not found.coverage >= limits.coverage:
        yield f"The coverage is {found.coverage:.1%}, and the limit {limits.coverage:.1%}."
    if limits.drift is not None and found.drift is not None:
        spared = match_names(limits.spared, found.drift.index).values()
        watched = found.drift["psi"].drop(list(spared))
        for name, psi in watched[watched > limits.drift].items():
            yield f"The drift of {name!r} is {psi:.3f}, and the limit {limits.drift:g}."


class _Reader:
    """Reads each block as the first was read, and counts what it finds."""

    def __init__(self, request: Request, check: Check) -> None:
        self.request, self.check, self.model = request, check, check.model
        self.count, self.unusual = RowCount(), Departures()
        self.last: Observations | None = None
        self._kinds: dict[str, Column] = {}

    def evidence(self, table: Table) -> Evidence:
        request, model, size = self.request, self.model, table.n_rows
        X = frame_for(model, table)
        self.unusual += departures(model, X)
        by = request.by and self._column(table, table.find([request.by])[request.by])
        dates = [column.name for column in model.schema.inputs if column.kind == "date"]
        date = next(iter(match_names(dates, table.names, loosely=True).values()), None)
        if not self._has_target(table):
            self.count += RowCount(size)
            name = request.weighing.found(table).frequency
            return self.check.evidence(X, None, None, name and table.numbers(name))
        self.last = rows = rows_for(model, table, request.target, request.weighing)
        Objective.of_model(model).check_file(rows)
        self.count += rows.count
        weights, counts = np.zeros(size), np.ones(size)
        weights[rows.y.index], counts[rows.y.index] = rows.weights, rows.frequency
        rival = None
        if request.baseline:
            rival = table.numbers(table.find([request.baseline])[request.baseline])
            if (missing := np.isnan(rival) & (weights > 0)).any():
                raise DataError(
                    f"The baseline {request.baseline!r} is missing in "
                    f"{table.source.place(int(missing.argmax()))}."
                )
        y = rows.y.reindex(range(size))
        return self.check.evidence(
            X, y, weights, counts, by, rival, dates=date and self._column(table, date)
        )

    def _has_target(self, table: Table) -> bool:
        """Drift can be watched before the outcomes are known."""
        request, name = self.request, self.model.schema.target.name
        needs = request.target, request.by, request.baseline, request.report, *request.limits[:2]
        if any(own is not None for own in needs) or match_names([name], table.names, loosely=True):
            return True
        if not self.count.read:
            terminal.note(f"{shown_name(request.data)} has no {name!r}, so only drift is checked.")
        return False

    def _column(self, table: Table, name: str) -> "pd.Series[Any]":
        schema = self.model.schema
        if name not in self._kinds:
            inputs = match_names([name], [column.name for column in schema.inputs], loosely=True)
            if name in inputs and name not in table.declared:
                self._kinds[name] = schema[inputs[name]]
            else:
                table.frame([name])
                self._kinds[name] = Column(name, table.kinds[name], reading=table.readings[name])
        known = self._kinds[name]
        values = table.read_as(name, known)
        return pd.Series(
            pd.Categorical([*values]) if known.kind == "category" else values, name=known.name
        )
