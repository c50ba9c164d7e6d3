"""Growth, plateau, and decay to a floor, in 24 wells of E. coli with phage.

python examples/phage_lysis.py ../shared/data/curves
"""

import sys
from pathlib import Path

import pandas as pd

from piecefit import CurveRegressor


def main(folder: Path) -> pd.DataFrame:
    # The first hour is a lag, and after 18 the cultures grow again. No piece describes either.
    data = pd.read_csv(folder / "phage_lysis.csv").query("1 <= time_h <= 18")
    curves = CurveRegressor(pieces=["exponential", "constant", "decay"], by="well")
    curves.fit(data[["time_h", "well"]], data["od"])

    estimates = curves.parameters().set_index(["part", "name", "group"])["estimate"].sort_index()
    wells = pd.DataFrame(
        {
            "growth_per_h": estimates["piece 1", "b"],
            "plateau_from_h": estimates["break 1", "position"],
            "plateau_od": estimates["piece 2", "level"],
            "lysis_from_h": estimates["break 2", "position"],
            "decay_per_h": estimates["piece 3", "b"],
            "floor_od": estimates["piece 3", "c"],
        }
    )
    print(wells.rename_axis("well").round(3).to_string())
    return wells


if __name__ == "__main__":
    main(Path(sys.argv[1]))
