"""The commands and their flags. Each imports its work only when it runs, so help is quick."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import piecefit
from piecefit.cli import terminal
from piecefit.cli.flags import (
    COMPARE_FLAGS,
    CURVE_FLAGS,
    FILE_FLAGS,
    FIT_FLAGS,
    FREQUENCY_HELP,
    KIND_FLAGS,
    SHUFFLE_HELP,
    WEIGHTS_HELP,
    option,
    take_read_options,
    with_flags,
)
from piecefit.errors import OptionError, PiecefitError
from piecefit.learners.names import METHODS

# They end each command's help.
EXAMPLES = {
    "": ["demo", "fit sales.csv --target price -o model.json", "predict model.json new.csv"],
    "demo": ["demo"],
    "fit": [
        "fit sales.csv --target price --cv 3 -o model.json",
        "fit sales.csv --method seco --max-rules 5 --drop age",
    ],
    "curve": [
        "curve growth.csv --x hours --y density --plot growth.png",
        "curve plate.csv --x hours --y density --by well --summary wells.csv",
    ],
    "compare": ["compare sales.csv --target price --methods m5,mars,linear"],
    "predict": ["predict model.json new.csv --keep region -o predictions.csv"],
    "show": ["show model.json --exact"],
    "explain": ["explain model.json new.csv --row 2", "explain model.json new.csv -o reasons.csv"],
    "check": [
        "check model.json other.csv --by region",
        "check model.json other.csv --max-bias 0.2 --max-drift 0.5",
    ],
    "refit": ["refit model.json other.csv -o refitted.json"],
    "edit": ["edit model.json --scale 1.05 -o raised.json"],
    "diff": ["diff model.json model.json new.csv"],
    "calibrate": ["calibrate model.json other.csv -o calibrated.json"],
    "export": [
        "export model.json --to sql --table sales",
        "export model.json -o model.xlsx --rows new.csv",
    ],
}


def epilog(command: str) -> str:
    lines = [f"  piecefit {example}" for example in EXAMPLES[command]]
    # The backspace keeps the lines from being wrapped into a paragraph.
    return "\n".join(["\b", "Examples:" if len(lines) > 1 else "Example:", *lines])


DEFAULT_METHOD = "auto"
_ONE_COLUMN = (
    "--baseline --by --each-row --frequency --group-by --order-by --sigma --target --weights --x"
)

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake ends in one message and a non-zero status."""
    terminal.prepare_streams()
    try:
        with terminal.quiet_interrupts(), terminal.notices():
            _refuse_repeats(sys.argv[1:] if arguments is None else arguments)
            app(arguments, prog_name="piecefit")
    except PiecefitError as error:
        terminal.fail(str(error))
    except OSError as error:
        terminal.fail(f"{error.filename}: {error.strerror}." if error.filename else _reason(error))
    except MemoryError:
        terminal.fail("There is not enough memory. Use fewer rows or columns.")


def _refuse_repeats(arguments: Sequence[str]) -> None:
    """Other flags for columns add up, so a user would not expect that only the last one counts."""
    given = [argument.partition("=")[0] for argument in arguments]
    for flag in _ONE_COLUMN.split():
        if given.count(flag) > 1:
            raise OptionError(
                f"{flag} takes one column. To use several, join them in a new column."
            )


@contextmanager
def _importing() -> Iterator[None]:
    """Modules live until the end, so seeking garbage among them only slows a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _reason(error: OSError) -> str:
    return f"{error.strerror}." if error.strerror else str(error)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.result(f"piecefit {piecefit.__version__}")
        raise typer.Exit


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="A CSV, Excel, Parquet or ARFF file, a Parquet folder, or - for a pipe.",
    ),
]
SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved with -o.")]
Output = Annotated[
    Path | None, option("FILE", "Write here, not to standard output.", "-o", "--output")
]
Report = Annotated[Path | None, option("FILE", "Write a report, as one HTML page.", "--report")]
Stream = Annotated[
    bool | None,
    option("", "Read CSV or Parquet in blocks. Default: above 256 MB.", "--stream/--no-stream"),
]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Work on a Dask cluster, such as tcp://host:8786.", "--scheduler")
]
Weights = Annotated[str | None, option("COL", WEIGHTS_HELP, "--weights")]
Frequency = Annotated[str | None, option("COL", FREQUENCY_HELP, "--frequency")]
Target = Annotated[
    str | None, option("COL", "The target. Default: the model's own name for it.", "--target")
]
NewModel = Annotated[Path, option("FILE", "Save the new model.", "-o", "--output")]
Keep = Annotated[list[str] | None, option("COL", "Copy an input column to the output. Repeatable.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


@app.callback(epilog=epilog(""))
def overview(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Models a person can read: an effect for each input, and a few pieces."""


