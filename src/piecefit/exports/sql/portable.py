"""SQL for SQLite, DuckDB and PostgreSQL. With no dialect, the same text runs in all three."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from string import digits
from typing import ClassVar, cast

from piecefit.errors import OptionError
from piecefit.exports.expression import Among, Apply, Choice, Expression, Program, Read, Step
from piecefit.exports.levels import MISSING_TEXTS, Spellings, spellings, text_marks
from piecefit.exports.printer import AND, COMPARISON, OR, PRODUCT, SUM, Printer, Text
from piecefit.model.inputs.levels import Levels
from piecefit.model.inputs.rows import chunks
from piecefit.model.schema import Column

_MOST_CHARACTERS, _LONGEST_LINE = 20_000_000, 120
# DuckDB 1 makes a join of each longer IN list, and takes minutes to plan some hundreds of joins.
_LONGEST_LIST = 4
# SQLite nests each OR, and refuses a depth of 1,000.
_MOST_LISTS = 100
# It shows whether PostgreSQL's DateStyle is ISO, and else whether the month comes first.
_A_DATE = "CAST(CAST('2001-02-03' AS DATE) AS TEXT)"

MISSING_PATTERN = "|".join(MISSING_TEXTS[1:]).replace("?", "[?]")
_PRESENT: dict[str | None, str] = {
    "postgresql": "NULLIF({}::FLOAT8, 'NaN')",
    "duckdb": f"IF({{0}}::TEXT ~ '(?i)^ *({MISSING_PATTERN}|-nan)? *$', NULL, {{0}}::FLOAT8)",
    # Text is equal to a number only if all of it reads as that number.
    "sqlite": "IIF(CAST({0} AS NUMERIC) = {0}, {0} + 0e0, NULL)",
}
_DAYS: dict[str | None, str] = {
    **dict.fromkeys(
        ("postgresql", "duckdb"), "(SUBSTR({}, 1, 10)::DATE - DATE '1970-01-01')::FLOAT8"
    ),
    "sqlite": "(JULIANDAY(SUBSTR({}, 1, 10)) - 2440587.5)",
}


class Sql(Printer):
    """With a `step_prefix`, steps are columns of a query, and so are the inputs' `texts`."""

    double, whole, as_moment = "FLOAT8", "INTEGER", "{}"
    if_function: ClassVar[str | None] = None
    words: ClassVar = {
        "and": "AND",
        "or": "OR",
        "not": "NOT ",
        "True": "TRUE",
        "False": "FALSE",
    } | {
        "log": "LN",
        "pow": "POWER",
        "nan": "NULL",
        "==": "=",
    }

    def __init__(
        self, program: Program, dialect: str | None, step_prefix: str | None = None
    ) -> None:
        self.dialect, self.step_prefix = dialect, step_prefix
        self._inlined: dict[Step, Text] = {}
        self.texts: dict[str, str] = {}
        self._inputs = program.inputs
        self._spellings = {c: spellings(c, codes) for c, codes in program.levels.items() if codes}

    def result(self, node: Expression) -> str:
        """It is NULL where the database would misread a cell, as SQLite reads 1,200 as 1."""
        faults = "".join(f"\n  WHEN NOT ({check}) THEN NULL" for check in self.checks())
        return f"CASE{faults}\n  ELSE {self.text(node)} END" if faults else self.text(node)

    def checks(self) -> list[str]:
        is_lax = self.dialect in (None, "sqlite")
        own = [c for c in self._inputs if c.kind == "date" or (c.kind == "number" and is_lax)]
        checks = [self._is_readable(column) for column in own if not self._present(column)]
        if cells := ", ".join(f"({self.name(c.name)})" for c in own if self._present(c)):
            marked = self._is_in("LOWER(TRIM(cell))", list(map(_literal, MISSING_TEXTS)))
            checks.append(
                f"NOT EXISTS (WITH cells (cell) AS (VALUES {cells})\n"
                f"    SELECT 1 FROM cells WHERE NOT (CAST(cell AS NUMERIC) = cell OR {marked}))"
            )
        if self.dialect is None:  # SQLite takes an absent column's name for text.
            checks += [
                f"COALESCE({self._as_text(column)}, '') <> {_literal(column.name)}"
                for column in self._inputs
                if column.kind == "category"
                and column.name
                and Levels(column).code(column.name) < 0
            ]
        return checks

    def _trimmed(self, column: Column) -> str:
        """Return a number's or a date's text."""
        text = f"TRIM(COALESCE({self._as_text(column)}, ''))"
        text = f"LOWER({text})" if column.kind == "number" else text
        if self.step_prefix is None:
            return text
        return self.texts.setdefault(text, f"{self.step_prefix}text_{len(self.texts) + 1}_")

    def _is_readable(self, column: Column) -> str:
        name, text = self.name(column.name), self._trimmed(column)
        if column.kind == "date":
            zone = f"SUBSTR(LTRIM(SUBSTR({text}, 12), '{digits}:., '), 1, 1)"
            # A clock is read by position, so 8:00 and 08.30 would be other times.
            form = (
                f"{text} LIKE '____-__-__%' AND {zone} IN ('', 'Z', '+', '-')"
                f" AND LTRIM(SUBSTR({text}, 12, 2), '{digits}') = '' AND {text} NOT LIKE '%:_:%'"
                f" AND LTRIM(SUBSTR({text}, 12, 6), '{digits}: Z+-') = ''"
            )
            if self.dialect is None:
                # Text in another style is in doubt. A literal takes on the type of a true date.
                typed = f"CAST(COALESCE(NULLIF({name}, {name}), '2001-02-03') AS TEXT)"
                form += f" OR {_A_DATE} NOT LIKE '2001%' AND {typed} NOT LIKE '2001%'"
        else:
            rest = f"RTRIM(LTRIM(LTRIM({text}, '+-'), '.{digits}'), '{digits}')"
            form = (
                f"{rest} IN ('', 'e', 'e+', 'e-') AND {text} NOT LIKE '%.%.%'"
                f" AND LTRIM({text}, '+-.e') <> ''"
            )
        return f"{self.text(Read(column, 'missing'))} OR {form}"

    def _as_text(self, column: Column) -> str:
        """With a dialect, neither the column's collation nor a session's DateStyle affects it."""
        name = self.name(column.name)
        if self.dialect == "postgresql":
            return f"(TO_JSON({name}) #>> '{{}}') COLLATE \"C\""
        is_collated = self.dialect == "duckdb" and column.kind == "category"
        return f"CAST({name} AS TEXT)" + ' COLLATE "C"' * is_collated

    def word(self, name: str) -> str:
        return self.words.get(name, name.upper())

    def number(self, value: float) -> str:
        """Without an exponent, most would read a decimal, with other rounding."""
        text = repr(value).removesuffix(".0")
        is_plain = "e" in text or ("." in text and self.dialect in ("sqlite", "postgresql"))
        return text if is_plain else text + "e0"

    def name(self, name: str) -> str:
        # SQLite reads a name in double quotes as text if there is no such column.
        mark = "`" if self.dialect == "sqlite" else '"'
        return mark + checked(name).replace(mark, 2 * mark) + mark

    def step(self, node: Step) -> Text:
        if self.step_prefix is not None:
            return Text(self.step_prefix + node.name)
        if node not in self._inlined:
            self._inlined[node] = self.printed(node.value)
        return self._inlined[node]

    def read(self, node: Read) -> Text:
        name, text = self.name(node.column.name), self._as_text(node.column)
        if node.what == "missing":
            return self._is_missing(node.column)
        if node.what == "level":
            known = self._spellings[node.column]
            text = self.trim("", text, known.padding)
            text = text if known.exact else f"LOWER({text})"
            return Text(text if "" in known.lower else f"COALESCE({text}, '')")
        if node.column.kind == "number":
            return Text(f"CAST({name} AS {self.double})")
        return self.of_date(node.column, node.what)

    def of_date(self, column: Column, what: str) -> Text:
        return _of_date(self._trimmed(column), what, self.dialect, self.name(column.name))

    def trim(self, side: str, text: str, characters: str) -> str:
        """`side` is L, R or nothing."""
        return f"{side}TRIM({text}, {self.literal(characters)})"

    def joined(self, first: str, second: str) -> str:
        return f"{first} || {second}"

    def literal(self, text: str) -> str:
        return _literal(text)

    def present(self, column: Column) -> str | None:
        """Return a number that is NULL if it is missing. The three share no short way."""
        form = _PRESENT.get(self.dialect)
        return form and form.format(self.name(column.name))

    def _present(self, column: Column) -> str | None:
        return None if column.kind != "number" or text_marks(column) else self.present(column)

    def _is_missing(self, column: Column) -> Text:
        name, own = self.name(column.name), [self.literal(mark) for mark in text_marks(column)]
        if present := self._present(column):
            return Text(f"{present} IS NULL", COMPARISON)
        # SQLite would read such text as zero.
        text = self._trimmed(column)
        text = text if column.kind == "number" else f"LOWER({text})"
        marked = self._is_in(text, [self.literal(mark) for mark in MISSING_TEXTS])
        if own:
            cased = f"TRIM(COALESCE({self._as_text(column)}, ''))"
            marked = f"({marked} OR {self._is_in(cased, own)})"
        if self.dialect == "duckdb" and column.kind == "number":
            return Text(f"COALESCE(ISNAN(TRY_CAST({name} AS DOUBLE)), {marked})")
        return Text(marked, COMPARISON)

    def among(self, node: Among) -> Text:
        source = node.value.value if isinstance(node.value, Step) else node.value
        if not isinstance(source, Read):
            codes = [str(code) for code in node.codes]
            return Text(self._is_in(self.text(node.value), codes), COMPARISON)
        known = self._spellings[source.column]
        tests = list(self._level_tests(cell := self.text(node.value), known, set(node.codes)))
        text = Text(" OR ".join(tests) or self.word("False"), OR if tests[1:] else AND)
        return Text(f"{cell} IS NOT NULL AND ({text.text})", AND) if "" in known.lower else text

    def _level_tests(self, cell: str, known: Spellings, codes: set[int]) -> Iterator[str]:
        point = f"CASE WHEN {self.trim('L', cell, '+-' + digits)} = '' THEN '.' ELSE '' END"
        number = self.trim("R", self.joined(self.trim("L", cell, "+"), point), "0")
        values = cell, f"LOWER({cell})" if known.exact else cell, number
        for value, listed in zip(values, known.forms.values(), strict=True):
            texts = [text for text, code in listed.items() if code in codes]
            if self.dialect is None:
                exact = [_is_exactly(cell, text) for text in texts if text in known.confusable]
                for some in chunks(len(exact), _MOST_LISTS):
                    yield f"({' OR '.join(exact[some])})"
                texts = [text for text in texts if text not in known.confusable]
            if texts:
                yield self._is_in(value, [self._level(text, known.padding) for text in texts])

    def _level(self, text: str, padding: str) -> str:
        """PostgreSQL's encoding SQL_ASCII trims bytes, and may cut into a cell's outer letters."""
        is_cut = text.encode().strip(padding.encode()) != text.encode()
        if is_cut and self.dialect in (None, "postgresql"):
            return f"TRIM({_literal(text)}, {_literal(padding)})"
        return self.literal(text)

    def _is_in(self, value: str, items: Sequence[str]) -> str:
        lists = [items[chunk] for chunk in chunks(len(items), _LONGEST_LIST)]
        if self.dialect in (None, "duckdb") and 1 < len(lists) <= _MOST_LISTS:
            return "(" + " OR ".join(self._is_in(value, part) for part in lists) + ")"
        return f"{value} IN ({', '.join(items)})"

    def choice(self, node: Choice) -> Text:
        match node:
            case Choice(((Read(column, "missing"), float() as fill),), value) if (
                present := self._present(column)
            ):
                filled, read = (
                    Text(f"COALESCE({present}, {self.text(fill)})"),
                    Read(column, "value"),
                )
                if value == read:
                    return filled
                if isinstance(value, Apply) and value.name == "clip" and value.operands[0] == read:
                    low, high = ends = cast(tuple[float, float], value.operands[1:])
                    if low <= fill <= high:
                        return self.call("clip", [filled, *map(self.printed, ends)])
        if self.if_function and len(node.cases) == 1:
            parts = map(self.text, (*node.cases[0], node.otherwise))
            return _sized(f"{self.if_function}({', '.join(parts)})")
        gap = "\n    " if len(node.cases) > 1 else " "
        cases = (f"{gap}WHEN {self.text(t)} THEN {self.text(v)}" for t, v in node.cases)
        return _sized(f"CASE{''.join(cases)}{gap}ELSE {self.text(node.otherwise)} END")

    def operation(self, name: str, operands: Sequence[Text]) -> Text:
        """In a query, a long sum has a line for each term."""
        if (
            name != "+"
            or self.step_prefix is None
            or sum(len(own.text) for own in operands) < _LONGEST_LINE
        ):
            return super().operation(name, operands)
        first, *others = (own.within(PRODUCT if n else SUM) for n, own in enumerate(operands))
        signed = (f"- {own[1:]}" if own[0] == "-" else f"+ {own}" for own in others)
        return Text("\n    ".join([first, *signed]), SUM)

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        if name == "undefined":
            return Text(f"{operands[0].within(SUM)} IS NULL", COMPARISON)
        if name == "sign":  # It gives a whole number, which would divide as one.
            return Text(f"CAST(SIGN({operands[0].text}) AS {self.double})")
        if name not in ("clip", "max"):
            return super().call(name, operands)
        value, low, *high = (operand.within(SUM) for operand in operands)
        if self.dialect is None:
            above = f" WHEN {value} > {high[0]} THEN {high[0]}" if high else ""
            return _sized(f"CASE WHEN {value} < {low} THEN {low}{above} ELSE {value} END")
        most, least = ("MAX", "MIN") if self.dialect == "sqlite" else ("GREATEST", "LEAST")
        raised = f"{most}({value}, {low})"
        return Text(f"{least}({raised}, {high[0]})" if high else raised)


