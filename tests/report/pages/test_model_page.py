from dataclasses import replace
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit import CurveRegressor, M5Regressor, write_report
from piecefit.errors import DataError, ModelError, OptionError
from piecefit.evaluation.metrics import Score
from piecefit.model.functions import Sum
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.schema import Column, Schema, Target
from piecefit.report.pages import curve_page, findings
from piecefit.report.pages.findings import Findings
from piecefit.report.plots.curves import CurveView, panel_figure
from tests.model.examples import MODELS, below, constant, example_rows, term
from tests.report.browser import AWKWARD, check_stands_alone, measured, needs_chromium, read

DESKTOP, PHONE = 1280, 360
LONG = "a_name_with_no_space_in_it_" * 4
SCHEMA = Schema((Column("a", bounds=(0.0, 39.0)), Column("spare")), Target("y", spread=1.0))
FLAT = Model(SCHEMA, (Piece((), constant(5.0)),))
X = pd.DataFrame({"a": np.arange(40.0), "spare": 1.0})
NOISE = np.resize([1.0, -1.0], 40)
KINK = np.abs(X["a"] - 20) + 0.1 * NOISE


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("pages") / "out.html"

    def write(*arguments, **options):
        write_report(*arguments, path, **options)
        return read(path)

    return write


@pytest.fixture(scope="module")
def pages(report):
    rows = example_rows(80)
    made = {
        kind: report(MODELS[kind], rows, MODELS[kind].predict(rows) + np.resize(NOISE, 80))
        for kind in ("sum", "blend")
    }
    names = [*AWKWARD, LONG]
    table = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (200, len(names))), columns=names)
    y = (5 * table["</script>"].abs() + 3 * table[LONG].abs() + table.sum(axis=1)).rename("<b>y")
    made["tree"] = report(M5Regressor(max_pieces=4).fit(table, y), table, y)
    x, y = X["a"].rename("</script>"), KINK.rename(LONG)
    made["curve"] = report(CurveRegressor(max_breaks=2).fit(x.to_frame(), y), x.to_frame(), y)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(X["a"], unit="D")
    table = pd.DataFrame({"day": np.tile(days, len(names)), "site": np.repeat(names, 40)})
    y = np.tile(KINK, len(names))
    made["groups"] = report(CurveRegressor(n_breaks=1, by="site").fit(table, y), table, y)
    return made


def test_every_page_stands_alone(pages):
    for page in pages.values():
        check_stands_alone(page)


@needs_chromium
@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_pages_fit_the_screen_and_their_pictures_load(pages, tmp_path, width):
    found = measured(tmp_path, [(page.source, width) for page in pages.values()])
    for (kind, page), own in zip(pages.items(), found, strict=True):
        assert (own["width"], own["broken"]) == (width, 0), kind
        assert own["images"] == len(page.links) > 0, kind
        assert own["cut"] == (page.text.count("Scroll it sideways") if width == PHONE else 0), kind
    assert [own["cut"] for own in found[-2:]] == [0, 0]  # A curve is always seen whole.


def test_names_stay_text(pages):
    assert "pieces predict <b>y, each" in pages["tree"].text
    assert f"Numeric inputs {', '.join(AWKWARD)} and {LONG}" in pages["tree"].text
    place = pages["curve"].text.removeprefix(f"{LONG} changes course at </script> ").split()[0]
    assert float(place) == pytest.approx(20, abs=0.1)
    assert {row[0] for row in pages["groups"].rows} >= set(AWKWARD)


def test_a_tree_gets_each_plot(pages):
    for title in ("Actual against predicted", "The errors", "Along </script>", "The tree"):
        assert f" {title}. " in pages["tree"].text
    assert "Where each piece applies" in pages["tree"].text
    assert "What drives each piece" in pages["tree"].text


def test_each_group_has_a_panel_and_its_break_as_a_date(pages):
    page = pages["groups"]
    assert "The breaks in y along day, for 10 groups" in page.text
    assert len(page.links) == 10
    assert next(row[1] for row in page.rows if row[0] == "[red]").startswith("2024-01-2")


def test_groups_beyond_the_panels_are_still_listed(report, monkeypatch):
    monkeypatch.setattr(curve_page, "MOST_PANELS", 2)
    table = pd.DataFrame({"x": np.tile(X["a"], 3), "site": np.repeat(list("pqr"), 40)})
    y = np.tile(KINK, 3)
    page = report(CurveRegressor(n_breaks=1, by="site").fit(table, y), table, y)
    assert len(page.links) == 2
    assert "the first 2 groups" in page.text
    assert [row[0] for row in page.rows[1:4]] == list("pqr")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("step", "scale"), [("h", -1e-5), ("D", -1e4), ("YS", 1e7)])
