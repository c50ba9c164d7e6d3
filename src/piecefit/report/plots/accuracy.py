"""Predictions against actual values, and residuals."""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.fitting.search.ties import without_rounding
from piecefit.model.model import model_of
from piecefit.model.prediction import predict_rows
from piecefit.model.wording import spelling
from piecefit.report.plots import canvas
from piecefit.report.plots.colours import Colouring
from piecefit.report.plots.scales import tick_numbers
from piecefit.report.plots.subjects import Sample, is_pooled


def plot_predictions(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot actual against predicted values, coloured by piece. On the line, the two agree.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array or data frame
        Rows of inputs. Columns are matched by name where they have names.
    y : array
        The actual target of each row.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> X, y = piecefit.datasets.make_planes(200)
    >>> piecefit.plot_predictions(model, X, y).figure.savefig("predictions.png")
    """
    sample, actual, predicted = _compared(model, X, y)
    ax = canvas.axes_for(ax, 6.5, 5.5)
    _draw(ax, sample, predicted, actual)
    both = np.concatenate([actual, predicted[np.isfinite(predicted)]])
    ax.plot([both.min(), both.max()], [both.min(), both.max()], color="0.2", linewidth=1)
    tick_numbers(ax, "x", log=sample.model.schema.target.log)
    tick_numbers(ax, "y", log=sample.model.schema.target.log)
    target = canvas.target_label(sample.model)
    canvas.label(ax, f"predicted {target}", f"actual {target}")
    return ax


def plot_residuals(model: Any, X: Any, y: Any, *, ax: Axes | None = None) -> Axes:
    """Plot actual minus predicted values, or logarithms for a log target, against predictions.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array or data frame
        Rows of inputs. Columns are matched by name where they have names.
    y : array
        The actual target of each row.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> X, y = piecefit.datasets.make_planes(200)
    >>> piecefit.plot_residuals(model, X, y).figure.savefig("residuals.png")
    """
    sample, actual, predicted = _compared(model, X, y)
    is_log = sample.model.schema.target.log
    ax = canvas.axes_for(ax, height=4.5)
    _draw(ax, sample, predicted, np.log(actual / predicted) if is_log else actual - predicted)
    ax.axhline(0, color="0.2", linewidth=1)
    tick_numbers(ax, "x", log=is_log)
    tick_numbers(ax, "y")
    residual = "log(actual / predicted)" if is_log else "actual - predicted"
    canvas.label(ax, f"predicted {canvas.target_label(sample.model)}", residual)
    return ax


def _compared(model: Any, X: Any, y: Any) -> tuple[Sample, Floats, Floats]:
    sample = Sample.of(model_of(model), X, y)
    if sample.y is None:
        raise DataError("This plot needs y, the actual values of the target.")
    predicted = predict_rows(sample.model, sample.table.rows())
    if is_pooled(sample.model):
        with np.errstate(invalid="ignore"):
            rates = without_rounding(predicted / sample.exposure)
            predicted, actual = sample.pooled(rates, sample.y)
        return sample, actual, predicted
    return sample, sample.y, np.where(np.isfinite(predicted), predicted, np.nan)


def _draw(ax: Axes, sample: Sample, predicted: Floats, heights: Floats) -> None:
    if is_pooled(sample.model):
        ax.plot(predicted, heights, "o")
        canvas.caption(ax, ["Each point is a group of rows with like predictions.", sample.note])
        return
    colouring = Colouring(sample.model, sample.table.rows())
    colouring.scatter(ax, predicted, heights)
    colouring.add_legend(ax)
    n_lost = int(np.isnan(predicted).sum())
    lost = f"Not drawn: {spelling.count(n_lost, 'row')} without a finite prediction."
    canvas.caption(ax, [sample.note, lost if n_lost else ""])
