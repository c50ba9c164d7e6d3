"""R's earth, for tables of numbers. It needs Rscript and the package (Debian: r-cran-earth)."""

import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from benchmarks.fitted import Fitted
from piecefit.arrays import Floats

# The first small fit loads what the timed one needs.
_FIT = """
rows <- as.matrix(read.csv("rows.csv")); x <- rows[, -1, drop = FALSE]; y <- rows[, 1]
invisible(earth(head(x, 30), head(y, 30)))
seconds <- system.time(model <- earth(x, y, degree = {degree}))[["user.self"]]
saveRDS(model, "model.rds", compress = FALSE)
terms <- model$dirs[model$selected.terms, , drop = FALSE]
cat(nrow(terms), nrow(terms) + sum(abs(terms) == 1), seconds)
"""
_PREDICT = """
cat(format(predict(readRDS("model.rds"), as.matrix(read.csv("rows.csv"))), digits = 17))
"""


def fit_earth(X: pd.DataFrame, y: pd.Series, degree: int = 2) -> Fitted:
    """Only the fit itself is timed, without starting R or passing the table."""
    folder = TemporaryDirectory()

    def run(script: str, rows: pd.DataFrame) -> Floats:
        rows.to_csv(Path(folder.name) / "rows.csv", index=False)
        command = ["Rscript", "-e", "suppressMessages(library(earth))", "-e", script.strip()]
        printed = subprocess.run(command, cwd=folder.name, check=True, capture_output=True).stdout
        return np.array(printed.split(), dtype=float)

    def numbers(table: pd.DataFrame) -> pd.DataFrame:
        filled = table.astype(float).fillna(X.astype(float).mean())
        return pd.DataFrame(filled.to_numpy()).add_prefix("c")

    rows = numbers(X)
    rows.insert(0, "y", y.to_numpy())
    terms, parameters, seconds = run(_FIT.format(degree=int(degree)), rows)
    return Fitted(lambda new: run(_PREDICT, numbers(new)), int(terms), int(parameters), seconds)
