"""Comparing methods on the same folds of one or many tables, in parallel through joblib."""

import logging
import math
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from piecefit.errors import OptionError
from piecefit.evaluation.comparison.journal import Journal, fold_keys
from piecefit.evaluation.comparison.methods import WITH_LOSSES, estimators_of, objective_for, under
from piecefit.evaluation.comparison.result import Comparison
from piecefit.evaluation.comparison.tables import FoldedTable, Validation, fold_tables
from piecefit.evaluation.comparison.trials import MEASURES, Outcome, Trial
from piecefit.evaluation.metrics import rmse
from piecefit.fitting.classes import point_out_classes
from piecefit.fitting.validation.folds import Split
from piecefit.model.wording import spelling

_log = logging.getLogger("piecefit")

# A table, a method and a fold, counted from 1.
Place: TypeAlias = tuple[str, str, int]


def compare(
    tables: Any,
    methods: Any = None,
    *,
    cv: Any = 10,
    random_state: int = 0,
    group_by: str | None = None,
    order_by: str | None = None,
    log_target: bool = False,
    shuffle: bool = False,
    loss: str | None = None,
    power: float = 1.5,
    quantile: float = 0.5,
    exposure: str | None = None,
    n_jobs: int | None = None,
    resume: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Cross-validate every method on every table. A method that fails is reported, not raised.

    Parameters
    ----------
    tables : data frame, tuple or dict
        A frame whose last column is the target, `(X, y)`, `(X, y, weights)` or `(X, y,
        weights, frequency)`; or a dict of these by name. Rows without a target or with weight
        zero are left out.
    methods : list or dict, optional
        Names such as "m5", "boosting" or "seco:head=linear", and scikit-learn estimators,
        which get the inputs as they are. A dict gives their labels.
    cv : int or splitter, default=10
        A number of folds, or a scikit-learn splitter.
    random_state : int, default=0
        Shuffles the rows or groups. Methods keep their own.
    group_by : str, optional
        A column of groups, each of which stays in one fold. No model may use it.
    order_by : str, optional
        A column of numbers or dates. Each fold is predicted from the earlier rows.
    log_target : bool, default=False
        Fit the target's logarithm. Errors stay in the target's own units.
    shuffle : bool, default=False
        Draw folds at random even if the rows lie in order of a date.
    loss : {"squared", "poisson", "gamma", "tweedie", "quantile", "binomial"}, optional
        What methods are ranked by, and what "auto", "linear" and "boosting" minimise. By default
        it is the loss of any piecefit estimator that has one, or the log loss for two labels.
    power, quantile : float
        For those losses.
    exposure : str, optional
        A column that multiplies the prediction. A method that takes none is fitted to rates.
    n_jobs : int, optional
        Folds to fit at once, as joblib counts them: -1 is every core.
    resume : str or path-like, optional
        A file that keeps each finished fold, so that a later call need not fit it again.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> table = piecefit.datasets.make_planes(100)
    >>> comparison = piecefit.evaluation.compare(table, ["linear", "svr"], cv=2)
    >>> comparison.scores["method"].tolist()
    ['linear', 'svr']
    """
    validation = Validation(cv, random_state, group_by, order_by, log_target, shuffle)
    estimators = estimators_of(methods)
    check_jobs(n_jobs)
    objective = objective_for(estimators.values(), loss, power, quantile, exposure)
    folded_tables = fold_tables(tables, validation, estimators.values(), objective)
    objective = folded_tables[0].objective
    for own in folded_tables if loss is None and objective.loss.is_squared else ():
        point_out_classes(own.y, "--loss binomial, or in Python loss='binomial'")
    measures = MEASURES if objective.loss.is_squared else ("loss", *MEASURES)
    if methods is None and not objective.loss.is_squared:
        estimators = {label: estimators[label] for label in WITH_LOSSES}
    estimators = {label: under(objective, own) for label, own in estimators.items()}
    journal = None if resume is None else Journal(resume)
    outcomes = _run_folds(folded_tables, estimators, bool(log_target), n_jobs, journal)
    folds = pd.DataFrame(
        [
            (*place, *(outcome.scores.get(name, math.nan) for name in measures), outcome.error)
            for place, outcome in outcomes.items()
        ],
        columns=["table", "method", "fold", *measures, "error"],
    )
    described = pd.DataFrame([_described(folded, validation) for folded in folded_tables])
    return Comparison(folds, described, _notes(folded_tables, outcomes))


def check_jobs(n_jobs: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise OptionError(f"n_jobs must be a number of cores, or -1 for all, not {n_jobs!r}.")


def _described(folded: FoldedTable, validation: Validation) -> dict[str, Any]:
    y, weights = folded.y, folded.weights * folded.counts
    return {
        "table": folded.name,
        "target": y.name,
        "rows": round(folded.counts.sum()),
        "inputs": folded.X.shape[1] - len(folded.identifiers) - (folded.group_by is not None),
        "target_sd": rmse(y, np.average(y, weights=weights), weights),
        "weighted": bool(np.ptp(folded.weights)),
        "log_target": bool(validation.log_target),
        "validation": folded.folds_label,
    } | ({} if folded.objective.loss.is_squared else {"loss": folded.objective.loss.label})


def _notes(folded_tables: list[FoldedTable], outcomes: Mapping[Place, Outcome]) -> list[str]:
    notes = [
        f"{folded.name}: {note}" if folded_tables[1:] else note
        for folded in folded_tables
        for note in folded.notes
    ]
    warned = Counter((place[1], text) for place, own in outcomes.items() for text in own.warned)
    by_method: dict[str, list[tuple[str, int]]] = {}
    for (method, text), n_folds in warned.most_common():
        by_method.setdefault(method, []).append((text, n_folds))
    for method, ((text, n_folds), *others) in by_method.items():
        more = f" It gave {spelling.count(len(others), 'other warning')}." if others else ""
        notes.append(f"{method} warned in {spelling.count(n_folds, 'fold')}: {text}{more}")
    return notes


def _run_folds(
    folded_tables: list[FoldedTable],
    estimators: Mapping[str, Any],
    log_target: bool,
    n_jobs: int | None,
    journal: Journal | None,
) -> dict[Place, Outcome]:
    """Return the outcomes in the order of tables, methods and folds."""
    work: dict[Place, tuple[Trial, Split]] = {}
    keys: dict[Place, str] = {}
    for folded in folded_tables:
        for label, estimator in estimators.items():
            trial = Trial.of(folded, estimator, log_target)
            places = [(folded.name, label, n + 1) for n in range(len(folded.splits))]
            work |= {p: (trial, split) for p, split in zip(places, folded.splits, strict=True)}
            if journal and (found := fold_keys(trial, folded.splits)):
                keys |= zip(places, found, strict=True)
    finished = journal.finished if journal else {}
    outcomes = {place: finished[key] for place, key in keys.items() if key in finished}
    if journal:
        _tell_of_resuming(work, keys, len(outcomes), len(finished))
    tasks = [delayed(_run)(place, *job) for place, job in work.items() if place not in outcomes]
    with _only_our_progress():
        _log.info("%s of %s fits done", f"{len(outcomes):,}", f"{len(work):,}")
        for place, outcome in _parallel(n_jobs)(tasks) if tasks else ():
            outcomes[place] = outcome
            if journal and place in keys:
                journal.add(keys[place], outcome)
            counts = f"{len(outcomes):,}", f"{len(work):,}"
            _log.info("%s of %s fits done, the last by %s on %s", *counts, place[1], place[0])
    return {place: outcomes[place] for place in work}


def _run(place: Place, trial: Trial, split: Split) -> tuple[Place, Outcome]:
    return place, trial.run(split)


def _parallel(n_jobs: int | None) -> Any:
    """The backend is the caller's to choose. One that cannot stream gives all at the end."""
    try:
        return Parallel(n_jobs, return_as="generator_unordered", batch_size=1)
    except ValueError:
        return Parallel(n_jobs)


def _tell_of_resuming(
    work: Mapping[Place, Any], keys: Mapping[Place, str], n_found: int, n_saved: int
) -> None:
    if n_found:
        _log.warning("Resuming: %s of %s fits are already done.", f"{n_found:,}", f"{len(work):,}")
    elif n_saved:
        _log.warning("Starting afresh: the saved folds are of other data, methods or versions.")
    for label in dict.fromkeys(place[1] for place in work if place not in keys):
        _log.warning(
            "The folds of %r are not saved: it holds a lambda or another object that could "
            "change unseen. Define that at the top level of a file.",
            label,
        )


@contextmanager
def _only_our_progress() -> Iterator[None]:
    """A learner's own steps would hide the count of fits."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return record.levelno != logging.INFO or record.pathname == __file__

    _log.addFilter(is_wanted)
    try:
        yield
    finally:
        _log.removeFilter(is_wanted)
