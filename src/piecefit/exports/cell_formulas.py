"""An expression as spreadsheet formulas for one row, spread over as many cells as it needs."""

import math
from collections.abc import Sequence
from typing import ClassVar

from xlsxwriter.utility import xl_col_to_name

from piecefit.exports.expression import Among, Apply, Choice, Expression, Program, Read, Step, apply
from piecefit.exports.levels import MISSING_TEXTS, spellings
from piecefit.exports.printer import ATOM, COMPARISON, PRODUCT, SUM, Printer, Text

# Stands for the row's number. Formulas hold no user's text, so it cannot clash.
ROW = "§"
# Excel allows 8,192 characters, 64 nested functions and 255 arguments. A part that is longer or
# deeper than this gets its own cell, and so does each run of this many operands or cases.
_LONGEST, _DEEPEST, _MOST_OPERANDS, _MOST_CASES = 500, 12, 12, 6
# The serial number of 1970-01-01.
EPOCH = 25569


class CellFormulas(Printer):
    """The inputs come first, then the prediction, an empty column and the `steps`."""

    words: ClassVar = {
        "True": "TRUE",
        "False": "FALSE",
        "log": "LN",
        "pow": "POWER",
        "nan": "NA()",
    }

    def __init__(self, program: Program) -> None:
        self._inputs = program.inputs
        self.categories = [column for column in program.inputs if column.kind == "category"]
        self.steps: list[tuple[str, str]] = []
        self._cells: dict[Step, Text] = {}
        for step in program.steps:
            self._cells[step] = self._cell(
                f"{step.name}: {step.about}", self._unspilled(step.value)
            )
        self.result = self._unspilled(program.result).text

    def printed(self, node: Expression) -> Text:
        return self._spilled(self._unspilled(node))

    def _unspilled(self, node: Expression) -> Text:
        match node:
            case Apply("<" | ">=" as name, (quantity, float() as limit)) if limit:
                is_sum = isinstance(quantity, Step) and isinstance(quantity.value, Apply)
                if is_sum or float(f"{limit:.14g}") != limit:
                    node = _to_the_last_bit(name, quantity, limit)
        return super().printed(node)

    def _spilled(self, text: Text) -> Text:
        depth = deepest = 0
        for character in text.text:
            depth += (character == "(") - (character == ")")
            deepest = max(deepest, depth)
        return self._cell("part", text) if len(text.text) > _LONGEST or deepest > _DEEPEST else text

    def _cell(self, title: str, text: Text) -> Text:
        self.steps.append((title, text.text))
        return Text(f"{xl_col_to_name(len(self._inputs) + 1 + len(self.steps))}{ROW}")

    def word(self, name: str) -> str:
        return self.words.get(name, name.upper())

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def step(self, node: Step) -> Text:
        return self._cells[node]

    def read(self, node: Read) -> Text:
        cell = f"{xl_col_to_name(self._inputs.index(node.column))}{ROW}"
        if node.what == "missing":
            marks = ",".join(f'"{mark}"' for mark in MISSING_TEXTS)
            return Text(f'OR(EXACT(LOWER(TRIM({cell}&"")),{{{marks}}}))')
        if node.what == "level":
            first, last = 3 * self.categories.index(node.column), len(spellings(node.column)) + 1
            texts, codes = (
                f"Levels!${letter}$2:${letter}${max(last, 2)}"
                for letter in map(xl_col_to_name, (first, first + 1))
            )
            as_is, trimmed = (
                f"SUMPRODUCT(EXACT({texts},{own})*({codes}+1))"
                for own in (f'{cell}&""', f'TRIM({cell}&"")')
            )
            return Text(f"IF({as_is}>0,{as_is},{trimmed})-1", SUM)
        if node.what != "value":
            return (
                Text(f"MONTH({cell})-1", SUM)
                if node.what == "month"
                else Text(f"WEEKDAY({cell},3)")
            )
        if node.column.kind == "date":
            # A serial number is too coarse for a time of day, until it is rounded to milliseconds.
            return Text(f"ROUND(({cell}-{EPOCH})*86400000,0)/86400000", PRODUCT)
        return Text(f"{cell}+0", SUM)  # Text is then an error, where MAX would skip it.

    def among(self, node: Among) -> Text:
        value = self.printed(node.value).within(ATOM)
        tests = (
            Text(f"{value}={low}", COMPARISON)
            if low == high
            else Text(f"AND({value}>={low},{value}<={high})")
            for low, high in _runs(node.codes)
        )
        return self.operation("or", list(tests))

    def choice(self, node: Choice) -> Text:
        text = self.printed(node.otherwise)
        for count, (test, value) in enumerate(reversed(node.cases)):
            text = self._cell("part", text) if count and not count % _MOST_CASES else text
            text = Text(f"IF({self.text(test)},{self.text(value)},{text.text})")
        return text

    def operation(self, name: str, operands: Sequence[Text]) -> Text:
        while len(operands) > _MOST_OPERANDS:
            first = self._cell("part", self.operation(name, operands[:_MOST_OPERANDS]))
            operands = [first, *operands[_MOST_OPERANDS:]]
        if name in ("and", "or"):
            return self.call(name, operands) if len(operands) > 1 else operands[0]
        return super().operation(name, operands)

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        if name == "neg":
            return super().call(name, operands)
        texts = [operand.text for operand in operands]
        if name == "clip":
            return Text(f"MIN(MAX({texts[0]},{texts[1]}),{texts[2]})")
        if name == "exp":  # An overflow is an error here, though a formula can recover from it.
            return Text(f"EXP(MIN(MAX({texts[0]},-700),700))")
        return Text(f"{self.word(name)}({','.join(texts)})")


def _to_the_last_bit(name: str, quantity: Expression, limit: float) -> Expression:
    """A spreadsheet takes numbers that share 15 digits for equal, so first take most away."""
    rough = float(f"{limit * 0.999:.4g}")
    rest = limit - rough - (limit - math.nextafter(limit, -math.inf)) / 2
    return apply(name, apply("-", quantity, rough), float(f"{rest:.15g}"))


def _runs(codes: Sequence[int]) -> list[tuple[int, int]]:
    runs: list[tuple[int, int]] = []
    for code in sorted(codes):
        low = runs.pop()[0] if runs and runs[-1][1] == code - 1 else code
        runs.append((low, code))
    return runs
