"""Our figures with the published ones in brackets."""

import numpy as np
import pandas as pd

from benchmarks.markdown import print_section


def print_beside(title: str, ours: pd.DataFrame, published: pd.DataFrame, digits: int = 4) -> None:
    theirs = published.reindex(index=ours.index, columns=ours.columns)
    cells = _written(ours, digits) + _written(theirs, digits).map(lambda t: t and f" ({t})")
    print_section(title, cells.rename_axis(index="").reset_index())


def geometric_mean(figures: pd.DataFrame) -> pd.Series:
    return np.exp(np.log(figures).mean(skipna=False))


def _written(figures: pd.DataFrame, digits: int) -> pd.DataFrame:
    def written(value: float) -> str:
        return np.format_float_positional(value, digits, fractional=False, trim="-")

    return figures.astype(float).map(lambda value: "" if pd.isna(value) else written(value))
