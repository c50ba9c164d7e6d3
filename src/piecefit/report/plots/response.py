"""A model's response along one column."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

from piecefit.arrays import Floats, Ints
from piecefit.model.model import Model, model_of
from piecefit.model.prediction import predict_rows
from piecefit.report.plots import canvas
from piecefit.report.plots.colours import PALETTE, Colouring, dot, points
from piecefit.report.plots.scales import Scale, tick_numbers
from piecefit.report.plots.subjects import Sample, column_named, is_pooled

_CELLS, _MOST_LINES = 1000, 9


def plot_response(
    model: Any, X: Any, y: Any = None, *, column: str | int | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the prediction along a column, by default the most important number or date.

    The other inputs are held at typical values, but if the only other one is a category, each
    level has a line. The points are `y`, or without it the rows' own predictions.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array or data frame
        Rows of inputs. Columns are matched by name where they have names.
    y : array, optional
        The actual target of each row.
    column : str or int, optional
        The input along which to plot.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> X, y = piecefit.datasets.make_planes(200)
    >>> piecefit.plot_response(model, X, y, column="x2").figure.savefig("response.png")
    """
    model = model_of(model)
    name = _chosen(model, X) if column is None else column_named(model, column)
    sample = Sample.of(model, X, y, others=[name])
    scale = Scale(sample, name, _CELLS)
    heights = predict_rows(model, sample.table.rows()) if sample.y is None else sample.y
    others = [other for other in sample.by_importance() if other != name]
    kinds = [model.schema[other].kind for other in others if not np.isnan(sample.typical(other))]

    ax = canvas.axes_for(ax)
    meaning = "the rows' " + ("own predictions" if sample.y is None else "actual values")
    if is_pooled(model):
        places: Floats = np.rint(scale.places) if scale.is_category else scale.places
        ax.plot(*sample.pooled(places, heights, scale.is_category), "o", color="0.4", zorder=3)
        colouring = Colouring(model, grid := sample.varied({name: scale.possible}))
        codes = colouring.codes[0]
        _draw_line(ax, model, scale, predict_rows(model, grid), codes, colouring.colours[codes])
        colouring.add_legend(ax)
        note, meaning = sample.held(others), f"means of {meaning}, in groups"
    elif len(others) == 1 and kinds == ["category"] and not scale.is_category:
        note = _draw_levels(ax, sample, scale, heights, others[0])
    else:
        grid = sample.varied({name: scale.possible})
        colouring = Colouring(model, sample.table.rows(), grid)
        colouring.scatter(ax, scale.places, heights, strength=0.6)
        codes = colouring.codes[1]
        _draw_line(ax, model, scale, predict_rows(model, grid), codes, colouring.colours[codes])
        colouring.add_legend(ax)
        note = sample.held(others)
    scale.dress(ax, "x")
    ax.set_ylabel(canvas.target_label(model), parse_math=False)
    tick_numbers(ax, "y", log=model.schema.target.log)
    canvas.caption(ax, [note, f"The points are {meaning}.", scale.note, sample.note])
    return ax


def _chosen(model: Model, X: Any) -> str:
    if not set(model.inputs) - {model.exposure}:
        return model.schema.inputs[0].name
    sample, schema = Sample.of(model, X), model.schema
    return min(
        sample.by_importance(),
        key=lambda name: (np.isnan(sample.typical(name)), schema[name].kind == "category"),
    )


def _draw_levels(ax: Axes, sample: Sample, scale: Scale, heights: Floats, by: str) -> str:
    """Draw a line for each level, as far as its own rows reach."""
    model, name = sample.model, scale.column.name
    given, x = sample.table.given(by), sample.table.given(name)
    codes, counts = np.unique(given[(given >= 0) & ~np.isnan(x)], return_counts=True)
    shown = np.sort(codes[np.argsort(-counts, kind="stable")[:_MOST_LINES]])
    names = canvas.short_each([model.schema[by].levels[int(code)] for code in shown], 24)
    for code, colour in zip(shown, PALETTE, strict=False):
        own = given == code
        points(ax, scale.places[own], heights[own], colour[None], strength=0.6)
        grid = sample.varied({name: scale.grid, by: np.full(_CELLS, code)})
        reached = (scale.grid >= np.nanmin(x[own])) & (scale.grid <= np.nanmax(x[own]))
        line = np.where(reached, predict_rows(model, grid), np.nan)
        pieces = Colouring(model, grid).codes[0]
        _draw_line(ax, model, scale, line, pieces, np.tile(colour, (_CELLS, 1)))
    canvas.legend(ax, list(zip(names, map(dot, PALETTE), strict=False)), canvas.short(by, 24))
    if len(codes) > len(shown):
        return f"The {len(shown)} commonest of {len(codes):,} levels of {canvas.short(by)}."
    return ""


def _draw_line(
    ax: Axes, model: Model, scale: Scale, line: Floats, pieces: Ints, colours: Floats
) -> None:
    outline = [withStroke(linewidth=3.6, foreground="0.15")]
    if scale.is_category:
        for place, height, colour in zip(scale.middles, line, colours, strict=True):
            ends = [place - 0.35, place + 0.35]
            ax.plot(ends, [height] * 2, color=colour, linewidth=2.2, path_effects=outline)
        return
    # Sharp pieces are not joined, so that a jump looks like one.
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(pieces)) + 1, len(line)]):
        part = slice(start, stop + model.is_smooth)
        style = {"color": colours[start], "linewidth": 2.2, "path_effects": outline}
        ax.plot(scale.middles[part], line[part], **style)
