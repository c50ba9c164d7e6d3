"""Finding columns by name, where one accented letter has several encodings."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable


def composed(text: str) -> str:
    """Return text in Unicode's normal form C, in which é is one character however it came."""
    return unicodedata.normalize("NFC", text)


def match_names(wanted: Iterable[str], offered: Iterable[str]) -> dict[str, str]:
    """Return the offered name for each wanted one that has it: itself, or its other encoding."""
    wanted, offered = set(wanted), set(offered)
    matches = {name: name for name in wanted & offered}
    spare = _by_form(offered - wanted)
    for form, names in _by_form(wanted - offered).items():
        if len(names) == len(spare[form]) == 1:  # Never guess between two.
            matches[names[0]] = spare[form][0]
    return matches


def _by_form(names: Iterable[str]) -> defaultdict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[composed(name)].append(name)
    return groups
