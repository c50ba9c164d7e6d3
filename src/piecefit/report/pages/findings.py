"""What is known of a fit, and what that means in plain words."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from piecefit.evaluation.checking.result import Evaluation
from piecefit.evaluation.metrics import Score
from piecefit.model.model import Model
from piecefit.model.schema import Schema, Target
from piecefit.model.wording import spelling
from piecefit.model.wording.notes import MEDIANS
from piecefit.model.wording.spelling import amount, listed
from piecefit.model.wording.text import Table

# Two errors this close are called the same, since other rows could as well reverse them.
# Chance makes up most of a deviance, so there a smaller share tells.
_TIE, _DEVIANCE_TIE = 0.02, 0.001
_FEW_ROWS, _FEW_UNSEEN_ROWS, _MOST_LISTED = 10, 30, 12
_INPUTS = {"number": "Numeric inputs", "category": "Category inputs", "date": "Date inputs"}
_ROWS = {
    True: "rows that it had not seen",
    False: "rows that it was fitted to",
    None: "rows that it may have been fitted to",
}


@dataclass(frozen=True)
class Findings:
    """`scores` are by label, and the last is the fairest. `basis` says how it was measured.

    `facts` are labelled lines about the fit, and `plotted` names the rows that plots show.
    `checked` has the exhibits, if they are for the same rows as the fairest score.
    """

    facts: Sequence[tuple[str, str]]
    scores: Mapping[str, Score]
    basis: str
    plotted: str
    rival: str
    notes: Sequence[str] = ()
    checked: Evaluation | None = None

    @property
    def fairest(self) -> Score:
        return list(self.scores.values())[-1]


def headline(model: Model) -> str:
    target, n = _predicted(model.schema.target), len(model.pieces)
    if not model.inputs:
        return f"The model predicts the same {target.removeprefix('the ')} for every row"
    if n == 1 and model.form == "effects":
        return f"An effect for each input predicts {target}"
    if n == 1:
        return f"One equation predicts {target}"
    if model.is_smooth:
        return f"A blend of {n:,} equations predicts {target}"
    if model.combiner == "sum":
        return f"A sum of {n:,} rules predicts {target}"
    return f"{n:,} pieces predict {target}, each for its own kind of row"


def _predicted(target: Target) -> str:
    if target.classes:
        return f"the probability that {target.name} is {target.classes[1]}"
    is_quantile = target.loss.name == "quantile"
    return f"the {target.loss.quantile:g} quantile of " * is_quantile + target.name


def summary(findings: Findings) -> str:
    score = findings.fairest
    rows = _ROWS[score.unseen]
    if not math.isfinite(score.error):
        return f"On {rows}, the model fails to give some a finite prediction."
    label, write = score.loss.label, _writer(score)
    in_full = "root mean square error (RMSE)" if score.loss.is_squared else label
    text = f"On {rows}, the model's {in_full} is {write(score.error)}."
    if score.baseline is not None and not math.isnan(score.baseline):
        text += f" That is {_comparison(score, score.baseline)} {findings.rival}"
        text += f", whose {label} is {write(score.baseline)}." if score.baseline < math.inf else "."
    elif score.spread:
        text += f" Guessing the {_constant(score)} gives {write(score.spread)}."
    return text


def rows_sentence(findings: Findings) -> str:
    """Say which rows the fairest score is of."""
    label, score = list(findings.scores.items())[-1]
    rows = _ROWS[score.unseen].replace("rows", spelling.count(score.n_rows, "row"))
    files = dict(findings.facts)
    name = files.get("Test data" if label.startswith("test") else "Data", "").rpartition(", ")[0]
    how = f" ({label})" * (label not in ("test", "training", "given", "unseen"))
    return f"{rows}{how}{name and f', from {name}'}."


def _constant(score: Score) -> str:
    return "overall quantile" if score.loss.name == "quantile" else "average"


def _writer(score: Score) -> Callable[[float], str]:
    return partial(amount, digits=4) if score.loss.is_deviance else amount


def _tie(score: Score) -> float:
    return _DEVIANCE_TIE if score.loss.is_deviance else _TIE


def shortfall(total: float, rows: str) -> str:
    """Say what a log target does to a sum of predictions."""
    return f"{MEDIANS} On {rows} they add up to {total:.0%} of the actual total."


def _comparison(score: Score, rival: float) -> str:
    if _is_tied(score, rival):
        return "about the same error as"
    if score.error > 2 * rival:
        return "more than twice the error of"
    change = abs(score.error / rival - 1)
    size = "over 99%" if score.error < 0.01 * rival else f"{change:.{int(change < _TIE / 2)}%}"
    return f"{size} {'less' if score.error < rival else 'more'} error than"


def _is_tied(score: Score, rival: float) -> bool:
    """Errors that are both mere rounding tie too."""
    return math.isclose(score.error, rival, rel_tol=_tie(score), abs_tol=1e-9 * score.spread)


def score_table(findings: Findings) -> Table:
    scores, write = findings.scores.values(), _writer(findings.fairest)
    columns = {"Rows": list(findings.scores), "This model": [write(s.error) for s in scores]}
    if rivals := [write(s.baseline) for s in scores if s.baseline is not None]:
        name = findings.rival.partition(" ")[2]
        columns[name[0].upper() + name[1:]] = rivals
    columns[f"Guessing the {_constant(findings.fairest)}"] = [write(s.spread) for s in scores]
    rows = list(zip(*columns.values(), strict=True))
    marked = len(rows) - 1 if len(rows) > 1 else None
    return Table(list(columns), rows, "<" + ">" * (len(columns) - 1), marked)


def cautions(model: Model, findings: Findings) -> Iterator[str]:
    yield from score_cautions(findings)
    yield from log_cautions(model, findings)
    tiny = [str(n) for n, piece in enumerate(model.pieces, 1) if 0 < piece.weight < _FEW_ROWS]
    doubt = f"on fewer than {_FEW_ROWS} rows, and may not hold for new ones"
    if len(tiny) > 1:
        yield f"{len(tiny):,} pieces each rest {doubt}: numbers {listed(tiny)}."
    elif tiny:
        yield f"Piece {tiny[0]} rests {doubt}."
    yield from findings.notes


def log_cautions(model: Model, findings: Findings) -> Iterator[str]:
    if model.schema.target.log and math.isfinite((score := findings.fairest).share_of_total):
        yield shortfall(score.share_of_total, _ROWS[score.unseen])


def score_cautions(findings: Findings) -> Iterator[str]:
    score = findings.fairest
    if score.unseen is None:
        yield (
            "If the model was fitted to these rows, expect a larger error on new ones. If it was "
            "not, say so with --unseen, or in Python unseen=True."
        )
    elif not score.unseen:
        yield "No error here was measured on unseen rows. Expect a larger one on new rows."
    elif score.n_rows < _FEW_UNSEEN_ROWS:
        yield f"The error was measured on only {spelling.count(score.n_rows, 'row')}, so is rough."
    if score.baseline is not None and (
        score.error > score.baseline or _is_tied(score, score.baseline)
    ):
        yield f"On these data the model is no better than {findings.rival}."
    if score.spread and not score.error < (1 - _tie(score)) * score.spread:
        yield f"The model is no better than predicting the {_constant(score)} for every row."


def model_facts(model: Model) -> list[tuple[str, str]]:
    pieces = spelling.count(len(model.pieces), "piece")
    facts = {
        "Size": f"{pieces}, {spelling.count(model.n_parameters, 'parameter')}",
        "Exposure": model.exposure,
        "Offset": model.offset,
        "Never falls with": ", ".join(model.increasing),
        "Never rises with": ", ".join(model.decreasing),
        "Since its fit": " ".join(model.edits),
    }
    return [(label, fact) for label, fact in facts.items() if fact]


def column_facts(schema: Schema) -> list[tuple[str, str]]:
    logged = " (its logarithm was fitted)" if schema.target.log else ""
    facts = [("Target", schema.target.name + logged)]
    for kind, label in _INPUTS.items():
        if names := [str(c.name) for c in schema.inputs if c.kind == kind]:
            facts.append((label, listed(names, 2 * _MOST_LISTED)))
    return facts
