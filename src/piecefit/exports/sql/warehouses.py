"""SQL for MySQL, SQL Server, BigQuery, Snowflake and Spark."""

import re
from collections.abc import Sequence
from typing import ClassVar

from piecefit.exports.levels import text_marks
from piecefit.exports.printer import ATOM, COMPARISON, PRODUCT, SUM, Text
from piecefit.exports.sql.portable import MISSING_PATTERN, Sql, checked
from piecefit.model.schema import Column


class _Typed(Sql):
    """Numbers and dates are in columns of those types. `{}` in a pattern stands for the column."""

    quote, double = "`", "DOUBLE"
    as_text: ClassVar[str]
    micros: ClassVar[str]
    as_present: ClassVar[str]

    def checks(self) -> list[str]:
        return []

    def name(self, name: str) -> str:
        return self.quote + checked(name).replace(self.quote, 2 * self.quote) + self.quote

    def literal(self, text: str) -> str:
        """A backslash escapes. Spark would also replace ${...}."""
        plain = (
            c if (c.isprintable() and c not in "'\\$") or c > "\uffff" else _escaped(c)
            for c in checked(text)
        )
        return f"'{''.join(plain)}'"

    def _as_text(self, column: Column) -> str:
        return self.as_text.format(self.name(column.name))

    def present(self, column: Column) -> str:
        return self.as_present.format(self.name(column.name))

    def _is_missing(self, column: Column) -> Text:
        if column.kind == "date" and not text_marks(column):
            return Text(f"{self.name(column.name)} IS NULL", COMPARISON)
        return super()._is_missing(column)

    def of_date(self, column: Column, what: str) -> Text:
        moment = self.as_moment.format(self.name(column.name))
        days = f"{self.micros.format(moment)} / {self.number(86_400e6)}"
        if what == "month":
            return Text(f"{self.month(moment)} - 1", SUM)
        if what == "weekday":  # 1 January 1970 was a Thursday.
            return Text(f"FLOOR({days}) + 3 - 7 * FLOOR((FLOOR({days}) + 3.5) / 7)", SUM)
        return Text(days, PRODUCT)

    def month(self, moment: str) -> str:
        return f"EXTRACT(MONTH FROM {moment})"

    def tanh(self, operand: Text) -> Text:
        """For those that lack it. Near zero a difference of exponentials has no digits."""
        x = operand.within(ATOM)
        far = f"1e0 - 2e0 / (EXP(2e0 * LEAST(GREATEST({x}, -20e0), 20e0)) + 1e0)"
        return Text(f"CASE WHEN ABS({x}) < 1e-3 THEN {x} * (1e0 - {x} * {x} / 3e0) ELSE {far} END")


def _escaped(character: str) -> str:
    return "\\" + character if character in "'\\" else f"\\u{ord(character):04x}"


class MySql(_Typed):
    """It reads any text as some number, so the texts are checked."""

    as_text = "CONVERT({} USING utf8mb4) COLLATE utf8mb4_bin"
    as_moment, micros = "CAST({} AS DATETIME(6))", "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', {})"
    whole, as_present = "SIGNED", "IF({0} REGEXP '[0-9]', {0} + 0e0, NULL)"
    if_function = "IF"

    def checks(self) -> list[str]:
        forms = {
            "number": "[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)(e[-+]?[0-9]+)?",
            "date": "[0-9]{4}-[0-9]{2}-[0-9]{2}([ t][0-9]{2}:[0-9:.]+)?",
        }
        found = []
        for kind, form in forms.items():
            own = [self._unmarked(column) for column in self._inputs if column.kind == kind]
            cells = f"LOWER(CONCAT_WS('~~', {', '.join(own)}, ''))"
            found += [f"{cells} REGEXP '^( *({form}|{MISSING_PATTERN})? *~~)*$'"] * bool(own)
        return found

    def _unmarked(self, column: Column) -> str:
        name = self.name(column.name)
        return f"IF({self._is_missing(column).text}, NULL, {name})" if text_marks(column) else name

    def _is_missing(self, column: Column) -> Text:
        if column.kind == "date" and not text_marks(column):
            return Text(f"COALESCE({self.name(column.name)} NOT REGEXP '[0-9]', TRUE)")
        return super()._is_missing(column)

    def literal(self, text: str) -> str:
        """In hexadecimal, it depends on neither the session's character set nor its escapes."""
        if text.isascii() and text.isprintable() and "\\" not in text:
            return Sql.literal(self, text)
        return f"_utf8mb4 X'{checked(text).encode().hex()}'" if text else "''"

    def trim(self, side: str, text: str, characters: str) -> str:
        run = "[" + "".join(sorted(characters, key="-".__eq__)) + "]+"
        ends = [f"^{run}"] * (side != "R") + [f"{run}$"] * (side != "L")
        return f"REGEXP_REPLACE({text}, {self.literal('|'.join(ends))}, '')" if characters else text

    def joined(self, first: str, second: str) -> str:
        return f"CONCAT({first}, {second})"

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        return self.tanh(operands[0]) if name == "tanh" else super().call(name, operands)