@app.command(epilog=epilog("demo"))
def demo(
    files: Annotated[
        bool, typer.Option("--files", help="Instead, write the files that the examples read.")
    ] = False,
) -> None:
    """Fit a generated table, and compare the result with the truth."""
    if files:
        from piecefit.cli.commands.examples import write_examples

        return write_examples()
    from piecefit.cli.commands.demo import run

    return run()


@app.command(epilog=epilog("fit"))
@with_flags(KIND_FLAGS | FILE_FLAGS | FIT_FLAGS)
def fit(
    data: Data,
    target: Annotated[
        str | None, option("COL", "The column to predict. Default: the last.", "--target")
    ] = None,
    method: Annotated[
        str, option("NAME", f"The learner: {', '.join(METHODS)}. Default: {DEFAULT_METHOD}.")
    ] = DEFAULT_METHOD,
    test: Annotated[Path | None, option("FILE", "Also measure the error on this file.")] = None,
    cv: Annotated[int | None, option("N", "Also cross-validate, with N folds.")] = None,
    shuffle: Annotated[bool, typer.Option("--shuffle", help=SHUFFLE_HELP)] = False,
    output: Annotated[Path | None, option("FILE", "Save the model.", "-o", "--output")] = None,
    path: Annotated[
        Path | None, option("DIR", "auto: save the smaller models too, and list them.", "--path")
    ] = None,
    as_json: AsJson = False,
    use: Annotated[list[str] | None, option("COL", "Use only these inputs. Repeatable.")] = None,
    drop: Annotated[list[str] | None, option("COL", "Leave a column out. Repeatable.")] = None,
    weights: Weights = None,
    frequency: Frequency = None,
    report: Report = None,
    calibrate: Annotated[
        bool,
        typer.Option("--calibrate", help="Prepare intervals, from --test or by cross-validation."),
    ] = False,
    stream: Stream = None,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Fit a model to a table, and print it with its errors."""
    from piecefit.cli.commands.fit import Request, run
    from piecefit.tables.roles import Weighing

    request = Request(
        data,
        target,
        method,
        test,
        cv,
        output,
        as_json,
        use or [],
        drop or [],
        take_read_options(flags),
        Weighing(weights, frequency),
        path,
        report,
        calibrate,
        stream,
        scheduler,
        shuffle,
    )
    run(request, flags)


@app.command(epilog=epilog("curve"))
@with_flags(CURVE_FLAGS | KIND_FLAGS | FILE_FLAGS)
def curve(
    data: Data,
    x: Annotated[str | None, option("COL", "The column along the curve.", "--x", "-x")] = None,
    y: Annotated[
        list[str] | None,
        option(
            "COL",
            "The column to predict. Repeat it, or give FIRST..LAST, for a curve each.",
            "--y",
            "-y",
        ),
    ] = None,
    by: Annotated[str | None, option("COL", "Fit a curve to each group.", "--by")] = None,
    each_row: Annotated[
        str | None, option("COL", "Fit each row, as named in this column. The names of --y give x.")
    ] = None,
    covariate: Annotated[
        list[str] | None, option("COL", "A column with a linear effect. Repeatable.")
    ] = None,
    weights: Weights = None,
    frequency: Frequency = None,
    sigma: Annotated[str | None, option("COL", "A column of measurement errors.")] = None,
    level: Annotated[float, option("P", "The level of intervals. Default: 0.95.")] = 0.95,
    output: Annotated[Path | None, option("FILE", "Save the model.", "-o", "--output")] = None,
    estimates: Annotated[Path | None, option("FILE", "Save the estimates as CSV.")] = None,
    summary: Annotated[
        Path | None, option("FILE", "With --by, save one row for each group as CSV.")
    ] = None,
    plot: Annotated[Path | None, option("FILE", "Save a plot as PNG, SVG or PDF.")] = None,
    overlay: Annotated[bool, typer.Option("--overlay", help="Plot all groups together.")] = False,
    report: Report = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Find the breaks in a curve, with their intervals."""
    from piecefit.cli.commands.curve import Request, run
    from piecefit.tables.roles import Weighing

    weighing = Weighing(weights, frequency)
    columns = x, y or [], by, each_row, covariate or [], take_read_options(flags), weighing, sigma
    outputs = output, estimates, summary, plot, overlay, as_json, report
    run(Request(data, *columns, level, *outputs, scheduler), flags)


@app.command(epilog=epilog("compare"))
@with_flags(COMPARE_FLAGS | KIND_FLAGS | FILE_FLAGS)
def compare(
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="One or more tables.")],
    output: Annotated[
        Path | None, option("FILE", "Save the scores, as .csv or .json.", "-o", "--output")
    ] = None,
    report: Report = None,
    as_json: AsJson = False,
    scheduler: Scheduler = None,
    **flags: Any,
) -> None:
    """Cross-validate several methods, and recommend one."""
    from piecefit.cli.commands.compare import Request, run

    run(Request(data, take_read_options(flags), output, report, as_json, scheduler), flags)


