"""From sums over rows to figures and tables."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, stdtrit

from piecefit.arrays import Floats
from piecefit.errors import DataError
from piecefit.evaluation.checking.groups import bin_labels, grouped
from piecefit.evaluation.checking.result import Evaluation
from piecefit.evaluation.checking.tallies import Sums, Tally, added
from piecefit.fitting import weighted
from piecefit.model.model import Model
from piecefit.model.schema import Column
from piecefit.model.usage import shares_of
from piecefit.model.wording import spelling
from piecefit.model.wording.listing import total_rows
from piecefit.model.wording.table import NORMAL_95

PIECES = "(pieces)"
# Hundreds of groups are searched, so a miss must be so many standard errors. It must also be this
# share of its own size, or of the target's spread.
_SURE, _LARGE, _MOST_MISSES, _LEAST_ROWS = 3.7, 0.05, 3, 20


@dataclass(frozen=True)
class Evidence:
    """`seen` and `in_pieces` count all `n_rows` rows, with or without a target.

    `binned` and `by_piece` have the `Sums` of each input's bins and of each piece.
    """

    n_rows: float
    seen: dict[str, Floats]
    in_pieces: Floats
    columns: dict[str, Column]
    needs_target: bool
    has_baseline: bool
    tallies: dict[str, Tally] = field(default_factory=dict)
    binned: dict[str, Floats] = field(default_factory=dict)
    by_piece: Floats | float = 0.0
    is_seen: bool = False

    def __add__(self, other: Evidence) -> Evidence:
        return replace(
            self,
            n_rows=self.n_rows + other.n_rows,
            seen=_both(self.seen, other.seen),
            in_pieces=self.in_pieces + other.in_pieces,
            tallies=_both(self.tallies, other.tallies),
            binned=_both(self.binned, other.binned),
            by_piece=self.by_piece + other.by_piece,
            is_seen=self.is_seen or other.is_seen,
        )


def _both(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {key: first[key] + second[key] for key in first} if first and second else first | second


def finished(model: Model, evidence: Evidence, period: str | None, level: float) -> Evaluation:
    if not evidence.n_rows or (evidence.needs_target and not evidence.tallies):
        raise DataError("No row has a value of the target, so there is no error to report.")
    found = Evaluation(model, 0, model.schema.target.loss.label, drift=_drift(model, evidence))
    with np.errstate(all="ignore"):
        return (
            _Exhibits(model, evidence, level).added_to(found, period) if evidence.tallies else found
        )


class _Exhibits:
    def __init__(self, model: Model, evidence: Evidence, level: float) -> None:
        self.model, self.evidence, self.loss = model, evidence, model.schema.target.loss
        self.rates = evidence.tallies["rates"]
        self.total = Sums(*self.rates.sums.sum(axis=1))
        is_covered = model.calibration and np.isfinite(self.total.covered)
        self.promised = level if is_covered else math.nan
        self.promised = self.loss.quantile if self.loss.name == "quantile" else self.promised

    def added_to(self, found: Evaluation, period: str | None) -> Evaluation:
        evidence, total, errors = self.evidence, self.total, self.evidence.tallies["errors"]
        tables = {"deciles": self._tenths(self.rates), "pieces": self._pieces()}
        for role, column in evidence.columns.items():
            places, labels = grouped(column, evidence.tallies[role], period)
            tables[role] = self._table(added(evidence.tallies[role].sums, places), labels)
        if evidence.has_baseline:
            tables["lift"] = self._tenths(evidence.tallies["lift"])
        deciles = Sums(*added(self.rates.sums, self._places(self.rates)))
        figures = {
            "loss": self._mean_loss(total.loss, total.weight),
            "constant_loss": self._mean_loss(total.constant_loss, total.weight),
            "actual": total.actual / total.weight,
            "expected": total.expected / total.weight,
            "bias": (total.expected - total.actual) / total.weight,
            "relative_bias": (total.expected - total.actual) / total.size,
            "median_error": weighted.median(errors.keys, errors.sums[0]),
            "promised": self.promised,
            **self._ranking(),
        }
        if evidence.has_baseline:
            figures["baseline_loss"] = self._mean_loss(total.baseline_loss, total.weight)
        if self.promised > 0:
            figures["coverage"] = total.covered / total.weight
        if self.loss.name != "quantile":
            figures["calibration_error"] = (
                np.abs(deciles.actual - deciles.expected).sum() / total.weight
            )
        results: dict[str, Any] = {name: float(value) for name, value in figures.items()}
        results |= tables | {"misses": self._misses(tables)}
        unseen = False if evidence.is_seen else None
        return replace(found, n_rows=round(float(total.rows)), unseen=unseen, **results)

    def _mean_loss(self, total: Any, weight: Any) -> Any:
        return np.sqrt(total / weight) if self.loss.is_squared else total / weight

    def _ranking(self) -> dict[str, float]:
        """Keys are in order of the predicted rate, and tied rows count half."""
        sums = Sums(*self.rates.sums)
        if not self.loss.is_deviance and self.model.exposure is None:
            return {}
        others = sums.weight - sums.actual if self.loss.name == "binomial" else sums.exposure
        area = sums.actual @ (np.cumsum(others) - others / 2) / sums.actual.sum() / others.sum()
        return {"gini": 2 * area - 1} | ({"auc": area} if self.loss.name == "binomial" else {})

    def _places(self, tally: Tally) -> Any:
        return tally.parts(10, Sums(*tally.sums).exposure)

    def _tenths(self, tally: Tally) -> pd.DataFrame:
        sums = added(tally.sums, self._places(tally))
        return self._table(sums, pd.RangeIndex(1, sums.shape[1] + 1, name="decile"))

    def _pieces(self) -> pd.DataFrame:
        pieces = self.model.own_pieces
        table = self._table(
            np.asarray(self.evidence.by_piece), pd.RangeIndex(len(pieces), name="piece")
        )
        table["share"] = self.evidence.in_pieces / self.evidence.n_rows
        table["training_share"] = np.divide(
            [p.weight for p in pieces], total_rows(self.model) or np.nan
        )
        return table

    def _table(self, matrix: Floats, labels: pd.Index[Any]) -> pd.DataFrame:
        sums = Sums(*matrix)
        low, high = self._interval(sums)
        columns = {
            "rows": sums.rows.round().astype(int),
            "actual": sums.actual / sums.weight,
            "expected": sums.expected / sums.weight,
            "low": low,
            "high": high,
            "loss": self._mean_loss(sums.loss, sums.weight),
        }
        applies = {
            "coverage": (self.promised > 0, sums.covered),
            "exposure": (self.model.exposure is not None, sums.exposure),
            "baseline": (self.evidence.has_baseline, sums.baseline),
        }
        columns |= {name: own / sums.weight for name, (does, own) in applies.items() if does}
        return pd.DataFrame(columns, labels)

    def _interval(self, sums: Sums) -> tuple[Floats, Floats]:
        """Few events say little of their own variance, so theirs is Wilson's score interval."""
        actual, n_rows = sums.actual / sums.weight, sums.weight**2 / sums.squares
        if self.loss.name == "binomial":
            pull = NORMAL_95**2 / n_rows
            middle = (actual + pull / 2) / (1 + pull)
            reach = np.sqrt(pull * (actual * (1 - actual)).clip(0) + pull**2 / 4) / (1 + pull)
        elif self.loss.name == "tweedie":
            # A decile's own bias is no part of the noise.
            parts = Sums(*added(self.rates.sums, self._places(self.rates)))
            n_each = parts.weight**2 / parts.squares
            noise = parts.squared_residual - parts.residual**2 / parts.squares * (n_each > 30)
            dispersion = noise.sum() / self.total.variance
            pull = NORMAL_95**2 * dispersion * sums.variance / sums.expected / sums.weight
            middle, reach = actual + pull / 2, np.sqrt(pull * actual + pull**2 / 4)
        else:
            gap = (sums.actual - sums.expected) / sums.weight
            squares = sums.squared_residual - 2 * gap * sums.residual + gap**2 * sums.squares
            spare = np.where(n_rows > 1.5, n_rows - 1, np.nan)
            error = np.sqrt(squares.clip(0) * n_rows / spare) / sums.weight
            middle, reach = actual, stdtrit(spare, 0.975) * error
        return middle - reach, middle + reach

    def _misses(self, tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
        searched = {str(tables[role].index.name): tables[role] for role in self.evidence.columns}
        searched["piece"] = tables["pieces"].rename(index=lambda number: number + 1)
        named = {column.name for column in self.evidence.columns.values()}
        for name, own in shares_of(self.model).items():
            if name not in named:
                labels = pd.Index(bin_labels(column := self.model.schema[name], own))
                title = spelling.column_name(column) if column.part else name
                searched[title] = self._table(self.evidence.binned[name], labels)
        found = [miss for title, table in searched.items() for miss in self._worst(title, table)]
        found.sort(key=lambda miss: -miss[0])
        kept = ["rows", "actual", "expected", "coverage", "exposure"]
        columns = ["column", "group", *(name for name in kept if name in tables["pieces"])]
        return pd.DataFrame([miss for _, miss in found[:_MOST_MISSES]], columns=columns)

    def _worst(self, title: str, table: pd.DataFrame) -> Iterator[tuple[float, dict[str, Any]]]:
        total = self.total
        if self.loss.name == "quantile":
            share = total.covered / total.weight
            gaps, sizes = table["coverage"] - share, pd.Series(1.0, table.index)
            errors = np.sqrt(share * (1 - share) / table["rows"])
        else:
            is_positive = total.size == total.actual and total.expected > 0
            shift = (total.actual - total.expected) / total.weight
            fair = (
                table["expected"] * total.actual / total.expected
                if is_positive
                else table["expected"] + shift
            )
            gaps, sizes = (
                table["actual"] - fair,
                fair.abs().clip(upper=self.model.schema.target.spread or None),
            )
            ends = table["low"].where(gaps > 0, table["high"])
            errors = (table["actual"] - ends).abs() / NORMAL_95
        is_large = (gaps.abs() > _LARGE * sizes) & (table["rows"] >= _LEAST_ROWS)
        sureness = (gaps.abs() / errors).where(is_large).fillna(0).to_numpy()
        if sureness.max() > _SURE:
            row: Any = table.iloc[[place := int(sureness.argmax())]].to_dict("records")[0]
            yield sureness[place], {"column": title, "group": str(table.index[place]), **row}


def _drift(model: Model, evidence: Evidence) -> pd.DataFrame | None:
    """New rows always have new dates, so a date's drift would say nothing."""
    schema, shares, found = model.schema, shares_of(model), {}
    if not model.statistics:
        return None
    # By chance, some input or the pieces should pass their mark in only one table of twenty.
    test = partial(_stability, model.statistics.n_rows, 0.05 / (len(shares) + 1))
    for name, own in shares.items():
        if schema[name].source is None and schema[name].kind != "date":
            labels = bin_labels(schema[name], own)
            found[name] = test(np.array(own.shares), evidence.seen[name], labels)
    weights = np.array([piece.weight for piece in model.own_pieces])
    is_dated = any(
        schema[schema[name].input].kind == "date"
        for piece in model.own_pieces
        for condition in piece.region
        for name in condition.columns
    )
    if len(weights) > 1 and weights.any() and not is_dated:
        labels = [f"piece {number + 1}" for number in range(len(weights))]
        found[PIECES] = test(weights / weights.sum(), evidence.in_pieces, labels)
    columns = ["psi", "chance", "bin", "training_share", "share"]
    table = pd.DataFrame(found.values(), pd.Index(list(found), name="input"), columns)
    return table.sort_values("psi", ascending=False, kind="stable")


def _stability(
    n_trained: float, tail: float, trained: Floats, counts: Floats, labels: list[str]
) -> list[Any]:
    """Half a row of the smaller sample is added to each bin, so that an empty one counts."""
    n_rows = float(counts.sum()) or 1.0
    old, new = (own + 0.5 / min(n_rows, n_trained) for own in (trained, counts / n_rows))
    parts = (new - old) * np.log(new / old)
    n_bins, worst = int(np.count_nonzero(trained + counts)), int(parts.argmax())
    chance = float(chdtri(max(n_bins - 1, 1), tail)) * (1 / n_rows + 1 / n_trained)
    return [float(parts.sum()), chance, labels[worst], trained[worst], counts[worst] / n_rows]
