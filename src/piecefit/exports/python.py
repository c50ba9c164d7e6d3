"""A model as a Python module that needs only the standard library."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

from piecefit.exports.expression import Among, Choice, Expression, Program, Read
from piecefit.exports.levels import MISSING_TEXTS, stored_codes, text_marks
from piecefit.exports.printer import COMPARISON, LOOSE, OR, Printer, Text
from piecefit.model.inputs.levels import CLOCK_PATTERN, NUMBER_PATTERN, Levels
from piecefit.model.schema import Column

# Python raises where NumPy gives infinity or NaN, and an infinity can end in a finite result.
_HELPERS = {
    "_label": """
def _label(value):
    if "float" in type(value).__name__ and float(value).is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip())
""",
    "_missing": f"""
def _missing(value):
    if isinstance(value, str):
        return value.strip().lower() in {MISSING_TEXTS!r}
    return value is None or type(value).__name__ == "NAType" or value != value
""",
    "_plain": r"""
def _plain(text):
    marks = "\u2010\u2011\u2012\u2013\u2014\u2212\ufe63\u2018\u2019\u201c\u201d"
    table = str.maketrans(marks, "-------''\"\"", "\0\u200b\u200e\u200f\ufeff")
    text = re.sub("[\uff01-\uff5e]", lambda wide: chr(ord(wide[0]) - 0xFEE0), text)
    text = unicodedata.normalize("NFC", text.translate(table)).replace("\xad", "")
    return re.sub(r"(?<=[^\W\d_]{2})\.$", "", " ".join(text.split()))
""",
    "_valued": f"""
def _valued(text):
    if clock := re.fullmatch({CLOCK_PATTERN!r}, text):
        return clock[1] or "", clock[2].zfill(2) + clock[3] + (clock[4] or ":00")
    is_number = re.fullmatch({NUMBER_PATTERN!r}, text)
    return Decimal(text) if is_number and not re.search("^0[0-9]|e.{{6}}", text) else text
""",
    "_level": """
def _level(value, exact, plain, valued):
    if isinstance(value, str) and value in exact:
        return exact[value]
    if _missing(value):
        return exact.get(value.strip(), -1) if isinstance(value, str) else -1
    if (label := _label(value)) in exact:
        return exact[label]
    return plain.get(text := _plain(label), valued.get(_valued(text.casefold()), -1))
""",
    "_clock": """
def _clock(value):
    if {".", ","} & set((text := str(value).strip())[11:17]):
        raise ValueError(f"Only seconds may have a fraction: {text!r}")
    return datetime.fromisoformat(text).replace(tzinfo=None)
""",
    "_days": """
def _days(value):
    return (_clock(value) - datetime(1970, 1, 1)) // timedelta(microseconds=1) / 86400e6
""",
    "_clip": """
def _clip(value, low, high):
    return min(max(value, low), high)
""",
    "_divide": """
def _divide(top, bottom):
    return top / bottom if bottom else top * math.copysign(math.inf, bottom)
""",
    "_sign": """
def _sign(value):
    return value if value != value else float((value > 0) - (value < 0))
""",
    "_math": """
def _math(function, *values):
    try:
        return function(*values)
    except OverflowError:
        return -math.inf if function is math.pow and values[0] < 0 and values[1] % 2 else math.inf
    except ValueError:
        if function is math.pow and not values[0]:
            return math.copysign(math.inf, values[0] if values[1] % 2 == 1 else 1)
        return math.nan if values[0] else -math.inf
