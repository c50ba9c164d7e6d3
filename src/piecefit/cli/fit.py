"""The fit command."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from piecefit.cli import account, report, samples, terminal
from piecefit.cli.intervals import calibrated_model
from piecefit.cli.methods import build_estimator
from piecefit.cli.options import check_left_out, check_options, mentioned_names
from piecefit.cli.options_text import spelled_as_flags
from piecefit.cli.outputs import check_output
from piecefit.cli.path import check_path, path_table, save_path
from piecefit.cli.predict import report_departures
from piecefit.cli.samples import Roles, Sample
from piecefit.cli.validation import baseline_inputs, folds_for
from piecefit.errors import DataError, OptionError, PiecefitError
from piecefit.evaluation.baseline import LinearBaseline
from piecefit.evaluation.folds import cross_validated_rmse
from piecefit.evaluation.metrics import rmse
from piecefit.model import spelling
from piecefit.model.storage import to_document
from piecefit.model.text import describe
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import STANDARD_INPUT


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
    weights: str | None
    path: Path | None
    report: Path | None
    calibrate: bool


def _checked_estimator(request: Request, flags: Mapping[str, Any]) -> Any:
    """Refuse whatever can be refused before any data are read."""
    check_output(request.output, request.data, request.test)
    report.check_report(request.report, [request.output, request.path], request.data, request.test)
    estimator = build_estimator(request.method, flags)
    check_options(estimator)
    check_left_out(estimator, "--drop", request.drop)
    check_left_out(estimator, "--weights", [request.weights] if request.weights else [])
    if request.test and str(request.test) == str(request.data) == STANDARD_INPUT:
        raise OptionError("Standard input can be read once, so not for both DATA and --test.")
    if request.cv is not None and request.cv < 2:
        raise OptionError(f"--cv needs at least 2 folds, not {request.cv}.")
    if request.path:
        check_path(request.path, request.method, request.output, request.data, request.test)
    return estimator


def run(request: Request, flags: Mapping[str, Any]) -> None:
    estimator = _checked_estimator(request, flags)
    fits = {"model": estimator, "linear": LinearBaseline(log_target=estimator.log_target)}
    notes: list[str] = []
    with report.noting(notes):
        training, test = _read(request, estimator)
    X, y, weights = training.X, training.y, training.weights
    if estimator.log_target and (y <= 0).any():
        raise DataError(
            f"--log-target needs a positive target, but {y.name!r} is {y[y <= 0].iloc[0]:g} in "
            f"{training.place(y[y <= 0].index[0])}."
        )
    folds = None if request.cv is None else folds_for(estimator, training, request.cv)
    if request.report and not (folds or test):
        folds = report.report_folds(estimator, training, notes)
    inputs = {"model": X, "linear": baseline_inputs(estimator, X)}

    with terminal.progress("Fitting"), spelled_as_flags(flags):
        with report.noting(notes):
            model = estimator.fit(X, y, sample_weight=weights).model_
        if request.calibrate:
            model = calibrated_model(estimator, training, test)
        # Saved at once, so that nothing that follows can lose it.
        if request.output:
            model.save(request.output)
            terminal.notice(f"Saved the model to {request.output}.")
        steps = save_path(estimator.path_, request.path) if request.path else []
        fits["linear"].fit(inputs["linear"], y, sample_weight=weights)
    if not request.as_json:
        terminal.notice("")
        terminal.result(describe(model, width=terminal.width()) + "\n")
        if steps:
            terminal.result(path_table(steps, str(y.name), log=estimator.log_target) + "\n")

    errors = {"training": _errors(fits, training)}
    if folds is not None:
        try:
            with terminal.progress("Cross-validating"), spelled_as_flags(flags):
                errors["cross_validated"] = {
                    role: cross_validated_rmse(
                        fit, inputs[role], y, weights, folds.numbers, ordered=folds.ordered
                    )
                    for role, fit in fits.items()
                }
        except PiecefitError as error:
            if request.cv is not None:
                raise
            report.without_folds(error, notes)
    if test:
        errors["test"] = _errors(fits, test)
        with report.noting(notes):
            report_departures(model, test.X, "test row")
    if request.report:
        report.write_fit_report(request, estimator, training, test, folds, errors, notes)

    if request.as_json:
        document = _document(request, training, test, errors)
        if steps:
            scale = "log" if estimator.log_target else "target"
            document["path"] = {"validation": "inner", "scale": scale, "models": steps}
        terminal.json_result(document | {"model": to_document(model)})
        return
    labels = {"cross_validated": folds.label} if folds else {}
    terminal.result(error_table(str(y.name), {labels.get(k, k): v for k, v in errors.items()}))
    if len(errors) == 1:
        terminal.notice("Training error flatters a model. For a fair one, add --cv 5 or --test.")


def error_table(target: str, errors: Mapping[str, Mapping[str, float]]) -> str:
    """Lay out labelled errors, the model's beside the linear fit's."""
    rows = [(f"RMSE of {spelling.name(target)}", "this model", "linear fit")]
    rows += [
        (f"  {label}", spelling.brief(error["model"]), spelling.brief(error["linear"]))
        for label, error in errors.items()
    ]
    width = max(len(label) for label, _, _ in rows)
    return "\n".join(f"{label:<{width}}  {ours:>12}  {linear:>12}" for label, ours, linear in rows)


def _read(request: Request, estimator: Any) -> tuple[Sample, Sample | None]:
    weights, test = request.weights, None
    roles = Roles(request.target, weights, request.use, request.drop, mentioned_names(estimator))
    with terminal.progress("Reading"):
        training = samples.read_training(request.data, request.reading, roles)
        if request.test:
            test = samples.read_test(request.test, request.reading, training, weights)
    check_left_out(estimator, "--use", training.unused if request.use else [])
    account.report_rows(request.data, training)
    account.report_columns(training)
    if request.test and test:
        account.report_rows(request.test, test)
    return training, test


def _errors(fits: Mapping[str, Any], sample: Sample) -> dict[str, float]:
    return {
        role: rmse(sample.y, fit.predict(sample.X), sample.weights) for role, fit in fits.items()
    }


def _document(
    request: Request, training: Sample, test: Sample | None, errors: Mapping[str, dict[str, float]]
) -> dict[str, Any]:
    return {
        "method": request.method,
        "target": training.y.name,
        "inputs": training.kinds,
        "data": {"training": training.counts()} | ({"test": test.counts()} if test else {}),
        "rmse": {
            label: {role: value if math.isfinite(value) else None for role, value in pair.items()}
            for label, pair in errors.items()
        },
    }
