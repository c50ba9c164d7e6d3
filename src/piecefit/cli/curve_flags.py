"""CurveRegressor's options as flags, and their text read as the estimator takes them."""

from collections.abc import Callable, Mapping
from typing import Any

from piecefit.cli.flags import FlagTable, flag_of
from piecefit.errors import OptionError

FLAGS: FlagTable = {
    "breaks": (int, "N", "The number of breaks. Default: chosen from the data, maybe zero."),
    "pieces": (
        list[str],
        "FORM",
        "One function for all pieces, or one each with commas between: constant, linear, "
        "quadratic, cubic, exponential, decay, power, logistic, or a formula such as "
        "'a*(x - e)**b'. Or a shape: 3p-heating, 3p-cooling, 4p, 5p, or ashrae to choose.",
    ),
    "jumps": (bool, "", "Let the pieces jump at every break."),
    "continuous": (str, "LIST", "For each break whether its pieces meet, as yes,no."),
    "transitions": (str, "HOW", "sharp, or smooth for gradual bends."),
    "width": (str, "LIST", "The width of all smooth bends, or of each. Default: fitted."),
    "log_x": (bool, "", "Fit against the logarithm of x."),
    "log_target": (bool, "", "Fit the logarithm of y; predict in its own units."),
    "loss": (str, "NAME", "squared, or huber to resist outliers."),
    "max_breaks": (int, "N", "Most breaks to try. Default: 10."),
    "min_points": (int, "N", "Fewest distinct x in a piece. Default: its parameters plus one."),
    "min_width": (
        float,
        "X",
        "Least width of a piece: in days for dates, and in log(x) with --log-x.",
    ),
    "breaks_at": (list[str], "LIST", "For each break a place, a range or any, as 3.7,5..8,any."),
    "slopes": (list[str], "LIST", "For each piece positive, negative or any."),
    "shape": (list[str], "LIST", "increasing or decreasing; convex or concave."),
    "through": (list[str], "X,Y", "A point that the curve passes through. Repeatable."),
    "start": (list[str], "LIST", "Starting values, as b=0.5, or 2.b=0.5 for the second piece."),
    "fixed": (list[str], "LIST", "Parameters that are not fitted, as e=0."),
    "bounds": (list[str], "LIST", "Ranges of parameters, as b=1..3. Either end may be left out."),
    "extrapolation": (str, "HOW", "Outside the range of the data: linear (the default) or clip."),
}
# Where a flag is not spelled as the estimator's option is.
RENAMED = {"n_breaks": "breaks"}


def estimator_options(flags: Mapping[str, Any]) -> dict[str, Any]:
    given = {name: value for name, value in flags.items() if value not in (None, (), [])}
    if given.pop("jumps", False):
        if "continuous" in given:
            raise OptionError("Give either --jumps or --continuous.")
        given["continuous"] = "no"
    options = {
        name: _READERS[name](name, value) if name in _READERS else value
        for name, value in given.items()
    }
    return {"n_breaks": options.pop("breaks", None), **options}


def _items(given: str | list[str]) -> list[str]:
    """Split at commas, except within brackets or a backticked name."""
    items = []
    for text in [given] if isinstance(given, str) else given:
        start, depth, is_quoted = 0, 0, False
        for position, character in enumerate(text):
            is_quoted ^= character == "`"
            if not is_quoted:
                depth += (character == "(") - (character == ")")
                if character == "," and depth <= 0:
                    items.append(text[start:position].strip())
                    start = position + 1
        items.append(text[start:].strip())
    return items


def _one_or_each(read: Callable[[str, str], Any]) -> Callable[[str, Any], Any]:
    def reader(name: str, given: str | list[str]) -> Any:
        values = [read(name, item) for item in _items(given)]
        return values[0] if len(values) == 1 else values

    return reader


def _yes_or_no(name: str, text: str) -> bool:
    if text.lower() not in ("yes", "no", "true", "false"):
        raise OptionError(f"{flag_of(name)} takes yes or no for each break, not {text!r}.")
    return text.lower() in ("yes", "true")


def _number(name: str, text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise OptionError(f"{flag_of(name)} needs a number, not {text!r}.") from None


def _range(name: str, text: str) -> tuple[str | None, str | None]:
    low, dots, high = text.partition("..")
    if not dots or high.startswith("."):
        raise OptionError(
            f"{flag_of(name)} needs a range such as 1..3, 0.. or ..0.5, not {text!r}."
        )
    return low.strip() or None, high.strip() or None


def _places(name: str, given: list[str]) -> list[Any]:
    items = _items(given)
    return [None if i == "any" else _range(name, i) if ".." in i else i for i in items]


def _points(name: str, given: list[str]) -> list[tuple[str, float]]:
    pairs = [_items(text) for text in given]
    if any(len(pair) != 2 for pair in pairs):
        raise OptionError("--through takes one point, as 0,1.5. Repeat it for more.")
    return [(x, _number(name, y)) for x, y in pairs]


def _by_name(name: str, given: list[str]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for item in _items(given):
        key, equals, text = (part.strip() for part in item.rpartition("="))
        if not (key and equals) or key in values:
            raise OptionError(f"{flag_of(name)} takes each parameter once, as b=..., not {item!r}.")
        values[key] = _range(name, text) if name == "bounds" else text
    return values


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "pieces": _one_or_each(lambda _, text: text),
    "continuous": _one_or_each(_yes_or_no),
    "width": _one_or_each(lambda name, text: None if text == "any" else _number(name, text)),
    "breaks_at": _places,
    "slopes": _one_or_each(lambda _, text: text),
    "shape": _one_or_each(lambda _, text: text),
    "through": _points,
    "start": _by_name,
    "fixed": _by_name,
    "bounds": _by_name,
}