def _is_exactly(cell: str, text: str) -> str:
    """The three share no COLLATE. But LTRIM obeys none, so it can check each run of one case."""
    rests, start = [], 1
    for run in ("".join(letters) for _, letters in groupby(text, str.isupper)):
        rests.append(f" AND LTRIM(SUBSTR({cell}, {start}, {len(run)}), {_literal(run)}) = ''")
        start += len(run)
    return f"{cell} = {_literal(text)}{''.join(rests)}"


def _of_date(text: str, what: str, dialect: str | None, name: str) -> Text:
    """The three share no date function, but each can write a date as 2024-12-31 23:59:59.5.

    Without a dialect, PostgreSQL may write the column otherwise, and then its own casts read it.
    """

    def part(start: int | str, size: int, whole: str = text) -> str:
        return f"CAST('0' || SUBSTR({whole}, {start}, {size}) AS FLOAT8)"

    def by_style(iso: str, other: str) -> str:
        return iso if dialect else f"CASE WHEN {text} LIKE '____-%' THEN {iso} ELSE {other} END"

    day = f"CAST({name} AS DATE)"
    if what == "month":
        start = f"CASE WHEN {_A_DATE} LIKE '02%' THEN 1 ELSE 4 END"
        return Text(f"({by_style(part(6, 2), part(start, 2, f'CAST({day} AS TEXT)'))} - 1)")
    # Years begin in March here, so that a leap day comes last.
    early = f"FLOOR((14 - {part(6, 2)}) / 12)"
    year = f"({part(1, 4)} - {early})"
    days = by_style(
        f"(FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
        f" + FLOOR((153 * ({part(6, 2)} + 12 * {early}) - 457) / 5) + {part(9, 2)} - 719469)",
        f"{day} - CAST('1970-01-01' AS DATE)",
    )
    days = _DAYS[dialect].format(text) if dialect else days
    if what == "weekday":
        return Text(f"(CAST({days} + 7000003 AS INTEGER) % 7)")
    time = by_style(f"SUBSTR({text}, 12)", f"CAST(CAST(CAST({name} AS TIMESTAMP) AS TIME) AS TEXT)")
    zone = f"LTRIM(SUBSTR({text}, 12), '{digits}:.,')"
    clock = f"REPLACE(REPLACE(REPLACE({time}, {zone}, ''), ':', ''), ',', '.')"
    seconds = f"{days} * 86400 + {part(1, 2, time)} * 3600 + {part(3, 2, clock)} * 60"
    micros = f"FLOOR({part(5, 9, clock)} * 1e6 + 0.5e0)"
    return Text(f"(({seconds}) * 1e6 + {micros}) / 86400e6", PRODUCT)


def checked(text: str) -> str:
    if "\0" in text:
        raise OptionError(f"SQL cannot hold the name {text!r}, which has a null character.")
    return text


def _literal(text: str) -> str:
    return "'" + checked(text).replace("'", "''") + "'"


def _sized(text: str) -> Text:
    if len(text) > _MOST_CHARACTERS:
        raise OptionError(
            "As one expression this model is too long for a database. Name a `table`, which gives "
            "a query that computes each step once."
        )
    return Text(text)
