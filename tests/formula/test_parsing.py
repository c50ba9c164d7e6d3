import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piecefit.errors import FormulaError
from piecefit.formula.nodes import (
    FUNCTIONS,
    Binary,
    Call,
    Name,
    Negation,
    Number,
    evaluate,
    names_in,
)
from piecefit.formula.parsing import parse
from piecefit.formula.rendering import render

TREES = st.recursive(
    st.builds(Number, st.floats(0, allow_infinity=False) | st.just(math.pi))
    | st.builds(Name, st.text(min_size=1, max_size=5) | st.sampled_from(["pi", "exp", "x²", "if"])),
    lambda inner: (
        st.builds(Negation, inner)
        | st.builds(Call, st.sampled_from(list(FUNCTIONS)), inner)
        | st.builds(Binary, st.sampled_from(["+", "-", "*", "/", "**"]), inner, inner)
    ),
    max_leaves=12,
)


@given(TREES)
def test_rendered_text_parses_to_the_same_tree(tree):
    assert parse(render(tree)) == tree


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 + 2*x", 7),
        ("1 + x^2*2", 19),
        ("-x^2", -9),
        ("2^x^2", 512),
        ("2**-x", 0.125),
        ("12/x/2", 2),
        ("10 - x - 2", 5),
        ("+x - -1", 4),
        (" 007 + .5e1\n + 2. ", 14),
        ("cos(pi) + log(exp(x)) + log10(100)", 4),
    ],
)
def test_values_follow_the_usual_precedence(text, expected):
    assert evaluate(parse(text), {"x": 3}, 2) == pytest.approx([expected] * 2)


@pytest.mark.parametrize(
    ("text", "rendered"),
    [
        ("((a))+(b*c)", "a + b*c"),
        ("a-(b-c)", "a - (b - c)"),
        ("(a**b)**2.0", "(a^b)^2"),
        ("`x`*`pi`/pi", "x*`pi`/pi"),
    ],
)
def test_rendering_keeps_only_needed_brackets(text, rendered):
    assert render(parse(text)) == rendered


def test_a_negative_number_is_bracketed_under_a_power():
    assert render(Binary("**", Number(-2.0), Name("x"))) == "(-2)^x"


def test_names_may_be_keywords_other_scripts_or_quoted():
    tree = parse("lambda*class + 温度/`flow rate` - `a``b` + lambda + µ*μ")
    assert names_in(tree) == ("lambda", "class", "温度", "flow rate", "a`b", "µ", "μ")


def test_an_undefined_value_is_not_a_warning():
    values = evaluate(parse("log(x) + 1/0"), {"x": np.array([-1.0, 1.0])}, 2)
    np.testing.assert_array_equal(values, [np.nan, np.inf])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "brackets") for text in ["", "(a", "a +", "2x", "a b", "2(x)", "(a)(b)(c)"]),
        *((text, "brackets") for text in ["()", "exp()", "exp(*x)", "exp(**x)", "a//b", "1.2.3"]),
        *((text, "not allowed") for text in ["a.b", "x[0]", "a < b", "a % b", "'a'"]),
        *((text, "not allowed") for text in ["log(x, 2)", "a; b", "`a", "lambda: 1", "a # b"]),
        ("y = a*x", "only the part after the = sign"),
        ("a if b else c", "brackets"),
        ("a*x²", "'x²' is not allowed"),
        ("print(x)", "no function 'print'"),
        ("Exp(x)", "Did you mean 'exp'"),
        ("1e999", "too large"),
        pytest.param("-" * 200 + "x", "nests", id="deep"),
        pytest.param("(" * 1500 + "x" + ")" * 1500, "brackets", id="bracketed"),
        pytest.param("x+" * 3000 + "x", "at most", id="long"),
    ],
)
def test_refused_formulas_name_the_cause(text, cause):
    with pytest.raises(FormulaError, match=cause):
        parse(text)
