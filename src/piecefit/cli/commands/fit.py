"""The fit command."""

import logging
import math
import os
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from piecefit.cli import account, report, terminal
from piecefit.cli.commands.calibrate import report_calibration
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.methods import WITH_PATH, build_estimator, check_flags, check_left_out
from piecefit.cli.outputs import check_apart, check_output, check_report
from piecefit.cli.scheduler import connected
from piecefit.errors import OptionError, PiecefitError
from piecefit.evaluation.baseline import LinearBaseline, baseline_inputs
from piecefit.evaluation.metrics import Score
from piecefit.evaluation.scoring import (
    cross_validate,
    numeric_target,
    score_blocks,
    score_partitions,
)
from piecefit.fitting.classes import point_out_classes
from piecefit.fitting.estimator import fits_in_blocks, named_columns, objective_of
from piecefit.fitting.passes.files import StreamedFile, read_parts
from piecefit.fitting.validation.folds import Folds, folds_for
from piecefit.learners.names import CLASSIFIERS
from piecefit.model.model import Model
from piecefit.model.schema import Target
from piecefit.model.storage import to_document
from piecefit.model.wording import spelling
from piecefit.model.wording.text import describe
from piecefit.report.pages.findings import shortfall
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import STANDARD_INPUT, TableFile
from piecefit.tables.roles import (
    Observations,
    Selection,
    Weighing,
    options_for_test,
    read_test,
    read_training,
)

_N_FOLDS = 5
_MANY_PARAMETERS = 150
_SEEN_TEST = "test, with training rows"
_PATH_FILE = re.compile(r"\d+-parameters\.json")
_INSTEAD = {
    "--cv": "Hold some rows out in a file for --test.",
    "--calibrate": "Save the model, and run piecefit calibrate on rows that it did not see.",
}


@dataclass(frozen=True)
class Request:
    """The flags of fit that belong to the command and not to an estimator."""

    data: Path
    target: str | None
    method: str
    test: Path | None
    cv: int | None
    output: Path | None
    as_json: bool
    use: list[str]
    drop: list[str]
    reading: ReadOptions
    weighing: Weighing
    path: Path | None
    report: Path | None
    calibrate: bool
    stream: bool | None
    scheduler: str | None
    shuffle: bool


@dataclass(frozen=True)
class Folding:
    """How the flags say to cut the rows."""

    group_by: str | None
    order_by: str | None
    shuffle: bool

    def folds(self, training: Observations, n_folds: int) -> Folds:
        with spelled_as_flags(["group_by", "order_by"]):
            rows = training.X, training.y
            folds = folds_for(self, *rows, n_folds, training.frequency, shuffle=self.shuffle)
        if notice := folds.notice("--shuffle", f"--order-by {shlex.quote(folds.date or '')}"):
            logging.getLogger("piecefit").warning("%s", notice)
        return folds

    def folds_for_report(self, training: Observations) -> Folds | None:
        """Return five folds, or as many as the rows or their groups allow."""
        for n_folds in range(_N_FOLDS, 1, -1):
            try:
                folds = self.folds(training, n_folds)
            except PiecefitError as error:
                refusal = error
            else:
                terminal.notice(f"The report needs unseen rows, so this adds --cv {n_folds}.")
                return folds
        _go_without_folds(refusal)
        return None


def _checked_estimator(request: Request, flags: Mapping[str, Any]) -> Any:
    """Refuse whatever can be refused before any data are read."""
    check_output(request.output, request.data, request.test, suffix=".json")
    check_report(request.report, request.data, request.test)
    for other in (request.output, request.path):
        check_apart(request.report, other)
    has_folds = request.cv is not None or request.report or request.calibrate
    if request.shuffle and flags["order_by"] is not None:
        raise OptionError("Folds are either in order, by --order-by, or drawn by --shuffle.")
    estimator = build_estimator(request.method, flags, ["order_by"] if has_folds else [])
    check_flags(estimator)
    if request.calibrate and not hasattr(estimator, "calibrate"):
        raise OptionError("--calibrate prepares intervals, which a probability does not have.")
    for flag, names in {"--drop": request.drop, **request.weighing.by_flag}.items():
        check_left_out(estimator, flag, names)
    if request.test and str(request.test) == str(request.data) == STANDARD_INPUT:
        raise OptionError("Standard input can be read once, so not for both DATA and --test.")
    if request.cv is not None and request.cv < 2:
        raise OptionError(f"--cv needs at least 2 folds, not {request.cv}.")
    if request.path:
        _check_path(request.path, request.method, request.output, request.data, request.test)
    return estimator


