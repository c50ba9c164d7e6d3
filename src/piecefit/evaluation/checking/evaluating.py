"""Gathering a model's evidence from rows, a block at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError, OptionError
from piecefit.evaluation.checking.exhibits import Evidence, finished
from piecefit.evaluation.checking.groups import PERIODS, Keys, cells_named, keys_of, tally_of
from piecefit.evaluation.checking.result import Evaluation
from piecefit.evaluation.checking.tallies import Sums, Tally, added
from piecefit.evaluation.metrics import best_constant
from piecefit.fitting import options
from piecefit.fitting.search.ties import without_rounding
from piecefit.model.calibration import checked_level
from piecefit.model.inputs.frames import Frame
from piecefit.model.inputs.names import match_names
from piecefit.model.inputs.rows import Rows
from piecefit.model.inputs.vectors import (
    check_measurable,
    counts_of,
    target_of,
    weights_of,
)
from piecefit.model.model import Model, means_from, model_of
from piecefit.model.prediction import (
    Encoded,
    apply_rows,
    exposure_of,
    offsets,
    predict_rows,
    shares,
)
from piecefit.model.seen import are_seen
from piecefit.model.usage import shares_of


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    by: Any = None,
    *,
    sample_weight: Any = None,
    frequency: Any = None,
    baseline: Any = None,
    period: str | None = None,
    level: float = 0.9,
) -> Evaluation:
    """Measure a model on rows: overall, by decile, piece, column and period, and for drift.

    Parameters
    ----------
    model : Model or fitted estimator
    X : array or data frame
        Rows of inputs. Columns are matched by name where they have names.
    y : array, optional
        The actual target of each row. A row without one counts only towards drift.
    by : str or array, optional
        A column of `X`, or a value for each row. Many numbers are banded, and dates form periods.
    sample_weight : array, optional
        How much each row matters.
    frequency : array, optional
        For how many observations each row stands.
    baseline : array, str or fitted predictor, optional
        An incumbent's predictions, the column of `X` that holds them, or what makes them.
    period : {"day", "week", "month", "quarter", "year"}, optional
        By default, the shortest that gives at most 24.
    level : float
        That of the intervals whose coverage is measured, if the model is calibrated.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> X, y = piecefit.datasets.make_houses()
    >>> model = piecefit.PiecewiseRegressor().fit(X, y).model_
    >>> found = piecefit.evaluate(model, X, 1.25 * y, by="district")
    >>> round(found.relative_bias, 2), found.groups.index.name
    (-0.2, 'district')
    """
    check = Check(model, period, level)
    return check.finished(check.evidence(X, y, sample_weight, frequency, by, baseline))


@dataclass(frozen=True)
class Check:
    """`subject` is a model, or an estimator, which remembers its training rows."""

    subject: Any
    period: str | None = None
    level: float = 0.9

    def __post_init__(self) -> None:
        checked_level(self.level)
        if self.period is not None:
            options.choice("period", self.period, list(PERIODS))

    @property
    def model(self) -> Model:
        return model_of(self.subject)

    def finished(self, evidence: Evidence) -> Evaluation:
        if self.period and "periods" not in evidence.columns:
            raise OptionError("`period` needs a date among the inputs, or as `by`.")
        return finished(self.model, evidence, self.period, self.level)

    def evidence(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        frequency: Any = None,
        by: Any = None,
        baseline: Any = None,
        predicted: Floats | None = None,
        dates: Any = None,
    ) -> Evidence:
        """`predicted` holds cross-validated predictions, if these are the training rows.

        `dates` stand in for the first date among the inputs, which X may lack.
        """
        model, frame = self.model, Frame.for_schema(self.model.schema, X)
        rows, size = Encoded.of(model, X).rows(), frame.n_rows
        target = target_of(model.schema.target, np.full(size, np.nan) if y is None else y, size)
        known, exposure = ~np.isnan(target.values), exposure_of(model, rows)
        counts = np.nan_to_num(counts_of(frequency, size, known)).clip(0)
        weights = weights_of(sample_weight, size, known)
        is_used = known & (weights > 0) & (counts > 0)
        check_measurable(target, model.schema.target.loss, exposure, is_used)
        bins = {name: (own.bins(rows), len(own.shares)) for name, own in shares_of(model).items()}
        seen: dict[str, Any] = {
            name: np.bincount(places, counts, n) for name, (places, n) in bins.items()
        }
        in_pieces = np.zeros(len(model.own_pieces))
        for number, index, degree in shares(model, rows):
            in_pieces[number] = np.sum(counts[index] * degree)
        keys = self._keys(frame, by, dates)
        columns = {role: own.column for role, own in keys.items()}
        evidence = Evidence(
            counts.sum(), seen, in_pieces, columns, y is not None, baseline is not None
        )
        if not len(kept := np.flatnonzero(is_used & (exposure.values > 0))):
            return evidence
        with np.errstate(all="ignore"):
            own = (predict_rows(model, rows) if predicted is None else predicted)[kept]
            rival = own if baseline is None else self._rival(frame, X, baseline, kept)
            actual, rows, weights = target.values[kept], rows.take(kept), (weights * counts)[kept]
            covered: Any = actual <= own
            if model.calibration and model.schema.target.loss.name != "quantile":
                low, high = model.predict_interval(X, self.level)[kept].T
                covered = (
                    (low <= actual) & (actual <= high) if predicted is None else actual * np.nan
                )
            values = np.array(
                _sums(model, rows, actual, own, rival, covered, weights, counts[kept])
            )
            tallies = {role: tally_of(own, kept, values) for role, own in keys.items()}
            rates = without_rounding(own / exposure.values[kept]) if model.exposure else own
            tallies["rates"] = Tally.of(rates, values)
            tallies["errors"] = Tally.of(np.abs(actual - own), weights[None])
            if baseline is not None:
                gaps = own - rival
                if model.link != "identity":
                    gaps = without_rounding(gaps / (np.abs(own) + np.abs(rival)))
                tallies["lift"] = Tally.of(gaps, values)
        binned = {name: added(values, places[kept], n) for name, (places, n) in bins.items()}
        if (pieces := apply_rows(model, rows)).ndim == 2:
            by_piece = values @ pieces
        else:
            by_piece = added(values, pieces.astype(np.intp), len(in_pieces))
        memory = getattr(self.subject, "_seen", None)
        is_seen = predicted is None and are_seen(model, rows, actual, weights, counts[kept], memory)
        return replace(evidence, tallies=tallies, binned=binned, by_piece=by_piece, is_seen=is_seen)

    def _keys(self, frame: Frame, by: Any, dates: Any) -> dict[str, Keys]:
        schema, keys = self.model.schema, {}
        if by is not None:
            keys["groups"] = keys_of(schema, cells_named(schema, frame, by, "by"))
        names = [column.name for column in schema.inputs if column.kind == "date"]
        dates = next(iter(match_names(names, frame.names)), None) if dates is None else dates
        if keys and keys["groups"].column.kind == "date":
            keys["periods"] = keys["groups"]
        elif dates is not None:
            keys["periods"] = keys_of(schema, cells_named(schema, frame, dates, ""))
        return keys

    def _rival(self, frame: Frame, X: Any, baseline: Any, kept: Any) -> Floats:
        """Infinity is kept, since a fitted rival may honestly predict it."""
        if hasattr(baseline, "predict"):
            baseline = means_from(baseline, X)
            if isinstance(baseline, np.ndarray) and baseline.shape == (frame.n_rows,):
                return baseline.astype(float)[kept]
        cells = cells_named(self.model.schema, frame, baseline, "baseline")
        if (missing := np.isnan(values := cells.numbers()[kept])).any():
            raise DataError(
                f"The baseline {cells.name!r} is missing in row {kept[missing.argmax()] + 1}, so "
                "it cannot be compared on the same rows."
            )
        return values


def _sums(
    model: Model,
    rows: Rows,
    y: Floats,
    predicted: Floats,
    rival: Floats,
    covered: Any,
    weights: Floats,
    counts: Floats,
) -> Sums:
    """Return each row's own."""
    loss, units = model.schema.target.loss, exposure_of(model, rows).values
    if model.statistics:
        offset = offsets(model, rows).get("offset", 0.0)
        constant: Any = model.statistics.constant
        constant = constant * units * np.exp(offset) if model.link == "log" else constant + offset
    else:
        constant = best_constant(y, weights, loss, units)

    def lost(own: Floats) -> Floats:
        return weights * loss.of_rows(y, loss.inside(own + 0 * y, constant), units)

    squares, errors = weights**2 / counts, y - predicted
    variance = (predicted / units) ** loss.power * units if loss.name == "tweedie" else 1.0
    return Sums(
        rows=counts,
        weight=weights,
        exposure=weights * units,
        actual=weights * y,
        size=weights * np.abs(y),
        expected=weights * predicted,
        loss=lost(predicted),
        constant_loss=lost(constant),
        baseline=weights * rival,
        baseline_loss=lost(rival),
        covered=weights * covered,
        squares=squares,
        residual=squares * errors,
        squared_residual=squares * errors**2,
        variance=squares * variance,
    )
