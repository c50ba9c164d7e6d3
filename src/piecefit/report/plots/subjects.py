"""What a plot is given: a model, and a sample of its rows."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piecefit.arrays import Floats
from piecefit.errors import DataError, OptionError, suggest
from piecefit.evaluation.importance import changes
from piecefit.model.inputs.cells import to_label
from piecefit.model.inputs.frames import Frame
from piecefit.model.inputs.rows import Rows
from piecefit.model.inputs.vectors import check_measurable, target_of
from piecefit.model.model import Model
from piecefit.model.prediction import Encoded, exposure_of
from piecefit.model.schema import Column
from piecefit.model.wording import spelling
from piecefit.report.plots.canvas import short, unbroken

MOST_ROWS = 5_000
# Rows that are drawn as the means of so many groups can be more.
_POOLED_ROWS, _N_GROUPS = 100_000, 15
_MOST_NAMED = 8


def column_named(model: Model, key: object) -> str:
    """Return the column that a user means by a name, or by a position among the inputs."""
    schema = model.schema
    if isinstance(key, int | np.integer) and 0 <= key < len(schema.inputs):
        return schema.inputs[key].name
    if not isinstance(key, str) or key not in schema:
        hint = suggest(str(key), (column.name for column in schema.columns))
        raise OptionError(f"The model has no column {key!r}. {hint}")
    return plotted(schema[key])


def plotted(column: Column) -> str:
    """A logarithm is drawn in its input's units."""
    return column.input if column.part == "log" else column.name


def is_pooled(model: Model) -> bool:
    """Whether one row's target, such as a class or a count, is too coarse to plot."""
    return model.schema.target.loss.is_deviance or model.exposure is not None


def _with_levels(model: Model, X: Any, name: str) -> Model:
    """A model keeps no levels of a category that it does not use, so take those of the rows."""
    schema = model.schema
    if schema[name].kind != "category" or schema[name].levels:
        return model
    frame = Frame.for_schema(schema, X)
    present, _ = frame.cells(frame.positions(schema, [name])[name]).distinct()
    levels = tuple(sorted(set(map(to_label, present))))
    columns = tuple(replace(c, levels=levels) if c.name == name else c for c in schema.columns)
    return replace(model, schema=replace(schema, columns=columns))


@dataclass(frozen=True)
class Sample:
    """Up to `MOST_ROWS` of a user's rows. `note` says which were left out."""

    model: Model
    table: Encoded
    y: Floats | None
    note: str

    @classmethod
    def of(cls, model: Model, X: Any, y: Any = None, others: Iterable[str] = ()) -> Sample:
        for name in (others := list(others)):
            model = _with_levels(model, X, name)
        table = Encoded.of(model, X, others)
        index, notes = np.arange(table.size), []
        if y is not None:
            target = target_of(model.schema.target, y, table.size)
            if model.schema.target.loss.name == "binomial":
                check_measurable(target, model.schema.target.loss, None, ~np.isnan(target.values))
            y = target.values
            index = np.flatnonzero(model.schema.target.transform.allows(y))
            if n_lost := table.size - len(index):
                needed = "a positive target" if model.schema.target.log else "a target"
                notes.append(f"Left out: {spelling.count(n_lost, 'row')} without {needed}.")
        if not len(index):
            raise DataError(" ".join(["There are no rows to plot.", *notes]))
        most = _POOLED_ROWS if y is not None and is_pooled(model) else MOST_ROWS
        if len(index) > most:
            notes.append(f"A sample of {most:,} of the {len(index):,} rows.")
            index = np.sort(np.random.default_rng(0).choice(index, most, replace=False))
        return cls(model, table.take(index), None if y is None else y[index], " ".join(notes))

    @property
    def exposure(self) -> Floats:
        return exposure_of(self.model, self.table.rows()).values

    def pooled(
        self, keys: Floats, amounts: Floats, by_value: bool = False
    ) -> tuple[Floats, Floats]:
        """Group the rows by a key. Return each group's mean key, and its amount for a unit."""
        is_kept = np.isfinite(keys) & (self.exposure > 0)
        keys, amounts, exposure = keys[is_kept], amounts[is_kept], self.exposure[is_kept]
        cuts = np.unique(keys)
        if len(cuts) > _N_GROUPS and not by_value:
            cuts = np.quantile(keys, np.arange(_N_GROUPS) / _N_GROUPS)
        groups = np.unique(np.searchsorted(cuts, keys, "right"), return_inverse=True)[1]
        totals = np.bincount(groups, exposure)
        return np.bincount(groups, keys * exposure) / totals, np.bincount(groups, amounts) / totals

    def by_importance(self) -> list[str]:
        sizes = changes(self.model, self.table)
        return sorted(sizes, key=lambda name: -sizes[name])

    def typical(self, name: str) -> float:
        """Return a median that occurs, or the commonest level."""
        if name == self.model.exposure:
            return 1.0
        values = self.table.inputs[name]
        is_category = self.model.schema[name].kind == "category"
        values = np.sort(values[values >= 0 if is_category else ~np.isnan(values)])
        if not len(values):
            return np.nan
        if is_category:
            return float(np.bincount(values.astype(int)).argmax())
        return float(values[(len(values) - 1) // 2])

    def varied(self, columns: Mapping[str, Floats]) -> Rows:
        """Return rows with these columns, and the other inputs at their typical values."""
        size, schema = len(next(iter(columns.values()))), self.model.schema
        inputs = {name: np.full(size, self.typical(name)) for name in self.table.inputs}
        rows = Rows.of(schema, size, {**inputs, **columns})
        # A month or a weekday is varied by itself, with its date held still.
        return Rows(
            schema, size, lambda n: columns[n] if n in columns and schema[n].part else rows[n]
        )

    def held(self, names: Iterable[str]) -> str:
        """Say at which values some inputs are held."""
        items = [unbroken(f"{short(name, 24)} = {self._typical_text(name)}") for name in names]
        if len(items) > _MOST_NAMED + 1:
            items[_MOST_NAMED:] = [f"and {len(items) - _MOST_NAMED} more"]
        return f"Other inputs at their median or commonest: {', '.join(items)}." if items else ""

    def _typical_text(self, name: str) -> str:
        column, value = self.model.schema[name], self.typical(name)
        if np.isnan(value):
            return "missing"
        if column.kind == "category":
            return short(column.levels[int(value)], 24)
        return spelling.value_of(column, value if column.kind == "date" else float(f"{value:.6g}"))
