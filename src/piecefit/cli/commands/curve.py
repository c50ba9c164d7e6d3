"""The curve command."""

import io
import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

import piecefit
from piecefit.cli import account, report, terminal
from piecefit.cli.flags import flag_of, spelled_as_flags
from piecefit.cli.lists import by_name, items_of, one_or_each, range_of, yes_or_no
from piecefit.cli.methods import check_flags
from piecefit.cli.outputs import check_apart, check_output, check_report, csv_text, save
from piecefit.cli.scheduler import joblib_on
from piecefit.errors import DataError, OptionError
from piecefit.evaluation.metrics import Score
from piecefit.evaluation.scoring import score_of
from piecefit.files import replacing
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from piecefit.learners.curve.estimator import CurveRegressor
from piecefit.learners.curve.inference import fields
from piecefit.learners.curve.spec.settings import Settings, is_named
from piecefit.model.calibration import checked_level
from piecefit.model.inputs.cells import to_label
from piecefit.model.storage import to_document
from piecefit.report.pages.findings import shortfall
from piecefit.tables import wide
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table, shown_name
from piecefit.tables.roles import (
    Observations,
    Weighing,
    claim_columns,
    read_rows,
    require_columns,
)
from piecefit.tables.table import Table

# Where a flag is not spelled as the estimator's option is.
RENAMED = {"n_breaks": "breaks"}
_LIMITS = ("estimate", "low", "high")
_PICTURES = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Request:
    """The flags of curve that belong to the command and not to the estimator."""

    data: Path
    x: str | None
    y: list[str]
    by: str | None
    each_row: str | None
    covariates: list[str]
    reading: ReadOptions
    weighing: Weighing
    sigma: str | None
    level: float
    output: Path | None
    estimates: Path | None
    summary: Path | None
    plot: Path | None
    overlay: bool
    as_json: bool
    report: Path | None
    scheduler: str | None

    @property
    def has_groups(self) -> bool:
        return bool(self.by or self.each_row or self.y[1:] or ".." in "".join(self.y))


def run(request: Request, flags: Mapping[str, Any]) -> None:
    _check_outputs(request)
    estimator = CurveRegressor(**estimator_options(flags))
    parameters = [*estimator.get_params(), "level"]
    with spelled_as_flags(parameters, RENAMED):
        settings = Settings.of(estimator.get_params())
        checked_level(request.level)
    check_flags(estimator)
    if request.scheduler is not None and not request.has_groups:
        raise OptionError("--scheduler spreads groups over a cluster, so it needs --by.")
    with joblib_on(request.scheduler):
        _fit(request, estimator, settings, parameters)


def _fit(
    request: Request, estimator: CurveRegressor, settings: Settings, parameters: list[str]
) -> None:
    with terminal.progress("Reading"), terminal.collecting() as reading_notes:
        file, request = _in_long_form(open_table(request.data, request.reading), request)
        observed, sigma, empty, columns = _read(file, request, settings)
    account.report_rows(request.data, observed.count)
    account.report_columns(observed)
    estimator.set_params(**columns)
    with (
        terminal.progress("Fitting"),
        spelled_as_flags(parameters, RENAMED),
        terminal.collecting() as notes,
    ):
        estimator.fit(observed.X, observed.y, observed.weights, sigma, frequency=observed.frequency)
        for group in empty:
            estimator.failures_[group] = "It has no row with a target and a weight."
            terminal.note(f"Group {group!r} has no row with a target and a weight.")
        if request.output:  # Saved at once, so that nothing that follows can lose it.
            estimator.model_.save(request.output)
            terminal.notice(f"Saved the model to {request.output}.")
        table = estimator.parameters(request.level)
    if _has_dates(observed):
        table = _with_dates(table)
    if request.estimates:
        _write_table(table, estimator.failures_ if request.by else {}, request.estimates)
    if request.summary:
        rows = _group_rows(table, estimator, request.level, file)
        save(csv_text(rows, quoted=True), request.summary, "a row for each group")
    if request.plot:
        _write_plot(estimator, request, request.plot)
    score = _score(estimator, observed)
    if request.report:
        report.write_curve_report(request, estimator, observed, score, reading_notes + notes)
    if request.as_json:
        terminal.json_result(_document(estimator, table, observed, request))
    else:
        terminal.notice("")
        terminal.result(estimator.summary(request.level))
        if settings.log_target:
            account.state(shortfall(score.share_of_total, "these rows"))


