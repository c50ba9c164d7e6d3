"""Whether EMPRR finds the true regimes of generated problems, and makes them meet if asked."""

import argparse
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import linear_sum_assignment

from benchmarks.markdown import print_section
from benchmarks.scoring import rmse
from piecefit import EMPRRegressor

_FRESH_ROWS = 10_000


class Problem(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    regimes: np.ndarray
    n_rows: int
    boundaries: str


def generated(seed: int) -> Problem:
    """Return 2 to 5 planes in 2 to 5 columns, whose levels are 15 or more deviations apart."""
    random, size, is_curved = np.random.default_rng(seed), 2 + seed % 4, seed // 4 % 2
    n_rows, n_columns = int(random.integers(1500, 4000)), int(random.integers(2, 6))
    values = random.uniform(-1, 1, (n_rows + _FRESH_ROWS, n_columns))
    x, others, regimes = values[:, 0], values[:, 1:], np.full(len(values), size - 1)
    for number in reversed(range(size - 1)):
        used = random.permutation(n_columns - 1)[:2]
        tilt = others[:, used] @ random.uniform(-1, 1, len(used))
        bend = (others[:, used[0]] ** 2 - 1 / 3) * random.choice([-1.5, 1.5]) * is_curved
        regimes[x < -1 + (2 * (number + 1) + 0.7 * (tilt + bend)) / size] = number
    levels = random.permutation(size) * random.uniform(15, 30)
    y = levels[regimes] + (values * random.normal(0, 4, (size, n_columns))[regimes]).sum(axis=1)
    X = pd.DataFrame(5 + 5 * values, columns=list("xuvwz"[:n_columns]))
    y += random.normal(size=len(y))
    return Problem(X, y, regimes, n_rows, "quadratic" if is_curved else "oblique")


def measured(seed: int) -> dict[str, object]:
    (X, y, regimes, n_rows, boundaries), start = generated(seed), time.perf_counter()
    fitted = EMPRRegressor(boundaries=boundaries).fit(X[:n_rows], y[:n_rows])
    counts = pd.crosstab(regimes[n_rows:], fitted.apply(X[n_rows:])).to_numpy()
    return {
        "seed": seed,
        "boundaries": boundaries,
        "regimes": regimes.max() + 1,
        "found": len(fitted.model_.pieces),
        "placed %": 100 * counts[linear_sum_assignment(-counts)].sum() / _FRESH_ROWS,
        "seconds": time.perf_counter() - start,
    }


def continuity(n_rows: int = 2000) -> pd.DataFrame:
    """The errors are from the true surface, on fresh rows. The noise is 0.3."""
    random, lines = np.random.default_rng(0), []
    X = pd.DataFrame(random.uniform([0, -2.5, 0], [10, 2.5, 1], (n_rows + _FRESH_ROWS, 3)))
    x, z, w = X.to_numpy().T
    for name, truth in {
        "the highest of three planes": np.max([8 - x + z, x - 2 + z, 3 - 3 * z + 0.2 * x], axis=0),
        "a bent sheet": x + w - 2 * np.maximum(x - 4 - 0.6 * z, 0),
    }.items():
        y = random.normal(truth[:n_rows], 0.3)
        for continuous in (False, True):
            fitted = EMPRRegressor(continuous=continuous).fit(X[:n_rows], y)
            error = rmse(fitted.predict(X[n_rows:]) - truth[n_rows:])
            jump = fitted.jump_ / y.std() if continuous else np.nan
            lines.append((name, continuous, len(fitted.model_.pieces), jump, error))
    return pd.DataFrame(lines, columns=["surface", "continuous", "regimes", "jump / sd", "RMSE"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.regimes", description=__doc__)
    parser.add_argument("--problems", type=int, default=50)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    seeds = range(options.first, options.first + options.problems)
    table = pd.DataFrame(Parallel(options.jobs)(map(delayed(measured), seeds)))
    is_right = table["found"] == table["regimes"]
    print_section("Misses", table[~is_right | (table["placed %"] < 99)])
    overall = table.assign(right=100.0 * is_right).groupby("boundaries", as_index=False)
    print_section("Means", overall[["right", "placed %", "seconds"]].mean())
    print_section("Continuous surfaces", continuity())


if __name__ == "__main__":
    main()
