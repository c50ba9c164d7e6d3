"""Each input's effect on the typical row, with its band, and its rows beneath."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.fitting import options
from piecefit.model.contributions import Reference
from piecefit.model.functions import Term
from piecefit.model.inputs.rows import Rows
from piecefit.model.model import Model, model_of
from piecefit.model.prediction import Encoded, combined, shares
from piecefit.model.schema import Column
from piecefit.model.statistics import BULK
from piecefit.model.usage import errors_of, owners_of, shares_of, terms_of
from piecefit.model.wording import spelling
from piecefit.model.wording.phrases import ranks
from piecefit.model.wording.table import NORMAL_95
from piecefit.report.plots import canvas
from piecefit.report.plots.colours import PALETTE
from piecefit.report.plots.scales import day_zero, tick_axis, tick_numbers
from piecefit.report.plots.subjects import column_named, plotted

_POINTS, _BARS, _MOST_LEVELS, _MOST_PANELS, _ACROSS = 400, 40, 24, 60, 3
_PANEL = 3.3, 2.7
# The rows take this share of a panel's height.
_FLOOR = 0.16


def plot_effects(
    model: Any,
    X: Any = None,
    columns: Sequence[str | int] | None = None,
    *,
    figure: Figure | None = None,
) -> Figure:
    """Plot how each input alone moves the typical row's prediction, with a 95% band if known.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array or data frame, optional
        Rows, to count beneath each effect. By default, the model's record of its training rows.
    columns : list, optional
        The inputs to plot. By default, all that the model uses, up to 60.
    figure : matplotlib.figure.Figure, optional
        An empty figure to draw on, which is resized to suit.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> X, y = piecefit.datasets.make_houses()
    >>> piecefit.plot_effects(piecefit.PiecewiseRegressor().fit(X, y), X).savefig("effects.png")
    """
    model = model_of(model)
    names = (
        model.columns
        if columns is None
        else [column_named(model, c) for c in options.listed(columns)]
    )
    used = {_title(model.schema[name]) for name in model.columns} - {model.exposure, model.offset}
    table = None if X is None else Encoded.of(model, X)
    reference = Reference(model)
    wanted = dict.fromkeys(_title(model.schema[name]) for name in names)
    panels = [_Panel(reference, model.schema[name], table) for name in wanted if name in used]
    if not panels:
        raise DataError("The model uses none of these inputs, so there is no effect to plot.")
    if columns is None:
        panels.sort(key=lambda panel: -panel.size)
    notes = [f"The largest {_MOST_PANELS} of {len(panels):,} effects."] * (
        len(panels) > _MOST_PANELS
    )
    panels = panels[:_MOST_PANELS]
    across = min(len(panels), _ACROSS) if len(panels) != 4 else 2
    down = math.ceil(len(panels) / across)
    if figure is None:
        figure = canvas.new_figure(with_pyplot=True, layout="constrained")
    figure.set_size_inches(max(_PANEL[0] * across, 6), _PANEL[1] * down + 0.7)
    for place, panel in enumerate(panels):
        panel.draw(figure.add_subplot(down, across, place + 1))
    what = (
        "A factor on the odds"
        if model.link == "logit"
        else "A factor on"
        if panels[0].multiplies
        else "What is added to"
    )
    target = "" if model.link == "logit" else f" {canvas.short(model.schema.target.name, 24)}"
    notes.insert(0, f"{what}{target}, as one input of the typical row changes.")
    notes += ["Bands cover 95%."] * bool(errors_of(model))
    notes.append("Grey bars are rows. Each panel has its own scale.")
    if len(model.own_pieces) > 1 or any(
        len({f.column for f in t.factors}) > 1 for t in terms_of(model)
    ):
        notes.append("Pairs and pieces can change an effect for other rows.")
    text = textwrap.fill(" ".join(notes), int((figure.get_figwidth() - 0.6) / canvas.LETTER))
    figure.supxlabel(text, fontsize=canvas.SMALL, color="0.35", parse_math=False)
    return figure


def _title(column: Column) -> str:
    """Special values are drawn with their input."""
    return column.input if column.part == "special" else plotted(column)


class _Panel:
    """`grid` has a column's values, and `counts` the rows at each level or between `edges`."""

    def __init__(self, reference: Reference, column: Column, table: Encoded | None) -> None:
        self.reference, self.column, self.model = reference, column, reference.model
        self.multiplies = self.model.scale.name != "identity"
        self.note, self.gaps = "", False
        stored, given = shares_of(self.model).get(column.name), table and table.given(column.name)
        if column.kind == "category" or column.binary:
            self._lay_levels(stored, given)
        else:
            self._lay_numbers(stored, given)
        self.effects, self.errors = self._at(self.grid)
        self.is_flat = not np.nan_to_num(self.effects).any()
        if self.is_flat and not self.gaps:
            self.note = "no effect on the typical row"
        weights = self.counts if self.labels else np.interp(self.grid, self.edges[:-1], self.counts)
        self.size = float(
            np.sqrt(np.average(np.nan_to_num(self.effects) ** 2, weights=weights + 1e-12))
        )

    def _lay_levels(self, stored: Any, given: Any) -> None:
        column = self.column
        levels = column.levels or ("0", "1")
        if given is not None:
            counts = np.bincount(
                given[(given >= 0) & (given < len(levels))].astype(int), minlength=len(levels)
            )
            self.gaps = bool(np.isnan(given).any())
        else:
            known = (
                dict(zip(stored.levels or levels, stored.shares, strict=False)) if stored else {}
            )
            counts = np.array([known.get(level, 0) for level in levels])
            self.gaps = bool(stored and stored.shares[-1])
        kept = np.arange(len(levels))
        if len(levels) > _MOST_LEVELS:
            commonest = np.argsort(-counts, kind="stable")
            effects = np.nan_to_num(self._at(commonest.astype(float))[0])
            kept = np.union1d(
                commonest[: _MOST_LEVELS - 2], commonest[[effects.argmin(), effects.argmax()]]
            )
            self.note = f"the commonest and the extremes of {len(levels):,}"
        order = ranks(column) or {"0": 0, "1": 1}
        if column.ordered or column.part or order != column.codes:
            kept = kept[np.argsort([order[levels[code]] for code in kept])]
        else:
            kept = kept[np.argsort(self._at(kept.astype(float))[0], kind="stable")]
        self.grid, self.counts = kept.astype(float), counts[kept]
        self.labels = [levels[code] for code in kept]

    def _lay_numbers(self, stored: Any, given: Any) -> None:
        column, self.labels = self.column, []
        present = np.zeros(0) if given is None else given[~np.isnan(given)]
        if not (column.bounds or len(present)):
            raise DataError(f"The model does not know the range of {column.name!r}. Give X.")
        low, high = column.bounds or (present.min(), present.max())
        bulk = (
            np.quantile(present, BULK).clip(low, high) if len(present) else stored and stored.bulk
        )
        # A long thin tail would squeeze nearly all rows into one corner.
        if bulk is not None and 0 < np.ptp(bulk) < (high - low) / 2:
            (low, high), self.note = bulk, "99.6% of rows"
        if len(present):
            is_whole = high - low < 2 * _BARS and not (present % 1).any()
            edges = (
                np.arange(low - 0.5, high + 1) if is_whole else np.linspace(low, high, _BARS + 1)
            )
            self.counts, self.edges = np.histogram(present, edges)
            self.gaps = len(present) < len(given)
        else:
            self.edges = np.clip([low, *(stored.cuts if stored else ()), high], low, high)
            widths = np.diff(self.edges).clip((high - low) / _BARS or 1)
            self.counts = (stored.shares[:-1] if stored else 0) / widths
            self.edges[-1] = self.edges[-2] + widths[-1]
            self.gaps = bool(stored and stored.shares[-1])
        # Between whole numbers, a step and a line would draw what no row gets.
        is_few = stored and stored.whole and high - low < _POINTS
        self.grid = (
            np.arange(np.ceil(low), high + 0.5) if is_few else np.linspace(low, high, _POINTS)
        )

    def _at(self, values: Floats) -> tuple[Floats, Floats]:
        """Return the changes from the typical row, and their standard errors."""
        model, typical = self.model, self.reference.rows
        rows, errors = (
            self.reference.varied({self.column.name: values}, len(values)),
            errors_of(model),
        )
        with np.errstate(all="ignore"):
            ends = model.bounds or (-np.inf, np.inf)
            effects = combined(model, rows).clip(*ends) - combined(model, typical).clip(*ends)
        if not errors:
            return effects, np.zeros(len(values))
        return effects, errors.of_sums(_multiples(model, rows) - _multiples(model, typical))

    def draw(self, ax: Axes) -> None:
        shown: Any = np.exp if self.multiplies else np.asarray
        reach = NORMAL_95 * self.errors
        middle, low, high = (
            shown((self.effects + own).clip(-np.inf, 300 if self.multiplies else np.inf))
            for own in (0, -reach, reach)
        )
        below = ax.inset_axes((0, 0, 1, _FLOOR * 0.8), sharex=ax, zorder=0)
        below.set_axis_off()
        ax.axhline(float(shown(0.0)), color="0.75", linewidth=0.8, zorder=1)
        if self.labels:
            places = np.arange(len(self.labels))
            below.bar(places, self.counts, 0.8, color="0.82")
            ax.errorbar(
                places,
                middle,
                (middle - low, high - middle),
                fmt="o",
                color=PALETTE[0],
                markersize=4,
            )
            names = canvas.short_each(self.labels, 20)
            is_tight = len(names) * (max(map(len, names)) + 1) > 40
            ax.set_xticks(places, names, parse_math=False, rotation=90 * is_tight)
        else:
            shift = day_zero() * (self.column.kind == "date")
            below.stairs(self.counts, self.edges + shift, fill=True, color="0.82")
            ax.fill_between(self.grid + shift, low, high, color=PALETTE[0], alpha=0.22, linewidth=0)
            ax.plot(self.grid + shift, middle, color=PALETTE[0])
            tick_axis(ax, "x", self.column)
        if self.multiplies:
            ax.set_yscale("log")
        ax.margins(y=0.06)
        if self.is_flat and self.multiplies and not self.errors.any():
            ax.set_ylim(0.9, 1.1)
        bottom, top = np.log(ax.get_ylim()) if self.multiplies else ax.get_ylim()
        ax.set_ylim(shown(bottom - (top - bottom) * _FLOOR), shown(top))
        tick_numbers(ax, "y", log=self.multiplies)
        ax.tick_params(labelsize=canvas.SMALL)
        name = spelling.column_name(self.column) if self.column.part else self.column.name
        ax.set_title(canvas.short(name, 36), fontsize=10, loc="left", parse_math=False)
        ax.set_xlabel(
            canvas.short("; ".join(filter(None, [self.note, *self._others()])), 62),
            fontsize=canvas.SMALL,
            color="0.35",
            parse_math=False,
        )
        ax.spines[["top", "right"]].set_visible(False)

    def _others(self) -> list[str]:
        """Say what special and missing values do."""
        values = np.array(
            [*self.column.special, *[np.nan] * (self.gaps and not self.column.special)]
        )
        return [
            f"{spelling.cell(self.column, value)}: "
            + (
                f"x{math.exp(effect):.3g}"
                if self.multiplies
                else "+" * int(effect > 0) + spelling.amount(effect)
            )
            for value, effect in zip(
                values, self._at(values)[0] if len(values) else (), strict=True
            )
        ]


def _multiples(model: Model, rows: Rows) -> Floats:
    """Return what each coefficient is multiplied by, in each row."""
    degrees: dict[int | None, Floats] = {None: np.ones(len(rows))}
    degrees |= {number: np.zeros(len(rows)) for number in range(len(model.own_pieces))}
    for number, index, degree in shares(model, rows):
        degrees[number][index] = degree
    pairs = zip(terms_of(model), owners_of(model), strict=True)
    return np.array([degrees[own] * Term(1.0, term.factors).values(rows) for term, own in pairs]).T
