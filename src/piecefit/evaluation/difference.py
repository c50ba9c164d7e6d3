"""What has changed between two models, and whose predictions have moved."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from piecefit.errors import DataError, ModelError
from piecefit.evaluation.checking.groups import bin_labels
from piecefit.evaluation.reasons import by_input, index_of
from piecefit.model.functions import Formula
from piecefit.model.links import LINKS
from piecefit.model.model import Model, model_of
from piecefit.model.pieces import OPEN
from piecefit.model.prediction import Encoded
from piecefit.model.usage import filled_columns, owners_of, shares_of, terms_of
from piecefit.model.wording import spelling
from piecefit.model.wording.phrases import BRIEF, Phrases
from piecefit.model.wording.text import Table, wrap

_MOST_LISTED, _MOST_GROUPS, _LONGEST = 12, 5, 60
# A smaller change, as a share of the value, is rounding.
_SAME = 1e-9
# A group must differ from the overall change by this share of its mean, or of the spread.
_NOTABLE = 0.005


@dataclass(frozen=True, eq=False, repr=False)
class Difference:
    """How a new model differs from an old one. Print it to read it.

    Parameters
    ----------
    old, new : Model
    same_structure : bool
        Whether they have the same link, regions and terms.
    changes : pandas.DataFrame
        Each `change` ("added", "removed" or "changed") to a `part` ("setting", "piece", "term" or
        "range"), with its `name`, and its `old` and `new` values.
    rows : pandas.DataFrame or None
        For each row of `X`: the `old` and `new` predictions, their `change`, and the input whose
        contribution has moved most, as its `reason`.
    groups : pandas.DataFrame or None
        For each input, the `group` of rows whose mean `change` differs most from that of all,
        with its `rows` and its means. The most affected come first.

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> piecefit.diff(model, piecefit.edit(model, scale=2)).same_structure
    True
    """

    old: Model = field(repr=False)
    new: Model = field(repr=False)
    same_structure: bool
    changes: pd.DataFrame
    rows: pd.DataFrame | None = None
    groups: pd.DataFrame | None = None

    def __repr__(self) -> str:
        return describe(self)


def diff(old: Any, new: Any, X: Any = None) -> Difference:
    """Compare two models: their structure, and their predictions for some rows.

    Parameters
    ----------
    old, new : Model or fitted estimator
    X : array or data frame, optional
        Rows with the inputs of both.

    Returns
    -------
    Difference

    Examples
    --------
    >>> model = piecefit.datasets.true_model("planes")
    >>> X, y = piecefit.datasets.make_planes(200)
    >>> piecefit.diff(model, piecefit.edit(model, scale=2), X[:3]).rows["change"].tolist()
    [-1.0, 0.0, 7.0]
    """
    return compared(model_of(old), model_of(new), X, X)


def compared(old: Model, new: Model, old_X: Any, new_X: Any) -> Difference:
    """Each model may read a file's rows in its own way."""
    if (
        (classes := old.schema.target.classes) != (others := new.schema.target.classes)
        and classes
        and others
    ):
        raise ModelError(f"The models predict different classes: {classes} and {others}.")
    before, after = dict(_parts(old)), dict(_parts(new))
    records = []
    for key in before | after:
        first, second = before.get(key), after.get(key)
        if isinstance(first, float) and isinstance(second, float):
            second = first if math.isclose(first, second, rel_tol=_SAME) else second
        if first != second:
            change = "added" if first is None else "removed" if second is None else "changed"
            records.append((change, *key[:2], first, second))
    changes = pd.DataFrame(records, columns=["change", "part", "name", "old", "new"], dtype=object)
    is_same = not any(
        part == "piece"
        or (part, name) == ("setting", "link")
        or (part == "term" and change != "changed")
        for change, part, name, *_ in records
    )
    if old_X is None:
        return Difference(old, new, is_same, changes)
    rows = pd.DataFrame({"old": old.predict(old_X), "new": new.predict(new_X)}, index_of(old_X))
    if not len(rows):
        raise DataError("There are no rows to compare the models on.")
    rows["change"] = rows["new"] - rows["old"]
    rows["reason"] = _reasons(old, new, old_X, new_X)
    rows["reason"] = rows["reason"].where(rows["change"] != 0)
    tables = [(old, Encoded.of(old, old_X)), (new, Encoded.of(new, new_X))]
    return Difference(
        old, new, is_same, changes, rows, _groups(tables, rows, _multiplies(old, rows))
    )


