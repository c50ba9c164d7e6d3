"""Whether the default learner finds a region of 0.05% of the rows, ten deviations high."""

import argparse
import logging
from collections.abc import Callable, Sequence

import pandas as pd

from benchmarks.large_tables import mixed
from benchmarks.markdown import print_section
from benchmarks.scoring import rmse
from piecefit import PiecewiseRegressor

_HEIGHT = 10.0
REGIONS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "tail": lambda X: X.x7 > 0.9995,
    "band": lambda X: X.x7.between(0.4, 0.4005),
    "corner": lambda X: (X.x0 > 0.98) & (X.x8 < 0.025),
    "rectangle": lambda X: X.x6.between(0.3, 0.32) & X.x8.between(0.5, 0.525),
    "box": lambda X: X.x1.between(0.3, 0.38) & X.x8.between(0.5, 0.58) & (X.x11 > 0.922),
    "level": lambda X: (X.x19 == "L7") & (X.x6 > 0.975),
    "slanted": lambda X: X.x6 + X.x7 > 1.9684,
}


def measured(names: Sequence[str], n_rows: int) -> pd.DataFrame:
    """The height found is the mean excess of the predictions, on fresh rows in the region."""
    (X, y), (fresh, plain), lines = mixed(n_rows, 0), mixed(n_rows, 1), []
    for name in names:
        fitted = PiecewiseRegressor().fit(X, y + _HEIGHT * REGIONS[name](X).to_numpy())
        excess, inside = fitted.predict(fresh) - plain, REGIONS[name](fresh).to_numpy()
        errors = excess - _HEIGHT * inside
        lines.append((name, excess[inside].mean(), rmse(errors[inside]), rmse(errors[~inside])))
    return pd.DataFrame(lines, columns=["region", "height found", "RMSE inside", "RMSE outside"])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.rare", description=__doc__)
    parser.add_argument("--regions", nargs="+", choices=list(REGIONS), default=list(REGIONS))
    parser.add_argument("--rows", type=int, default=1_000_000)
    options = parser.parse_args(arguments)
    logging.disable(logging.WARNING)
    print_section(f"{options.rows:,} rows", measured(options.regions, options.rows))


if __name__ == "__main__":
    main()
