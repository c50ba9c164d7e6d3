"""The thesis solver's three variants beside the thesis's Table 5.1."""

import argparse
from collections.abc import Sequence

import numpy as np
import pandas as pd

import piecefit
from benchmarks.markdown import print_section
from benchmarks.scoring import rmse, ten_folds
from benchmarks.suites import add_data_dir, find_table, load_table
from piecefit import datasets
from piecefit.errors import PiecefitError

# By M-function and regression: mean and deviation of the training RMSE, then of the test RMSE.
PUBLISHED = {
    ("weighted", "individual"): {
        "model1": (0.2117, 0.164, 0.2556, 0.3874),
        "model2": (3.2821, 0.2055, 3.3598, 0.6842),
        "machine": (32.5461, 3.6599, 62.1526, 46.5792),
        "price": (1423.9444, 179.1155, 3785.0005, 3582.9012),
    },
    ("uniform", "individual"): {
        "model1": (0.5077, 0.1975, 0.6292, 0.5339),
        "model2": (0.7346, 0.8399, 0.7120, 1.3189),
        "machine": (33.6002, 5.03, 978.1572, 2919.7835),
        "price": (1482.1872, 162.0408, 8456.2149, 10991.0192),
    },
    ("uniform", "weighted"): {
        "model1": (0.5077, 0.1975, 0.6288, 0.5335),
        "model2": (0.2964, 0.3043, 0.4581, 0.6466),
        "machine": (43.1138, 5.6562, 74.3383, 45.0165),
        "price": (1701.7738, 115.6675, 3631.4039, 1962.8494),
    },
}
# The same with the head start from M5'.
PUBLISHED_H = {
    ("weighted", "individual"): {
        "model1": (0.9461, 0.3246, 1.0914, 0.7057),
        "model2": (1.1818, 0.6293, 1.1526, 0.5633),
        "machine": (32.4743, 2.1893, 60.9612, 36.2107),
        "price": (1355.7167, 229.9051, 4387.7929, 4584.774),
    },
    ("uniform", "individual"): {
        "model1": (0.6927, 0.3977, 0.8495, 0.6506),
        "model2": (0.9563, 0.2941, 1.0505, 0.5814),
        "machine": (33.8419, 2.1439, 49.9162, 30.1046),
        "price": (1336.9474, 192.6269, 4718.5608, 4616.5388),
    },
    ("uniform", "weighted"): {
        "model1": (0.5931, 0.3596, 0.8985, 0.7385),
        "model2": (0.7506, 0.4096, 1.0294, 0.7127),
        "machine": (41.3861, 3.6763, 64.8823, 37.5157),
        "price": (1652.7911, 101.8976, 3580.9441, 1470.9248),
    },
}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.thesis_table", description=__doc__)
    add_data_dir(parser)
    parser.add_argument("--scales", nargs="+", type=float, help="default: the thesis's six")
    options = parser.parse_args(arguments)
    tables = {
        "model1": datasets.make_model1(),
        "model1, joined": joined_model1(),
        "model2": datasets.make_model2(),
    }
    try:
        for name in ("machine", "price"):
            tables[name] = load_table(find_table(options.data_dir, name))
        for (m_function, regression), published in PUBLISHED.items():
            variant = {"m_function": m_function, "regression": regression, "scales": options.scales}
            rows = [
                _row(name, fold_errors(*table, **variant), published[name.partition(",")[0]])
                for name, table in tables.items()
            ]
            rows += [
                _row(f"{name}, H", fold_errors(*tables[name], start="m5", **variant), figures)
                for name, figures in PUBLISHED_H[m_function, regression].items()
            ]
            print_section(f"{m_function} M-function, {regression} regression", pd.DataFrame(rows))
    except PiecefitError as error:
        parser.error(str(error))


def joined_model1() -> tuple[pd.DataFrame, pd.Series]:
    """Model1 as the thesis describes it, with its boundaries moved to where its planes meet."""
    X, _ = datasets.make_model1()
    x, z = X["x"], X["z"]
    y = np.select([x < 18 + z, x < 30 + z], [3 + x + z, 39 - x + 3 * z], -81 + 3 * x - z)
    return X, pd.Series(y, name="y")


def fold_errors(X: pd.DataFrame, y: pd.Series, **variant: object) -> np.ndarray:
    """Return a row of training and test RMSE for each fold."""
    errors = []
    for train, test in ten_folds(len(y)):
        estimator = piecefit.EMPRRegressor(solver="thesis", extrapolation="linear", **variant)
        residuals = estimator.fit(X.iloc[train], y.iloc[train]).predict(X) - y.to_numpy()
        errors.append((rmse(residuals[train]), rmse(residuals[test])))
    return np.array(errors)


def _row(name: str, errors: np.ndarray, published: Sequence[float]) -> dict[str, str]:
    means, deviations = errors.mean(axis=0), errors.std(axis=0, ddof=1)
    return {
        "table": name,
        "training": _interval(means[0], deviations[0]),
        "thesis training": _interval(*published[:2]),
        "test": _interval(means[1], deviations[1]),
        "thesis test": _interval(*published[2:]),
    }


def _interval(mean: float, deviation: float) -> str:
    decimals = 2 if mean < 10 else 1 if mean < 100 else 0
    return f"{mean:.{decimals}f} ± {deviation:.{decimals}f}"


if __name__ == "__main__":
    main()
