"""Repeat one of the papers' experiments, and print it beside the published figures."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from benchmarks.scoring import N_FOLDS
from benchmarks.studies import learning_curves, quadratic, slides, thesis
from benchmarks.studies.runs import LARGE, Runs
from benchmarks.suites import add_data_dir
from piecefit.errors import PiecefitError

STUDIES: dict[str, Callable[[Runs], None]] = {
    "table-5.2": thesis.generated_tables,
    "table-5.4": thesis.training_errors,
    "table-5.5": thesis.held_out_errors,
    "table-5.6": thesis.statistics,
    "table-5.7": thesis.unrestricted_statistics,
    "figure-5.1": learning_curves.draw,
    "quadratic": quadratic.against_linear,
    "slides": slides.against_weka,
    "regender": slides.against_ensembles,
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.studies", description=__doc__)
    parser.add_argument("studies", nargs="+", choices=STUDIES, metavar="STUDY", help="%(choices)s")
    add_data_dir(parser)
    parser.add_argument("--tables", nargs="+", metavar="NAME", help="only these of its tables")
    parser.add_argument(
        "--large-folds",
        type=int,
        choices=range(2, N_FOLDS + 1),
        default=N_FOLDS,
        metavar="N",
        help=f"run only the first N folds of a table above {LARGE:,} rows",
    )
    parser.add_argument("--jobs", type=int, default=1, help="folds to fit at once")
    parser.add_argument(
        "--work-dir",
        type=Path,
        default=Path("build/studies"),
        help="keeps pictures and finished folds; delete it to fit again (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    runs = Runs(
        options.data_dir, options.work_dir, options.tables, options.jobs, options.large_folds
    )
    try:
        for name in options.studies:
            STUDIES[name](runs)
    except (PiecefitError, OSError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
