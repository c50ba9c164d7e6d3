"""The slides' tuning of SeCoReg: split points, then the share left out, then alpha.

Each tuning table is cut into two halves. "Folds 1" trains on the first and tests on the second,
and "folds 2" the other way round.
"""

import argparse
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure

from benchmarks.markdown import print_section
from benchmarks.scoring import rmse
from benchmarks.suites import SUITES, add_data_dir, find_table, load_table
from piecefit import SeCoRegressor

TABLES = [name for name in SUITES["thesis"] + SUITES["practice"] if name not in SUITES["slides"]]
ALPHAS = (0.0, 0.4, 0.5, 0.6, 1.0)
SPLITPOINTS = (1, 3, 5, 7, 9, 11, 19)
LEFT_OUT = (0.0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.2)


def halves(path: Path, n_rows: int) -> list[tuple[pd.DataFrame, pd.Series]]:
    X, y = load_table(path)
    order = np.random.default_rng(0).permutation(len(y))[:n_rows]
    return [(X.iloc[half], y.iloc[half]) for half in np.array_split(order, 2)]


def tune(paths: list[Path], n_rows: int, fold: int) -> dict[str, pd.Series]:
    """Return the mean RRMSE at each value that was tried, for each parameter in turn."""
    tables = [halves(path, n_rows)[:: 1 if fold == 0 else -1] for path in paths]

    @cache
    def error(n_splitpoints: int, left_out: float, alpha: float) -> float:
        learner = SeCoRegressor(
            alpha=alpha, n_splitpoints=n_splitpoints, left_out=left_out, min_coverage=1, prune=False
        )
        ratios = [
            rmse(learner.fit(X, y).predict(new) - truth) / rmse(y.mean() - truth)
            for (X, y), (new, truth) in tables
        ]
        return float(np.mean(ratios))

    by_points = pd.Series({n: np.mean([error(n, 0.0, a) for a in ALPHAS]) for n in SPLITPOINTS})
    points = int(by_points.idxmin())
    by_share = pd.Series({s: np.mean([error(points, s, a) for a in ALPHAS]) for s in LEFT_OUT})
    by_alpha, best = {}, 0.5
    for step in (0.1, 0.02):  # Greedy: a finer grid around the best so far.
        for alpha in (best + step * np.arange(-5, 6)).clip(0, 1).round(2):
            by_alpha[alpha] = error(points, by_share.idxmin(), alpha)
        best = min(by_alpha, key=by_alpha.__getitem__)
    return {
        "n_splitpoints": by_points,
        "left_out": by_share,
        "alpha": pd.Series(by_alpha).sort_index(),
    }


def plot(folds: list[dict[str, pd.Series]], path: Path) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, 3), folds[0], strict=True):
        for number, curves in enumerate(folds, start=1):
            axes.plot(curves[name], marker=".", label=f"folds {number}")
        axes.set(xlabel=name, ylabel="mean RRMSE")
    axes.legend()
    figure.savefig(path, dpi=100)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.seco_tuning", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--tables", nargs="+", default=TABLES, metavar="NAME")
    parser.add_argument("--rows", type=int, default=300, help="per table; default: %(default)s")
    parser.add_argument("--plot", type=Path, default=Path("docs/images/seco-tuning.png"))
    options = parser.parse_args(arguments)
    paths = [find_table(options.data_dir, name) for name in options.tables]
    folds = Parallel(2)(delayed(tune)(paths, options.rows, fold) for fold in range(2))
    plot(folds, options.plot)
    chosen = [
        {"folds": number, **{name: curve.idxmin() for name, curve in curves.items()}}
        | {"mean RRMSE": curves["alpha"].min()}
        for number, curves in enumerate(folds, start=1)
    ]
    print_section(f"Best values on {len(paths)} tables", pd.DataFrame(chosen))


if __name__ == "__main__":
    main()
