"""The thesis's Figure 5.1: error against the number of pieces, on `machine`."""

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.markdown import print_section
from benchmarks.studies.runs import Runs

SIZES = (1, 2, 3, 4, 6, 8, 11, 14)
METHODS = {
    "EMPRR as published": "emprr-u:n_regimes={}",
    "M5'": "m5:max_pieces={},prune=False",
    "Our EMPRR": "emprr:n_regimes={}",
}


def draw(runs: Runs) -> None:
    curves = {
        name: runs.scores(("machine", label.format(size)) for size in SIZES)
        for name, label in METHODS.items()
    }
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, rows in zip(figure.subplots(1, 2), ("training", "test"), strict=True):
        for name, scores in curves.items():
            axes.plot(scores["pieces"], scores[rows], marker="o", label=name)
        axes.set(xlabel="Regimes or leaves", ylabel=f"{rows.capitalize()} RMSE")
    figure.axes[0].legend(frameon=False)
    figure.savefig(path := runs.work_dir / "learning-curves.png", dpi=110)
    for name, scores in curves.items():
        figures = scores[["pieces", "training", "test"]].set_axis(pd.Index(SIZES, name="asked"))
        print_section(f"Figure 5.1: {name}", figures.reset_index())
    print(f"Wrote {path}.")