@app.command(epilog=epilog("predict"))
@with_flags(FILE_FLAGS)
def predict(
    model: SavedModel,
    data: Data,
    output: Output = None,
    interval: Annotated[
        float | None, option("P", "Add an interval of this level, such as 0.9.", "--interval")
    ] = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add each row's piece, conditions and contributions.")
    ] = False,
    keep: Keep = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Copy every input column.")] = False,
    stream: Stream = None,
    **flags: Any,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    with _importing():
        from piecefit.cli.commands.predict import Request, run

    reading = take_read_options(flags)
    run(Request(model, data, reading, output, interval, explain, keep or [], keep_all, stream))


@app.command(epilog=epilog("show"))
def show(
    model: SavedModel,
    exact: Annotated[bool, typer.Option("--exact", help="Print every digit.")] = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX.")] = False,
    effects: Annotated[
        bool, typer.Option("--effects", help="List the coefficients, with their standard errors.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print a saved model."""
    from piecefit.model.storage import to_document
    from piecefit.model.wording.text import describe

    if latex and (exact or as_json or effects):
        raise OptionError("--latex goes with neither --exact nor --json, nor --effects.")
    loaded = piecefit.load(model)
    if effects and as_json:
        terminal.json_result(loaded.effects().to_dict("records"))
    elif effects:
        from piecefit.cli.commands.revise import effects_text

        terminal.result(effects_text(loaded))
    elif as_json:
        terminal.json_result(to_document(loaded))
    elif latex:
        terminal.program(piecefit.to_latex(loaded))
    else:
        terminal.result(describe(loaded, exact=exact, width=terminal.width()))


@app.command(epilog=epilog("explain"))
@with_flags(FILE_FLAGS)
def explain(
    model: SavedModel,
    data: Data,
    row: Annotated[
        list[int] | None, option("N", "Explain this row, counting from 1. Repeatable.", "--row")
    ] = None,
    top: Annotated[
        int | None, option("N", "The most inputs to name. Default: 10, or 4 as reasons in a file.")
    ] = None,
    output: Annotated[
        Path | None, option("FILE", "Write every row's contributions as CSV.", "-o", "--output")
    ] = None,
    keep: Keep = None,
    as_json: AsJson = False,
    stream: Stream = None,
    **flags: Any,
) -> None:
    """Show how each input moves a row's prediction."""
    from piecefit.cli.commands.explain import Request, run

    reading = take_read_options(flags)
    run(Request(model, data, reading, output, row or [], top, keep or [], as_json, stream))


@app.command(epilog=epilog("check"))
@with_flags(KIND_FLAGS | FILE_FLAGS)
def check(
    model: SavedModel,
    data: Data,
    by: Annotated[str | None, option("COL", "Also measure by this column.", "--by")] = None,
    period: Annotated[
        str | None, option("NAME", "For dates: day, week, month, quarter or year.")
    ] = None,
    baseline: Annotated[
        str | None, option("COL", "A column of an incumbent's predictions.")
    ] = None,
    max_bias: Annotated[
        float | None, option("SHARE", "Fail if the total is out by more, such as 0.05.")
    ] = None,
    min_coverage: Annotated[
        float | None, option("SHARE", "Fail if a quantile, or the intervals, cover less.")
    ] = None,
    max_drift: Annotated[
        float | None, option("PSI", "Fail if an input has drifted more, such as 0.25.")
    ] = None,
    may_drift: Annotated[
        list[str] | None, option("COL", "Spare an input, such as a month, that limit. Repeatable.")
    ] = None,
    level: Annotated[float, option("P", "The level of the intervals. Default: 0.9.")] = 0.9,
    unseen: Annotated[
        bool, typer.Option("--unseen", help="Tell the report that the fit used none of these rows.")
    ] = False,
    target: Target = None,
    weights: Weights = None,
    frequency: Frequency = None,
    report: Report = None,
    as_json: AsJson = False,
    stream: Stream = None,
    **flags: Any,
) -> None:
    """Measure a model on new rows. Exit with 3 past a limit."""
    from piecefit.cli.commands.check import Limits, Request, run
    from piecefit.tables.roles import Weighing

    rows = model, data, take_read_options(flags), target, Weighing(weights, frequency)
    limits = Limits(max_bias, min_coverage, max_drift, may_drift or [])
    run(Request(*rows, by, period, baseline, level, limits, report, unseen, as_json, stream))


@app.command(epilog=epilog("refit"))
@with_flags(FILE_FLAGS)
def refit(
    model: SavedModel,
    data: Data,
    output: NewModel,
    only_level: Annotated[
        bool, typer.Option("--only-level", help="Move all predictions alike, and nothing else.")
    ] = False,
    target: Target = None,
    weights: Weights = None,
    frequency: Frequency = None,
    **flags: Any,
) -> None:
    """Give a model's regions and terms new coefficients."""
    from piecefit.cli.commands import revise
    from piecefit.tables.roles import Weighing

    given = take_read_options(flags), output, target, Weighing(weights, frequency)
    revise.refit(revise.Request(model, data, *given), only_level)


@app.command(epilog=epilog("edit"))
@with_flags(FILE_FLAGS)
def edit(
    model: SavedModel,
    output: NewModel,
    set_to: Annotated[
        list[str] | None,
        option("TERM=VALUE", "Set a coefficient. show --effects numbers the terms.", "--set"),
    ] = None,
    fix: Annotated[list[str] | None, option("TERM", "Keep a coefficient in every refit.")] = None,
    drop: Annotated[list[str] | None, option("NAME", "Take out an input or a term.")] = None,
    merge: Annotated[
        list[str] | None, option("COL=A,B", "Give levels the first one's effect.")
    ] = None,
    move: Annotated[list[str] | None, option("COL=OLD,NEW", "Move a threshold or a knot.")] = None,
    scale: Annotated[float | None, option("X", "Multiply every prediction, or the odds.")] = None,
    data: Annotated[
        Path | None, option("FILE", "Refit the rest to these rows, and renew the statistics.")
    ] = None,
    target: Target = None,
    weights: Weights = None,
    frequency: Frequency = None,
    **flags: Any,
) -> None:
    """Change a model by hand, and record the change."""
    from piecefit.cli.commands import revise
    from piecefit.tables.roles import Weighing

    given = take_read_options(flags), output, target, Weighing(weights, frequency)
    edits = {"set": set_to, "fix": fix, "drop": drop, "merge": merge, "move": move, "scale": scale}
    revise.edit(revise.Request(model, data, *given), edits)


@app.command(epilog=epilog("diff"))
@with_flags(FILE_FLAGS)
def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="A saved model.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="Another.")],
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Rows to compare their predictions on.")
    ] = None,
    output: Annotated[
        Path | None, option("FILE", "Write each row's change as CSV.", "-o", "--output")
    ] = None,
    keep: Keep = None,
    shows_all: Annotated[bool, typer.Option("--all", help="List every change, whole.")] = False,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Show what differs between two models, and for whom."""
    from piecefit.cli.commands import revise

    revise.diff((old, new), data, take_read_options(flags), output, keep or [], shows_all, as_json)


@app.command(epilog=epilog("calibrate"))
@with_flags(FILE_FLAGS)
def calibrate(
    model: SavedModel,
    data: Data,
    output: Annotated[Path, option("FILE", "Save the calibrated model.", "-o", "--output")],
    target: Target = None,
    weights: Weights = None,
    frequency: Frequency = None,
    **flags: Any,
) -> None:
    """Prepare a model's intervals, from rows new to it."""
    from piecefit.cli.commands.calibrate import run
    from piecefit.tables.roles import Weighing

    run(model, data, take_read_options(flags), output, target, Weighing(weights, frequency))


@app.command(epilog=epilog("export"))
@with_flags(FILE_FLAGS)
def export(
    model: SavedModel,
    to: Annotated[
        str | None, option("TARGET", "python, c, sql, xlsx or onnx. Default: as -o ends.", "--to")
    ] = None,
    output: Output = None,
    dialect: Annotated[
        str | None,
        option(
            "NAME",
            "sql: sqlite, duckdb, postgresql, mysql, sqlserver, bigquery, snowflake "
            "or spark. Default: text for the first three.",
        ),
    ] = None,
    table: Annotated[
        str | None, option("NAME", "sql: a whole query on this table.", "--table")
    ] = None,
    name: Annotated[
        str | None,
        option("NAME", "c: the function's prefix. sql: the column that --table adds.", "--name"),
    ] = None,
    rows: Annotated[
        Path | None,
        option("DATA", "xlsx: fill in these rows. sql: a query that checks itself on them."),
    ] = None,
    add: Annotated[
        list[str] | None, option("WHAT", "sql: add piece, interval or contributions. Repeatable.")
    ] = None,
    level: Annotated[float | None, option("P", "sql: the interval's level. Default: 0.9.")] = None,
    **flags: Any,
) -> None:
    """Write a model as Python, C, SQL, a workbook or ONNX."""
    from piecefit.cli.commands.export import run

    options = {"dialect": dialect, "table": table, "name": name, "add": add, "level": level}
    run(model, to, output, rows, take_read_options(flags), **options)
