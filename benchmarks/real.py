"""The default learner on real tables, beside peers' stored results: loss, size and stability."""

import argparse
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from matplotlib.figure import Figure
from matplotlib.ticker import StrMethodFormatter
from scipy.stats import gmean
from sklearn.metrics import adjusted_rand_score, log_loss, mean_pinball_loss, mean_tweedie_deviance
from sklearn.model_selection import KFold

import piecefit
from benchmarks.markdown import print_section
from benchmarks.results import add_record, record
from benchmarks.scoring import rmse
from benchmarks.suites import add_data_dir, load_table

_PEERS = {"glm": "GLM", "cubist": "Cubist", "ebm": "EBM", "lightgbm": "LightGBM, tuned"}
_SAMPLE_SHARE = 0.95
_POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
_TARGETS = {"numbers": ["gaussian"], "classes": ["binomial"], "counts": list(_POWERS)}

# A row of the tables' index, with the file's path.
Table = Mapping[Any, Any]
Fit = Callable[[pd.DataFrame, pd.Series], Any]


def folds_of(n_rows: int) -> list[tuple[Any, Any]]:
    """A large table's folds agree closely, so the peers were run on fewer of them."""
    n_used = 5 if n_rows <= 2500 else 2 if n_rows <= 10_000 else 1
    return list(KFold(5, shuffle=True, random_state=0).split(range(n_rows)))[:n_used]


def estimator_for(table: Table, is_directed: bool, **options: Any) -> Any:
    for option in ("increasing", "decreasing") if is_directed else ():
        options[option] = table[option].split()
    if table["family"] == "binomial":
        return piecefit.PiecewiseClassifier(**options)
    if table["family"] != "gaussian":
        options |= {"loss": table["family"], "exposure": table["exposure"] or None}
    return piecefit.PiecewiseRegressor(**options)


def loss_on(table: Table, X: pd.DataFrame, y: pd.Series, predicted: Any) -> float:
    if table["family"] == "gaussian":
        return rmse(predicted - y)
    if table["family"] == "binomial":
        return log_loss(y, predicted.clip(1e-6, 1 - 1e-6))
    exposure = X[table["exposure"]] if table["exposure"] else np.ones(len(y))
    rates = np.maximum(predicted / exposure, 1e-6 * y.sum() / exposure.sum())
    power = _POWERS[table["family"]]
    mean = mean_tweedie_deviance(y / exposure, rates, sample_weight=exposure, power=power)
    return mean * exposure.mean()


def held_out(table: Table, fit: Fit) -> tuple[pd.DataFrame, pd.Series, Any, list[Any], float]:
    """Return the pooled test rows, their predictions, each fold's fit, and its mean CPU time."""
    logging.disable(logging.WARNING)
    X, y = load_table(table["path"])
    folds, began = folds_of(len(y)), time.process_time()
    fits = [fit(X.iloc[train], y.iloc[train]) for train, _ in folds]
    seconds, tests = (time.process_time() - began) / len(folds), [test for _, test in folds]
    predicted = [own.predict(X.iloc[test]) for own, test in zip(fits, tests, strict=True)]
    rows = np.concatenate(tests)
    return X.iloc[rows], y.iloc[rows], np.concatenate(predicted), fits, seconds


def model_from(estimator: Any) -> Fit:
    piecefit.PiecewiseRegressor().fit(*piecefit.datasets.make_houses(200))  # It may compile.
    return lambda X, y: estimator.fit(X, y).model_


