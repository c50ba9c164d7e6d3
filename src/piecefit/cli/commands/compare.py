"""The compare command."""

import json
import math
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from piecefit.cli import account, terminal
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.methods import check_left_out
from piecefit.cli.outputs import check_apart, check_output, check_report, csv_text, save
from piecefit.cli.scheduler import joblib_on
from piecefit.errors import OptionError, PiecefitError
from piecefit.evaluation.comparison.comparing import check_jobs, compare
from piecefit.evaluation.comparison.methods import (
    estimators_of,
    method_names,
    objective_for,
    split_labels,
)
from piecefit.evaluation.comparison.result import Comparison
from piecefit.evaluation.comparison.tables import Validation
from piecefit.fitting.estimator import Estimator, named_columns
from piecefit.report.comparison.text import cautions, comparison_text, possible_test
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import STANDARD_INPUT, TableFile, shown_name
from piecefit.tables.roles import Observations, Selection, Weighing, read_training
from piecefit.threads import n_threads

_VALIDATION = ("cv", "random_state", "group_by", "order_by", "log_target", "shuffle")
_LOSS = ("loss", "power", "quantile", "exposure")


@dataclass(frozen=True)
class Request:
    data: Sequence[str]
    reading: ReadOptions
    output: Path | None
    report: Path | None
    as_json: bool
    scheduler: str | None


def run(request: Request, flags: Mapping[str, Any]) -> None:
    paths, labels = _paths_and_methods(request.data, flags["methods"] or [])
    estimators = estimators_of(labels or None)
    validation = {name: flags[name] for name in _VALIDATION if flags[name] is not None}
    loss = {name: flags[name] for name in _LOSS if flags[name] is not None}
    n_jobs = n_threads() if flags["jobs"] is None else flags["jobs"]
    if request.scheduler is not None:
        if flags["jobs"] is not None:
            raise OptionError("--jobs does not go with --scheduler, which uses every worker.")
        n_jobs = -1
    with _as_flags():
        Validation(**validation)
        check_jobs(n_jobs)
        objective_for(estimators.values(), **loss)
    resume = None if flags["resume"] is None else Path(flags["resume"])
    _check_outputs(request, flags["csv"], resume, paths)
    ours = [estimator for estimator in estimators.values() if isinstance(estimator, Estimator)]
    with joblib_on(request.scheduler):
        read, notes = _read(_named(paths), request.reading, flags, ours)
        tables = {n: (own.X, own.y, own.weights, own.frequency) for n, own in read.items()}
        with _journal(resume) as journal, terminal.progress("Comparing"), _as_flags():
            methods = estimators if labels else None
            comparison = compare(
                tables, methods, **validation, **loss, n_jobs=n_jobs, resume=journal
            )
    _present(
        comparison, replace(comparison, notes=[*notes, *comparison.notes]), request, flags["csv"]
    )
    if comparison.scores["rmse"].isna().all():
        terminal.fail("No method finished.")


def _as_flags() -> Any:
    return spelled_as_flags([*_VALIDATION, *_LOSS, "n_jobs"], {"n_jobs": "jobs"})


def _paths_and_methods(data: Sequence[str], methods: Sequence[str]) -> tuple[list[Path], list[str]]:
    """In `--methods m5 cart`, the parser takes the second name for a file."""

    def is_method(word: str) -> bool:
        is_known = re.split("[:,]", word)[0] in method_names()
        return bool(methods) and is_known and not os.path.isfile(word)  # noqa: PTH113

    listed = [*methods, *filter(is_method, data)]
    labels = [label for text in listed for label in split_labels(text)]
    if methods and not labels:
        raise OptionError("--methods needs at least one name.")
    if not (paths := [Path(word) for word in data if not is_method(word)]):
        raise OptionError("Name at least one file of data.")
    return paths, labels


def _named(paths: list[Path]) -> dict[str, Path]:
    """A table is called after its file, or by the whole path if two would be alike."""
    places = [os.path.realpath(path) for path in paths]
    for path, place in zip(paths, places, strict=True):
        if places.count(place) > 1:
            raise OptionError(f"{shown_name(path)} is named twice, which would count it twice.")
    stems = [
        shown_name(path)
        if str(path) == STANDARD_INPUT
        else Path(path.name.removesuffix(".gz")).stem
        for path in paths
    ]
    names = stems if len(set(stems)) == len(stems) else list(map(str, paths))
    return dict(zip(names, paths, strict=True))


