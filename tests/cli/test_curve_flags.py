import json

import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit.cli.commands.curve import RENAMED, estimator_options
from piecefit.cli.flags import CURVE_FLAGS

X = np.arange(1, 41) / 4
PEAK = 1 + X - 2 * np.maximum(X - 4.1, 0)
STEP = X + 5.0 * (X > 4.1)
BEND = X + (8.2 - 2 * X) / (1 + np.exp(-(X - 4.1) / 0.5))


@pytest.fixture
def fit(cli):
    """Return the estimates by "part name", and the number of breaks."""

    def run(y, flags):
        pd.DataFrame({"x": X, "y": y}).to_csv("data.csv", index=False)
        done = cli("curve", "data.csv", *flags.split(), "--json", "-o", "model.json")
        assert done.status == 0, done.err
        found = json.loads(done.out)
        estimates = {f"{row['part']} {row['name']}": row["estimate"] for row in found["parameters"]}
        return estimates | {"breaks": len(found["breakpoints"])}

    return run


def test_every_option_has_a_flag():
    options = {RENAMED.get(name, name) for name in piecefit.CurveRegressor().get_params()}
    assert options == set(CURVE_FLAGS) - {"jumps"} | {"x", "by"}


CASES = [
    (PEAK, "--breaks 0", {"breaks": 0}),
    (PEAK, "--max-breaks 0", {"breaks": 0}),
    (np.minimum(X, 4.1), "--pieces linear,constant", {"break 1 position": 4.1}),
    (np.minimum(X, 4.1), "--pieces linear --pieces constant", {"piece 2 level": 4.1}),
    (np.maximum(X, 4.1), "--pieces 3p-cooling", {"piece 1 level": 4.1}),
    (STEP, "--jumps", {"breaks": 1, "break 1 jump": 5}),
    (STEP + abs(X - 7.1), "--continuous no,yes", {"break 1 jump": 5, "break 2 position": 7.1}),
    (BEND, "--breaks 1 --transitions smooth", {"break 1 width": 0.5}),
    (BEND, "--breaks 1 --transitions smooth --width 0.2", {"break 1 width": 0.2}),
    (3 * X**2, "--log-x --log-target", {"piece 1 slope": 2, "piece 1 intercept": np.log(3)}),
    (X + 50 * (X == 9), "--breaks 0 --loss huber", {"piece 1 slope": 1}),
    (X + 9 * (X > 9.6), "--breaks 1 --jumps --min-points 2", {"break 1 jump": 9}),
    (PEAK, "--breaks 1 --min-width 4.5", {"break 1 position": 4.75}),
    (PEAK, "--breaks-at 3", {"break 1 position": 3}),
    (PEAK, "--breaks-at 5..", {"break 1 position": 5}),
    (PEAK, "--breaks-at any,8", {"break 1 position": 4.1, "break 2 position": 8}),
    (PEAK, "--slopes any,positive --breaks-at 4.1", {"piece 2 slope": 0}),
    (PEAK, "--shape increasing,concave --breaks-at 4.1", {"piece 2 slope": 0}),
    (PEAK, "--breaks 0 --through -1,0 --through 1,4", {"piece 1 slope": 2}),
    (np.sin(3 * X), "--breaks 0 --pieces sin(b*x) --start b=2.9", {"piece 1 b": 3}),
    (PEAK, "--breaks 1 --fixed 2.slope=-2", {"piece 2 slope": -2}),
    (2 * X, "--breaks 0 --bounds slope=..1.5", {"piece 1 slope": 1.5}),
]


@pytest.mark.parametrize(("y", "flags", "expected"), CASES, ids=[case[1] for case in CASES])
def test_a_flag_has_its_effect(fit, y, flags, expected):
    found = fit(y, flags)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("flags", "expected"), [("", 40), ("--extrapolation clip", 20)])
def test_a_curve_goes_on_unless_it_is_clipped(fit, flags, expected):
    fit(2 * X, flags)
    assert piecefit.load("model.json").predict(pd.DataFrame({"x": [20]})) == pytest.approx(expected)


