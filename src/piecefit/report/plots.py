"""The public plots."""

from typing import Any

from matplotlib.figure import Figure

from piecefit.errors import OptionError
from piecefit.report.accuracy import plot_predictions, plot_residuals
from piecefit.report.coefficients import plot_coefficients
from piecefit.report.curves import CurveView, curve_figure, groups_figure
from piecefit.report.diagram import plot_tree
from piecefit.report.region_map import plot_regions
from piecefit.report.response import plot_response
from piecefit.report.sizes import plot_path

__all__ = [
    "plot_coefficients",
    "plot_curve",
    "plot_path",
    "plot_predictions",
    "plot_regions",
    "plot_residuals",
    "plot_response",
    "plot_tree",
]


def plot_curve(curve: Any, level: float = 0.95) -> Figure:
    """Plot a fitted `CurveRegressor`: data, fit, breaks with their intervals, and residuals.

    With groups, there is a small panel for each. Save the figure with its `savefig`.
    """
    if not hasattr(curve, "_view"):
        raise OptionError(f"plot_curve takes a CurveRegressor, not a {type(curve).__name__}.")
    if not hasattr(curve, "groups_"):
        return curve_figure(CurveView(**curve._view(level)))
    return groups_figure({g: CurveView(**own._view(level)) for g, own in curve.groups_.items()})