def _read(
    paths: Mapping[str, Path], reading: ReadOptions, flags: Mapping[str, Any], ours: list[Any]
) -> tuple[dict[str, Observations], list[str]]:
    """Also return what was noted on the way, for the report."""
    folding = [
        name
        for name in (flags["group_by"], flags["order_by"], flags["exposure"])
        if name is not None
    ]
    use = [*flags["use"], *folding] if flags["use"] else []
    mentioned = set(folding).union(*map(named_columns, ours))
    weighing = Weighing(flags["weights"], flags["frequency"])
    classes = flags["loss"] in (None, "binomial")
    selection = Selection(flags["target"], weighing, use, flags["drop"] or [], mentioned, classes)
    for estimator in ours:
        for flag, names in {"--drop": selection.drop, **weighing.by_flag}.items():
            check_left_out(estimator, flag, names)
    read, notes = {}, list[str]()
    for name, path in paths.items():
        try:
            with terminal.progress("Reading"), terminal.collecting() as own:
                read[name] = rows = read_training(TableFile(path, reading), selection)
        except PiecefitError as error:
            if len(paths) == 1 or shown_name(path) in str(error):
                raise
            raise type(error)(f"In {shown_name(path)}: {error}") from None
        for estimator in ours if use else ():
            check_left_out(estimator, "--use", rows.unused)
        account.report_rows(path, rows.count)
        if len(paths) == 1:
            account.report_columns(rows)
        notes += rows.count.notes(f" from {path.name}")
        notes += [f"{name}: {note}" if len(paths) > 1 else note for note in own]
    return read, notes


@contextmanager
def _journal(asked: Path | None) -> Iterator[Path]:
    """Without --resume the folds go to a temporary file, which only a broken run leaves behind."""
    path = asked
    if path is None:
        handle, name = tempfile.mkstemp(prefix="piecefit-folds-", suffix=".jsonl")
        os.close(handle)
        path = Path(name)
    again = "run the command again" + ("" if asked else f" with --resume {shlex.quote(str(path))}")
    is_kept = asked is not None
    try:
        yield path
    except KeyboardInterrupt:
        is_kept = True
        terminal.notice(f"Interrupted. To go on from the finished folds, {again}")
        sys.exit(terminal.INTERRUPTED)
    except BrokenExecutor:
        is_kept = True
        raise PiecefitError(
            f"A worker process died, perhaps for lack of memory. Lower --jobs, and {again}"
        ) from None
    finally:
        if not is_kept:
            path.unlink(missing_ok=True)


def _check_outputs(
    request: Request, as_csv: bool, resume: Path | None, inputs: Sequence[Path]
) -> None:
    output = request.output
    if as_csv and request.as_json:
        raise OptionError("Choose either --csv or --json.")
    if output and output.suffix.lower() not in (".csv", ".json"):
        raise OptionError(f"-o needs a name that ends in .csv or .json, not {output}.")
    if resume and str(resume) == "-":
        raise OptionError("--resume takes a file's name.")
    check_apart(request.report, output, resume)
    check_output(output, *inputs, suffix=output.suffix.lower() if output else ".csv")
    check_output(resume, *inputs, suffix=".jsonl")
    check_report(request.report, *inputs)


def _present(comparison: Comparison, annotated: Comparison, request: Request, as_csv: bool) -> None:
    """`annotated` also has the notes on reading, which the terminal has already shown."""
    if request.output:  # Saved first, so that a closed pipe cannot lose it.
        text = csv_text(comparison.scores)
        if request.output.suffix.lower() == ".json":
            text = json.dumps(_document(annotated), indent=2, allow_nan=False) + "\n"
        save(text, request.output, "the scores")
    if request.report:
        with terminal.progress("Writing the report"):
            annotated.write_report(request.report)
        terminal.notice(f"Saved the report to {request.report}.")
    if request.as_json or as_csv:
        for caution in cautions(comparison):
            terminal.note(caution)
    if request.as_json:
        terminal.json_result(_document(annotated))
    elif as_csv:
        terminal.program(csv_text(comparison.scores))
    else:
        terminal.notice("")
        terminal.result(comparison_text(comparison, terminal.width()))


def _document(comparison: Comparison) -> dict[str, Any]:
    test = possible_test(comparison)
    frames = ("tables", "summary", "scores", "folds")
    return {
        "best": comparison.best,
        "recommended": comparison.recommended,
        "rank_test": asdict(test) | {"different": test.different} if test else None,
        "notes": list(comparison.notes),
    } | {name: _records(getattr(comparison, name)) for name in frames}


def _records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in row.items()}
        for row in frame.to_dict("records")
    ]
