"""Telling the user what was read."""

from pathlib import Path

import pandas as pd

from piecefit.cli import terminal
from piecefit.cli.samples import Sample
from piecefit.model import spelling
from piecefit.model.text import wrap
from piecefit.tables.reading import shown_name

_PLURALS = {"number": "numbers", "category": "categories", "date": "dates"}
_MOST_NAMES_LISTED = 12
_WIDTH = 100


def report_rows(path: Path, sample: Sample) -> None:
    dropped = {"with no target": sample.n_without_target, "of weight zero": sample.n_weightless}
    n_read = len(sample.y) + sum(dropped.values())
    reasons = " and ".join(f"{n:,} {reason}" for reason, n in dropped.items() if n)
    outcome = f" Dropped {reasons}, leaving {len(sample.y):,}." if reasons else ""
    terminal.notice(f"Read {spelling.count(n_read, 'row')} from {shown_name(path)}.{outcome}")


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


def _described(name: str, column: pd.Series, kind: str) -> str:
    facts = [spelling.count(column.nunique(), "level")] if kind == "category" else []
    if n_missing := int(column.isna().sum()):
        facts.append(f"{n_missing:,} missing")
    return spelling.name(name) + (f" ({', '.join(facts)})" if facts else "")
