"""Naming the options in an error as their flags."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from piecefit.cli.flags import flag_of
from piecefit.errors import OptionError

# An option's name opens a message, or stands in backticks. Quoted text is the user's own.
_MENTION = re.compile(
    r"""^(?P<opening>[a-z_]+)(?=[ ])
      | `(?P<name>[a-z_]+)(?:='?(?P<value>[\w-]+)'?)?`
      | (?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")""",
    re.VERBOSE,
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
