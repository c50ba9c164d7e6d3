"""Time, memory and prediction speed on large generated tables, beside a peer. Linux only."""

import argparse
import ctypes
import hashlib
import re
import time
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor

from benchmarks.large_tables import TABLES
from benchmarks.markdown import print_section
from benchmarks.methods import METHODS_HELP, find_method
from benchmarks.results import add_record, record
from benchmarks.scoring import rmse, timed_fit

_MOST_FRESH_ROWS, _WARM_UP_ROWS, _LEAST_PREDICTIONS = 250_000, 500, 3


def measured(table: str, n_rows: int, label: str, repeats: int) -> dict[str, Any]:
    """Times are the least of `repeats`. Imports and compiling are not timed."""
    method, (X, y) = find_method(label), TABLES[table](n_rows, seed=0)
    method(X[:_WARM_UP_ROWS], y[:_WARM_UP_ROWS])
    before = _reset_peak()
    fitted, timing = timed_fit(method, X, y)
    peak = _status("VmHWM") - before
    seconds = [timing.wall_seconds]
    seconds += [timed_fit(method, X, y)[1].wall_seconds for _ in range(repeats - 1)]
    fresh, truth = TABLES[table](min(n_rows, _MOST_FRESH_ROWS), seed=1)
    predicting = []
    for _ in range(max(repeats, _LEAST_PREDICTIONS)):
        began = time.perf_counter()
        predicted = fitted.predict(fresh)
        predicting.append(time.perf_counter() - began)
    return {
        "pieces": fitted.pieces,
        "test RMSE": rmse(predicted - truth),
        "fit s": min(seconds),
        "rows / s": round(len(truth) / min(predicting)),
        # An array of the same shape, since a frame keeps a category in one byte.
        "memory / input": peak / (8 * X.size),
        "digest": hashlib.sha256(np.ascontiguousarray(predicted)).hexdigest(),
    }


def in_new_process(n_threads: int, *arguments: Any) -> dict[str, Any]:
    """Memory that an earlier fit has freed would hide a later one's needs."""
    with ProcessPoolExecutor(1, env={"OMP_NUM_THREADS": str(n_threads)}) as process:
        return process.submit(measured, *arguments).result()


def with_ratios(runs: pd.DataFrame) -> pd.DataFrame:
    """The peer is the last method."""
    peer = runs.groupby(["rows", "threads"])[["fit s", "rows / s"]].transform("last")
    ratios = {
        "time / peer": runs["fit s"] / peer["fit s"],
        "rate / peer": runs["rows / s"] / peer["rows / s"],
    }
    if runs["rows"].nunique() > 1:
        fewest = runs.groupby(["method", "threads"])["fit s"].transform("first")
        ratios["time / fewest rows"] = runs["fit s"] / fewest
    if runs["threads"].nunique() > 1:
        first = runs.groupby(["method", "rows"])[["fit s", "digest"]].transform("first")
        ratios["speed-up"] = first["fit s"] / runs["fit s"]
        ratios["same predictions"] = first["digest"] == runs["digest"]
    return runs.drop(columns="digest").assign(**ratios)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--methods", nargs="+", default=["auto", "lightgbm"], help=METHODS_HELP)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=["friedman", "mixed"])
    parser.add_argument("--rows", nargs="+", type=int, default=[100_000, 1_000_000])
    parser.add_argument("--threads", nargs="+", type=int, default=[2])
    parser.add_argument("--repeats", type=int, default=2, help="default: %(default)s")
    add_record(parser)
    options = parser.parse_args(arguments)
    for table in options.tables:
        runs = [
            {"method": label, "rows": n_rows, "threads": n_threads}
            | in_new_process(n_threads, table, n_rows, label, options.repeats)
            for n_rows, n_threads, label in product(options.rows, options.threads, options.methods)
        ]
        found = with_ratios(pd.DataFrame(runs))
        print_section(f"{table}, beside {options.methods[-1]}", found)
        for (n_rows, n_threads), own in (
            found.groupby(["rows", "threads"]) if options.record else ()
        ):
            record(
                f"{table}, rows {n_rows}, threads {n_threads}",
                own.drop(columns=["rows", "threads"]),
            )


def _reset_peak() -> int:
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmRSS")


def _status(field: str) -> int:
    kilobytes = re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes[0])


if __name__ == "__main__":
    main()
