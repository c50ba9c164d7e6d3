"""Checking an estimator's options before any work."""

from collections.abc import Collection
from typing import Any

from piecefit.cli.options_text import spelled_as_flags
from piecefit.errors import OptionError
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from piecefit.learners.emprr.families import POLYNOMIALS
from piecefit.model.names import match_names


def check_options(estimator: Any) -> None:
    with spelled_as_flags(estimator.get_params()):
        estimator._checked_learner()


def check_left_out(estimator: Any, flag: str, columns: Collection[str]) -> None:
    """Refuse a formula that names a column which the estimator will not see.

    It would take the name for a parameter.
    """
    functions = getattr(estimator, "functions", [])
    for text in [functions] if isinstance(functions, str) else functions:
        if text not in POLYNOMIALS and (used := match_names(columns, names_in(parse(text)))):
            raise OptionError(
                f"The formula {text!r} uses {min(used)!r}, which {flag} takes from the inputs."
            )