def _in_long_form(file: Table, request: Request) -> tuple[Table, Request]:
    """Several columns of y, or rows, are groups."""
    if not request.each_row and (request.by or not request.has_groups) and not request.y[1:]:
        return file, request
    columns = wide.columns_in(file, request.y)
    if request.by or (request.each_row and request.x):
        raise OptionError(
            "--by and a curve for each column or row do not go together, nor --x and --each-row."
        )
    if request.each_row:
        [by] = file.find([request.each_row]).values()
        columns = columns or [n for n in file.names if n != by and wide.place_of(n)]
        labels = pd.Series(file.source.texts(by))
        if labels.duplicated().any() or not columns:
            raise DataError(
                f"--each-row needs another {by!r} in each row, and columns of --y whose names "
                "hold numbers or dates."
            )
        file, x, y = wide.stacked(file, columns, as_x=True)
        return file, replace(request, x=x, y=[y], by=by)
    if columns == request.y == columns[:1] and not request.summary:
        return file, request
    file, by, y = wide.stacked(file, [n for n in columns if n != request.x], as_x=False)
    return file, replace(request, y=[y], by=by)


def _score(curve: CurveRegressor, observed: Observations) -> Score:
    """The error is over the rows that a curve was fitted to."""
    kept = observed.X.iloc[:, 0].notna().to_numpy()
    if curve.by is not None:
        kept = kept & observed.X.iloc[:, -1].isin(list(curve.groups_)).to_numpy()
    y, weights = observed.y, observed.weights
    if curve.loss == "binomial" and curve.exposure is not None:
        trials = observed.X[curve.exposure]
        y, weights, kept = y / trials, weights * trials, kept & (trials > 0).to_numpy()
    given = observed.X[kept], y[kept], weights[kept]
    return score_of(curve, *given, frequency=observed.frequency[kept], unseen=False)


def _check_outputs(request: Request) -> None:
    if request.summary and not request.has_groups:
        raise OptionError("--summary has a row for each group, so it needs --by. Use --estimates.")
    if request.overlay and not (request.has_groups and request.plot):
        raise OptionError("--overlay draws the groups on one plot, so it needs --by and --plot.")
    check_output(request.output, request.data, suffix=".json")
    check_output(request.estimates, request.data, suffix=".csv")
    check_output(request.summary, request.data, suffix=".csv")
    if request.plot:
        check_output(request.plot, request.data, suffix=request.plot.suffix.lower())
    check_report(request.report, request.data)
    check_apart(request.report, request.output, request.estimates, request.summary, request.plot)
    if request.plot and request.plot.suffix.lower() not in _PICTURES:
        raise OptionError(f"--plot needs a name that ends in {' or '.join(_PICTURES)}.")


def _read(
    file: Table, request: Request, settings: Settings
) -> tuple[Observations, Any, list[str], dict[str, Any]]:
    """Return the usable rows, their measurement errors, the groups that have no such row, and the
    options that name columns, as the file spells them.
    """
    require_columns(shown_name(request.data), file)
    weighing = request.weighing.found(file)
    roles: dict[str, Sequence[str | None]] = {
        "--x": [request.x],
        "--y": request.y,
        "--covariate": [own for own in request.covariates if own not in settings.varying],
        "--varying": list(map(str, settings.varying)),
        "--exposure": [cast(str, settings.exposure)],
        "--cluster": [cast(str, settings.cluster)],
        "--time": [cast(str, settings.time) if settings.time != request.x else None],
        "--by": [request.by],
        **weighing.by_flag,
        "--sigma": [request.sigma],
    }
    named = claim_columns(file, roles)
    if not (named["--x"] and named["--y"]):
        spare = [n for n in file.names if not any(n in names for names in named.values())]
        absent = [flag for flag in ("--x", "--y") if not named[flag]]
        if len(spare) != len(absent):
            listed = ", ".join(map(repr, file.names[:12]))
            raise OptionError(f"Choose the columns with {' and '.join(absent)}, from {listed}.")
        named.update((flag, [name]) for flag, name in zip(absent, spare, strict=True))
    read = "x", "covariate", "varying", "exposure", "cluster", "time", "by"
    inputs = [name for role in read for name in named[f"--{role}"]]
    columns: dict[str, Any] = {role: next(iter(named[f"--{role}"]), None) for role in read[3:]}
    columns["varying"] = named["--varying"] or None
    _check_formulas(settings, file, inputs, named["--y"][0])
    categorical = file.find(request.reading.categorical).values()
    if stray := [name for name in categorical if name not in inputs[1:]]:
        raise OptionError(f"--categorical names {stray[0]!r}, which is no --covariate.")
    file.declared.update(dict.fromkeys([*named["--by"], *named["--cluster"]], "category"))
    X = file.frame(inputs)
    observed = read_rows(file, X, named["--y"][0], weighing, flag="--y")
    sigma = None
    for name in named["--sigma"]:
        sigma = pd.Series(file.numbers(name), name=name)[observed.y.index]
        if not (sigma > 0).all():
            row = observed.place(sigma.index[~(sigma > 0)][0])
            raise DataError(f"The error {name!r} must be above zero, but is not in {row}.")
    for name, is_logged, values in (
        (named["--x"][0], settings.log_x, observed.X.iloc[:, 0]),
        (named["--y"][0], settings.log_target, observed.y),
    ):
        if is_logged and not request.by and values.dtype.kind == "f" and (values <= 0).any():
            row = values.index[values <= 0][0]
            raise DataError(
                f"{name!r} is {values[row]:g} in {observed.place(row)}, which has no logarithm."
            )
    lost = [set(X[by].dropna()) - set(observed.X[by]) for by in named["--by"]]
    return observed, sigma, sorted(to_label(group) for groups in lost for group in groups), columns


