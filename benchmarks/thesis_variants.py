"""The methods of the thesis's Tables 5.4 to 5.7 that depend on another method's size."""

from typing import Any

import pandas as pd

from benchmarks.fitted import Fitted
from piecefit import EMPRRegressor, M5Regressor

_AS_PUBLISHED = {"solver": "thesis", "extrapolation": "linear"}
_MOST_REGIMES = 20


def fit_head_start(X: pd.DataFrame, y: pd.Series, **options: Any) -> Fitted:
    """EMPRR-H."""
    return Fitted.of(EMPRRegressor(start="m5", **_AS_PUBLISHED | options).fit(X, y).model_)


def fit_unrestricted(X: pd.DataFrame, y: pd.Series, **options: Any) -> Fitted:
    """EMPRR-U: equal counts, with as many regimes as M5' has leaves, up to twenty.

    The thesis raised the number by hand while it watched the results, which no program can repeat.
    """
    leaves = len(M5Regressor().fit(X, y).model_.pieces)
    chosen = {
        "n_regimes": min(max(leaves, 2), _MOST_REGIMES),
        "primary": _head_start(X, y).primary_,
    }
    return Fitted.of(EMPRRegressor(**_AS_PUBLISHED | chosen | options).fit(X, y).model_)


def fit_restricted_m5(X: pd.DataFrame, y: pd.Series, **options: Any) -> Fitted:
    """M5' with exactly as many leaves as EMPRR-H starts with regimes, or fewer if it has fewer."""
    n_regimes = len(_head_start(X, y).model_.pieces)
    return Fitted.of(M5Regressor(max_pieces=n_regimes, **options).fit(X, y).model_)


def _head_start(X: pd.DataFrame, y: pd.Series) -> EMPRRegressor:
    """So steep a scale leaves the first boundaries where they are."""
    return EMPRRegressor(solver="thesis", start="m5", scales=[100], max_iter=1).fit(X, y)