def _parts(model: Model) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Yield each part's kind, name and anything else that tells it apart, and its value.

    A piece goes by its number.
    """
    say, target = Phrases(model.schema), model.schema.target
    ends = LINKS[model.link].inverse(
        np.array(model.bounds or (-OPEN, OPEN)).clip(
            max=np.inf if model.link == "identity" else 700
        )
    )
    settings = {
        "target": target.name,
        "link": "log target" if target.log else model.link,
        "loss": target.loss.label,
        "exposure": model.exposure,
        "offset": model.offset,
        "increasing": ", ".join(model.increasing) or None,
        "decreasing": ", ".join(model.decreasing) or None,
        "floor": float(ends[0])
        if abs(ends[0]) < OPEN and ends[0] != LINKS[model.link].limits[0]
        else None,
        "ceiling": float(ends[1]) if ends[1] < OPEN else None,
    }
    yield from ((("setting", name), value) for name, value in settings.items())
    for number, piece in enumerate(model.own_pieces):
        own, formula = f"piece {number + 1}", piece.function
        yield ("piece", own), say.region_text(piece.region) or "all other rows"
        yield ("range", own), piece.bounds and " to ".join(map(spelling.brief, piece.bounds))
        if isinstance(formula, Formula):
            yield ("piece", f"formula of {own}"), formula.text
            yield from ((("term", f"{p.name} in {own}"), p.value) for p in formula.parameters)
    for term, owner in zip(terms_of(model), owners_of(model), strict=True):
        where = f" in piece {owner + 1}" if owner is not None and model.own_pieces[1:] else ""
        name = Phrases(model.schema, BRIEF).product_text(term.factors) or "constant"
        yield ("term", name + where, say.product_text(term.factors)), float(term.coefficient)
    filled = filled_columns(model)
    for column in map(model.schema.__getitem__, model.columns):
        name = spelling.column_name(column)
        if column.name in filled:
            yield ("setting", f"typical value of {name}"), spelling.cell(column, column.fill)
        if limits := model.schema.limits(column.name):
            yield ("range", name), " to ".join(spelling.cell(column, end) for end in limits)
        yield (
            ("setting", f"special values of {name}"),
            ", ".join(spelling.cell(column, v) for v in column.special) or None,
        )


def _reasons(old: Model, new: Model, old_X: Any, new_X: Any) -> Any:
    """Each is centred on these rows, since the two typical rows may differ."""
    before, after = by_input(old, old_X)[1], by_input(new, new_X)[1]
    names = [name for name in dict.fromkeys([*old.inputs, *new.inputs]) if name != old.exposure]
    if old.scale != new.scale or not names:
        return None
    with np.errstate(invalid="ignore"):
        moves = np.nan_to_num([after.get(name, 0.0) - before.get(name, 0.0) for name in names])
    moves = np.abs(moves - np.median(moves, axis=1, keepdims=True))
    least = _SAME * (old.schema.target.spread if old.link == "identity" else 1)
    return np.array([*names, None])[np.where(moves.max(axis=0) > least, moves.argmax(axis=0), -1)]


def _multiplies(model: Model, rows: pd.DataFrame) -> bool:
    """Whether a change reads best as a percentage."""
    return model.scale.name == "log" and bool(rows["old"].sum() > 0)


def _groups(
    tables: list[tuple[Model, Encoded]], rows: pd.DataFrame, multiplies: bool
) -> pd.DataFrame:
    old, new = np.nan_to_num(rows[["old", "new"]].to_numpy().T)
    fair = old * new.sum() / old.sum() if multiplies else old + (new - old).mean()
    found: dict[str, tuple[Any, ...]] = {}
    for model, table in tables:
        for name, shares in shares_of(model).items():
            places, column = shares.bins(table.rows()), model.schema[name]
            counts, before, after, gaps = (
                np.bincount(places, v) for v in (None, old, new, new - fair)
            )
            sizes = (
                np.abs(gaps) / (before + 1e-300 if multiplies else counts.clip(1)) * np.sqrt(counts)
            )
            worst, title = (
                int(sizes.argmax()),
                spelling.column_name(column) if column.part else name,
            )
            size = before[worst] if multiplies else counts[worst] * old.std()
            if abs(gaps[worst]) > _NOTABLE * size + _SAME * abs(before[worst]):
                means = before[worst] / counts[worst], after[worst] / counts[worst]
                label = bin_labels(column, shares)[worst]
                found.setdefault(title, (sizes[worst], title, label, counts[worst], *means))
    records = (own[1:] for own in sorted(found.values(), key=lambda own: -own[0]))
    groups = pd.DataFrame(records, columns=["column", "group", "rows", "old", "new"])
    return groups.assign(change=groups["new"] - groups["old"])


def describe(found: Difference, width: int = 100, most: float = _MOST_LISTED) -> str:
    sentences = [_structure(found)]
    if edits := [own for own in found.new.edits if own not in found.old.edits]:
        sentences.append(spelling.printable(" ".join(edits)))
    sentences += [] if found.rows is None else _movement(found, found.rows)
    parts = [[line for own in sentences for line in wrap(own.split(" "), width, rest="  ")]]
    if found.rows is not None and found.groups is not None and len(found.groups):
        groups = found.groups.head(_MOST_GROUPS)
        write = spelling.alike(groups[["old", "new"]].to_numpy().ravel())
        cells = [
            (
                column,
                group,
                f"{n:,}",
                write(old),
                write(new),
                _change(old, new, _multiplies(found.old, found.rows), write),
            )
            for column, group, n, old, new, _ in groups.itertuples(index=False)
        ]
        table = Table(["where", "is", "rows", "old", "new", "change"], cells, "<<>>>>")
        parts.append(
            ["Whose mean prediction moved most, apart from the overall change", *table.lines("  ")]
        )
    for title, changes in (
        ("Structure and settings", found.changes.query("part != 'term' or change != 'changed'")),
        ("Coefficients", found.changes.query("part == 'term' and change == 'changed'")),
    ):
        if len(changes):
            parts.append(_listed(title, changes, most))
    return "\n\n".join("\n".join(lines) for lines in parts)


def _structure(found: Difference) -> str:
    changes = found.changes
    if not len(changes):
        return "The models are the same."
    n_changed = len(changes.query("part == 'term' and change == 'changed'"))
    if found.same_structure:
        changed = spelling.count(n_changed, "coefficient")
        return f"The regions and terms are the same. {changed} changed."
    terms = changes.query("part == 'term'")["change"].tolist()
    n_old, n_new = (len(model.own_pieces) for model in (found.old, found.new))
    n_moved = len(changes.query("part == 'piece' and change == 'changed'"))
    counts = [
        f"{spelling.count(terms.count('added'), 'term')} added",
        f"{terms.count('removed'):,} removed",
        f"{spelling.count(n_changed, 'coefficient')} changed",
        *[f"{n_old:,} pieces now {n_new:,}"] * (n_old != n_new),
        *[f"{spelling.count(n_moved, 'region')} changed"] * bool(n_moved),
    ]
    return f"The structure differs: {spelling.listed(counts)}."


def _movement(found: Difference, rows: pd.DataFrame) -> Iterator[str]:
    multiplies = _multiplies(found.old, rows)
    sizes = (
        (rows["change"] / rows["old"] if multiplies else rows["change"]).abs().fillna(0).to_numpy()
    )
    least = _SAME * (1 if multiplies else rows["old"].abs().max())
    n_moved, total = int((sizes > least).sum()), spelling.count(len(rows), "row")
    if not n_moved:
        yield f"No prediction moves, on {total}."
        return
    old, new = rows["old"].mean(), rows["new"].mean()
    write = spelling.alike([old, new])
    n_up = (rows["change"][sizes > least] > 0).sum()
    yield (
        f"Predictions move for {n_moved:,} of {total}, and {n_up:,} of those go up. The mean "
        f"goes from {write(old)} to {write(new)} ({_change(old, new, multiplies, write)})."
    )
    half, most, largest = (
        f"{size:.1%}" if multiplies else spelling.amount(size)
        for size in np.quantile(sizes[sizes > least], (0.5, 0.95, 1))
    )
    if half != largest:
        yield (
            f"Half of the moves are {half} or less, and 95% are {most} or less. The largest is "
            f"{largest}, in row {sizes.argmax() + 1:,}."
        )


def _change(old: float, new: float, multiplies: bool, write: Any) -> str:
    return (
        f"{new / old - 1:+z.1%}"
        if multiplies and old
        else "+" * int(new > old) + str(write(new - old))
    )


def _listed(title: str, changes: pd.DataFrame, most: float) -> list[str]:
    def text(value: Any) -> str:
        whole = (
            "" if value is None else spelling.brief(value) if isinstance(value, float) else value
        )
        is_cut = len(whole) > _LONGEST and most < math.inf
        return f"{whole[: _LONGEST - 12]}...{whole[-9:]}" if is_cut else whole

    is_plain = title == "Coefficients"
    shown = changes.head(int(min(most, len(changes))))
    rows = [
        (*[f"{change} {part}"] * (not is_plain), text(name), text(old), text(new))
        for change, part, name, old, new in shown.itertuples(index=False)
    ]
    heads = [*[""] * (2 - is_plain), "old", "new"]
    rest = [f"  and {len(changes) - len(shown):,} more (--all)"] * (len(shown) < len(changes))
    return [title, *Table(heads, rows, "<>>" if is_plain else "<<<<").lines("  "), *rest]