def _check_formulas(settings: Settings, file: Table, inputs: list[str], y: str) -> None:
    """A column that the estimator will not see would be taken for a parameter."""
    for text in (piece for piece in settings.pieces if not is_named(piece)):
        unseen = (n for n in names_in(parse(text)) if n in file.names and n not in inputs)
        if name := next(unseen, None):
            what = "the target. Use" if name == y else "a column. Add it with --covariate, or use"
            raise OptionError(f"The formula {text!r} uses {name!r}, which is {what} another name.")


def _has_dates(observed: Observations) -> bool:
    return observed.X.iloc[:, 0].dtype.kind == "M"


def _date(days: float) -> str | None:
    return None if np.isnan(days) else str(np.datetime64(round(days * 86_400), "s"))


def _with_dates(table: pd.DataFrame) -> pd.DataFrame:
    """Breaks are in days, so that their columns stay numeric. Add them as dates too."""
    breaks = table[(table["name"] == "position") & table["part"].str.startswith("break")]
    columns = {"date": "estimate", "date_low": "low", "date_high": "high"}
    return table.assign(**{new: breaks[old].map(_date) for new, old in columns.items()})


def _write_table(table: pd.DataFrame, failures: Mapping[str, str], path: Path) -> None:
    failed = [{"group": group, "note": f"failed: {why}"} for group, why in failures.items()]
    table = pd.DataFrame([*table.to_dict("records"), *failed], columns=table.columns)
    save(csv_text(table, quoted=True), path, "the estimates")


