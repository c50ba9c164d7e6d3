"""The invented files that the manual's examples read."""

from pathlib import Path

import numpy as np
import pandas as pd

from piecefit import datasets
from piecefit.cli.outputs import csv_text, save
from piecefit.errors import OptionError


def write_examples() -> None:
    """Write them into the working folder, where no file may have one of their names."""
    x, y = datasets.make_growth(40)
    growth = pd.DataFrame({"hours": x["t"], "density": y}).round(4)
    wells = (
        growth.assign(well=well, density=k * growth.density) for well, k in [("A1", 1), ("A2", 2)]
    )
    tables = {name: _sales(seed) for seed, name in enumerate(["sales", "new", "other"])}
    tables |= {"growth": growth, "plate": pd.concat(wells)}
    paths = {Path(f"{name}.csv"): table for name, table in tables.items()}
    if taken := [str(path) for path in paths if path.exists()]:
        raise OptionError(f"{taken[0]} exists already. Run this in an empty folder.")
    for path, table in paths.items():
        save(csv_text(table), path, "an example")


def _sales(seed: int, n_rows: int = 200) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "area": random.integers(40, 201, n_rows),
            "age": random.choice([np.nan, 1, 5, 20, 50], n_rows),
            "region": random.choice(["north", "south"], n_rows),
            "month": random.choice(["Apr", "May", "Jun"], n_rows),
        }
    )
    price = 2 * table["area"] + 90 * (table["region"] == "north")
    return table.assign(price=(price + random.normal(0, 5, n_rows)).round(1))
