"""The texts by which other programs may spell a column's levels."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

from piecefit.model.schema import Column

# Text that counts as a missing number or date, in any case of letters.
MISSING_TEXTS = ("", "?", "na", "n/a", "#n/a", "nan", "null")


def spellings(column: Column) -> dict[str, int]:
    """Return the code for each text: the levels themselves, and what can mean only one of them."""
    others = [(text, code) for level, code in column.codes.items() for text in set(_others(level))]
    counts = Counter(text for text, _ in others)
    clear = sorted((code, text) for text, code in others if counts[text] == 1)
    return column.codes | {text: code for code, text in clear if text not in column.codes}


def _others(level: str) -> Iterator[str]:
    yield unicodedata.normalize("NFD", level)
    if whole := re.fullmatch(r"(-?(?:0|[1-9][0-9]{0,14}))(?:\.0)?", level):
        yield from (whole[1], f"{whole[1]}.0")
    if (truth := level.lower()) in ("true", "false"):
        yield from (truth, truth.title(), truth.upper())
