"""A building's daily energy against temperature: the best ASHRAE shape, with a weekend term.

python examples/building_energy.py ../shared/data/curves
"""

import sys
from pathlib import Path

import pandas as pd

from piecefit import CurveRegressor


def main(folder: Path) -> tuple[CurveRegressor, CurveRegressor]:
    data = pd.read_csv(folder / "building_energy.csv")
    best = CurveRegressor(pieces="ashrae").fit(data[["temp_f", "weekend"]], data["kwh"])
    print(best.summary())

    plain = CurveRegressor(pieces="3p-heating").fit(data[["temp_f"]], data["kwh"])
    print(f"\nWithout the weekend term, the balance point is {plain.breakpoints_[0]:.1f} F.")
    return best, plain


if __name__ == "__main__":
    main(Path(sys.argv[1]))
