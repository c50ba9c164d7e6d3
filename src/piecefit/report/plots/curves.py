"""Plots of fitted curves: the data, the fit with its band, the breaks, and the residuals."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from piecefit.arrays import Floats
from piecefit.errors import OptionError
from piecefit.model.wording.spelling import printable
from piecefit.report.plots.canvas import new_figure

_MOST_POINTS, MOST_PANELS = 20_000, 100
_FIT, _BREAK, _DATA = "tab:blue", "tab:red", "0.35"
# The height of a row of interval bars, as a share of the data's, and the most rows.
_BAR_ROW, _MOST_BAR_ROWS = 0.06, 4
# More error bars would hide the data, and more groups on one plot could not be told apart.
_MOST_BARS, _MOST_OVERLAID = 1000, 20
# A band that is so many times as high as the data would flatten them.
_VAST = 10


@dataclass(frozen=True)
class CurveView:
    """All in the user's units, with x as numbers or dates. NaN in `line` marks a jump.

    `line`, `band` and `counterfactual` follow `grid`. The covariates' effects are taken out of `y`.
    Each of `slopes` is a label, after its x and y.
    """

    x_label: str
    y_label: str
    residual_label: str
    log_x: bool
    log_y: bool
    level: float
    x: NDArray[Any]
    y: Floats
    residuals: Floats
    grid: NDArray[Any]
    line: Floats
    band: Floats
    breaks: NDArray[Any]
    intervals: NDArray[Any]
    sigma: Floats | None
    counterfactual: Floats | None
    slopes: list[tuple[Any, float, str]]


def curve_figure(view: CurveView) -> Figure:
    figure = new_figure(figsize=(7.5, 5.5), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    _draw_fit(above, view, point_size=14)
    _label_slopes(above, view)
    _scatter(below, view.x, view.residuals, 14).set_label("")
    below.axhline(0, color=_FIT, linewidth=1)
    # Spans that overlap cannot be told apart.
    if (view.intervals[1:, 0] < view.intervals[:-1, 1]).any():
        _draw_bars(above, view)
    else:
        _draw_spans(above, view)
        _draw_spans(below, view)
    _draw_breaks(below, view)
    above.set_ylabel(_plain(view.y_label), parse_math=False)
    below.set_ylabel(_plain(view.residual_label), parse_math=False)
    below.set_xlabel(_plain(view.x_label), parse_math=False)
    _add_legend(figure)
    return figure


def groups_figure(views: Mapping[str, CurveView]) -> Figure:
    """One small panel for each of the first hundred groups."""
    shown = list(views.items())[:MOST_PANELS]
    n_columns = len(shown) if len(shown) < 4 else math.floor(1.3 * math.sqrt(len(shown)))
    n_rows = math.ceil(len(shown) / n_columns)
    figure = _panelled(n_rows, n_columns)
    panels = figure.subplots(n_rows, n_columns, squeeze=False).ravel()
    common = _common_range([view for _, view in shown])
    for panel, (group, view) in zip(panels, shown, strict=False):
        panel.update_datalim([(0, y) for y in common], updatex=False)
        _draw_panel(panel, view, point_size=10 if len(shown) < 10 else 5)
        panel.set_title(_plain(group, 20), fontsize=9, y=1, parse_math=False)
    limits = np.array([panel.get_ylim() for panel in panels[: len(shown)]])
    for panel in panels[: len(shown) * bool(common)]:
        panel.set_ylim(limits.min(), limits.max())
    for panel in panels[len(shown) :]:
        panel.remove()
    x_label = _plain(shown[0][1].x_label)
    if len(views) > len(shown):
        x_label += f" (the first {len(shown)} of {len(views):,} groups)"
    left, bottom = 0.08 / figure.get_size_inches()
    figure.supxlabel(x_label, y=bottom, fontsize="medium", parse_math=False)
    figure.supylabel(_plain(shown[0][1].y_label), x=left, fontsize="medium", parse_math=False)
    _add_legend(figure)
    return figure


def overlaid_figure(views: Mapping[str, CurveView]) -> Figure:
    """All groups on one pair of axes, each in its colour."""
    if len(views) > _MOST_OVERLAID:
        raise OptionError(f"At most {_MOST_OVERLAID} groups can be overlaid, not {len(views):,}.")
    figure, first = new_figure(figsize=(8.5, 5), layout="constrained"), next(iter(views.values()))
    axes, colours = figure.subplots(), colormaps["tab10" if len(views) <= 10 else "tab20"]
    lines = []
    for number, view in enumerate(views.values()):
        colour = colours(number)
        _scatter(axes, view.x, view.y, 12, view.sigma, colour)
        lines += axes.plot(view.grid, view.line, color=colour, linewidth=1.8)
        _draw_band(axes, view, colour)
        heights = view.line[np.searchsorted(view.grid, view.breaks, "right") - 1]
        axes.plot(view.breaks, heights, "D", color=colour, markeredgecolor="black", markersize=6)
    _scale(axes, replace(first, log_y=all(view.log_y for view in views.values())))
    axes.set_xlabel(_plain(first.x_label), parse_math=False)
    axes.set_ylabel(_plain(first.y_label), parse_math=False)
    title = f"Diamonds are breaks, and bands {100 * first.level:.4g}% intervals"
    axes.set_title(title, fontsize="medium")
    names = [_plain(group, 20) for group in views]
    legend = figure.legend(lines, names, loc="outside right upper", frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def _common_range(views: list[CurveView]) -> list[float]:
    """Return the ends of all the data, unless on that scale every group would look flat."""
    ends = np.array([(view.y.min(), view.y.max()) for view in views])
    heights = np.log(ends) if views[0].log_y else ends
    is_comparable = np.ptp(heights) <= 3 * np.ptp(heights, axis=1).max()
    return [ends.min(), ends.max()] if is_comparable else []


def panel_figure(view: CurveView) -> Figure:
    """One group's panel alone and unlabelled, for a page that arranges panels to fit its width."""
    figure = Figure(figsize=(2.0, 1.5), layout="constrained")
    panel = figure.subplots()
    _draw_panel(panel, view, point_size=6)
    if view.x.dtype.kind == "M":
        _mark_dates(panel, 1, 4)
    elif not view.log_x:
        panel.locator_params("x", nbins=3)
    return figure