def test_lists_split_outside_names_and_brackets():
    options = estimator_options({"pieces": ["a*`t, (s`, f(x, b),linear"], "width": "any,2"})
    assert options["pieces"] == ["a*`t, (s`", "f(x, b)", "linear"]
    assert options["width"] == [None, 2]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--breaks -1", "--breaks must be a whole number"),
        ("--breaks 2 --pieces linear,linear", "--breaks means 2, but --pieces means 1"),
        ("--level 95", "--level must lie between 0 and 1"),
        ("--jumps --continuous yes", "either --jumps or --continuous"),
        ("--continuous maybe", "--continuous takes yes or no"),
        ("--width 1", "--width needs --transitions smooth"),
        ("--width wide", "--width needs a number"),
        ("--transitions soft", "--transitions cannot be 'soft'"),
        ("--loss l1", "--loss cannot be 'l1'"),
        ("--max-breaks -1", "--max-breaks must"),
        ("--min-points 0", "--min-points must"),
        ("--min-width -1", "--min-width must"),
        ("--breaks-at soon", "--breaks-at needs numbers or dates"),
        ("--slopes up", "--slopes cannot be 'up'"),
        ("--shape convex --jumps", "--shape cannot be convex"),
        ("--through 1", "--through takes one point"),
        ("--start b", "--start takes each parameter once"),
        ("--fixed b=one", "--fixed needs a number"),
        ("--bounds b=1", "--bounds needs a range"),
        ("--bounds b=1..2 --fixed b=1", "both --bounds and --fixed"),
        ("--extrapolation no", "--extrapolation cannot be 'no'"),
        ("--pieces a*max(x,b)", "'a*max(x,b)'"),
    ],
)
def test_a_bad_flag_is_named_before_the_file_is_read(refusal, flags, message):
    assert message in refusal("curve", "absent.csv", *flags.split())


def test_counts_are_fitted_with_their_exposure_and_trend(cli):
    table = pd.DataFrame({"year": np.arange(1990, 2020), "people": np.arange(30) % 4 * 1e5 + 1e5})
    table["cases"] = (table["people"] * 0.01 * 1.03 ** np.arange(30)).round()
    table.to_csv("data.csv", index=False)
    flags = "curve data.csv --x year --y cases --loss poisson --exposure people"
    found = json.loads(cli(*flags.split(), "--json").out)
    assert found["percent_change"][0]["estimate"] == pytest.approx(3, abs=0.01)
    assert "Percent change as year rises by 1" in cli(*flags.split()).out


def test_a_plates_summary_has_growth_and_quality(cli):
    wells = [
        pd.DataFrame(
            {"well": name, "t": X, "od": 2 ** (X.clip(0, 6) / time) + np.sin(99 * X) / 1e3}
        )
        for name, time in (("A1", 2), ("A2", 3))
    ]
    pd.concat(wells).to_csv("data.csv", index=False)
    flags = "--x t --y od --by well --log-target --breaks 1 --summary s.csv --plot p.png --overlay"
    assert cli("curve", "data.csv", *flags.split()).status == 0
    found = pd.read_csv("s.csv")
    assert found["doubling time"].tolist() == pytest.approx([2, 3], abs=0.01)
    assert (found["doubling time low"] < found["doubling time"]).all() and found["r2"].min() > 0.99


@pytest.mark.parametrize("flags", ["--x t --y A1..A3", "--x t --y A1 --y A2 --y A3"])
def test_a_curve_for_each_column_is_one_for_each_group(cli, flags):
    wide = pd.DataFrame(
        {"t": X, "heat": 30, **{f"A{n}": abs(X - n - 2) + np.sin(99 * X) / 9 for n in (1, 2, 3)}}
    )
    wide.to_csv("wide.csv", index=False)
    wide.melt(["t", "heat"], var_name="column").to_csv("long.csv", index=False)
    long = cli(
        "curve", "long.csv", "--x", "t", "--y", "value", "--by", "column", "--summary", "l.csv"
    )
    assert cli("curve", "wide.csv", *flags.split(), "--summary", "w.csv").out == long.out != ""
    pd.testing.assert_frame_equal(pd.read_csv("w.csv"), pd.read_csv("l.csv"))


def test_a_curve_for_each_row_takes_x_from_the_names(cli):
    years = np.arange(1990, 2020)
    rows = {name: abs(years - place) for name, place in (("north", 2000), ("south", 2010))}
    wide = pd.DataFrame(rows, [f"{year} [YR{year}]" for year in years]).T.rename_axis("region")
    wide.assign(code=["N", "S"]).to_csv("wide.csv")
    found = json.loads(cli("curve", "wide.csv", "--each-row", "region", "--json").out)["groups"]
    assert {name: own["breakpoints"] for name, own in found.items()} == {
        "north": [2000],
        "south": [2010],
    }
    assert "another 'code'" not in cli("curve", "wide.csv", "--each-row", "code").err
    assert (
        "holds no one number" in cli("curve", "wide.csv", "--each-row", "region", "--y", "code").err
    )
