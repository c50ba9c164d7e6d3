"""A plot of error against parameters, from the results that `benchmarks.tabular -o` wrote."""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from matplotlib.transforms import Bbox

from benchmarks import peers
from benchmarks.methods import METHODS
from benchmarks.stored import STORED
from benchmarks.summary import summarise

_NAMES = {
    "auto": "default",
    "auto:transitions=smooth": "default, smooth",
    "auto:max_pieces=1": "default, one piece",
    "emprr": "EMPRR",
    "m5": "M5'",
    "m5rules": "M5Rules",
    "functional-tree": "functional tree",
    "mars": "MARS",
    "ols": "least squares",
    "m5p": "Weka M5P",
    "cubist": "Cubist",
    "cubist-8": "Cubist, 8 rules",
    "earth-degree2": "R earth",
    "pilot": "PILOT",
    "hist-gradient-boosting": "boosting",
}
# Where a label may stand, in order of preference: its offset in points, and its alignment.
_PLACES = (
    ((6, 0), "left", "center"),
    ((-6, 0), "right", "center"),
    ((0, 6), "center", "bottom"),
    ((0, -6), "center", "top"),
    ((2, 6), "left", "bottom"),
    ((2, -6), "left", "top"),
)
_MARKER_PIXELS = 6


def plot(summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(9, 6), dpi=100, layout="constrained")
    axes = figure.subplots()
    points = summary[["mean parameters", "RMSE / cubist"]]
    for is_peer, group in points.groupby(summary["method"].map(_is_peer)):
        style, label = ("sC7", "peers") if is_peer else ("oC0", "piecefit")
        axes.plot(*group.to_numpy().T, style, label=label)
    axes.set(xscale="log", xlabel="mean parameters", ylabel="test RMSE over Cubist's")
    axes.margins(0.15, 0.06)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend()
    figure.draw_without_rendering()  # Labels are placed in pixels, so the layout must be settled.
    names = [_NAMES.get(name, name) for name in summary["method"].str.removesuffix(STORED)]
    _label(axes, names, list(points.itertuples(index=False, name=None)))
    return figure


def _is_peer(label: str) -> bool:
    method = METHODS.get(label.partition(":")[0])
    return label.endswith(STORED) or getattr(method, "__module__", None) == peers.__name__


def _label(axes: Axes, names: list[str], points: list[tuple[float, float]]) -> None:
    """Put each name in the first place that covers the fewest markers and earlier names."""
    taken = [Bbox([p, p]).padded(_MARKER_PIXELS) for p in axes.transData.transform(points)]
    for name, point in zip(names, points, strict=True):
        options = [
            axes.annotate(name, point, offset, textcoords="offset points", ha=ha, va=va, size=9)
            for offset, ha, va in _PLACES
        ]
        best = min(options, key=lambda text: text.get_window_extent().count_overlaps(taken))
        taken.append(best.get_window_extent())
        for text in options:
            if text is not best:
                text.remove()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.frontier", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, metavar="CSV")
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/images/frontier.png"))
    options = parser.parse_args(arguments)
    try:
        results = pd.concat(map(pd.read_csv, options.results))
    except OSError as error:
        parser.error(str(error))
    summary = summarise(results.drop_duplicates(["table", "method"]))
    summary = summary[summary["tables"] == summary["tables"].max()]
    if "RMSE / cubist" not in summary or summary["RMSE / cubist"].isna().any():
        parser.error("The results must include cubist, run or stored, on every table.")
    plot(summary).savefig(options.output)


if __name__ == "__main__":
    main()