def _draw_panel(panel: Axes, view: CurveView, point_size: float) -> None:
    _draw_fit(panel, view, point_size)
    _draw_bars(panel, view)
    panel.tick_params(labelsize=7, which="both")
    panel.xaxis.get_offset_text().set_fontsize(7)
    panel.yaxis.get_offset_text().set_fontsize(7)


def _panelled(n_rows: int, n_columns: int) -> Figure:
    """Margins are set in inches, since measuring every label takes longer than drawing it."""
    left, right, bottom, top, gap = 1.0, 0.2, 0.8, 0.7, 0.6
    wide, high = max(1.3, 6.9 / n_columns - gap), max(1.0, min(2.2, 4.6 / n_rows - gap))
    width = left + right + n_columns * (wide + gap) - gap
    height = bottom + top + n_rows * (high + gap) - gap
    margins = left / width, bottom / height, 1 - right / width, 1 - top / height
    figure = new_figure(figsize=(width, height))
    figure.subplots_adjust(*margins, wspace=gap / wide, hspace=gap / high)
    return figure


def _add_legend(figure: Figure) -> None:
    named: dict[str, Any] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        named.update(zip(labels, handles, strict=True))
    figure.legend(
        named.values(),
        named,
        loc="outside upper center",
        ncols=3 if len(named) > 5 else 5,
        frameon=False,
    )


def _draw_fit(axes: Axes, view: CurveView, point_size: float) -> None:
    _scatter(axes, view.x, view.y, point_size, view.sigma)
    axes.plot(view.grid, view.line, color=_FIT, linewidth=1.8, label="fit")
    if view.counterfactual is not None:
        axes.plot(view.grid, view.counterfactual, ":", color=_FIT, label="without the break")
    _draw_band(axes, view, _FIT)
    _scale(axes, view)
    _draw_breaks(axes, view)


def _draw_band(axes: Axes, view: CurveView, colour: Any) -> None:
    """It is shown whole, unless it is vast because the data say nothing there."""
    scaled = np.log if view.log_y else np.asarray
    with np.errstate(all="ignore"):
        y, band = scaled(view.y), scaled(view.band)
        is_near = np.abs(band - y.mean()) <= _VAST * np.ptp(y)
    before = axes.dataLim.frozen()
    label = f"{100 * view.level:.4g}% band"
    axes.fill_between(view.grid, *view.band.T, color=colour, alpha=0.2, linewidth=0, label=label)
    axes.dataLim.set(before)
    axes.update_datalim([(1, y) for y in view.band[is_near]], updatex=False)


def _label_slopes(axes: Axes, view: CurveView) -> None:
    """Neighbours take turns above and below the line, so that short pieces' labels do not meet."""
    box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.9, "pad": 1}
    style: dict[str, Any] = {"color": _FIT, "fontsize": 8, "textcoords": "offset points"}
    for number, (x, y, text) in enumerate(view.slopes):
        is_above, is_rising = number % 2 == 0, y < view.line[np.searchsorted(view.grid, x, "right")]
        is_leftward = is_above == is_rising
        if not 0.15 < (share := (x - view.grid[0]) / np.ptp(view.grid)) < 0.85:
            is_above = (is_leftward := share > 0.5) == is_rising  # It must stay within the frame.
        style |= {"va": "bottom" if is_above else "top", "ha": "right" if is_leftward else "left"}
        axes.annotate(text, (x, y), (0, 8 if is_above else -8), bbox=box, zorder=5, **style)


