"""Cross-validated accuracy, size and fit time on real tables."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from joblib import Parallel, delayed

from benchmarks.markdown import print_section
from benchmarks.methods import DEFAULT_METHODS, METHODS_HELP, find_method
from benchmarks.results import add_record, record
from benchmarks.scoring import N_FOLDS, mean_score, score_fold
from benchmarks.stored import stored_results
from benchmarks.suites import SUITES, add_data_dir, find_table
from benchmarks.summary import summarise
from piecefit.errors import OptionError, PiecefitError


def main(arguments: Sequence[str] | None = None) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    methods = list(dict.fromkeys(options.methods))
    try:
        names = options.tables or SUITES[options.suite]
        paths = {name: find_table(options.data_dir, name) for name in names}
        for label in methods:
            find_method(label)
        stored = _stored(options)
    except (PiecefitError, OSError) as error:
        parser.error(str(error))
    results = pd.DataFrame()
    for name, rows in _run(paths, methods, options.folds, options.jobs):
        if stored is not None:
            rows = pd.concat([rows, stored[stored["table"] == name]])
        print_section(name, rows.drop(columns="table"))
        results = pd.concat([results, rows], ignore_index=True)
        if options.output:  # After every table, so that an interrupted run keeps its results.
            results.to_csv(options.output, index=False)
    print_section("Summary", summary := summarise(results))
    if options.record:
        record(f"{' '.join(options.tables or [options.suite])}, folds {options.folds}", summary)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tabular", description=__doc__)
    add_data_dir(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--suite", choices=SUITES, default="thesis", help="default: %(default)s")
    which.add_argument("--tables", nargs="+", metavar="NAME", help="tables of any suite")
    parser.add_argument(
        "--methods", nargs="+", default=DEFAULT_METHODS, metavar="NAME", help=METHODS_HELP
    )
    parser.add_argument(
        "--stored",
        nargs="*",
        metavar="NAME",
        help="peers to read from DATA_DIR/../reference/tabular_peers.csv (default: m5p)",
    )
    parser.add_argument(
        "--folds",
        type=int,
        choices=range(1, N_FOLDS + 1),
        default=N_FOLDS,
        metavar="N",
        help=f"run only the first N of the {N_FOLDS} folds",
    )
    parser.add_argument("--jobs", type=int, default=1, help="folds to fit at once; 1 for timing")
    parser.add_argument("-o", "--output", type=Path, metavar="CSV", help="also write every row")
    add_record(parser)
    return parser


def _stored(options: argparse.Namespace) -> pd.DataFrame | None:
    path = options.data_dir.resolve().parent / "reference" / "tabular_peers.csv"
    if options.stored:
        if options.folds < N_FOLDS:
            raise OptionError(f"Stored results can be compared only with all {N_FOLDS} folds.")
        return stored_results(path, options.stored)
    if options.stored is None:
        if options.folds == N_FOLDS and path.exists():
            return stored_results(path, ["m5p"])
        print(f"m5p is left out: it needs all {N_FOLDS} folds and {path}.", file=sys.stderr)
    return None


def _run(
    paths: dict[str, Path], methods: list[str], n_folds: int, n_jobs: int
) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each table's results as soon as they are complete."""
    scores = Parallel(n_jobs, return_as="generator")(
        delayed(score_fold)(path, label, fold)
        for path in paths.values()
        for label in methods
        for fold in range(n_folds)
    )
    for name in paths:
        rows = [
            {"table": name, "method": label, **mean_score([next(scores) for _ in range(n_folds)])}
            for label in methods
        ]
        yield name, pd.DataFrame(rows)


if __name__ == "__main__":
    main()
