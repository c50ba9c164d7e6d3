"""Breaks beside pwlf's, ruptures' and stored exhaustive searches, in squared error and speed."""

import argparse
import time
import timeit
import tracemalloc
import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.markdown import print_section
from benchmarks.suites import add_data_dir
from piecefit import CurveRegressor


def seeded_curve(seed: int, n_breaks: int, n_points: int) -> tuple[np.ndarray, np.ndarray]:
    """Breaks fall anywhere and may be faint, so that the error has many local minima."""
    generator = np.random.default_rng(seed)
    x, breaks = np.sort(generator.uniform(0, 10, n_points)), generator.uniform(0, 10, n_breaks)
    y = generator.normal() * x + generator.normal(0, generator.choice([0.1, 0.5, 1]), n_points)
    for place, change in zip(breaks, generator.normal(0, 1.5, n_breaks), strict=True):
        y += change * np.maximum(x - place, 0)
    return x, y


def ours(x: np.ndarray, y: np.ndarray, n_breaks: int) -> tuple[float, float]:
    """Return the squared error and the seconds."""
    start = time.perf_counter()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        curve = CurveRegressor(n_breaks, min_points=2).fit(x, y)
    seconds = time.perf_counter() - start
    return float(((curve.predict(x) - y) ** 2).sum()), seconds


def theirs(x: np.ndarray, y: np.ndarray, n_breaks: int) -> tuple[float, float]:
    import pwlf

    start = time.perf_counter()
    peer = pwlf.PiecewiseLinFit(x, y, seed=0)
    peer.fit(n_breaks + 1)
    seconds = time.perf_counter() - start
    return float(((peer.predict(x) - y) ** 2).sum()), seconds


def _compared(seed: int) -> tuple[int, float]:
    n_breaks, n_points = 1 + seed % 6, (30, 60, 100, 200, 400)[seed % 5]
    x, y = seeded_curve(seed, n_breaks, n_points)
    return n_breaks, ours(x, y, n_breaks)[0] / theirs(x, y, n_breaks)[0]


def errors(n_curves: int, jobs: int) -> pd.DataFrame:
    found = Parallel(jobs)(delayed(_compared)(seed) for seed in range(n_curves))
    ratios = pd.DataFrame(found, columns=["breaks", "ratio"]).groupby("breaks")["ratio"]
    columns = {
        "curves": "size",
        "ours above": lambda ratio: (ratio > 1 + 1e-9).sum(),
        "ours 0.1% below": lambda ratio: (ratio < 0.999).sum(),
        "lowest ratio": "min",
    }
    return ratios.agg(**columns).reset_index()


def peer_rows(data_dir: Path, method: str) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
    """Yield each stored result of a peer, with the x and y that it was fitted to."""
    peers = pd.read_csv(data_dir.resolve().parent / "reference" / "curve_peers.csv")
    for row in peers[peers["method"] == method].itertuples():
        table = pd.read_csv(data_dir / "curves" / f"{row.dataset}.csv")
        if isinstance(row.subset, str):
            column, level = row.subset.split("=")
            table = table[table[column] == level]
        x, y = (
            np.log(table[name[4:-1]]) if name.startswith("log(") else table[name]
            for name in (row.x, row.y)
        )
        yield row, x.to_numpy(), y.to_numpy()


def optima(data_dir: Path) -> pd.DataFrame:
    lines = [
        (row.dataset, row.subset, row.n_breaks, ours(x, y, row.n_breaks)[0] / row.sse - 1)
        for row, x, y in peer_rows(data_dir, "exhaustive")
    ]
    return pd.DataFrame(lines, columns=["curve", "subset", "breaks", "relative excess"])


def speed(sizes: Sequence[int], large: int) -> pd.DataFrame:
    ours(*seeded_curve(0, 3, 100), 3)  # Loads the kernels.
    lines = []
    for size in sizes:
        curves = [seeded_curve(seed, 3, size) for seed in range(5)]
        own, peer = (np.mean([fit(*curve, 3)[1] for curve in curves]) for fit in (ours, theirs))
        lines.append(
            {"points": size, "breaks": 3, "ours s": own, "pwlf s": peer, "ratio": peer / own}
        )
    for size in (large // 10, large):
        curve = seeded_curve(0, 10, size)
        seconds = ours(*curve, 10)[1]
        tracemalloc.start()
        ours(*curve, 10)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        lines.append(
            {"points": size, "breaks": 10, "ours s": seconds, "bytes / point": peak / size}
        )
    return pd.DataFrame(lines)


def steps(data_dir: Path, counts: Sequence[int] = (20, 40), repeats: int = 3) -> pd.DataFrame:
    """Times are the least of `repeats`, so loading the kernels does not count."""
    from ruptures import KernelCPD

    x, y = pd.read_csv(data_dir / "curves" / "well_log.csv").to_numpy(float).T

    def own(n_breaks: int) -> float:
        curve = CurveRegressor(n_breaks, pieces="constant", continuous=False, min_points=2)
        return curve.fit(x, y).sse_

    def peer(n_breaks: int) -> float:
        ends = KernelCPD("linear", min_size=2).fit(y).predict(n_bkps=n_breaks)
        return sum(len(part) * part.var() for part in np.split(y, ends[:-1]))

    lines = []
    for n_breaks in counts:
        fits = partial(own, n_breaks), partial(peer, n_breaks)
        seconds = [min(timeit.repeat(fit, number=1, repeat=repeats)) for fit in fits]
        lines.append((n_breaks, fits[0]() / fits[1](), *seconds, seconds[0] / seconds[1]))
    return pd.DataFrame(lines, columns=["breaks", "error / peer", "ours s", "peer s", "ratio"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.curves", description=__doc__)
    parser.add_argument("part", choices=["errors", "optima", "speed", "steps"])
    add_data_dir(parser)
    parser.add_argument("--curves", type=int, default=200)
    parser.add_argument("--points", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--large", type=int, default=1_000_000)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    if options.part == "errors":
        print_section("Squared error over pwlf.fit's", errors(options.curves, options.jobs))
    elif options.part == "optima":
        print_section("Squared error over an exhaustive search's", optima(options.data_dir))
    elif options.part == "steps":
        print_section("Steps in well_log, beside ruptures' KernelCPD", steps(options.data_dir))
    else:
        print_section("Time", speed(options.points, options.large))


if __name__ == "__main__":
    main()
