r"""Lag, growth rate and plateau of bacteria in 72 wells.

    python examples/bactgrowth.py ../shared/data/curves

The same fits, as one command:

    piecefit curve bactgrowth.csv --x time_h --y od --by well --log-target \
        --pieces constant,linear,constant --summary wells.csv --plot wells.png
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from piecefit import CurveRegressor


def main(folder: Path) -> pd.DataFrame:
    data = pd.read_csv(folder / "bactgrowth.csv")
    curves = CurveRegressor(pieces=["constant", "linear", "constant"], by="well", log_target=True)
    curves.fit(data[["time_h", "well"]], data["od"])

    estimates = curves.parameters().set_index(["part", "name", "group"])["estimate"].sort_index()
    wells = data.groupby("well")[["strain", "conc"]].first()
    wells["lag_h"] = estimates["break 1", "position"]
    wells["rate_per_h"] = estimates["piece 2", "slope"]
    wells["plateau_od"] = np.exp(estimates["piece 3", "level"])
    wells["sse"] = pd.Series({well: curve.sse_ for well, curve in curves.groups_.items()})
    wells = wells.sort_values(["strain", "conc"])
    print(wells.to_string(float_format="{:.4g}".format))
    print("\nThe first piece holds at least two readings, so a lag of 1 means an hour or less.")
    print("\nGrowth rate by tetracycline concentration and strain:")
    print(wells.pivot_table("rate_per_h", "conc", "strain").round(3))
    return wells


if __name__ == "__main__":
    main(Path(sys.argv[1]))
