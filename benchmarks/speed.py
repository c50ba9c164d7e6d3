"""EMPRR's fit time with many regimes and a given primary attribute, over Cubist's."""

import argparse
from collections.abc import Sequence
from functools import partial

import pandas as pd

from benchmarks.markdown import print_section
from benchmarks.methods import METHODS
from benchmarks.scoring import rmse, timed_fit
from benchmarks.suites import add_data_dir, find_table, load_table
from piecefit.errors import PiecefitError


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--table", default="house-8L", help="default: %(default)s")
    parser.add_argument("--regimes", type=int, default=20, help="default: %(default)s")
    parser.add_argument("--primary", help="default: the best rank correlation with the target")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    options = parser.parse_args(arguments)
    if options.repeats < 1:
        parser.error("--repeats must be at least 1.")
    try:
        X, y = load_table(find_table(options.data_dir, options.table))
    except PiecefitError as error:
        parser.error(str(error))
    primary = (
        options.primary or X.select_dtypes("number").corrwith(y, method="spearman").abs().idxmax()
    )
    methods = {
        "emprr": partial(METHODS["emprr"], n_regimes=options.regimes, primary=primary),
        "cubist": METHODS["cubist"],
    }
    for method in methods.values():
        method(X, y)  # Imports and compiling are not timed.
    runs = []
    # In turns, so that a change in the machine's load falls on both methods.
    for name, method in list(methods.items()) * options.repeats:
        fitted, timing = timed_fit(method, X, y)
        runs.append(
            {
                "method": name,
                "pieces": fitted.pieces,
                "training RMSE": rmse(fitted.predict(X) - y),
                "CPU s": timing.cpu_seconds,
                "wall s": timing.wall_seconds,
            }
        )
    medians = pd.DataFrame(runs).groupby("method", sort=False).median()
    medians["wall / cubist"] = medians["wall s"] / medians.loc["cubist", "wall s"]
    title = f"{options.table}: {options.regimes} regimes on {primary}, median of {options.repeats}"
    print_section(title, medians.reset_index())


if __name__ == "__main__":
    main()
