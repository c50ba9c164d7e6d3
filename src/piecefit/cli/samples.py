"""A file's columns sorted into inputs, target and weights, and an account of what was read."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piecefit.arrays import Floats
from piecefit.cli import terminal
from piecefit.errors import DataError, OptionError
from piecefit.model import spelling
from piecefit.model.schema import Column, Kind
from piecefit.model.text import wrap
from piecefit.tables.reading import find_names, open_table, typed_frame
from piecefit.tables.sources import Source

_PLURALS = {"number": "numbers", "category": "categories", "date": "dates"}
_MOST_NAMES_LISTED = 12
_WIDTH = 100


@dataclass(frozen=True)
class Sample:
    """The usable rows of a file, indexed by their position in it, and counts of the others."""

    X: pd.DataFrame
    y: pd.Series
    weights: Floats
    n_without_target: int
    n_weightless: int

    @property
    def kinds(self) -> dict[str, Kind]:
        by_letter: dict[str, Kind] = {"f": "number", "M": "date"}
        return {str(n): by_letter.get(t.kind, "category") for n, t in self.X.dtypes.items()}

    def counts(self) -> dict[str, Any]:
        dropped = {"missing_target": self.n_without_target, "zero_weight": self.n_weightless}
        return {"rows_used": len(self.y), "rows_dropped": dropped}


def require_columns(path: Path, source: Source) -> None:
    if len(source.names) == 1:
        raise DataError(
            f"{path} has only one column, {source.names[0]!r}. Cells must be separated by "
            "commas, semicolons, tabs or bars."
        )


def claimed_columns(
    source: Source, by_flag: Mapping[str, Sequence[str | None]]
) -> dict[str, list[str]]:
    """Return the file's own names for each flag's columns. No column may have two flags."""
    found = {
        flag: list(dict.fromkeys(find_names(source, [n])[n] for n in names if n is not None))
        for flag, names in by_flag.items()
    }
    claimed: dict[str, str] = {}
    for flag, names in found.items():
        for name in names:
            if claimed.setdefault(name, flag) != flag:
                raise OptionError(f"Column {name!r} is named by both {claimed[name]} and {flag}.")
    return found


def read_training(
    path: Path,
    target: str | None,
    weights: str | None,
    drop: Sequence[str],
    categorical: Sequence[str],
) -> Sample:
    source = open_table(path)
    require_columns(path, source)
    named = claimed_columns(
        source,
        {
            "--target": [target],
            "--weights": [weights],
            "--drop": drop,
            "--categorical": categorical,
        },
    )
    target, weights = (next(iter(named[flag]), None) for flag in ("--target", "--weights"))
    drop, categorical = named["--drop"], named["--categorical"]
    inputs = [name for name in source.names if name not in (target, weights, *drop)]
    if target is None and inputs:
        target = inputs.pop()
    if target is None or not inputs:
        raise OptionError("No column is left to predict from.")
    if target in categorical:
        raise OptionError(
            f"The last column, {target!r}, is the target and cannot be a category. "
            "Choose another with --target."
        )
    return usable_rows(source, typed_frame(source, inputs, categorical), target, weights)


def read_test(path: Path, training: Sample, weights: str | None) -> Sample:
    """Read a file with the training file's columns and kinds."""
    source, target = open_table(path), str(training.y.name)
    try:
        in_file = find_names(source, [*training.kinds, target, *([weights] if weights else [])])
        columns = {}
        for name, kind in training.kinds.items():
            cells = source.cells(in_file[name], categorical=kind == "category")
            cells.encode(Column(name, kind))  # A bad cell is better found before the fit.
            columns[name] = cells.values
        weights = in_file[weights] if weights else None
        return usable_rows(source, pd.DataFrame(columns), in_file[target], weights)
    except DataError as error:
        raise DataError(f"Cannot test on {path}. {error}") from None


def usable_rows(
    source: Source, X: pd.DataFrame, target: str, weights: str | None, flag: str = "--target"
) -> Sample:
    try:
        y = source.cells(target).numbers()
    except DataError as error:
        raise DataError(
            f"{error} The target must hold plain numbers such as 1234.5; {flag} chooses it."
        ) from None
    counts = np.ones(len(y)) if weights is None else source.cells(weights).numbers()
    known = ~np.isnan(y)
    if (invalid := known & ~(counts >= 0)).any():
        raise DataError(
            f"The weight {weights!r} is negative or missing in row {invalid.argmax() + 1}."
        )
    kept = known & (counts > 0)
    if not kept.any():
        wanted = f"a value of {target!r}" + (" and a weight above zero" if weights else "")
        raise DataError(f"No row has {wanted}." if len(y) else "The file has names but no rows.")
    n_weightless = int((known & ~kept).sum())
    return Sample(
        X[kept], pd.Series(y, name=target)[kept], counts[kept], int((~known).sum()), n_weightless
    )


def report_rows(path: Path, sample: Sample) -> None:
    dropped = {"with no target": sample.n_without_target, "of weight zero": sample.n_weightless}
    n_read = len(sample.y) + sum(dropped.values())
    reasons = " and ".join(f"{n:,} {reason}" for reason, n in dropped.items() if n)
    outcome = f" Dropped {reasons}, leaving {len(sample.y):,}." if reasons else ""
    terminal.notice(f"Read {spelling.count(n_read, 'row')} from {path}.{outcome}")


def report_columns(sample: Sample) -> None:
    terminal.notice(f"  target: {spelling.name(str(sample.y.name))}")
    for kind, plural in _PLURALS.items():
        names = [name for name, found in sample.kinds.items() if found == kind]
        listed = [_described(name, sample.X[name], kind) for name in names[:_MOST_NAMES_LISTED]]
        if len(names) > len(listed):
            listed.append(f"and {len(names) - len(listed):,} more")
        if names:
            title = f"  {len(names):,} {plural if names[1:] else kind}: "
            words = [*(f"{item}," for item in listed[:-1]), listed[-1]]
            for line in wrap(words, _WIDTH, title, rest="    "):
                terminal.notice(line)
    for name, kind in sample.kinds.items():
        for doubt in _doubts(sample.X[name]) if kind == "category" else ():
            terminal.notice(f"Note: column {name!r} {doubt}")


def _described(name: str, column: pd.Series, kind: str) -> str:
    facts = [spelling.count(column.nunique(), "level")] if kind == "category" else []
    if n_missing := int(column.isna().sum()):
        facts.append(f"{n_missing:,} missing")
    return spelling.name(name) + (f" ({', '.join(facts)})" if facts else "")


def _doubts(column: pd.Series) -> Iterator[str]:
    levels = list(column.dropna().unique())
    if len(levels) > max(20, len(column) / 2):
        yield "differs in most rows. If it is an identifier, leave it out with --drop."
    folded = {level: " ".join(level.casefold().split()) for level in levels}
    key, n_spellings = next(iter(Counter(folded.values()).most_common(1)), ("", 0))
    if n_spellings > 1:
        alike = " and ".join(repr(level) for level in levels if folded[level] == key)
        yield f"has levels that differ only in case or spacing, such as {alike}. They stay apart."
