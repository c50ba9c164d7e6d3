import re
import shutil
import subprocess

import pytest

from piecefit.errors import ModelError
from piecefit.model.conditions import CategorySet
from piecefit.model.functions import Formula, Hinge, Indicator, Parameter, Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.schema import Column, Schema, Target
from piecefit.report import tex
from piecefit.report.latex import to_latex
from tests.model.examples import MODELS, below, constant, term

NAMES = ("$x$", "_a^b", "50% & #1", r"\input{no}", "}{", '~"<|>', "a--b!`", "Größe µΩλς°", "青\n")
NAMES += ("Listings on the market at the end of the month, [of all kinds], in 100s", "x_" * 40)
AWKWARD = Model(
    Schema(
        (*(Column(name, bounds=(0.0, 1e-9)) for name in NAMES), Column("[k]", "category", NAMES)),
        Target("100%", log=True, spread=1.0),
    ),
    (
        Piece((CategorySet("[k]", NAMES),), Sum(tuple(term(-1.5e9, n, n) for n in NAMES))),
        Piece((), Sum((term(1.0, Indicator(CategorySet("[k]", NAMES, negated=True))),))),
    ),
)


def of_formula(text):
    formula = Formula(text, (Parameter("b", 2.0),))
    return Model(Schema((Column("x"),)), (Piece((), formula),))


LONG = " + ".join(f"{n}.12345*x^{n}" for n in range(2, 12))
FORMULAS = [
    of_formula(f"sqrt({LONG})/({LONG}) + b^({LONG})"),
    of_formula("abs(x) + atan(b) + cos(x)*log10(x) - sign(x)*sin(pi*x)/tan(x) + tanh(-x)^2"),
]


def test_a_small_model_in_full():
    schema = Schema((Column("x", fill=2.0),), Target("y", spread=1.0))
    pieces = Piece((below("x", 1e-9),), Sum((term(-1.0), term(2.5, "x")))), Piece((), constant(3))
    assert to_latex(Model(schema, pieces)).splitlines()[3:] == [
        r"\begin{flalign*}",
        r"& \text{\textbf{Piece 1}} &\\*",
        r"& \makebox[3em][l]{if} \textsf{x} < 1 \times 10^{-9} &\\",
        r"& \makebox[3em][l]{then} \textsf{y} = - 1 + 2.5 \cdot \textsf{x} &",
        r"\end{flalign*}",
        r"\begin{flalign*}",
        r"& \text{\textbf{Piece 2}} &\\*",
        r"& \makebox[3em][l]{else} \textsf{y} = 3 &",
        r"\end{flalign*}",
        r"\par\smallskip\noindent In sums and comparisons, a missing value counts as: "
        r"$\textsf{x}$ $2$",
        r"\par\endgroup",
    ]


@pytest.mark.parametrize("name", MODELS)
def test_decimals_and_notes_are_those_of_the_text(name):
    text, source = str(MODELS[name]), to_latex(MODELS[name])
    assert set(re.findall(r"\d+\.\d+", source)) == set(re.findall(r"\d+\.\d+", text))
    for words in ("(or missing)", "(not missing)", "kept between", "shared terms", "is held"):
        assert (words in source) == (words in " ".join(text.split()))


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("b - (x - 1)", "b - (x - 1)"),
        ("b*(x + 1)", r"b \cdot (x + 1)"),
        ("(-x)^b", "(-x)^{b}"),
        ("-x^b", "-x^{b}"),
        ("(x^b)^2", "(x^{b})^{2}"),
        ("(b/x)^2", r"(\frac{b}{x})^{2}"),
        ("b - -x", "b - (-x)"),
        ("1e-20^b", r"(1 \times 10^{-20})^{b}"),
        ("sqrt(x + b)/(b + 1)", r"\frac{\sqrt{x + b}}{b + 1}"),
    ],
)
def test_formulas_keep_their_meaning(formula, expected):
    assert f"y = {expected} &" in re.sub(r"\\textsf\{(\w)\}", r"\1", to_latex(of_formula(formula)))


def test_names_stay_text():
    assert tex.escape("5% a_b é λ 青") == r"5\% a\_b \'{e} \ensuremath{\lambda} \texttt{<U+9752>}"
    assert r"\input" not in to_latex(AWKWARD)


def test_only_a_model_is_taken():
    with pytest.raises(ModelError, match="not a str"):
        to_latex("model.json")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_it_compiles_with_amsmath_alone_and_fits_the_page(tmp_path):
    body = "\n".join(map(to_latex, [*MODELS.values(), AWKWARD, *FORMULAS]))
    start = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text(f"{start}\n{body}\\end{{document}}", encoding="ascii")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert not re.findall(r"Overfull \\hbox.*|Missing character.*", log)


def test_a_hinge_at_zero_subtracts_nothing():
    terms = term(2.0, Hinge("x", 0.0)), term(3.0, Hinge("x", 0.0, "below"))
    model = Model(Schema((Column("x", bounds=(-1.0, 1.0)),)), (Piece((), Sum(terms)),))
    assert "2*max(0, x) + 3*max(0, -x)" in str(model)
    assert re.findall(r"\\max\(0, (.*?)\)", to_latex(model)) == [r"\textsf{x}", r"-\textsf{x}"]