class SqlServer(_Typed):
    words = {**Sql.words, "True": "(1 = 1)", "False": "(1 = 0)", "log": "LOG"}  # noqa: RUF012
    double, as_present = "FLOAT", "CAST({} AS FLOAT)"
    as_text = "CAST({} AS NVARCHAR(4000)) COLLATE Latin1_General_100_BIN2"
    as_moment, micros = (
        "CAST({} AS DATETIME2)",
        "DATEDIFF_BIG(microsecond, CAST('1970-01-01' AS DATETIME2), {})",
    )

    def name(self, name: str) -> str:
        return "[" + checked(name).replace("]", "]]") + "]"

    def literal(self, text: str) -> str:
        """A backslash before a line break would join the lines."""
        return "N" + re.sub(r"\\(?=[\r\n])", r"\\' + N'", Sql.literal(self, text))

    def trim(self, side: str, text: str, characters: str) -> str:
        return (
            super().trim(side, text, characters)
            if side
            else f"TRIM({self.literal(characters)} FROM {text})"
        )

    def joined(self, first: str, second: str) -> str:
        return f"{first} + {second}"

    def month(self, moment: str) -> str:
        return f"MONTH({moment})"

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        return self.tanh(operands[0]) if name == "tanh" else super().call(name, operands)


class BigQuery(_Typed):
    double, as_present = "FLOAT64", "IF(IS_NAN({0}), NULL, CAST({0} AS FLOAT64))"
    as_text = "COLLATE(CAST({} AS STRING), '')"
    as_moment, if_function = "CAST({} AS DATETIME)", "IF"
    micros = "DATETIME_DIFF({}, DATETIME '1970-01-01', MICROSECOND)"

    def name(self, name: str) -> str:
        return "`" + self.literal(name)[1:-1].replace("`", "\\`") + "`"


class Snowflake(_Typed):
    quote, double, as_present = '"', "FLOAT", "NULLIF({}::FLOAT, 'NaN'::FLOAT)"
    as_text = "COLLATE(CAST({} AS VARCHAR), '')"
    as_moment, if_function = "CAST({} AS TIMESTAMP_NTZ)", "IFF"
    micros = "DATEDIFF(microsecond, '1970-01-01'::TIMESTAMP_NTZ, {})"

    def number(self, value: float) -> str:
        """Even with an exponent it would be a decimal, whose products keep 12 places."""
        return f"{repr(value).removesuffix('.0')}::FLOAT" if value else "0"

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        return (
            Text(f"LOG(10, {operands[0].text})")
            if name == "log10"
            else super().call(name, operands)
        )


class Spark(_Typed):
    as_present, as_text = "NULLIF(DOUBLE({}), DOUBLE('NaN'))", "CAST({} AS STRING)"
    as_moment, if_function = "CAST({} AS TIMESTAMP_NTZ)", "IF"
    micros = "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {})"

    def trim(self, side: str, text: str, characters: str) -> str:
        ends = {"L": "LEADING", "R": "TRAILING", "": "BOTH"}[side]
        return f"TRIM({ends} {self.literal(characters)} FROM {text})"

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        if name != "floor":
            return super().call(name, operands)
        x = operands[0].within(SUM)  # Its FLOOR overflows beyond 64 bits.
        return Text(f"RINT({x}) - IF(RINT({x}) > {x}, 1e0, 0e0)", SUM)
