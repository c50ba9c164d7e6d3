from dataclasses import fields

import pytest
import typer

from piecefit.cli.app import app
from piecefit.cli.commands.fit import Request
from piecefit.cli.flags import FILE_FLAGS, KIND_FLAGS, flag_of
from piecefit.cli.methods import build_estimator
from piecefit.errors import OptionError
from piecefit.learners.names import METHODS
from piecefit.tables.roles import Weighing


def test_flags_and_estimator_options_match_and_leave_defaults_alone():
    own = {field.name for field in fields(Request)} | {*Weighing._fields, *FILE_FLAGS, *KIND_FLAGS}
    flags = [p for p in typer.main.get_command(app).commands["fit"].params if p.name not in own]
    options = {name for method in METHODS for name in build_estimator(method, {}).get_params()}
    assert {flag.name: flag.opts for flag in flags} == {name: [flag_of(name)] for name in options}
    assert all(flag.default is None for flag in flags)


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("functions", ("a*x",), "a*x"),
        ("functions", ("constant", "linear"), ["constant", "linear"]),
        ("functions", (), "linear"),
        ("start", ("equal-width",), "equal-width"),
        ("start", ("-1, 2.5",), [-1, 2.5]),
        ("scales", "10", [10]),
        ("k", 0.0, 0.0),
    ],
)
def test_values_reach_the_estimator(name, typed, value):
    assert build_estimator("emprr", {name: typed}).get_params()[name] == value


def test_a_flag_of_another_method_is_refused():
    with pytest.raises(OptionError, match="--max-degree does not apply to --method emprr"):
        build_estimator("emprr", {"max_degree": 2})
