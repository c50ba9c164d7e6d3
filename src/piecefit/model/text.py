"""A model as plain text. Everything that affects a prediction is shown."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from piecefit.model import phrases, spelling
from piecefit.model.conditions import CategorySet, Threshold
from piecefit.model.digits import rounded_fill, rounded_piece
from piecefit.model.functions import Formula, Indicator, Sum, Term
from piecefit.model.pieces import DOMINANT, Piece
from piecefit.model.regions import Condition, Region
from piecefit.model.tree import Split

if TYPE_CHECKING:
    from piecefit.model.model import Model

# No column can be mistaken for this, since a name with a space is printed in backticks.
_SHARED = "shared terms"


def headline(model: Model) -> str:
    pieces = spelling.count(len(model.pieces), "piece")
    parameters = spelling.count(model.n_parameters, "parameter")
    return f"{spelling.name(model.schema.target.name)}: {pieces}, {parameters}"


def describe(model: Model, *, exact: bool = False, width: int = 100) -> str:
    """Return the model's pieces and then its rules for unusual inputs.

    With `exact` every digit is printed.
    """
    lines = [f"Model of {headline(model)}", *wrap(_reading(model).split(), width)]
    if model.tree and len(model.pieces) > 2 and not model.is_smooth:
        lines += ["", *_outline(model.tree, model, width)]
    total = _training_rows(model)
    # Exact equations are printed whole, because the order of a sum affects its last digit.
    shared = set() if exact else set(model.shared_terms)
    n_added = (len(model.pieces) if model.combiner == "sum" else 1) + bool(shared)
    for number, piece in enumerate(model.pieces, start=1):
        title = f"Piece {number}"
        if piece.weight:
            title += f": {_share(piece.weight, total)}, training RMSE {spelling.brief(piece.error)}"
        if piece.weight and model.is_smooth:
            title += f", dominates {spelling.count(piece.dominated, 'row')}"
        if shared:
            own = (term for term in getattr(piece.function, "terms", ()) if term not in shared)
            piece = replace(piece, function=Sum(tuple(own)))
        shown = piece if exact else rounded_piece(piece, model.schema, n_added)
        lines += ["", title, *_piece_lines(shown, model, width, exact, bool(shared))]
    if shared:
        common = Piece((), Sum(model.shared_terms))
        common = common if exact else rounded_piece(common, model.schema, n_added)
        words = phrases.function_words(common.function, model.schema, exact=exact)
        lines += ["", "In every piece", *wrap(words, width, f"  {_SHARED} = ", " " * 9)]
    for note in _notes(model, exact):
        lines += ["", *wrap(note, width, rest="  ")]
    return "\n".join(lines)


def wrap(words: list[str], width: int, first: str = "", rest: str = "") -> list[str]:
    """Fill lines with words, which unlike textwrap's may hold spaces."""
    lines = [first + word for word in words[:1]]
    for word in words[1:]:
        if len(lines[-1]) + 1 + len(word) > width:
            lines.append(rest + word)
        else:
            lines[-1] += " " + word
    return lines


def _outline(split: Split, model: Model, width: int, path: Region = ()) -> Iterator[str]:
    """Yield the tree, with each branch indented under its condition."""
    indent = "|  " * len(path)
    for branch, condition in ((split.yes, split.condition), (split.no, split.condition.negation())):
        words = phrases.condition_words(_narrowed(condition, path), model.schema)
        if isinstance(branch, Split):
            yield from wrap(words, width, indent, indent + "    ")
            yield from _outline(branch, model, width, (*path, condition))
        else:
            yield from wrap([*words, f"-> piece {branch + 1}"], width, indent, indent + "    ")


def _narrowed(condition: Condition, path: Region) -> Condition:
    """Leave out of a set the levels that the conditions above it have turned away."""
    if not isinstance(condition, CategorySet):
        return condition
    levels, missing = condition.levels, condition.missing
    for above in path:
        if isinstance(above, CategorySet) and above.column == condition.column:
            levels = tuple(level for level in levels if (level in above.levels) != above.negated)
            missing = missing and above.missing
    return replace(condition, levels=levels, missing=missing) if levels else condition


def _training_rows(model: Model) -> float:
    """Return the number of training rows, or 0 if the pieces do not tell."""
    if model.combiner == "first" or model.is_smooth:
        return sum(piece.weight for piece in model.pieces)
    # An additive model's pieces overlap, so only one without conditions counts every row.
    return max((piece.weight for piece in model.pieces if not piece.region), default=0)


def _share(weight: float, total: float) -> str:
    if not total:
        return spelling.count(weight, "row")
    share = "under 0.1%" if weight / total < 0.0005 else f"{weight / total:.1%}"
    return f"{share} of rows ({weight:,.10g})"


