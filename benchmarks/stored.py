"""Peers' results measured earlier on the same folds, for those that need Java or R."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.scoring import N_FOLDS
from piecefit.errors import OptionError, suggest

STORED = " (stored)"


def stored_results(path: Path, methods: Sequence[str]) -> pd.DataFrame:
    """Return the methods' complete rows. A `-rescaled` row takes the place of the plain one."""
    rows = pd.read_csv(path).rename(columns={"dataset": "table", "rules": "pieces"})
    rows["rescaled"] = rows["method"].str.endswith("-rescaled")
    rows["method"] = rows["method"].str.removesuffix("-rescaled")
    for method in methods:
        if method not in set(rows["method"]):
            hint = suggest(method, rows["method"])
            raise OptionError(f"{path} has no results of {method!r}. {hint}")
    rows = rows[rows["method"].isin(methods) & (rows["folds"] == N_FOLDS)]
    rows = rows.sort_values("rescaled").drop_duplicates(["table", "method"], keep="last")
    rows = rows.assign(method=rows["method"] + STORED).sort_values(["table", "method"])
    return rows.drop(columns=["rescaled", "version"])