def test_a_panel_cuts_off_no_sign_or_date(step, scale):
    days = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=40, freq=step)})
    curve = CurveRegressor(n_breaks=1).fit(days, scale * KINK)
    figure = panel_figure(CurveView(**curve._view(0.95)))
    figure.draw_without_rendering()
    drawn = figure.get_tightbbox()
    assert (drawn.min >= 0).all()
    assert (drawn.max <= figure.get_size_inches()).all()


def test_errors_are_measured_on_the_rows_given(report):
    model = Model(SCHEMA, (Piece((), Sum((term(2.0, "a"),))),))
    y = 2 * X["a"] + 3 * NOISE
    baseline = SimpleNamespace(predict=lambda rows: y.to_numpy() + 4)
    page = report(model, X, y, unseen=True, baseline=baseline)
    assert page.rows[:2] == [
        ["Rows", "This model", "Baseline", "Guessing the average"],
        ["unseen", "3", "4", f"{y.std(ddof=0):.3g}"],
    ]
    assert (
        "had not seen, the model's root mean square error (RMSE) is 3. That is 25% less"
        in page.text
    )
    assert "Not used: spare." in page.text
    assert "Keep in mind" not in page.text


def test_the_median_miss_and_the_total_of_a_log_model_are_given(report):
    schema = replace(SCHEMA, target=replace(SCHEMA.target, log=True))
    y = np.resize([1.5, 0.5, 1.5, 16.5], len(X))
    page = report(Model(schema, (Piece((), Sum((term(0.0),))),)), X, y)
    assert "Half of the predictions miss by 0.5 or less." in page.text
    assert "medians, and not means" in page.text and "add up to 20% of the actual" in page.text


def test_training_rows_are_not_called_unseen(report):
    fitted = piecefit.M5Regressor().fit(X, y := X["a"] + NOISE)
    for subject, rows in ((fitted, slice(50)), (fitted.model_, slice(None))):
        page = report(subject, X[rows], y[rows], unseen=True)
        assert "On rows that it was fitted to" in page.text and "had not seen" not in page.text


def test_doubts_are_stated(report):
    pieces = Piece((below("a", 3.0),), constant(5.0), 3), Piece((), constant(5.0), 37)
    y = (5 + NOISE).tolist()
    y[:2] = [np.nan] * 2
    text = report(replace(FLAT, pieces=pieces), X, y).text
    assert "On rows that it may have been fitted to" in text
    assert "If the model was fitted to these rows" in text
    assert "no better than predicting the average" in text
    assert "Piece 1 rests on fewer than 10 rows" in text
    assert "In 2 rows, the target is missing" in text


@pytest.mark.parametrize(
    ("error", "rival", "words", "is_warned"),
    [
        (1.0, 1.01, "about the same error as", True),
        (1e-14, 1e-15, "about the same error as", True),
        (1.5, 1.0, "50% more error than", True),
        (3.0, 1.0, "more than twice the error of", True),
        (1.0, 4.0, "75% less error than", False),
        (0.0, 4.0, "over 99% less error than", False),
        (1.0, np.inf, "over 99% less error than", False),
    ],
)
def test_the_comparison_is_put_fairly(error, rival, words, is_warned):
    score = Score(error, rival, spread=10.0, median=1.0, n_rows=100, unseen=True)
    known = Findings([], {"test": score}, "", "", "a line")
    assert f"That is {words} a line" in findings.summary(known)
    assert any("no better than a line" in c for c in findings.cautions(FLAT, known)) == is_warned


def test_a_page_is_the_same_whatever_the_plot_style(report):
    first = report(FLAT, X, KINK)
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "black"}):
        assert report(FLAT, X, KINK).source == first.source
    assert "predicts the same y for every row" in first.text


def test_one_row_is_enough(report):
    assert "measured on only 1 row" in report(FLAT, X[:1], [6.0], unseen=True).text


@pytest.mark.parametrize(
    ("model", "y", "baseline", "error", "message"),
    [
        (M5Regressor(), KINK, None, ModelError, "an unfitted"),
        (FLAT, KINK, "linear", OptionError, "not a column"),
        (FLAT, KINK[:5], None, DataError, "X has 40 rows"),
        (FLAT, KINK * np.nan, None, DataError, "No row has a value"),
    ],
)
def test_mistakes_are_named_and_write_nothing(tmp_path, model, y, baseline, error, message):
    with pytest.raises(error, match=message):
        write_report(model, X, y, tmp_path / "out.html", baseline=baseline)
    assert not list(tmp_path.iterdir())