def _reading(model: Model) -> str:
    if len(model.pieces) == 1 and not model.pieces[0].region:
        return ""
    if model.is_smooth:
        return (
            "The pieces blend. A row that is d inside a condition meets it to the degree "
            "1/(1 + exp(-d/width)). Add up the pieces, each times the product of its degrees."
        ) + _dominance(model)
    if model.combiner == "sum":
        return "Add up every piece that a row matches."
    if model.tree:
        return "Each row matches exactly one piece."
    return "Read from the top: a row takes the first piece that it matches."


def _dominance(model: Model) -> str:
    if not (total := _training_rows(model)):
        return ""
    share = sum(piece.dominated for piece in model.pieces) / total
    return (
        f" {share:.1%} of the training rows are dominated by one piece, at {DOMINANT:.0%} or more."
        " For the others, no single equation is the local law."
    )


def _piece_lines(piece: Piece, model: Model, width: int, exact: bool, shared: bool) -> list[str]:
    schema, indent = model.schema, " " * 9
    lines: list[str] = []
    for words in phrases.region_words(piece.region, schema):
        lines += wrap(words, width, "  and  " if lines else "  if   ", indent)
    target = spelling.name(schema.target.name)
    target = f"log({target})" if schema.target.log else target
    is_rest = model.combiner == "first" and len(model.pieces) > 1
    lead = "  then " if lines else "  else " if is_rest else "  "
    sign = "+=" if model.combiner == "sum" else "="
    words = phrases.function_words(piece.function, schema, exact=exact)
    words += [f"+ {_SHARED}"] if shared else []
    lines += wrap(words, width, f"{lead}{target} {sign} ", indent)
    if piece.bounds:
        low, high = map(spelling.exact, piece.bounds)
        lines.append(f"{' ' * len(lead)}kept between {low} and {high}")
    return lines


def _notes(model: Model, exact: bool) -> Iterator[list[str]]:
    schema = model.schema
    columns = [schema[name] for name in model.columns]
    valued = valued_columns(model)
    if model.bounds:
        tolerance = 0 if exact else 1e-5 * schema.target.spread
        low, high = (spelling.exact(spelling.shortened(end, tolerance)) for end in model.bounds)
        yield f"The total is held from {low} to {high}.".split()
    ranges = [
        f"{spelling.column_name(column)} {_range_text(limits, exact)}"
        for column in columns
        if (limits := schema.limits(column.name)) and column.name in valued
    ]
    yield from _listing("Inputs are kept within their training range:", ranges)
    filled = _filled_columns(model)
    fills = []
    for column in columns:
        if column.name in filled:
            fill = column.fill if exact else rounded_fill(column, _conditions(model))
            fills.append(f"{spelling.column_name(column)} {spelling.value_of(column, fill)}")
    yield from _listing("In sums and comparisons, a missing value counts as:", fills)
    hints = []
    if any(isinstance(f, Indicator) for term in _terms(model) for f in term.factors):
        hints.append("[...] is 1 when true and 0 when false.")
    if any(column.kind == "category" for column in columns):
        hints.append("A level not seen in training counts as missing.")
    if any(isinstance(c, CategorySet) and not c.missing for c in _conditions(model)):
        hints.append("A missing level fails a test unless it says (or missing).")
    if any(column.kind == "date" for column in columns):
        hints.append("A difference of dates is in days.")
    if hints:
        yield " ".join(hints).split()


def _listing(title: str, items: list[str]) -> Iterator[list[str]]:
    if items:
        yield [*title.split(), *(f"{item}," for item in items[:-1]), items[-1]]


def _range_text(limits: tuple[float, float], exact: bool) -> str:
    """Round outwards, so that the printed range clips no training row."""
    low, high = limits
    if not exact:
        margin = 1e-5 * (high - low)
        low, high = (
            spelling.shortened_towards(low, -margin),
            spelling.shortened_towards(high, margin),
        )
    return f"{spelling.exact(low)} to {spelling.exact(high)}"


def _terms(model: Model) -> Iterator[Term]:
    for piece in model.pieces:
        for part in (*piece.region, piece.function):
            yield from getattr(part, "terms", ())


def _conditions(model: Model) -> Iterator[Condition]:
    """Yield the conditions of regions, and the tests inside indicators."""
    for piece in model.pieces:
        yield from piece.region
    for term in _terms(model):
        yield from (factor.test for factor in term.factors if isinstance(factor, Indicator))


def valued_columns(model: Model) -> set[str]:
    """Return the columns whose values matter, and not only whether they are missing."""
    tests = [c for c in _conditions(model) if isinstance(c, Threshold | CategorySet)]
    return _filled_columns(model) | {test.column for test in tests}


def _filled_columns(model: Model) -> set[str]:
    """Return the columns whose fill value can reach a prediction."""
    names = {f.column for t in _terms(model) for f in t.factors if not isinstance(f, Indicator)}
    for piece in model.pieces:
        if isinstance(piece.function, Formula):
            names.update(piece.function.columns)
    for condition in _conditions(model):
        if isinstance(condition, Threshold) and condition.missing is None:
            names.add(condition.column)
    return names
