"""How well methods recover the thesis's Model1 to Model4."""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd

from benchmarks.markdown import print_section
from benchmarks.methods import METHODS_HELP, find_method
from benchmarks.scoring import mean_score, rmse
from piecefit import datasets
from piecefit.errors import PiecefitError

EXACT = {"model1": datasets.make_model1, "model2": datasets.make_model2}
NOISY = {"model3": datasets.make_model3, "model4": datasets.make_model4}
# Jumps are in the hundreds and the noise is 1, so a row within 4 is in the right regime.
CLOSE = 4
_FIRST_FRESH_SEED = 1_000_000


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.synthetic", description=__doc__)
    models = [*EXACT, *NOISY]
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument(
        "--methods", nargs="+", default=["emprr", "cubist"], metavar="NAME", help=METHODS_HELP
    )
    parser.add_argument("--seeds", type=int, default=5, help="default: %(default)s")
    parser.add_argument("--fresh-rows", type=int, default=50_000, help="default: %(default)s")
    options = parser.parse_args(arguments)
    if min(options.seeds, options.fresh_rows) < 1:
        parser.error("--seeds and --fresh-rows must be at least 1.")
    try:
        for label in options.methods:
            find_method(label)
    except PiecefitError as error:
        parser.error(str(error))
    for model in options.models:
        if model in EXACT:
            title = f"{model}: no noise"
            rows = [_exact_fit(model, label) for label in options.methods]
        else:
            title = f"{model}: {options.fresh_rows:,} fresh rows, mean of {options.seeds} seeds"
            rows = [
                _fresh_error(model, label, options.seeds, options.fresh_rows)
                for label in options.methods
            ]
        print_section(title, pd.DataFrame(rows))


def _exact_fit(model: str, label: str) -> dict[str, object]:
    if label.partition(":")[0] == "emprr" and "n_regimes=" not in label:
        n_regimes = len(datasets.true_model(model).pieces)
        label += f"{',' if ':' in label else ':'}n_regimes={n_regimes}"
    X, y = EXACT[model]()
    fitted = find_method(label)(X, y)
    return {
        "method": label,
        "training RMSE": rmse(fitted.predict(X) - y),
        "pieces": fitted.pieces,
        "parameters": fitted.parameters,
    }


def _fresh_error(model: str, label: str, n_seeds: int, n_fresh: int) -> dict[str, object]:
    scores = []
    for seed in range(n_seeds):
        fitted = find_method(label)(*NOISY[model](random_state=seed))
        X, y = NOISY[model](n_fresh, random_state=_FIRST_FRESH_SEED + seed)
        errors = fitted.predict(X) - y
        scores.append(
            {
                "rmse": rmse(errors),
                f"% within {CLOSE}": 100 * np.mean(np.abs(errors) <= CLOSE),
                "pieces": fitted.pieces,
                "parameters": fitted.parameters,
            }
        )
    means = {key: value for key, value in mean_score(scores).items() if key != "folds"}
    return {"method": label, **means, "by seed": " ".join(f"{s['rmse']:.3g}" for s in scores)}


if __name__ == "__main__":
    main()
