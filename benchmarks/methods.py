"""The methods that a benchmark can run. A new learner needs one line in `METHODS`."""

import ast
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import piecefit
from benchmarks import peers
from benchmarks.fitted import Fitted, Method
from piecefit.errors import OptionError, suggest


def _fit_ours(estimator: str, X: pd.DataFrame, y: pd.Series, **options: Any) -> Fitted:
    model = getattr(piecefit, estimator)(**options).fit(X, y).model_
    return Fitted(model.predict, len(model.pieces), model.n_parameters)


METHODS: dict[str, Callable[..., Fitted]] = {
    "emprr": partial(_fit_ours, "EMPRRegressor"),
    "seco": partial(_fit_ours, "SeCoRegressor"),
    "ols": peers.fit_ols,
    "cart": peers.fit_cart,
    "cubist": peers.fit_cubist,
    "lightgbm": peers.fit_lightgbm,
}
METHODS_HELP = f"any of {', '.join(METHODS)}, with options if wanted: emprr:n_regimes=4,solver=em"


def find_method(label: str) -> Method:
    """Return the method for a label such as `cubist` or `emprr:n_regimes=4,solver=thesis`."""
    name, _, listed = label.partition(":")
    if name not in METHODS:
        raise OptionError(f"There is no method {name!r}. {suggest(name, METHODS)}")
    options = {}
    for option in re.split(r",(?=\w+=)", listed) if listed else ():
        key, equals, text = option.partition("=")
        if not equals:
            raise OptionError(f"Write the option {option!r} as NAME=VALUE.")
        options[key] = _value(text)
    return partial(METHODS[name], **options)


def _value(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text
