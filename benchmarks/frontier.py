"""A plot of error against parameters, from the results that `benchmarks.tabular -o` wrote."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter

from benchmarks.stored import STORED
from benchmarks.summary import summarise

_NAMES = {
    "auto": "default",
    "auto:transitions=smooth": "default, smooth",
    "auto:max_pieces=1": "default, one piece",
    "ols": "least squares",
    "m5p": "Weka M5P",
    "cubist": "Cubist",
    "cubist-8": "Cubist, 8 rules",
    "earth-degree2": "R earth",
    "pilot": "PILOT",
    "hist-gradient-boosting": "boosting",
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.frontier", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, metavar="CSV")
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images/frontier.png"))
    options = parser.parse_args(arguments)
    results = pd.concat(map(pd.read_csv, options.results)).drop_duplicates(["table", "method"])
    summary = summarise(results)
    summary = summary[summary["tables"] == summary["tables"].max()]
    figure = Figure(figsize=(8, 5), layout="constrained")
    axes = figure.subplots()
    for is_peer, group in summary.groupby(summary["method"].str.endswith(STORED)):
        points = group["mean parameters"], group["RMSE / cubist"]
        style = {"c": "grey", "marker": "s"} if is_peer else {"c": "tab:blue"}
        axes.scatter(*points, label="peers" if is_peer else "piecefit", **style)
        for method, *point in zip(group["method"], *points, strict=True):
            name = method.removesuffix(STORED)
            # Ours to the lower left and peers to the upper right, so that neighbours stay legible.
            offset, side = ((5, 3), "left") if is_peer else ((-5, -9), "right")
            text = {"textcoords": "offset points", "ha": side, "size": 8}
            axes.annotate(_NAMES.get(name, name), point, offset, **text)
    axes.set(xscale="log", xlabel="mean parameters", ylabel="test RMSE over Cubist's")
    axes.margins(0.1)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend()
    figure.savefig(options.output, dpi=100)


if __name__ == "__main__":
    main()
