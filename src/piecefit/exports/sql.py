"""A model as SQL. With no dialect, the same text runs in SQLite, DuckDB and PostgreSQL."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from string import digits
from typing import ClassVar

from piecefit.errors import OptionError
from piecefit.exports.expression import Among, Apply, Choice, Expression, Program, Read, Step
from piecefit.exports.levels import MISSING_TEXTS, database_spellings
from piecefit.exports.printer import COMPARISON, PRODUCT, SUM, Printer, Text
from piecefit.model.rows import chunks
from piecefit.model.schema import Column

DIALECTS = ("sqlite", "duckdb", "postgresql")
# PostgreSQL raises an error where exp overflows or underflows.
_EXP_LIMIT = 700.0
_MOST_CHARACTERS = 20_000_000
# DuckDB 1 makes a join of each longer IN list, and takes minutes to plan some hundreds of joins.
_LONGEST_LIST = 4
# SQLite nests each OR, and refuses a depth of 1,000.
_MOST_LISTS = 100


class _Sql(Printer):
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
    }

    def __init__(self, dialect: str | None, step_prefix: str | None = None) -> None:
        self.dialect, self.step_prefix = dialect, step_prefix
        self._inlined: dict[Step, Text] = {}
        self._spellings = cache(database_spellings)

    def result(self, program: Program) -> str:
        """It is NULL where the database would misread a cell, as SQLite reads 1,200 as 1."""
        is_lax = self.dialect in (None, "sqlite")
        checks = [
            self._is_readable(column)
            for column in program.inputs
            if column.kind == "date" or (column.kind == "number" and is_lax)
        ]
        value = self.text(program.result)
        faults = "".join(f"\n  WHEN NOT ({check}) THEN NULL" for check in checks)
        return f"CASE{faults}\n  ELSE {value} END" if checks else value

    def _is_readable(self, column: Column) -> str:
        text = f"TRIM(CAST({self.name(column.name)} AS TEXT))"
        if column.kind == "date":
            form = f"{text} LIKE '____-__-__%' AND SUBSTR({text}, 17, 1) IN ('', ':')"
        else:
            rest = f"RTRIM(LTRIM(LTRIM(LOWER({text}), '+-'), '.{digits}'), '{digits}')"
            form = (
                f"{rest} IN ('', 'e', 'e+', 'e-') AND {text} NOT LIKE '%.%.%'"
                f" AND LTRIM({text}, '+-.eE') <> ''"
            )
        return f"{self.text(Read(column, 'missing'))} OR {form}"

    def formula(self, value: Text) -> Text:
        """DuckDB takes NaN for the greatest number, so that clipping would hide it."""
        if self.dialect not in (None, "duckdb"):
            return value
        defined = f"NULLIF(CAST({value.text} AS DOUBLE PRECISION), 'NaN')"
        if self.dialect is None:
            return Text(defined)
        # GREATEST would pass over a NULL.
        return Text(f"COALESCE({defined}, ERROR('The formula is undefined for a row.'))")

    def word(self, name: str) -> str:
        return self.words.get(name, name.upper())

    def number(self, value: float) -> str:
        """Without an exponent, DuckDB would read a decimal, with other rounding."""
        return repr(value) if "e" in repr(value) else repr(value).removesuffix(".0") + "e0"

    def name(self, name: str) -> str:
        # SQLite reads a name in double quotes as text if there is no such column.
        mark = "`" if self.dialect == "sqlite" else '"'
        return mark + _checked(name).replace(mark, 2 * mark) + mark

    def step(self, node: Step) -> Text:
        if self.step_prefix is not None:
            return Text(self.step_prefix + node.name)
        if node not in self._inlined:
            self._inlined[node] = self.printed(node.value)
        return self._inlined[node]

    def read(self, node: Read) -> Text:
        column = self.name(node.column.name)
        text = f"CAST({column} AS TEXT)"
        if node.what == "missing":
            if self.dialect == "postgresql" and node.column.kind == "number":
                return Text(
                    f"NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN') IS NULL", COMPARISON
                )
            # SQLite would read such text as zero.
            marks = [_literal(mark) for mark in MISSING_TEXTS]
            marked = self._is_in(f"LOWER(TRIM(COALESCE({text}, '')))", marks)
            if self.dialect == "duckdb" and node.column.kind == "number":
                return Text(f"COALESCE(ISNAN(TRY_CAST({column} AS DOUBLE)), {marked})")
            return Text(marked, COMPARISON)
        if node.column.kind == "number":
            return Text(f"CAST({column} AS DOUBLE PRECISION)")
        return _of_date(f"TRIM({text})", node.what)

    def among(self, node: Among) -> Text:
        source = node.value.value if isinstance(node.value, Step) else node.value
        if not isinstance(source, Read):
            codes = [str(code) for code in node.codes]
            return Text(self._is_in(self.text(node.value), codes), COMPARISON)
        known = self._spellings(source.column)
        texts = [_literal(text) for text, code in known.items() if code in node.codes]
        cell = f"CAST({self.name(source.column.name)} AS TEXT)"
        cell = f"TRIM({cell})" if all(text == text.strip() for text in known) else cell
        return Text(f"COALESCE({self._is_in(cell, texts)}, FALSE)")

    def _is_in(self, value: str, items: Sequence[str]) -> str:
        lists = [items[chunk] for chunk in chunks(len(items), _LONGEST_LIST)]
        if self.dialect in (None, "duckdb") and 1 < len(lists) <= _MOST_LISTS:
            return "(" + " OR ".join(self._is_in(value, part) for part in lists) + ")"
        return f"{value} IN ({', '.join(items)})"

    def choice(self, node: Choice) -> Text:
        gap = "\n  " if len(node.cases) > 1 else " "
        cases = (f"{gap}WHEN {self.text(t)}{gap}THEN {self.text(v)}" for t, v in node.cases)
        return _sized(f"CASE{''.join(cases)}{gap}ELSE {self.text(node.otherwise)} END")

    def call(self, name: str, operands: Sequence[Text]) -> Text:
        if name == "exp":
            limits = self.printed(-_EXP_LIMIT), self.printed(_EXP_LIMIT)
            return super().call(name, [self.call("clip", [*operands, *limits])])
        if name == "sign":  # It gives a whole number, which would divide as one.
            return Text(f"CAST(SIGN({operands[0].text}) AS DOUBLE PRECISION)")
        if name not in ("clip", "max"):
            return super().call(name, operands)
        value, low, *high = (operand.within(SUM) for operand in operands)
        if self.dialect is None:
            above = f" WHEN {value} > {high[0]} THEN {high[0]}" if high else ""
            return _sized(f"CASE WHEN {value} < {low} THEN {low}{above} ELSE {value} END")
        most, least = ("MAX", "MIN") if self.dialect == "sqlite" else ("GREATEST", "LEAST")
        raised = f"{most}({value}, {low})"
        return Text(f"{least}({raised}, {high[0]})" if high else raised)


def _of_date(text: str, what: str) -> Text:
    """The three share no date function, but each can write a date as 2024-12-31 23:59:59.5."""

    def part(start: int, size: int) -> str:
        return f"CAST('0' || SUBSTR({text}, {start}, {size}) AS DOUBLE PRECISION)"

    if what == "month":
        return Text(f"({part(6, 2)} - 1)")
    # Years begin in March here, so that a leap day comes last.
    early = f"FLOOR((14 - {part(6, 2)}) / 12)"
    year = f"({part(1, 4)} - {early})"
    days = (
        f"(FLOOR(365.25e0 * {year}) - FLOOR({year} / 100) + FLOOR({year} / 400)"
        f" + FLOOR((153 * ({part(6, 2)} + 12 * {early}) - 457) / 5) + {part(9, 2)} - 719469)"
    )
    if what == "weekday":
        return Text(f"(CAST({days} + 7000003 AS INTEGER) % 7)")
    seconds = f"{days} * 86400 + {part(12, 2)} * 3600 + {part(15, 2)} * 60"
    return Text(f"(({seconds}) * 1e6 + FLOOR({part(18, 9)} * 1e6 + 0.5e0)) / 86400e6", PRODUCT)


def _checked(text: str) -> str:
    if "\0" in text:
        raise OptionError(f"SQL cannot hold the name {text!r}, which has a null character.")
    return text


def _literal(text: str) -> str:
    return "'" + _checked(text).replace("'", "''") + "'"


def _sized(text: str) -> Text:
    if len(text) > _MOST_CHARACTERS:
        raise OptionError(
            "As one expression this model is too long for a database. Name a `table`, which gives "
            "a query that computes each step once."
        )
    return Text(text)


def sql_text(
    program: Program, dialect: str | None = None, table: str | None = None, name: str | None = None
) -> str:
    """Return one expression, or with `table` a query that adds the column `name` to its own."""
    folded = Counter(column.name.lower() for column in program.inputs)
    if dialect != "postgresql" and (twins := [own for own, n in folded.items() if n > 1]):
        raise OptionError(f"Two columns are named {twins[0]!r} but for case, which SQL ignores.")
    if table is None:
        return _Sql(dialect).result(program) + "\n"
    if name and name.lower() in folded:
        raise OptionError(f"name cannot be {name!r}, which is an input of the model.")
    prefix = f"pf_{name.lower()[:40]}_" if name else "pf_"
    while any(own.startswith(prefix) for own in folded):
        prefix += "_"
    printer, layers = _Sql(dialect, prefix), list(_layers(program))
    output, source = printer.name(name or program.output), f"{prefix}rows"
    added = [output, *(prefix + step.name for steps in layers for step in steps)]
    parts = [f"{source} AS (\n{_rows(table, added, printer)}\n)"]
    # SQLite and PostgreSQL would otherwise copy a step into each place that uses it.
    once = "" if dialect == "duckdb" else " MATERIALIZED"
    for number, steps in enumerate(layers, start=1):
        values = "".join(f",\n    {printer.text(s.value)} AS {prefix}{s.name}" for s in steps)
        parts.append(f"{prefix}step{number} AS{once} (\n  SELECT *{values}\n  FROM {source}\n)")
        source = f"{prefix}step{number}"
    result = printer.result(program)
    return f"WITH {', '.join(parts)}\nSELECT *, {result} AS {output}\nFROM {source}\n"


def _rows(table: str, added: Sequence[str], printer: _Sql) -> str:
    """Given two columns of one name, SQLite and DuckDB would silently read the older."""
    source = ".".join(map(printer.name, table.split(".")))
    zeros = ", ".join(f"0 AS {name}" for name in added)
    return (
        "  /* If a name is ambiguous here, the table has it already. Export with another --name. */"
        f"\n  SELECT own.* FROM {source} AS own, (SELECT {zeros}) AS added"
        f"\n  WHERE 0 IN ({', '.join(added)})"
    )


def _layers(program: Program) -> Iterator[list[Step]]:
    """Each layer of steps uses only earlier layers. Levels are tested as text, and need none."""
    depths: dict[Step, int] = {}

    def depth(node: Expression) -> int:
        match node:
            case Step():
                return depths.get(node, 0)
            case Among(value):
                return depth(value)
            case Apply(_, operands):
                return max(map(depth, operands))
            case Choice(cases, otherwise):
                return max(depth(part) for case in (*cases, (otherwise,)) for part in case)
        return 0

    for step in program.steps:
        if not (isinstance(step.value, Read) and step.value.what == "level"):
            depths[step] = 1 + depth(step.value)
    for level in sorted(set(depths.values())):
        yield [step for step, own in depths.items() if own == level]