def score(table: Table, budget: int, is_directed: bool) -> dict[str, float]:
    """Return the loss on the pooled test rows, and means over the folds."""
    estimator = estimator_for(table, is_directed, max_parameters=budget)
    *rows, models, seconds = held_out(table, model_from(estimator))
    texts = [str(model).splitlines() for model in models]
    found = {
        "loss": loss_on(table, *rows),
        "parameters": np.mean([model.n_parameters for model in models]),
        "pieces": np.mean([len(model.pieces) for model in models]),
        "lines": np.mean([len(lines) for lines in texts]),
        "width": max(len(line) for lines in texts for line in lines),
        "fit_cpu_seconds": seconds,
    }
    if table["family"] != "gaussian":
        squared = model_from(piecefit.PiecewiseRegressor(max_parameters=budget))
        found["time / squared"] = seconds / held_out(table, squared)[-1]
    return found


def boosted_quantile(quantile: float, X: pd.DataFrame, y: pd.Series) -> Any:
    """Tune LightGBM as the stored peer was: leaves and trees by three inner folds."""
    import lightgbm

    rows, trials = lightgbm.Dataset(_plain(X), y, free_raw_data=False), []
    for n_leaves in (6, 31):
        options = {"objective": "quantile", "alpha": quantile, "num_leaves": n_leaves}
        options |= {"learning_rate": 0.06, "feature_fraction": 0.7, "verbose": -1, "num_threads": 1}
        stop = [lightgbm.early_stopping(50, verbose=False)]
        found = lightgbm.cv(options, rows, 2000, nfold=3, stratified=False, callbacks=stop)
        losses: Any = found["valid quantile-mean"]
        trials.append((losses[-1], len(losses), options))
    _, n_trees, options = min(trials, key=lambda trial: trial[0])
    booster = lightgbm.train(options, rows, n_trees)
    return SimpleNamespace(predict=lambda X: booster.predict(_plain(X)))


def _plain(X: pd.DataFrame) -> pd.DataFrame:
    """LightGBM takes no dates, and not every name."""
    X = X.astype(dict.fromkeys(X.select_dtypes("datetime"), "int64"))
    return X.set_axis(range(X.shape[1]), axis=1)


def quantile_score(table: Table, quantile: float) -> dict[str, float]:
    estimator = piecefit.PiecewiseRegressor(loss="quantile", quantile=quantile)
    _, y, own, models, seconds = held_out(table, model_from(estimator))
    rival = held_out(table, partial(boosted_quantile, quantile))[2]
    ours, theirs = (mean_pinball_loss(y, each, alpha=quantile) for each in (own, rival))
    return {
        "LightGBM's loss": theirs,
        "ratio": ours / theirs,
        "coverage": np.mean(y <= own),
        "LightGBM's coverage": np.mean(y <= rival),
        "parameters": np.mean([model.n_parameters for model in models]),
        "time / squared": seconds / held_out(table, model_from(piecefit.PiecewiseRegressor()))[-1],
    }


def stability(table: Table) -> dict[str, float]:
    """Compare two fits to different samples, on all rows."""
    logging.disable(logging.WARNING)
    X, y = load_table(table["path"])
    samples = (X.sample(frac=_SAMPLE_SHARE, random_state=seed).index for seed in (1, 2))
    first, second = (piecefit.PiecewiseRegressor().fit(X.loc[own], y[own]) for own in samples)
    return {
        "RMS difference / sd": rmse(first.predict(X) - second.predict(X)) / y.std(),
        "adjusted Rand index": adjusted_rand_score(first.apply(X), second.apply(X)),
    }


def summarise(results: pd.DataFrame) -> pd.DataFrame:
    """`results` has each table's loss as a ratio to LightGBM's."""
    groups = results.groupby("method", sort=False)
    summary = {
        "tables": groups.size(),
        "loss / LightGBM": groups["ratio"].agg(gmean),
        "worst / GLM": groups["over_glm"].max(),
        "mean parameters": groups["parameters"].mean(),
        "median lines": groups["lines"].median(),
        "most lines": groups["lines"].max(),
        "CPU seconds": groups["fit_cpu_seconds"].sum(),
    }
    with_ebm = results[results["table"].isin(results["table"][results["method"] == "EBM"])]
    summary["of them on EBM's tables"] = with_ebm.groupby("method")["fit_cpu_seconds"].sum()
    return pd.DataFrame(summary, groups.size().index).reset_index()


