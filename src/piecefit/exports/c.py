"""A model as one C99 file."""

import re
import unicodedata
from collections.abc import Iterator
from typing import ClassVar

from piecefit.exports.expression import Among, Choice, Program, Read
from piecefit.exports.levels import spellings
from piecefit.exports.printer import LOOSE, OR, Printer, Text
from piecefit.model.schema import Column

_HEAD = """\
/* Exported by piecefit. Model of {summary}

   Fill in a struct {name}_row, and call {name}_predict. Link with -lm, and do not use -ffast-math.
   A missing number or date is NAN, and a missing level is NULL. Levels are UTF-8 text, and dates
   are days since 1970-01-01. */

#include <math.h>
#include <string.h>

/* A fused multiply and add rounds differently, which could move a row across a boundary. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC optimize("fp-contract=off")
#else
#pragma STDC FP_CONTRACT OFF
#endif
"""
_HELPERS = {
    "pf_level": """
struct pf_spelling { const char *text; int code; };

static double pf_level(const char *text, const struct pf_spelling *known) {
    size_t size;
    const struct pf_spelling *each;
    if (!text) return -1;
    for (each = known; each->text; each++)
        if (!strcmp(text, each->text)) return each->code;
    text += strspn(text, " \\t\\r\\n");
    for (size = strlen(text); size && strchr(" \\t\\r\\n", text[size - 1]); size--) {}
    for (each = known; each->text; each++)
        if (strlen(each->text) == size && !strncmp(text, each->text, size)) return each->code;
    return -1;
}
""",
    "pf_month": """
/* Years are counted from March, in cycles of 400. */
static double pf_month(double days) {
    long day = (long)fmod(floor(days) + 719468 + 146097e3, 146097);
    long year = (day - day / 1460 + day / 36524 - day / 146096) / 365;
    return (double)(((5 * (day - 365 * year - year / 4 + year / 100) + 2) / 153 + 2) % 12);
}
""",
    "pf_weekday": """
static double pf_weekday(double days) { return fmod(floor(days) + 3 + 7e6, 7); }
""",
    "pf_clip": """
static double pf_clip(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}
""",
    "pf_sign": """
static double pf_sign(double value) { return value > 0 ? 1 : value < 0 ? -1 : value; }
""",
}


class _C(Printer):
    words: ClassVar = {"and": "&&", "or": "||", "not": "!", "True": "1", "False": "0"} | {
        "abs": "fabs",
        "max": "fmax",
        "nan": "NAN",
        "clip": "pf_clip",
        "sign": "pf_sign",
    }

    def __init__(self, program: Program) -> None:
        self.fields = dict(zip(program.inputs, _field_names(program.inputs), strict=True))

    def read(self, node: Read) -> Text:
        field = self.fields[node.column]
        calls = {"missing": "isnan", "month": "pf_month", "weekday": "pf_weekday"}
        if node.what == "level":
            return Text(f"pf_level(row->{field}, levels_{field})")
        return Text(f"{calls[node.what]}(row->{field})" if node.what in calls else f"row->{field}")

    def among(self, node: Among) -> Text:
        return Text(" || ".join(f"{self.text(node.value)} == {code}" for code in node.codes), OR)

    def choice(self, node: Choice) -> Text:
        gap = "\n        " if len(node.cases) > 1 else " "
        cases = (
            f"{self.printed(test).within(OR)}{gap}? {self.printed(value).within(OR)}{gap}: "
            for test, value in node.cases
        )
        return Text("".join(cases) + self.printed(node.otherwise).within(OR), LOOSE)


def c_source(program: Program, name: str = "model") -> str:
    printer = _C(program)
    steps = [
        f"    const double {step.name} = {printer.text(step.value)}; /* {_escaped(step.about)} */"
        for step in program.steps
    ]
    unused = [] if program.inputs else ["    (void)row;"]
    body = "\n".join([*steps, *unused, f"    return {printer.text(program.result)};"])
    fields = [
        f"    {'const char *' if column.kind == 'category' else 'double '}{field};"
        f" /* {_escaped(column.name)}{', a date' * (column.kind == 'date')} */"
        for column, field in printer.fields.items()
    ]
    tables = [
        f"\nstatic const struct pf_spelling levels_{field}[] = {{\n"
        + "".join(
            f'    {{"{_escaped(t)}", {code}}},\n'
            for t, code in spellings(column).items()
            if "\0" not in t
        )
        + "    {NULL, -1},\n};\n"
        for column, field in printer.fields.items()
        if f"levels_{field})" in body
    ]
    calls = re.sub(r"/\*.*?\*/", "", body)
    return "".join(
        [
            _HEAD.format(summary=_escaped(program.summary), name=name),
            f"\nstruct {name}_row {{\n" + "\n".join(fields or ["    char unused;"]) + "\n};\n",
            *(source for helper, source in _HELPERS.items() if re.search(rf"\b{helper}\(", calls)),
            *tables,
            f"\ndouble {name}_predict(const struct {name}_row *row) {{\n{body}\n}}\n",
        ]
    )


def _field_names(columns: tuple[Column, ...]) -> Iterator[str]:
    """The prefix keeps a name clear of C's keywords and macros."""
    taken = set()
    for column in columns:
        plain = unicodedata.normalize("NFKD", column.name).encode("ascii", "ignore").decode()
        name = stem = "in_" + "_".join(re.findall(r"[A-Za-z0-9]+", plain))[:50]
        number = 1
        while name in taken:
            number += 1
            name = f"{stem}_{number}"
        taken.add(name)
        yield name


def _escaped(text: str) -> str:
    """Octal escapes keep text from ending a string or a comment, or making a trigraph."""
    codes = text.encode(errors="backslashreplace")
    return "".join(chr(c) if 32 <= c < 127 and c not in b'"\\?*' else f"\\{c:03o}" for c in codes)
