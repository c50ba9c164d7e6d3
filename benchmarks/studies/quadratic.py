"""The experiment that the thesis's chapter 6 proposes: quadratic against linear regimes."""

import pandas as pd

from benchmarks.markdown import print_section
from benchmarks.studies.layout import geometric_mean
from benchmarks.studies.runs import Runs, by_method
from benchmarks.suites import SUITES

# Each solver's linear regimes come first, and the others are measured against them.
SOLVERS = {
    "EMPRR-H": {"linear": "emprr-h", "squares": "emprr-h:functions=simple-quadratic"},
    "Our EMPRR": {"linear": "emprr", "squares": "emprr:functions=simple-quadratic"},
}


def against_linear(runs: Runs) -> None:
    for solver, methods in SOLVERS.items():
        scores = runs.crossed(runs.among(SUITES["thesis"]), methods)
        ratios = pd.DataFrame(
            {
                figure: by_method(scores, figure).eval("squares / linear")
                for figure in ("training", "test", "pieces", "parameters")
            }
        )
        ratios.loc["geometric mean"] = geometric_mean(ratios)
        print_section(f"{solver}: with squares, over linear", ratios.reset_index())
