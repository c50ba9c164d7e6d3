"""Expression tree to text that parses back to the same tree."""

import math
import re

from piecefit.formula.nodes import Binary, Call, Name, Negation, Node, Number

_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "/": 2, "**": 4}
_NEGATION, _ATOM = 3, 5


def quote_name(name: str) -> str:
    """Return a name as a formula spells it: bare if it is one word, else in backticks."""
    if re.fullmatch(r"[^\W\d]\w*", name) and name != "pi":
        return name
    return "`" + name.replace("`", "``") + "`"


def render(node: Node) -> str:
    """Return the text of an expression, with no more brackets than it needs."""
    match node:
        case Number(value):
            return "pi" if value == math.pi else repr(value).removesuffix(".0")
        case Name(name):
            return quote_name(name)
        case Negation(operand):
            return "-" + _bracketed(operand, _NEGATION)
        case Call(function, argument):
            return f"{function}({render(argument)})"
        case Binary("**", left, right):
            return f"{_bracketed(left, _ATOM)}^{_bracketed(right, _ATOM)}"
        case Binary(operator, left, right):
            own = _PRECEDENCE[operator]
            joint = f" {operator} " if own == 1 else operator
            return _bracketed(left, own) + joint + _bracketed(right, own + 1)


def _bracketed(node: Node, least_precedence: int) -> str:
    if isinstance(node, Binary):
        precedence = _PRECEDENCE[node.operator]
    else:
        precedence = _NEGATION if isinstance(node, Negation) else _ATOM
    return render(node) if precedence >= least_precedence else f"({render(node)})"
