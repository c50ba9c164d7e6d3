"""The public plots."""

from typing import Any

from matplotlib.figure import Figure

from piecefit.errors import OptionError
from piecefit.report.curves import CurveView, curve_figure, groups_figure


def plot_curve(curve: Any, level: float = 0.95) -> Figure:
    """Plot a fitted `CurveRegressor`: data, fit, breaks with their intervals, and residuals.

    With groups, there is a small panel for each. Save the figure with its `savefig`.
    """
    if not hasattr(curve, "_view"):
        raise OptionError(f"plot_curve takes a CurveRegressor, not a {type(curve).__name__}.")
    if not hasattr(curve, "groups_"):
        return curve_figure(CurveView(**curve._view(level)))
    return groups_figure({g: CurveView(**own._view(level)) for g, own in curve.groups_.items()})
