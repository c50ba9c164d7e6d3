import sys
from types import SimpleNamespace

import pytest
from matplotlib import pyplot

import piecefit


@pytest.fixture
def shown(monkeypatch):
    """What a kernel has been asked to display."""
    calls = []
    display = SimpleNamespace(display=lambda bundle, raw: calls.append(bundle))
    monkeypatch.setitem(sys.modules, "ipykernel", SimpleNamespace())
    monkeypatch.setitem(sys.modules, "IPython.display", display)
    yield calls
    pyplot.close("all")


@pytest.mark.parametrize("plot", [piecefit.plot_curve, piecefit.plot_effects])
def test_a_figure_is_shown_at_the_end_of_its_cell_or_as_its_value_but_not_both(plot, shown):
    figure = plot(piecefit.CurveRegressor(1).fit(*piecefit.datasets.make_growth(40)))
    assert pyplot.fignum_exists(number := figure.number)
    figure._ipython_display_()
    assert [bundle["image/png"][1:4] for bundle in shown] == [b"PNG"]
    assert not pyplot.fignum_exists(number)


def test_a_summary_is_shown_as_it_prints():
    summary, texts = piecefit.CurveRegressor(0).fit([1, 2, 3, 4], [1, 3, 2, 5]).summary(), []
    summary._repr_pretty_(SimpleNamespace(text=texts.append), False)
    assert texts == [str(summary)]


def test_a_report_leaves_no_figure_for_the_notebook_to_show(shown, tmp_path):
    X, y = piecefit.datasets.make_growth(40)
    before = pyplot.get_fignums()
    piecefit.write_report(piecefit.CurveRegressor(1).fit(X, y), X, y, tmp_path / "curve.html")
    assert pyplot.get_fignums() == before