def run(request: Request, flags: Mapping[str, Any]) -> None:
    estimator = _checked_estimator(request, flags)
    folding = Folding(flags["group_by"], flags["order_by"], request.shuffle)
    with terminal.collecting() as notes, ExitStack() as resources:
        may_classify = request.method in CLASSIFIERS and flags["loss"] in (None, "binomial")
        training, blocks = _read(request, estimator, folding, may_classify, resources)
        if training.target.kind == "category":
            estimator = _checked_estimator(request, {**flags, "loss": "binomial"})
        linear = LinearBaseline(log_target=estimator.log_target, objective=objective_of(estimator))
        # Folds, intervals, the linear fit and the report need the rows in memory.
        rows = training if isinstance(training, Observations) else None
        test = blocks[0] if rows and isinstance(blocks, list) else None
        folds = folding.folds(rows, request.cv) if rows and request.cv else None
        with terminal.progress("Fitting"), spelled_as_flags(flags):
            if isinstance(training, StreamedFile):
                estimator.fit(training.partitions, None)
            else:
                estimator.fit(
                    training.X, training.y, training.weights, frequency=training.frequency
                )
            if rows and request.calibrate:
                _calibrate(estimator, rows, test, folding)
            model = estimator.model_
            account.report_classes(model)
            if rows and request.method in CLASSIFIERS and flags["loss"] is None:
                point_out_classes(rows.y, "--loss binomial")
            if request.output:  # Saved at once, so that nothing that follows can lose it.
                model.save(request.output)
                terminal.notice(f"Saved the model to {request.output}.")
            steps = _save_path(estimator.path_, request.path) if request.path else []
            scores = {"training": _evaluate_training(estimator, linear, training)}
        target, labels = training.target.name, {"training": "training"}
        if not request.as_json:
            terminal.notice("")
            terminal.result(describe(model, width=terminal.width()) + "\n")
            if steps:
                terminal.result(_path_table(steps, model.schema.target) + "\n")
        tested = held = None
        if blocks:
            tested = _evaluate_test(request, estimator, linear if rows else None, blocks)
        if rows and request.report and not (folds or (tested and tested.unseen)):
            folds = folding.folds_for_report(rows)
        if rows and folds:
            try:
                with terminal.progress("Cross-validating"), spelled_as_flags(flags):
                    scores["cross_validated"], held = cross_validate(estimator, linear, rows, folds)
                labels["cross_validated"] = folds.label
            except PiecefitError as error:
                if request.cv is not None:
                    raise
                _go_without_folds(error)
        if tested:
            scores["test"], labels["test"] = tested, "test" if tested.unseen else _SEEN_TEST
    if rows and request.report:
        report.write_fit_report(request, estimator, rows, test, folds, held, scores, labels, notes)
    if request.as_json:
        terminal.json_result(_document(request, model, training, scores, folds, steps))
        return
    terminal.result(error_table(target, {labels[kind]: own for kind, own in scores.items()}))
    if estimator.log_target:
        kind, last = list(scores.items())[-1]
        account.state(shortfall(last.share_of_total, f"the {kind.replace('_', '-')} rows"))
    if rows:
        suggest_smaller(model, estimator)
    if len(scores) == 1:
        fair = "--cv 5 or --test" if rows else "--test"
        terminal.notice(f"Training error flatters a model. For a fair one, add {fair}.")


def _read(
    request: Request, estimator: Any, folding: Folding, may_classify: bool, resources: ExitStack
) -> tuple[Observations | StreamedFile, Iterable[Observations] | None]:
    """Return the training table and the blocks of any test file: a list, if it is read whole."""
    is_asked = _is_asked_to_stream(request, estimator)
    file = TableFile(request.data, request.reading)
    if request.scheduler is not None and (file.format != "parquet" or file.is_piped):
        raise OptionError(
            "--scheduler needs a Parquet file or folder that the workers can read at the same path."
        )
    streams = is_asked or (request.stream is None and fits_in_blocks(estimator) and file.is_large)
    if streams and (flag := _needing_all_rows(request)):
        terminal.notice(f"Note: {flag} needs all rows in memory, so the file is read whole.")
        streams = False
    test_file = request.test and TableFile(request.test, options_for_test(file.options))
    mentioned = named_columns(estimator) | named_columns(folding)
    objective = objective_of(estimator)
    use = request.use and [*request.use, *map(str, objective.named)]
    selection = Selection(
        request.target, request.weighing, use, request.drop, mentioned, may_classify
    )
    client = resources.enter_context(connected(request.scheduler))
    training: Observations | StreamedFile
    blocks: Iterable[Observations] | None = None
    with terminal.progress("Reading"):
        if streams:
            folder = Path(resources.enter_context(TemporaryDirectory(prefix="piecefit-")))
            training = read_parts(file, selection, estimator.log_target, objective, folder, client)
        else:
            training = read_training(file, selection)
        if test_file:
            in_blocks = streams and test_file.is_large
            read = read_test(
                test_file, training.inputs, training.target, request.weighing, in_blocks
            )
            # The first block is read at once, so that a wrong file is refused before the fit.
            blocks = chain([next(read)], read) if in_blocks else list(read)
    check_left_out(estimator, "--use", training.unused if request.use else [])
    account.report_rows(request.data, training.count, ", in blocks" * streams)
    account.report_columns(training)
    if isinstance(blocks, list):
        account.report_rows(str(request.test), blocks[0].count)
    if isinstance(training, Observations) and training.target.kind == "number":
        if estimator.log_target:
            training.check_positive()
        with spelled_as_flags(["exposure", "offset"]):
            objective.check_file(training)
    return training, blocks


