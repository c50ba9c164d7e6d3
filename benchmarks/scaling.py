"""Fit time against rows on Friedman's first problem, with 20 columns, beside peers."""

import argparse
import time
from collections.abc import Sequence

import pandas as pd
from sklearn.datasets import make_friedman1

from benchmarks.markdown import print_section
from benchmarks.methods import METHODS_HELP, find_method
from benchmarks.scoring import rmse, timed_fit

_FRESH_ROWS = 200_000


def friedman(n_rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    X, y = make_friedman1(n_rows, n_features=20, noise=1.0, random_state=seed)
    return pd.DataFrame(X).add_prefix("x"), pd.Series(y, name="y")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["seco", "lightgbm"], help=METHODS_HELP)
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    options = parser.parse_args(arguments)
    methods = {label: find_method(label) for label in options.methods}
    fresh, truth = friedman(_FRESH_ROWS, seed=1)
    for method in methods.values():
        method(*friedman(2000, seed=0))  # Imports and compiling are not timed.
    runs = []
    for n_rows in options.rows:
        X, y = friedman(n_rows, seed=0)
        for label, method in methods.items():
            fitted, timing = timed_fit(method, X, y)
            began = time.perf_counter()
            predicted = fitted.predict(fresh)
            runs.append(
                {
                    "method": label,
                    "rows": n_rows,
                    "pieces": fitted.pieces,
                    "predicted rows / s": round(_FRESH_ROWS / (time.perf_counter() - began)),
                    "test RMSE": rmse(predicted - truth),
                    "fit s": timing.wall_seconds,
                }
            )
    table = pd.DataFrame(runs)
    seconds = table["fit s"]
    table["/ fewest rows"] = seconds / seconds.groupby(table["method"]).transform("first")
    table[f"/ {options.methods[-1]}"] = seconds / seconds.groupby(table["rows"]).transform("last")
    print_section("Friedman 1", table)


if __name__ == "__main__":
    main()