def plot(summary: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(8, 5), dpi=100, layout="constrained")
    axes, points = figure.subplots(), summary[["mean parameters", "loss / LightGBM"]].to_numpy()
    is_peer = summary["method"].isin(_PEERS.values()).to_numpy()
    axes.plot(*points[~is_peer].T, "o-C0", label="piecefit, by max_parameters")
    axes.plot(*points[is_peer].T, "sC7", label="peers")
    for name, n_tables, point in zip(summary["method"], summary["tables"], points, strict=True):
        fewer = f" ({n_tables} tables)" * int(n_tables < summary["tables"].max())
        axes.annotate(name + fewer, point, (7, 4), textcoords="offset points")
    axes.axhline(1, color="0.85", zorder=0)
    axes.set(xscale="log", xlabel="mean parameters", ylabel="test loss over tuned LightGBM's")
    axes.margins(y=0.08)
    axes.set_xlim(points[:, 0].min() / 2, points[:, 0].max() * 8)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.legend()
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--budgets", nargs="+", type=int, default=[120], metavar="N")
    parser.add_argument("--targets", choices=list(_TARGETS), default="numbers")
    parser.add_argument("--directions", action="store_true", help="declare the index's directions")
    parser.add_argument("--quantile", type=float, help="fit this quantile, beside LightGBM")
    parser.add_argument("--tables", nargs="+", metavar="NAME")
    parser.add_argument("--stability", action="store_true", help="also compare fits to two samples")
    parser.add_argument("--plot", type=Path, metavar="PNG")
    parser.add_argument("--jobs", type=int, default=1)
    add_record(parser)
    options = parser.parse_args(arguments)
    if options.record and (options.tables or options.directions or options.quantile):
        parser.error("Only a whole suite with the default options is recorded.")
    folder, stored = options.data_dir / "real", options.data_dir.resolve().parent / "reference"
    if not (folder / "index.csv").exists():
        parser.error(f"There is no {folder / 'index.csv'}. Set --data-dir.")
    index = pd.read_csv(folder / "index.csv", index_col="name", keep_default_na=False)
    index = index.loc[options.tables or index["family"].isin(_TARGETS[options.targets])]
    index["path"] = [folder / f"{name}.csv.gz" for name in index.index]

    def by_table(measure: Callable[..., dict[str, float]], *given: Any) -> pd.DataFrame:
        jobs = (delayed(measure)(table, *given) for table in index.to_dict("records"))
        return pd.DataFrame(Parallel(options.jobs)(jobs), index.index.rename("table"))

    if options.quantile:
        found = by_table(quantile_score, options.quantile)
        found.loc["geometric mean"] = gmean(found)
        print_section(f"Quantile {options.quantile}", found.reset_index())
        return
    peers = pd.read_csv(stored / "real_peers.csv").set_index(["method", "table"])
    parts = {str(n): by_table(score, n, options.directions) for n in options.budgets}
    parts |= {
        label: peers.loc[name].filter(index.index, axis=0).rename_axis("table")
        for name, label in _PEERS.items()
        if not set(index.index).isdisjoint(peers.loc[name].index)
    }
    for part in parts.values():
        part["ratio"], part["over_glm"] = (
            part["loss"] / peers.loc[n, "loss"] for n in ("lightgbm", "glm")
        )
    for budget in options.budgets:
        print_section(f"max_parameters={budget}", parts[str(budget)].reset_index())
    summary = summarise(pd.concat(parts, names=["method"]).reset_index())
    print_section("Summary", summary)
    if options.record:
        record(f"real {options.targets}", summary)
    if options.stability:
        table = by_table(stability)
        table.loc["mean"] = table.mean()
        print_section("Stability", table.reset_index())
    if options.plot:
        plot(summary).savefig(options.plot)


if __name__ == "__main__":
    main()
