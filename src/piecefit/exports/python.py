"""A model as a Python module that needs only the standard library."""

import re
from collections.abc import Iterator, Sequence
from typing import ClassVar

from piecefit.exports.expression import Among, Choice, Expression, Program, Read
from piecefit.exports.levels import MISSING_TEXTS, spellings
from piecefit.exports.printer import COMPARISON, LOOSE, OR, Printer, Text

# Python raises where NumPy gives infinity or NaN, and an infinity can end in a finite result.
_HELPERS = {
    "_missing": f"""
def _missing(value):
    if isinstance(value, str):
        return value.strip().lower() in {MISSING_TEXTS!r}
    return value is None or type(value).__name__ == "NAType" or value != value
""",
    "_level": """
def _level(value, codes):
    text = "" if not isinstance(value, str) and _missing(value) else str(value)
    return codes.get(text, codes.get(text.strip(), -1))
""",
    "_clock": """
def _clock(value):
    return datetime.fromisoformat(str(value).strip()[:26]).replace(tzinfo=None)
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
        return math.nan if values[0] else math.inf if function is math.pow else -math.inf
""",
}
_MAY_RAISE = ("cos", "exp", "log", "log10", "pow", "sin", "sqrt", "tan")


class _Python(Printer):
    words: ClassVar = {"not": "not ", "clip": "_clip", "sign": "_sign"} | {
        name: f"math.{name}" for name in ("atan", "tanh", "nan")
    }

    def __init__(self, program: Program) -> None:
        categories = [column for column in program.inputs if column.kind == "category"]
        self.tables = {column: f"_LEVELS{n}" for n, column in enumerate(categories, start=1)}

    def read(self, node: Read) -> Text:
        cell = f"row[{node.column.name!a}]"
        if node.what == "level":
            return Text(f"_level({cell}, {self.tables[node.column]})")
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
            lines.append(f"    {step.name} = pieces()")
        else:
            lines.append(f"    {step.name} = {printer.text(step.value)}  # {_ascii(step.about)}")
    body = "\n".join([*lines, *printer.returning(program.result, " " * 4)]) + "\n"
    for name, source in reversed(_HELPERS.items()):
        body = source.lstrip() + "\n\n" + body if f"{name}(" in body else body
    imports = ["import math"] * ("math." in body)
    imports += ["from datetime import datetime, timedelta"] * ("def _clock(" in body)
    tables = [f"{name} = {spellings(column)!a}" for column, name in printer.tables.items()]
    # The first two lines could name an encoding, so they hold no user's text.
    head = ['"""A model exported by piecefit."""', "", f"# Model of {_ascii(program.summary)}"]
    inputs = f"INPUTS = {[column.name for column in program.inputs]!a}"
    return "\n".join([*head, *imports, "", inputs, *tables, "", "", body])


def _ascii(text: str) -> str:
    return text.encode("ascii", "backslashreplace").decode()
