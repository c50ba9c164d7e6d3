"""The demo command."""

from piecefit import datasets
from piecefit.cli import terminal
from piecefit.cli.commands.fit import error_table
from piecefit.cli.methods import build_estimator
from piecefit.evaluation.baseline import LinearBaseline
from piecefit.evaluation.scoring import score_of
from piecefit.model.wording.listing import listing


def run() -> None:
    labels = "training", "test, on fresh rows"
    tables = {label: datasets.make_houses(random_state=seed) for seed, label in enumerate(labels)}
    X, y = tables["training"]
    terminal.result(
        f"These {len(X):,} house prices are invented, with noise of 10%. piecefit is not told\n"
        "that effects multiply, where they bend, which districts are alike, or what has none.\n"
    )
    terminal.result(X.assign(price=y).convert_dtypes().head(3).to_string(index=False) + "\n")
    with terminal.progress("Fitting"):
        model = build_estimator("auto", {}).fit(X, y).model_
        linear = LinearBaseline().fit(X, y)
    terminal.result(f"{model}\n")
    truth = listing(datasets.true_model("houses"))
    terminal.result("\n".join([f"The truth: {truth.reading}", "", *truth.table, ""]))
    errors = {label: score_of(model, *rows, baseline=linear) for label, rows in tables.items()}
    terminal.result(error_table("price", errors))
    terminal.result("\nTry your own table: piecefit fit data.csv --target COLUMN --cv 5")
