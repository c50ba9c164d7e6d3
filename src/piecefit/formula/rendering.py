"""Expression tree to text that parses back to the same tree."""

import math
import re
from collections.abc import Callable

from piecefit.formula.nodes import Binary, Call, Name, Negation, Node, Number

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 4}
_NEGATION, _ATOM = 3, 5


def quote_name(name: str) -> str:
    """Return a name as a formula spells it: bare if it is one word, else in backticks."""
    if re.fullmatch(r"[^\W\d]\w*", name) and name.isidentifier() and name != "pi":
        return name
    return "`" + name.replace("`", "``") + "`"


def render(node: Node, spell: Callable[[str], str] = quote_name) -> str:
    """Return the text of an expression, with no more brackets than it needs."""

    def bracketed(inner: Node, least_precedence: int) -> str:
        text = render(inner, spell)
        return text if _precedence(inner) >= least_precedence else f"({text})"

    match node:
        case Number(value):
            return "pi" if value == math.pi else repr(float(value)).removesuffix(".0")
        case Name(name):
            return spell(name)
        case Negation(operand):
            return "-" + bracketed(operand, _NEGATION)
        case Call(function, argument):
            return f"{function}({render(argument, spell)})"
        case Binary("**", left, right):
            return f"{bracketed(left, _ATOM)}^{bracketed(right, _ATOM)}"
        case Binary(operator, left, right):
            own = _PRECEDENCE[operator]
            joint = f" {operator} " if own == 1 else operator
            return bracketed(left, own) + joint + bracketed(right, own + 1)


def _precedence(node: Node) -> int:
    if isinstance(node, Binary):
        return _PRECEDENCE[node.operator]
    is_negative = isinstance(node, Negation) or (isinstance(node, Number) and node.value < 0)
    return _NEGATION if is_negative else _ATOM
