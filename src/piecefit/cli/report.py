"""The --report flag: what a command knows of its fit, handed to the page."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from piecefit.arrays import Bools
from piecefit.cli import terminal
from piecefit.cli.outputs import check_output
from piecefit.cli.samples import Sample
from piecefit.cli.validation import folds_for
from piecefit.errors import OptionError, PiecefitError
from piecefit.evaluation.metrics import rmse
from piecefit.files import replacing
from piecefit.fitting.folds import Folds
from piecefit.model import spelling
from piecefit.report.findings import Findings, Score

_N_FOLDS = 5
_RIVAL = "a linear fit"


def check_report(path: Path | None, outputs: Sequence[Path | None], *inputs: Path | None) -> None:
    if path is None:
        return
    if path.suffix.lower() not in (".html", ".htm"):
        raise OptionError(f"--report needs a name that ends in .html, not {path}.")
    check_output(path, *inputs)
    if any(other and os.path.realpath(other) == os.path.realpath(path) for other in outputs):
        raise OptionError(f"Two outputs would both be written to {path}.")


def report_folds(estimator: Any, training: Sample, notes: list[str]) -> Folds | None:
    """Return five folds, or as many as the rows or their groups allow."""
    for n_folds in range(_N_FOLDS, 1, -1):
        try:
            folds = folds_for(estimator, training, n_folds)
        except PiecefitError as error:
            refusal = error
        else:
            terminal.notice(f"The report needs unseen rows, so this adds --cv {n_folds}.")
            return folds
    without_folds(refusal, notes)
    return None


def without_folds(error: PiecefitError, notes: list[str]) -> None:
    """Folds that nobody asked for must not cost the report."""
    with terminal.collecting(notes):
        terminal.note(f"The model could not be cross-validated. {error}")


def write_fit_report(
    request: Any,
    estimator: Any,
    training: Sample,
    test: Sample | None,
    folds: Folds | None,
    errors: Mapping[str, Mapping[str, float]],
    notes: Sequence[str],
) -> None:
    """`request` is fit's own, and `errors` holds the model's and the linear fit's, by kind."""
    from piecefit.report.page import model_page  # It loads matplotlib.

    def score(kind: str, label: str, sample: Sample, kept: Bools | slice = slice(None)) -> Score:
        y, own = sample.y.to_numpy()[kept], errors[kind]
        spread = _spread(y, sample.weights[kept])
        return Score(label, len(y), kind != "training", own["model"], spread, own["linear"])

    facts = _data_facts(request, training)
    dropped = dropped_notes(request.data, training)
    scores = [score("training", "training", training)]
    basis = ["The error on the training rows flatters a model, since it has seen their answers."]
    if folds and "cross_validated" in errors:
        scored = np.isin(np.arange(len(training.y)), folds.scored)
        scores.append(score("cross_validated", folds.label, training, scored))
        basis.append(_folds_basis(folds, is_asked=request.cv is not None))
    if test:
        scores.append(score("test", "test", test))
        rows = spelling.count(len(test.y), "row")
        facts.append(("Test data", f"{request.test.name}, {rows}"))
        dropped += dropped_notes(request.test, test)
        basis.append(f"The test error is on {rows} from a separate file, not used for the fit.")
    basis.append("The linear fit is one equation in all the columns, by least squares.")
    facts.append(("Method", f"{request.method} ({_spelled(estimator)})"))
    plotted, rows = (test, "test rows") if test else (training, "training rows")
    findings = Findings(facts, scores, " ".join(basis), rows, _RIVAL, [*dropped, *notes])
    with terminal.progress("Writing the report"):
        _write(model_page(estimator, plotted.X, plotted.y, findings), request.report)


def write_curve_report(request: Any, curve: Any, sample: Sample, notes: Sequence[str]) -> None:
    """`request` is curve's own. The error is over the rows that a curve was fitted to."""
    from piecefit.report.curve_page import curve_page  # It loads matplotlib.

    kept = sample.X.iloc[:, 0].notna().to_numpy()
    if request.by:
        kept = kept & sample.X.iloc[:, -1].isin(list(curve.groups_)).to_numpy()
    y, weights = sample.y.to_numpy()[kept], sample.weights[kept]
    error = rmse(y, curve.predict(sample.X[kept]), weights)
    facts = _data_facts(request, sample)
    if request.sigma:
        facts.append(("Measurement errors", request.sigma))
    findings = Findings(
        [*facts, ("Method", _spelled(curve))],
        [Score("training", len(y), False, error, _spread(y, weights))],
        "This error is on the rows that were fitted. Expect a larger one on new rows.",
        "training rows",
        _RIVAL,
        [*dropped_notes(request.data, sample), *notes],
    )
    with terminal.progress("Writing the report"):
        _write(curve_page(curve, findings, request.level), request.report)


def _folds_basis(folds: Folds, *, is_asked: bool) -> str:
    others = "the earlier parts" if folds.ordered else "the other parts"
    text = (
        f"Cross-validation cuts the rows into parts, and predicts each from a new fit to {others}."
    )
    return text if is_asked else f"{text} No test file was given, so it was run for this report."


def _spread(y: Any, weights: Any) -> float:
    return rmse(y, np.full(len(y), np.average(y, weights=weights)), weights)


def _spelled(estimator: Any) -> str:
    defaults = type(estimator)().get_params()
    own = [f"{k}={v!r}" for k, v in estimator.get_params().items() if v != defaults[k]]
    return type(estimator).__name__ + (f" with {', '.join(own)}" if own else "")


def _data_facts(request: Any, sample: Sample) -> list[tuple[str, str]]:
    facts = [("Data", f"{request.data.name}, {spelling.count(len(sample.y), 'row')}")]
    return [*facts, ("Weights", request.weights)] if request.weights else facts


def dropped_notes(path: Path, sample: Sample) -> list[str]:
    counts = {"with no target": sample.n_without_target, "of weight zero": sample.n_weightless}
    return [
        f"Left out {spelling.count(n_rows, 'row')} {reason} from {path.name}."
        for reason, n_rows in counts.items()
        if n_rows
    ]


def _write(page: str, path: Path) -> None:
    with replacing(path) as stream:
        stream.write(page)
    terminal.notice(f"Saved the report to {path}.")
