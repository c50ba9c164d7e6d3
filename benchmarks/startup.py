"""What a user waits for besides the work: starting a command, and compiling for a first fit."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.large_tables import mixed
from benchmarks.markdown import print_section
from piecefit import PiecewiseRegressor

LEARNERS = {
    "auto": "PiecewiseRegressor()",
    "smooth": "PiecewiseRegressor(transitions='smooth')",
    "emprr": "EMPRRegressor()",
    "seco": "SeCoRegressor()",
    "seco-published": "SeCoRegressor(prune=False, head='linear')",
    "m5": "M5Regressor()",
    "m5rules": "M5RulesRegressor()",
    "functional-tree": "FunctionalTreeRegressor()",
    "mars": "MARSRegressor()",
    "ensemble": "RuleEnsembleRegressor()",
    "pclass": "PClassRegressor(n_classes=3)",
    "curve": "CurveRegressor()",
}
# numba's own clock for all that it does under its lock, loading from its cache included.
_FIRST_FIT = """
from numba.core import event
import piecefit
X, y = piecefit.datasets.{table}
with event.install_timer("numba:compiler_lock", print):
    piecefit.{learner}.fit(X, y)
"""


def least_seconds(repeats: int, *commands: Sequence[str | Path]) -> list[float]:
    """The commands take turns, so that a change in the machine's load falls on all."""

    def timed(command: Sequence[str | Path]) -> float:
        began = time.perf_counter()
        subprocess.run([sys.executable, *command], check=True, capture_output=True)
        return time.perf_counter() - began

    return pd.DataFrame([list(map(timed, commands)) for _ in range(repeats)]).min().tolist()


def predicting(folder: Path, repeats: int) -> pd.DataFrame:
    X, y = mixed(1000, seed=0)
    PiecewiseRegressor().fit(X, y).model_.save(model := folder / "model.json")
    X.head(100).to_csv(rows := folder / "rows.csv", index=False)
    ours = "-m", "piecefit", "predict", model, rows
    own, peer = least_seconds(repeats, ours, ("-c", "import pandas, duckdb"))
    return pd.DataFrame([{"predict s": own, "import pandas, duckdb s": peer, "ratio": own / peer}])


def compiling(folder: Path, names: Sequence[str], repeats: int) -> pd.DataFrame:
    def seconds(name: str) -> float:
        table = "make_growth()" if name == "curve" else "make_planes(300)"
        script = _FIRST_FIT.format(table=table, learner=LEARNERS[name])
        empty = os.environ | {"NUMBA_CACHE_DIR": str(folder / name)}
        return float(subprocess.check_output([sys.executable, "-c", script], env=empty) or 0)

    (peer,) = least_seconds(repeats, ("-c", "import sklearn.ensemble, numba"))
    times = pd.DataFrame({"learner": names, "compiling s": map(seconds, names)})
    return times.assign(**{"import sklearn.ensemble, numba s": peer}, ratio=times.iloc[:, 1] / peer)


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.startup", description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["predict", "compile"])
    parser.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--repeats", type=int, default=5, help="default: %(default)s")
    options = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        if "predict" in options.parts:
            print_section("Predicting 100 rows", predicting(Path(folder), options.repeats))
        if "compile" in options.parts:
            print_section("A first fit", compiling(Path(folder), options.learners, options.repeats))


if __name__ == "__main__":
    main()