def _needing_all_rows(request: Request) -> str | None:
    given = {
        "--cv": request.cv,
        "--calibrate": request.calibrate,
        "--report": request.report,
        "--path": request.path,
    }
    return next((flag for flag, value in given.items() if value), None)


def _is_asked_to_stream(request: Request, estimator: Any) -> bool:
    """Refuse if it is, and that cannot be done."""
    if request.scheduler is None and not request.stream:
        return False
    asked = "--stream" if request.scheduler is None else "--scheduler"
    if request.stream is False:
        raise OptionError("--scheduler reads in blocks, so it does not go with --no-stream.")
    if not fits_in_blocks(estimator):
        raise OptionError(
            f"This method needs all rows in memory, so it does not go with {asked}. Use --method "
            "auto, or --method emprr with --solver em."
        )
    if flag := _needing_all_rows(request):
        raise OptionError(
            f"{flag} needs all rows in memory, so it does not go with {asked}. "
            f"{_INSTEAD.get(flag, 'Use it on a sample of the rows.')}"
        )
    return True


def _calibrate(
    estimator: Any, rows: Observations, test: Observations | None, folding: Folding
) -> None:
    """Calibrate on the test rows, or else on the training rows' cross-validated errors."""
    folds, rows = (None, test) if test else (folding.folds(rows, _N_FOLDS), rows)
    estimator.calibrate(rows.X, rows.y, rows.weights, cv=folds, frequency=rows.frequency)
    origin = f"cross-validation {folds.manner}".strip() if folds else "the test file"
    report_calibration(estimator.model_, origin)


def _evaluate_training(
    estimator: Any, linear: LinearBaseline, training: Observations | StreamedFile
) -> Score:
    if isinstance(training, StreamedFile):
        is_weighted = bool(training.weighing.weights)
        return score_partitions(estimator.model_, training.partitions, is_weighted)
    X = baseline_inputs(estimator, training.X)
    y = numeric_target(estimator.model_, training.y)
    linear.fit(X, y, training.weights, frequency=training.frequency)
    return score_blocks(estimator, [training], baseline=linear, unseen=False)


def _evaluate_test(
    request: Request, estimator: Any, baseline: Any, blocks: Iterable[Observations]
) -> Score:
    with terminal.progress("Testing"):
        found = score_blocks(estimator, blocks, baseline=baseline, unseen=True)
    if not isinstance(blocks, list):
        account.report_rows(str(request.test), found.count)
    if not found.unseen:
        terminal.note("The test file holds rows that the model was fitted to, which flatter it.")
    for notice in found.departures.notices("test row"):
        terminal.note(notice)
    return found


def _go_without_folds(error: PiecefitError) -> None:
    """Folds that nobody asked for must not cost the report."""
    terminal.note(f"The model could not be cross-validated. {error}")


def error_table(target: str, scores: Mapping[str, Score]) -> str:
    """Lay out labelled errors, the model's beside the linear fit's if there is one."""
    rows = {
        f"  {label}": [spelling.brief(e) for e in (own.error, own.baseline) if e is not None]
        for label, own in scores.items()
    }
    loss = next(iter(scores.values())).loss
    titles = ["this model", "GLM" if loss.is_deviance else "linear fit"]
    title = f"{loss.label} of {spelling.name(target)}"
    rows = {title[0].upper() + title[1:]: titles[: max(map(len, rows.values()))]} | rows
    width = max(map(len, rows))
    return "\n".join(
        f"{label:<{width}}" + "".join(f"  {cell:>12}" for cell in cells)
        for label, cells in rows.items()
    )


