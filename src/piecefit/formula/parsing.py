"""Text to expression tree, as an allow-list over Python's parser. Nothing is executed."""

import ast
import math
import re
from functools import lru_cache
from itertools import accumulate

from piecefit.errors import FormulaError, suggest
from piecefit.formula.nodes import FUNCTIONS, Binary, Call, Name, Negation, Node, Number, Operator

MAX_LENGTH = 4000
MAX_DEPTH = 100

_LONGEST_SHOWN = 200
_TOO_DEEP = f"It nests more than {MAX_DEPTH} operations."

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)
      | (?P<name>[^\W\d]\w*)
      | `(?P<quoted>(?:[^`]|``)+)`
      | (?P<symbol>\*\*|[-+*/^()])
      | (?P<other>\S)
    )""",
    re.VERBOSE,
)
_OPERATORS: dict[type[ast.operator], Operator] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.Pow: "**",
}


@lru_cache(maxsize=256)
def parse(text: str) -> Node:
    """Parse a formula such as ``a*exp(b*x) + c*`flow rate`^2``."""
    if len(text) > MAX_LENGTH:
        raise FormulaError(f"A formula may have at most {MAX_LENGTH:,} characters.")
    try:
        source, atoms = _with_placeholders(text)
        return _convert(ast.parse(source, mode="eval").body, atoms, depth=0)
    except SyntaxError:
        cause = "Check the brackets, and write every product with *."
    except (RecursionError, MemoryError):
        cause = _TOO_DEEP
    except FormulaError as error:
        cause = str(error)
    shown = text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "..."
    raise FormulaError(f"Cannot read the formula {shown!r}. {cause}")


def uses_pi(text: str) -> bool:
    """Whether a formula spells out the constant, which its tree holds as a plain number."""
    return any(token["name"] == "pi" for token in _TOKEN.finditer(text.rstrip()))


def _with_placeholders(text: str) -> tuple[str, dict[str, Node]]:
    """Hide names and numbers from Python, to which `lambda` and `007` are errors."""
    atoms: dict[str, Node] = {}
    words = []
    for token in _TOKEN.finditer(text.rstrip()):
        if token["other"] == "=":
            raise FormulaError("Write only the part after the = sign.")
        # A superscript would pass for part of a name, and make a new parameter of a square.
        if token["other"] or (token["name"] and not token["name"].isidentifier()):
            raise FormulaError(
                f"{token[0].strip()!r} is not allowed. Put an unusual column name in `backticks`."
            )
        if token["symbol"]:
            words.append(token["symbol"].replace("^", "**"))
            continue
        words.append(f"_{len(atoms)}")
        atoms[words[-1]] = _atom(token)
    if max(accumulate((word == "(") - (word == ")") for word in words), default=0) > MAX_DEPTH:
        raise FormulaError(f"It nests more than {MAX_DEPTH} brackets.")
    return " ".join(words), atoms


def _atom(token: re.Match[str]) -> Node:
    if token["number"]:
        if not math.isfinite(value := float(token["number"])):
            raise FormulaError(f"{token['number']} is too large.")
        return Number(value)
    if token["name"] == "pi":
        return Number(math.pi)
    return Name(token["name"] or token["quoted"].replace("``", "`"))


def _convert(tree: ast.expr, atoms: dict[str, Node], depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise FormulaError(_TOO_DEEP)

    def convert(child: ast.expr) -> Node:
        return _convert(child, atoms, depth + 1)

    match tree:
        case ast.Name(placeholder):
            return atoms[placeholder]
        case ast.UnaryOp(ast.UAdd(), operand):
            return convert(operand)
        case ast.UnaryOp(ast.USub(), operand):
            return Negation(convert(operand))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Binary(_OPERATORS[type(operator)], convert(left), convert(right))
        case ast.Call(ast.Name(placeholder), [argument], []):
            if isinstance(called := atoms[placeholder], Name):
                if called.name not in FUNCTIONS:
                    hint = suggest(called.name, FUNCTIONS)
                    raise FormulaError(f"There is no function {called.name!r}. {hint}")
                return Call(called.name, convert(argument))
    raise SyntaxError
