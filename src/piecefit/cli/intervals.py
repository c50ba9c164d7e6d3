"""Calibrating a model's intervals: the calibrate command, and fit's --calibrate."""

from pathlib import Path
from typing import Any

from piecefit.cli import account, samples, terminal
from piecefit.cli.outputs import check_output
from piecefit.cli.samples import Sample
from piecefit.cli.validation import folds_for
from piecefit.model.model import Model, load
from piecefit.model.spelling import count
from piecefit.tables.matching import expecting, frame_for
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table, shown_name

_N_FOLDS = 5


def calibrated_model(estimator: Any, training: Sample, test: Sample | None) -> Model:
    """Calibrate on the test rows, or else on the training rows' cross-validated errors."""
    if test:
        estimator.calibrate(test.X, test.y, test.weights)
    else:
        splits = folds_for(estimator, training, _N_FOLDS).splits
        estimator.calibrate(training.X, training.y, training.weights, cv=splits)
    _report(estimator.model_, "the test file" if test else "cross-validation")
    return estimator.model_


def run(
    model_path: Path,
    data: Path,
    reading: ReadOptions,
    output: Path,
    target: str | None,
    weights: str | None,
) -> None:
    check_output(output, model_path, data)
    model = load(model_path)
    table = open_table(data, expecting(model, reading))
    target = target or model.schema.target.name
    weights = weights or table.source.weights
    in_file = table.find([target, *([weights] if weights else [])])
    with terminal.progress("Calibrating"):
        X = samples.as_frame({own.name: own.values for own in frame_for(model, table).cells})
        sample = samples.usable_rows(table, X, in_file[target], in_file.get(weights or ""))
        account.report_rows(data, sample)
        model = model.calibrated(sample.X, sample.y, sample.weights)
    _report(model, shown_name(data))
    model.save(output)
    terminal.notice(f"Saved the model to {output}.")


def _report(model: Model, origin: str) -> None:
    assert model.calibration
    rows = count(model.calibration.n_rows, "row")
    terminal.notice(f"Calibrated the intervals on {rows} from {origin}.")
