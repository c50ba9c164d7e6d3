"""The calibrate command."""

from pathlib import Path

from piecefit.cli import account, terminal
from piecefit.cli.outputs import check_output
from piecefit.model.model import Model
from piecefit.model.storage import load
from piecefit.model.wording.spelling import count
from piecefit.tables.matching import expecting
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table, shown_name
from piecefit.tables.roles import Weighing, rows_for


def run(
    model_path: Path,
    data: Path,
    reading: ReadOptions,
    output: Path,
    target: str | None,
    weighing: Weighing,
) -> None:
    check_output(output, model_path, data, suffix=".json")
    model = load(model_path)
    table = open_table(data, expecting(model, reading))
    with terminal.progress("Calibrating"):
        rows = rows_for(model, table, target, weighing)
        account.report_rows(data, rows.count)
        model = model.calibrated(rows.X, rows.y, rows.weights, frequency=rows.frequency)
    report_calibration(model, shown_name(data))
    model.save(output)
    terminal.notice(f"Saved the model to {output}.")


def report_calibration(model: Model, origin: str) -> None:
    assert model.calibration
    rows = count(model.calibration.n_rows, "row")
    terminal.notice(f"Calibrated the intervals on {rows} from {origin}.")
