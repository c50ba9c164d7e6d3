"""Columns that name or describe rows, from which a model could only memorise."""

import numpy as np
import pandas as pd

from piecefit.tables.words import words_in

_FEWEST_ROWS = 10
_WORDS_IN_FREE_TEXT = 5
_ROW_COUNTERS = {"#", "row", "index", "rownames", "no", "nr", "unnamed 0", "row number", ""}
_KEY_WORDS = {"id", "uuid", "guid", "key"}


def identifier_reason(name: str, column: pd.Series) -> str | None:
    """Say why a column is no input, if it is none."""
    present = column.dropna()
    if len(present) < _FEWEST_ROWS or column.dtype.kind == "M":
        return None
    if column.dtype.kind == "f":
        is_named = is_named_as_key(name) or " ".join(words_in(name)) in _ROW_COUNTERS
        is_key = is_named and _are_whole(present) and present.nunique() >= 0.9 * len(present)
        return "an identifier" if is_key else None
    levels = present.unique()
    if 2 * len(levels) <= len(present):
        return None
    if np.median([len(str(level).split()) for level in levels[:1000]]) >= _WORDS_IN_FREE_TEXT:
        return "free text"
    is_key = len(levels) >= 0.9 * len(present)
    return "an identifier, since it differs in nearly every row" if is_key else None


def may_be_codes(name: str, column: pd.Series) -> bool:
    """Whether numbers probably stand for things, as in store_id."""
    return column.dtype.kind == "f" and is_named_as_key(name) and _are_whole(column.dropna())


def is_named_as_key(name: str) -> bool:
    words = words_in(name)
    return bool(words) and (words[-1] in _KEY_WORDS or words[0] == "id")


def _are_whole(numbers: pd.Series) -> bool:
    return bool((numbers % 1 == 0).all())
