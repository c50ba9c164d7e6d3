"""Scores on the ten folds, kept on disk, since the studies share them and take a long time."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from joblib import Memory, Parallel, delayed

from benchmarks.methods import find_method
from benchmarks.scoring import N_FOLDS, rmse, ten_folds
from benchmarks.suites import find_table, load_table
from piecefit import datasets
from piecefit.errors import OptionError

LARGE = 3000
GENERATED = {f"model{n}": getattr(datasets, f"make_model{n}") for n in range(1, 5)}


@dataclass(frozen=True)
class Runs:
    data_dir: Path
    work_dir: Path
    only: Sequence[str] | None = None
    n_jobs: int = 1
    n_large_folds: int = N_FOLDS

    def among(self, tables: Iterable[str]) -> list[str]:
        names = list(tables)
        if chosen := [name for name in names if not self.only or name in self.only]:
            return chosen
        raise OptionError(f"This study's tables are {', '.join(names)}.")

    def scores(self, pairs: Iterable[tuple[str, str]]) -> pd.DataFrame:
        """Return the means over folds, and their deviations, indexed by table and method."""
        pairs = list(dict.fromkeys(pairs))
        n_folds = {table: self._n_folds(table) for table in dict(pairs)}
        keys = [(table, label, fold) for table, label in pairs for fold in range(n_folds[table])]
        score = Memory(self.work_dir, verbose=0).cache(_score, ignore=["data_dir"])
        results = Parallel(self.n_jobs, return_as="generator")(
            delayed(score)(self.data_dir, *key) for key in keys
        )
        rows = []
        for (table, method, fold), result in zip(keys, results, strict=True):
            if fold == n_folds[table] - 1:
                print(f"Finished {method} on {table}.", file=sys.stderr)
            rows.append({"table": table, "method": method, **result})
        folds = pd.DataFrame(rows).groupby(["table", "method"], sort=False)
        return folds.mean().join(folds.std().add_suffix("_sd"))

    def crossed(self, tables: Sequence[str], methods: dict[str, str]) -> pd.DataFrame:
        """`methods` maps the names to show to benchmark labels."""
        scores = self.scores((table, label) for table in tables for label in methods.values())
        return scores.rename({label: name for name, label in methods.items()}, level="method")

    def published(self, name: str) -> pd.DataFrame:
        rows = pd.read_csv(self.data_dir.resolve().parent / "reference" / name)
        return rows.rename(columns={"dataset": "table"}).set_index(["table", "method"])

    def _n_folds(self, table: str) -> int:
        return self.n_large_folds if len(_table(self.data_dir, table)[1]) > LARGE else N_FOLDS


def by_method(scores: pd.DataFrame, figure: str) -> pd.DataFrame:
    """Return a row for each table and a column for each method, both in their first order."""
    tables, methods = (scores.index.unique(level) for level in ("table", "method"))
    return scores[figure].unstack().reindex(index=tables, columns=methods)


def _table(data_dir: Path, name: str) -> tuple[pd.DataFrame, pd.Series]:
    return GENERATED[name]() if name in GENERATED else load_table(find_table(data_dir, name))


def _score(data_dir: Path, table: str, label: str, fold: int) -> dict[str, float]:
    X, y = _table(data_dir, table)
    train, test = ten_folds(len(y))[fold]
    fitted = find_method(label)(X.iloc[train], y.iloc[train])
    errors = fitted.predict(X) - y.to_numpy()
    return {
        "training": rmse(errors[train]),
        "test": rmse(errors[test]),
        "rrmse": rmse(errors[test]) / rmse(y.iloc[train].mean() - y.iloc[test]),
        "pieces": fitted.pieces,
        "parameters": fitted.parameters,
    }
