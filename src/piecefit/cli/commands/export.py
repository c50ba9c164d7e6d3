"""The export command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from piecefit.cli import terminal
from piecefit.cli.flags import spelled_as_flags
from piecefit.cli.outputs import check_output
from piecefit.errors import OptionError
from piecefit.exports.targets import SUFFIXES, check_request, export
from piecefit.model.storage import load
from piecefit.tables.options import ReadOptions

_BINARY = ("xlsx", "onnx")
_LONG_SQL = 50_000


def run(
    model_path: Path,
    to: str | None,
    output: Path | None,
    rows: Path | None,
    reading: ReadOptions,
    **options: Any,
) -> None:
    by_suffix = {suffix: target for target, suffix in SUFFIXES.items()}
    implied = by_suffix.get(output.suffix.lower()) if output else None
    if not (to := to or implied):
        raise OptionError(f"Choose a target with --to: {', '.join(SUFFIXES)}.")
    with spelled_as_flags(["to", "rows", *options]):
        check_request(to, rows=rows, **options)
        if implied not in (None, to):
            raise OptionError(
                f"The name {output} does not suit --to {to}. End it in {SUFFIXES[to]}."
            )
        check_output(output, model_path, rows, suffix=SUFFIXES[to])
        if to in _BINARY and not output:
            raise OptionError(
                f"This export is a binary file, so name a file, as in -o model{SUFFIXES[to]}."
            )
        model, X = load(model_path), None
        if rows:
            from piecefit.tables.matching import expecting, frame_for
            from piecefit.tables.reading import open_table

            reading = replace(reading, every_row=True)
            X = frame_for(model, open_table(rows, expecting(model, reading)))
        result = export(model, to, output, rows=X, **options)
    if to == "sql" and not (options["table"] or rows) and len(result) > _LONG_SQL:
        terminal.notice("One expression must repeat its steps. --table NAME gives a shorter query.")
    if output:
        terminal.notice(f"Wrote {output}.")
    else:
        terminal.program(str(result))
