"""What each ingredient of the default learner contributes: its error with that one taken out."""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.markdown import print_section
from benchmarks.scoring import N_FOLDS, mean_score, score_fold
from benchmarks.suites import SUITES, add_data_dir, find_table, load_table
from piecefit.errors import PiecefitError
from piecefit.learners.piecewise.shrinkage import Posterior, Prior


def _only_noise_updated(prior: Prior, fit: Posterior) -> Prior:
    return replace(prior, noise=max(fit.error / fit.weight, 1e-13))


# A method's label, and what to replace within piecefit.learners.piecewise.
VARIANTS: dict[str, tuple[str, dict[str, object]]] = {
    "nothing": ("auto", {}),
    "slanted boundaries": ("auto:boundaries=axis", {}),
    "hinges": ("auto:max_hinges=0", {}),
    "refitting and pruning boundaries": (
        "auto",
        {"growth.REFINEMENTS": 0, "learning.LAST_REFINEMENTS": 0},
    ),
    "estimating the shrinkage": ("auto", {"shrinkage.Prior.updated": _only_noise_updated}),
    "floors and ceilings": ("auto", {"learning.saturation": lambda _: (-np.inf, np.inf)}),
    "sharing and dropping terms": ("auto", {"finishing.term_price": lambda _: 1e-9}),
    "boundaries and hinges": ("auto:max_pieces=1", {}),
}
# A large table's folds agree closely, so a few of them are enough.
_LARGE_ROWS, _LARGE_FOLDS = 3000, 2


@contextmanager
def taken_out(variant: str) -> Iterator[str]:
    """Take an ingredient out for the while, and yield the label of the method to run."""
    label, replacements = VARIANTS[variant]
    with ExitStack() as stack:
        for name, value in replacements.items():
            stack.enter_context(patch(f"piecefit.learners.piecewise.{name}", value))
        yield label


def score(path: Path, variant: str) -> dict[str, float]:
    n_folds = _LARGE_FOLDS if len(load_table(path)[1]) > _LARGE_ROWS else N_FOLDS
    with taken_out(variant) as label:
        return mean_score([score_fold(path, label, fold) for fold in range(n_folds)])


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ingredients", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--tables", nargs="+", default=[*SUITES["thesis"], "pol"], metavar="NAME")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args(arguments)
    try:
        paths = [find_table(options.data_dir, name) for name in options.tables]
    except PiecefitError as error:
        parser.error(str(error))
    lines, whole = [], None
    for variant in VARIANTS:
        scores = Parallel(options.jobs)(delayed(score)(path, variant) for path in paths)
        table = pd.DataFrame(scores, index=options.tables)
        whole = table["rmse"] if whole is None else whole
        ratios = table["rmse"] / whole
        lines.append(
            {
                "taken out": variant,
                "RMSE / whole": np.exp(np.log(ratios).mean()),
                "worst": f"{ratios.max():.2f} ({ratios.idxmax()})",
                "pieces": table["pieces"].mean(),
                "parameters": table["parameters"].mean(),
            }
        )
    print_section("Ingredients", pd.DataFrame(lines))


if __name__ == "__main__":
    main()
