"""The commands and their flags. Each imports its work only when it runs, so help is quick."""

import io
import sys
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

import typer

import piecefit
from piecefit.cli import terminal
from piecefit.cli.methods import DEFAULT_METHOD, METHODS
from piecefit.errors import PiecefitError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command line. A user's mistake ends in one message and a non-zero status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with terminal.notices():
            app(arguments, prog_name="piecefit")
    except PiecefitError as error:
        terminal.fail(str(error))
    except OSError as error:
        terminal.fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        terminal.fail("There is not enough memory. Use fewer rows or columns.")


def _option(metavar: str, help_text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help_text, show_default=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        terminal.result(f"piecefit {piecefit.__version__}")
        raise typer.Exit


Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV or ARFF file, gzipped or not.")]
SavedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A model saved by fit -o.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


@app.callback()
def overview(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Regression models a person can read: a few pieces, each with its own equation."""


@app.command()
def demo() -> None:
    """Fit a generated table, and compare the result with the truth."""
    from piecefit.cli.demo import run

    run()


@app.command()
def fit(
    context: typer.Context,
    data: Data,
    target: Annotated[
        str | None, _option("COL", "The column to predict. Default: the last.", "--target")
    ] = None,
    method: Annotated[
        str, _option("NAME", f"The learner: {', '.join(METHODS)}. Default: {DEFAULT_METHOD}.")
    ] = DEFAULT_METHOD,
    test: Annotated[Path | None, _option("FILE", "Also measure the error on this file.")] = None,
    cv: Annotated[int | None, _option("N", "Also cross-validate, with N folds.")] = None,
    output: Annotated[Path | None, _option("FILE", "Save the model.", "-o", "--output")] = None,
    as_json: AsJson = False,
    drop: Annotated[list[str] | None, _option("COL", "Leave a column out. Repeatable.")] = None,
    categorical: Annotated[
        list[str] | None, _option("COL", "Read a column as a category. Repeatable.")
    ] = None,
    weights: Annotated[str | None, _option("COL", "A column that counts each row.")] = None,
    # The rest are the estimators' parameters, under the same names. None leaves the default.
    log_target: Annotated[
        bool | None,
        typer.Option("--log-target", help="Fit the target's logarithm; predict in its own units."),
    ] = None,
    extrapolation: Annotated[
        str | None, _option("HOW", "Outside the training range: clip or linear.")
    ] = None,
    random_state: Annotated[int | None, _option("N", "Seed of the learner's random draws.")] = None,
    max_iter: Annotated[int | None, _option("N", "Most iterations of one fit.")] = None,
    solver: Annotated[str | None, _option("NAME", "emprr: em or thesis.")] = None,
    n_regimes: Annotated[int | None, _option("N", "emprr: the number of regimes.")] = None,
    max_regimes: Annotated[
        int | None, _option("N", "emprr: most regimes to try when choosing their number.")
    ] = None,
    primary: Annotated[
        str | None, _option("COL", "emprr: the column along which the regimes lie.")
    ] = None,
    primary_by: Annotated[
        str | None,
        _option("HOW", "emprr: choose that column by split, pearson, spearman, kendall or each."),
    ] = None,
    functions: Annotated[
        list[str] | None,
        _option(
            "FORM",
            "emprr: constant, linear, simple-quadratic, full-quadratic, or a formula such as "
            "'a*exp(b*x)'. Repeat it to give each regime its own.",
        ),
    ] = None,
    boundaries: Annotated[str | None, _option("FORM", "emprr: linear or constant.")] = None,
    start: Annotated[
        str | None,
        _option("HOW", "emprr: first boundaries: equal-count, equal-width, or values as 10,25."),
    ] = None,
    filter_by: Annotated[
        str | None,
        _option("HOW", "emprr: drop uncorrelated columns by pearson, spearman or kendall."),
    ] = None,
    scales: Annotated[
        str | None, _option("LIST", "emprr, thesis solver: the scales S to try, as 1,10,100.")
    ] = None,
    m_function: Annotated[
        str | None, _option("FORM", "emprr, thesis solver: uniform or weighted.")
    ] = None,
    k: Annotated[
        float | None, _option("X", "emprr, thesis solver: the M-function's constant.", "--k")
    ] = None,
    regression: Annotated[
        str | None, _option("HOW", "emprr, thesis solver: individual or weighted.")
    ] = None,
) -> None:
    """Fit a model to a table, and print it with its errors."""
    from piecefit.cli.fit import Request, run

    request = Request(
        data, target, method, test, cv, output, as_json, drop or [], categorical or [], weights
    )
    own = {field.name for field in fields(Request)}
    run(request, {name: value for name, value in context.params.items() if name not in own})


@app.command()
def predict(
    model: SavedModel,
    data: Data,
    output: Annotated[
        Path | None, _option("FILE", "Write here, not to standard output.", "-o", "--output")
    ] = None,
) -> None:
    """Write a prediction for each row of a table, as CSV."""
    from piecefit.cli.predict import run

    run(model, data, output)


@app.command()
def show(
    model: SavedModel,
    exact: Annotated[bool, typer.Option("--exact", help="Print every digit.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print a saved model."""
    from piecefit.model.storage import to_document
    from piecefit.model.text import describe

    loaded = piecefit.load(model)
    if as_json:
        terminal.json_result(to_document(loaded))
    else:
        terminal.result(describe(loaded, exact=exact))
