"""Checking an estimator's options before any work, and naming them in errors as flags."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from piecefit.cli.flags import flag_of
from piecefit.errors import OptionError
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from piecefit.learners.emprr.families import POLYNOMIALS
from piecefit.model.names import match_names

# An option's name opens a message, or stands in backticks. Quoted text is the user's own.
_MENTION = re.compile(
    r"""^(?P<opening>[a-z_]+)(?=[ ])
      | `(?P<name>[a-z_]+)(?:='?(?P<value>[\w-]+)'?)?`
      | (?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""",
    re.VERBOSE,
)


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


@contextmanager
def spelled_as_flags(
    parameters: Collection[str], renamed: Mapping[str, str] | None = None
) -> Iterator[None]:
    """Reword an estimator's refusal, so that `solver='em'` reads --solver em."""

    def spell(mention: re.Match[str]) -> str:
        name = mention["opening"] or mention["name"]
        if name not in parameters:
            return mention[0]
        return flag_of((renamed or {}).get(name, name)) + (
            f" {mention['value']}" if mention["value"] else ""
        )

    try:
        yield
    except OptionError as error:
        message = _MENTION.sub(spell, str(error))
        raise OptionError(message.replace(" must be None or ", " must be ")) from None
