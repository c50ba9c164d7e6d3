"""Simulations: how often a break's interval covers it, and the number of breaks is right."""

import argparse
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.markdown import print_section
from piecefit import CurveRegressor


class Truth(NamedTuple):
    """Points lie evenly from 0 to 10, with noise of 1. `changes` are of slope, or else jumps."""

    n_points: int
    changes: dict[float, float]
    options: dict[str, Any] = {}  # noqa: RUF012
    correlation: float = 0.0

    def fitted(self, seed: int, n_breaks: int | None) -> CurveRegressor:
        x = np.linspace(0, 10, self.n_points)
        shocks = np.random.default_rng(seed).normal(size=len(x))
        y = lfilter([np.sqrt(1 - self.correlation**2)], [1, -self.correlation], shocks)
        for place, change in self.changes.items():
            is_kink = self.options.get("continuous", True)
            y += change * (np.maximum(x - place, 0) if is_kink else x >= place)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            return CurveRegressor(n_breaks, **self.options).fit(x, y)


_STEPS = {"pieces": "constant", "continuous": False}
TRUTHS = {
    "noise, 20 points": Truth(20, {}),
    "noise, 100 points": Truth(100, {}),
    "noise, 1,000 points": Truth(1000, {}),
    "noise, sought as steps": Truth(100, {}, _STEPS),
    "noise, autocorrelated": Truth(200, {}, correlation=0.6),
    "weak kink": Truth(100, {5: 0.5}),
    "strong kink": Truth(100, {5: 2}),
    "strong kink, 25 points": Truth(25, {4: 3}),
    "strong kink, autocorrelated": Truth(200, {5: 2}, correlation=0.6),
    "two kinks": Truth(100, {3: 3, 7: -3}),
    "three kinks": Truth(150, {2.5: 3, 5: -4, 7.5: 3}),
    "jump": Truth(100, {4.3: 1.5}, _STEPS),
}


def _share(outcome: Callable[[int], Any], n_runs: int) -> float:
    return 100 * float(np.mean([outcome(seed) for seed in range(n_runs)]))


def measured(truth: Truth, n_runs: int) -> dict[str, float]:
    places, k = np.array(list(truth.changes)), len(truth.changes)

    def covers(seed: int) -> np.ndarray:
        low, high = truth.fitted(seed, k).breakpoint_intervals(0.95).T
        return (low <= places) & (places <= high)

    return {
        "covered %": _share(covers, n_runs) if k else np.nan,
        "right count %": _share(lambda s: len(truth.fitted(s, None).breakpoints_) == k, n_runs),
        "p < 0.05 %": _share(lambda s: truth.fitted(s, max(k, 1)).break_test() < 0.05, n_runs),
    }


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.curve_inference", description=__doc__
    )
    parser.add_argument("--runs", type=int, default=500)
    n_runs = parser.parse_args(arguments).runs
    lines = [{"curve": name} | measured(truth, n_runs) for name, truth in TRUTHS.items()]
    print_section(f"{n_runs} simulations each", pd.DataFrame(lines))


if __name__ == "__main__":
    main()