def _write_plot(estimator: CurveRegressor, request: Request, path: Path) -> None:
    from matplotlib import rc_context

    picture, kind = io.BytesIO(), path.suffix[1:].lower()
    with (
        terminal.progress("Plotting"),
        rc_context({"svg.fonttype": "none"}),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", UserWarning)
        figure = piecefit.plot_curve(estimator, request.level, overlay=request.overlay)
        figure.savefig(picture, format=kind, dpi=120)
    # Matplotlib warns of each character apart.
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if "missing from" not in message:
            terminal.note(message)
    if kind != "svg" and any("missing from" in str(warning.message) for warning in caught):
        terminal.note("The plot's font lacks some characters. An SVG keeps them as text.")
    with replacing(path) as stream:
        stream.buffer.write(picture.getvalue())
    terminal.notice(f"Saved the plot to {path}.")


def _document(
    estimator: CurveRegressor, table: pd.DataFrame, observed: Observations, request: Request
) -> dict[str, Any]:
    document: dict[str, Any] = {
        "x": observed.X.columns[0],
        "y": observed.y.name,
        "level": request.level,
    }
    document["data"] = observed.count.document()
    if request.by:
        groups = {name: _facts(own, request.level) for name, own in estimator.groups_.items()}
        document |= {"groups": groups, "failures": estimator.failures_}
    else:
        document |= _facts(estimator, request.level)
    return document | {"parameters": _records(table), "model": to_document(estimator.model_)}


def _facts(curve: CurveRegressor, level: float) -> dict[str, Any]:
    selection = curve.selection_
    if curve.breakpoints_.dtype.kind == "M":
        selection["breakpoints"] = [list(map(_date, own)) for own in selection["breakpoints"]]
    return {
        "breakpoints": _plain(curve.breakpoints_.tolist()),
        "breakpoint_intervals": _plain(curve.breakpoint_intervals(level).tolist()),
        "sse": curve.sse_,
        "is_optimal": curve.is_optimal_,
        "break_test": _plain(curve.break_test()),
        "autocorrelation": curve.autocorrelation_,
        "deviance": curve.deviance_,
        "dispersion": _plain(curve.dispersion_),
        "quality": _records(curve.quality())[0],
        "selection": _records(selection),
    } | {name: _records(table) for name, table in _field_tables(curve, level).items()}


def _field_tables(curve: CurveRegressor, level: float) -> dict[str, pd.DataFrame]:
    """Return those that this kind of curve has."""
    own, tables = curve._curve, {}
    is_logged = own.roles.scale.name == "log"
    if fields.has_percent_change(own):
        tables["percent_change"] = curve.percent_change(level)
    if fields.is_interrupted(own):
        tables["effects"] = curve.effects(level)
    if fields.is_growing(own) or (is_logged and fields.has_growth_rate(own)):
        tables["growth"] = curve.growth(level)
    return tables


def _records(table: pd.DataFrame) -> Any:
    return _plain(table.to_dict("records"))


def _plain(value: Any) -> Any:
    """Write dates as text, and what is not finite as null."""
    text = json.dumps(value, default=lambda moment: moment.isoformat())
    return json.loads(text, parse_constant=lambda _: None)


def _group_rows(
    estimates: pd.DataFrame, curves: CurveRegressor, level: float, file: Table
) -> pd.DataFrame:
    """Lead with the file's columns that describe a group, such as a well's strain and dose."""
    failures = curves.failures_
    rows: dict[str, dict[str, object]] = {group: {} for group in [*estimates["group"], *failures]}
    notes = {group: [f"failed: {failures[group]}"] if group in failures else [] for group in rows}
    for _, own in estimates.iterrows():
        label, cells = f"{own['part']} {own['name']}", rows[own["group"]]
        keys = _LIMITS if pd.isna(own.get("date")) else ("date", "date_low", "date_high")
        cells.update(_with_limits(label, own[list(keys)]))
        if curves.log_target and own["name"] == "level" and own["part"].startswith("piece"):
            cells[f"{own['part']} exp(level)"] = np.exp(own["estimate"])
        if own["note"]:
            notes[own["group"]].append(f"{label}: {own['note']}")
    for group, curve in curves.groups_.items():
        for _, own in _field_tables(curve, level).get("growth", pd.DataFrame()).iterrows():
            rows[group].update(_with_limits(own["name"], own[list(_LIMITS)]))
        rows[group].update(_records(curve.quality())[0])
    table = pd.DataFrame(list(rows.values()), index=list(rows))
    table["note"] = ["; ".join(own) for own in notes.values()]
    described = _descriptions(file, str(curves.by)).reindex(table.index)
    return described.join(table, lsuffix=" (input)")


def _with_limits(label: str, values: Iterable[object]) -> dict[str, object]:
    return dict(zip((label, f"{label} low", f"{label} high"), values, strict=True))


def _descriptions(file: Table, by: str) -> pd.DataFrame:
    groups = pd.Series(file.typed(by)).map(to_label, na_action="ignore")
    cells = pd.DataFrame({name: file.source.texts(name) for name in file.names if name != by})
    grouped = cells.groupby(groups.to_numpy(object))
    is_constant = (grouped.nunique(dropna=False) == 1).all() & cells.notna().any()
    described = grouped.first().loc[:, is_constant]
    described.insert(0, by, described.index)
    return described


def estimator_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    if given.pop("jumps", False):
        if "continuous" in given:
            raise OptionError("Give either --jumps or --continuous.")
        given["continuous"] = "no"
    options = {
        name: _READERS[name](name, value) if name in _READERS else value
        for name, value in given.items()
    }
    return {"n_breaks": options.pop("breaks", None), **options}


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag_of(name)} needs a number, not {text!r}.") from None


def _places(name: str, given: list[str]) -> list[Any]:
    items = items_of(given)
    return [None if i == "any" else range_of(name, i) if ".." in i else i for i in items]


def _points(name: str, given: list[str]) -> list[tuple[str, float]]:
    pairs = [items_of(text) for text in given]
    if any(len(pair) != 2 for pair in pairs):
        raise OptionError("--through takes one point, as 0,1.5. Repeat it for more.")
    return [(x, _number(name, y)) for x, y in pairs]


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "pieces": one_or_each(lambda _, text: text),
    "continuous": one_or_each(yes_or_no),
    "width": one_or_each(lambda name, text: None if text == "any" else _number(name, text)),
    "breaks_at": _places,
    "slopes": one_or_each(lambda _, text: text),
    "shape": one_or_each(lambda _, text: text),
    "through": _points,
    "start": by_name,
    "fixed": by_name,
    "bounds": by_name,
    "season": lambda _, text: int(text) if text.isdecimal() else text,
}
