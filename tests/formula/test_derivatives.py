import numpy as np
import pytest
import sympy

from piecefit.formula.derivatives import differentiate, linear_names
from piecefit.formula.nodes import FUNCTIONS, evaluate
from piecefit.formula.parsing import parse

POINT = {"a": 1.3, "b": 0.7, "x": 0.4}
SYMBOLS = {name: sympy.Symbol(name, real=True) for name in POINT}


@pytest.mark.parametrize(
    "text",
    [
        *(f"a*{function}(b*x + a/4)" for function in FUNCTIONS),
        "abs(x - a)",
        "-a - (b - x)*-x",
        "a/(b + x/a)",
        "(a*x)**(b + x)",
        "(x - a)**3 + 2**b",
        "a/(1 + exp(-b*(x - a)))",
        "7",
    ],
)
def test_derivatives_agree_with_sympy(text):
    expression = sympy.sympify(text, {**SYMBOLS, "log10": lambda v: sympy.log(v, 10)})
    point = {SYMBOLS[name]: value for name, value in POINT.items()}
    for name, symbol in SYMBOLS.items():
        expected = float(expression.diff(symbol).subs(point))
        assert evaluate(differentiate(parse(text), name), POINT, 1) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("text", "x"),
    [("a*x^b", 0), ("sqrt(b*x)", 0), ("1 - exp(-(x/b)^b)", 0), ("a/(1 + exp(-b*x))", -2000)],
)
def test_a_flat_spot_has_slope_zero_although_the_chain_rule_meets_infinity(text, x):
    slopes = evaluate(differentiate(parse(text), "b"), {**POINT, "x": np.array([x, 1.0])}, 2)
    assert slopes[0] == 0
    assert np.isfinite(slopes[1])


@pytest.mark.parametrize(
    ("text", "linear"),
    [
        ("a + b*x - c*x^2/3", "abc"),
        ("a*exp(b*x) + c", "ac"),
        ("a*b*x + c", "ac"),
        ("(a + b*x)/(1 + c*x)", "ab"),
        ("a*a + x^b + abs(c)", ""),
        ("a + b*sign(x - c)", "ab"),
    ],
)
def test_linear_names(text, linear):
    assert linear_names(parse(text), ("a", "b", "c")) == tuple(linear)