def suggest_smaller(model: Model, estimator: Any) -> None:
    options = estimator.get_params()
    if "max_parameters" in options:
        if model.n_parameters > _MANY_PARAMETERS / 2:
            terminal.notice(
                "For a shorter model, add --max-parameters 40. --path DIR lists each size's error."
            )
        return
    limit = next((n for n in ("max_pieces", "max_rules", "max_regimes") if n in options), None)
    if limit and len(model.pieces) > 4 and model.n_parameters > _MANY_PARAMETERS:
        terminal.notice(f"For a shorter model, add --{limit.replace('_', '-')} 4.")


def _document(
    request: Request,
    model: Model,
    training: Observations | StreamedFile,
    scores: Mapping[str, Score],
    folds: Folds | None,
    steps: list[dict[str, Any]],
) -> dict[str, Any]:
    def finite(value: float | None) -> float | None:
        return value if value is not None and math.isfinite(value) else None

    is_log, loss = model.schema.target.log, model.schema.target.loss
    counts = {"training": training.count} | {
        k: own.count for k, own in scores.items() if k == "test"
    }
    document: dict[str, Any] = {
        "method": request.method,
        "target": training.target.name,
        "inputs": training.kinds,
        "data": {kind: count.document() for kind, count in counts.items()},
        "rmse" if loss.is_squared else "loss": {
            kind: {"model": finite(own.error), "linear": finite(own.baseline)}
            for kind, own in scores.items()
        },
    }
    if not loss.is_squared:
        document["measure"] = loss.label
    if is_log:
        document["share_of_total"] = {k: finite(own.share_of_total) for k, own in scores.items()}
    if folds and "cross_validated" in scores:
        document["folds"] = folds.manner or "at random"
    if steps:
        scale = "log" if is_log else "target"
        document["path"] = {"validation": "inner", "scale": scale, "models": steps}
    return document | {"model": to_document(model)}


def _check_path(folder: Path, method: str, output: Path | None, *inputs: Path | None) -> None:
    if method not in WITH_PATH:
        raise OptionError(
            f"--path does not apply to --method {method}. "
            f"It belongs to --method {' or '.join(WITH_PATH)}."
        )
    if fault := _path_fault(
        Path(os.path.realpath(folder)), output and Path(os.path.realpath(output))
    ):
        raise OptionError(f"Cannot save the path in {folder}: {fault}.")
    for file in _models_in(folder):
        check_output(file, *inputs, suffix=".json")


def _path_fault(folder: Path, output: Path | None) -> str | None:
    if output == folder or (
        output and output.parent == folder and _PATH_FILE.fullmatch(output.name)
    ):
        return "-o needs a name of its own"
    if os.path.lexists(folder) and not folder.is_dir():
        return "it is not a folder"
    written = folder if folder.is_dir() else folder.parent
    if not written.is_dir():
        return f"there is no folder {written}"
    return None if os.access(written, os.W_OK | os.X_OK) else f"{written} is read-only"


def _models_in(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if _PATH_FILE.fullmatch(file.name))


def _save_path(path: pd.DataFrame, folder: Path) -> list[dict[str, Any]]:
    """Save each model, and return what the table or the JSON says of it."""
    folder.resolve().mkdir(exist_ok=True)
    steps: list[dict[str, Any]] = []
    measure = path.columns[2]
    for step in path.to_dict("records"):
        file, error = folder / f"{step['parameters']}-parameters.json", step[measure]
        step["model"].save(file)
        steps.append(
            {
                "pieces": step["pieces"],
                "parameters": step["parameters"],
                measure: error if math.isfinite(error) else None,
                "file": str(file),
            }
        )
    terminal.notice(f"Saved {spelling.count(len(steps), 'model')} in {folder}.")
    saved = {step["file"] for step in steps}
    if stale := [file.name for file in _models_in(folder) if str(file) not in saved]:
        terminal.notice(f"Note: left in {folder} by an earlier fit: {', '.join(stale)}.")
    return steps


def _path_table(steps: list[dict[str, Any]], target: Target) -> str:
    shown = f"log({spelling.name(target.name)})" if target.log else spelling.name(target.name)
    measure = "RMSE" if target.loss.is_squared else "loss"
    lines = [
        f"Models by size, with the {target.loss.label} of {shown} in inner validation.",
        "That error chose the size, so it flatters a little.",
        f"  {'pieces':>6}  {'parameters':>10}  {measure:>13}  file",
    ]
    for step in steps:
        error = step[f"validation_{measure.lower()}"]
        text = "not validated" if error is None else spelling.brief(error)
        file = spelling.printable(step["file"])
        lines.append(f"  {step['pieces']:>6}  {step['parameters']:>10}  {text:>13}  {file}")
    return "\n".join(lines)
