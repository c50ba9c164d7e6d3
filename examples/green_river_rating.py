"""A river's rating curve: a power law for each control, joined, and weighted by gauging error.

python examples/green_river_rating.py ../shared/data/curves
"""

import sys
from pathlib import Path

import pandas as pd

from piecefit import CurveRegressor


def main(folder: Path) -> tuple[CurveRegressor, CurveRegressor]:
    data = pd.read_csv(folder / "green_river_rating.csv")
    X, y, sigma = data[["stage_ft"]], data["discharge_cfs"], data["discharge_sd"]
    free = CurveRegressor(1, pieces="a*(x - e)**b").fit(X, y, sigma=sigma)
    print(free.summary())

    noted = CurveRegressor(pieces="a*(x - e)**b", breaks_at=[3.7]).fit(X, y, sigma=sigma)
    print(
        "\nThe station's notes put the change of control at 3.70 ft. With the break held there,\n"
        f"the weighted squared error is {noted.sse_:.2f}, against {free.sse_:.2f}."
    )
    return free, noted


if __name__ == "__main__":
    main(Path(sys.argv[1]))