def _scale(axes: Axes, view: CurveView) -> None:
    if view.log_x:
        axes.set_xscale("log")
    if view.log_y:
        axes.set_yscale("log")
    for axis, is_log in ((axes.xaxis, view.log_x), (axes.yaxis, view.log_y)):
        low, high = axis.get_view_interval()
        if is_log and high < 300 * low:  # Powers of ten alone would leave it almost bare.
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 6 * low else MaxNLocator(4))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
    if view.x.dtype.kind == "M":
        _mark_dates(axes, 3, 8)


def _mark_dates(axes: Axes, fewest: int, most: int) -> None:
    locator = dates.AutoDateLocator(minticks=fewest, maxticks=most)  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _draw_breaks(axes: Axes, view: CurveView) -> None:
    for place in view.breaks:
        axes.axvline(place, color=_BREAK, linewidth=0.8, linestyle="--", label="break")


def _draw_spans(axes: Axes, view: CurveView) -> None:
    for low, high in view.intervals:
        if low < high:
            axes.axvspan(low, high, color=_BREAK, alpha=0.12, linewidth=0, label=_interval(view))


def _draw_bars(axes: Axes, view: CurveView) -> None:
    """Draw each break's interval as a bar with a dot at the break, in a strip below the data."""
    if not (n_rows := min(len(view.breaks), _MOST_BAR_ROWS)):
        return
    strip = n_rows * _BAR_ROW
    bottom, top = axes.get_ylim()
    axes.set_ylim(
        bottom * (bottom / top) ** strip if view.log_y else bottom - strip * (top - bottom), top
    )
    style: dict[str, Any] = {"color": _BREAK, "transform": axes.get_xaxis_transform()}
    for j, (place, ends) in enumerate(zip(view.breaks, view.intervals, strict=True)):
        if ends[0] < ends[1]:
            height = (n_rows - j % n_rows - 0.25) * _BAR_ROW / (1 + strip)
            axes.plot(ends, [height] * 2, solid_capstyle="butt", label=_interval(view), **style)
            axes.plot([place], [height], marker="o", markersize=3, **style)


def _interval(view: CurveView) -> str:
    return f"its {100 * view.level:.4g}% interval"


def _scatter(
    axes: Axes,
    x: NDArray[Any],
    y: Floats,
    size: float,
    sigma: Floats | None = None,
    colour: Any = _DATA,
) -> PathCollection:
    step = math.ceil(len(x) / _MOST_POINTS)
    label = "data" if step == 1 else f"1 in {step:,} of the data"
    opacity = float(np.clip(20 / math.sqrt(len(x) / step), 0.15, 0.8))
    if sigma is not None and len(x) <= _MOST_BARS:
        axes.vlines(x, y - sigma, y + sigma, color=colour, linewidth=0.7, alpha=opacity)
        label = "data ± sigma"
    style = {"color": colour, "alpha": opacity, "linewidths": 0}
    return axes.scatter(x[::step], y[::step], size, label=label, **style)


def _plain(text: str, width: int = 40) -> str:
    """Write a name on two lines at most. A long one keeps both its ends."""
    text, half = printable(text), width - 4
    if len(text) > 2 * half + 3:
        return f"{text[:half]}...\n{text[-half:]}"
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) < 3 else [text[:width], text[width:]])


def plot_curve(curve: Any, level: float = 0.95, *, overlay: bool = False) -> Figure:
    """Plot a fitted `CurveRegressor`: data, fit, breaks with their intervals, and residuals.

    With groups, there is a small panel for each. Save the figure with its `savefig`.

    Parameters
    ----------
    curve : fitted CurveRegressor
    level : float
        The confidence level of the band and of the breaks' intervals.
    overlay : bool
        Whether up to 20 groups share one plot.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> curve = piecefit.CurveRegressor(n_breaks=2).fit(*piecefit.datasets.make_growth())
    >>> piecefit.plot_curve(curve).savefig("growth.png")
    """
    if not hasattr(curve, "_view"):
        raise OptionError(f"plot_curve takes a CurveRegressor, not a {type(curve).__name__}.")
    if not hasattr(curve, "groups_"):
        return curve_figure(CurveView(**curve._view(level)))
    views = {group: CurveView(**own._view(level)) for group, own in curve.groups_.items()}
    return overlaid_figure(views) if overlay else groups_figure(views)