""",
}
_IMPORTS = {
    "math.": "import math",
    "re.sub": "import re",
    "unicodedata.": "import unicodedata",
    "datetime.": "from datetime import datetime, timedelta",
    "Decimal(": "from decimal import Decimal",
}
_MAY_RAISE = ("cos", "exp", "log", "log10", "pow", "sin", "sqrt", "tan")


class _Python(Printer):
    words: ClassVar = {"not": "not ", "clip": "_clip", "sign": "_sign"} | {
        name: f"math.{name}" for name in ("atan", "floor", "tanh", "nan")
    }

    def __init__(self, program: Program) -> None:
        categories = [column for column in program.inputs if program.levels[column]]
        self.tables = {column: f"_LEVELS{n}" for n, column in enumerate(categories, start=1)}

    def read(self, node: Read) -> Text:
        cell = f"row[{node.column.name!a}]"
        if node.what == "level":
            return Text(f"_level({cell}, *{self.tables[node.column]})")
        if node.what == "missing" and (marks := text_marks(node.column)):
            return Text(f"_missing({cell}) or _label({cell}) in {marks!a}", OR)
        value = f"_days({cell})" if node.column.kind == "date" else f"float({cell})"
        parts = {"month": f"(_clock({cell}).month - 1)", "weekday": f"_clock({cell}).weekday()"}
        return Text({"missing": f"_missing({cell})", **parts}.get(node.what, value))

    def among(self, node: Among) -> Text:
        return Text(f"{self.text(node.value)} in {{{', '.join(map(str, node.codes))}}}", COMPARISON)

    def choice(self, node: Choice) -> Text:
        cases = (
            f"{self.printed(value).within(OR)} if {self.printed(test).within(OR)} else "
            for test, value in node.cases
        )
        return Text("".join(cases) + self.text(node.otherwise), LOOSE)

    def operation(self, name: str, operands: Sequence[Text]) -> Text:
        if name == "/" and not re.fullmatch(r"-?[0-9.]*[1-9][0-9.e+-]*", operands[1].text):
            return self.call("_divide", operands)
        return super().operation(name, operands)

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        if name in _MAY_RAISE:
            return super().call("_math", [Text(f"math.{name}"), *operands])
        return super().call(name, operands)

    def returning(self, node: Expression, indent: str) -> Iterator[str]:
        """Pieces are a run of statements, since one expression would nest too deeply."""
        for test, value in node.cases if isinstance(node, Choice) else ():
            yield from (f"{indent}if {self.text(test)}:", f"{indent}    return {self.text(value)}")
        yield f"{indent}return {self.text(node.otherwise if isinstance(node, Choice) else node)}"


def python_module(program: Program) -> str:
    printer = _Python(program)
    lines = [
        "def predict(row):",
        '    """Predict from a dict by column name. None, NaN or empty text is a missing value."""',
    ]
    for step in program.steps:
        if isinstance(step.value, Choice) and len(step.value.cases) > 1:
            lines += ["", "    def pieces():", *printer.returning(step.value, " " * 8), ""]
            lines.append(f"    {printer.text(step)} = pieces()")
        else:
            lines.append(
                f"    {printer.text(step)} = {printer.text(step.value)}  # {_ascii(step.about)}"
            )
    body = "\n".join([*lines, *printer.returning(program.result, " " * 4)]) + "\n"
    for name, source in reversed(_HELPERS.items()):
        body = source.lstrip() + "\n\n" + body if f"{name}(" in body else body
    imports = [line for use, line in _IMPORTS.items() if use in body]
    tables = [f"{name} = {_tables(c, program.levels[c])!a}" for c, name in printer.tables.items()]
    # The first two lines could name an encoding, so they hold no user's text.
    head = ['"""A model exported by piecefit."""', "", f"# Model of {_ascii(program.summary)}"]
    inputs = f"INPUTS = {[column.name for column in program.inputs]!a}"
    return "\n".join([*head, *imports, "", inputs, *tables, "", "", body])


def _tables(column: Column, wanted: set[int]) -> list[dict[Any, int]]:
    """Return the wanted levels' codes by their exact text, and by each of its looser forms."""
    forms = [
        (form, {key: code for key, code in codes.items() if code in wanted})
        for form, codes in Levels(column).by_form
    ]
    # Any other text is listed only if it would find one of them by its form.
    exact = {
        text: code if code in wanted else -1
        for text, code in stored_codes(column).items()
        if code in wanted or any(form(text) in codes for form, codes in forms)
    }
    return [exact, *(codes for _, codes in forms)]


def _ascii(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()
