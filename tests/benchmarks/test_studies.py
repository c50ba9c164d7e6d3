import numpy as np
import pandas as pd
import pytest

from benchmarks import intervals
from benchmarks.fitted import Fitted
from benchmarks.studies import __main__ as command
from benchmarks.studies import learning_curves, published, runs, thesis
from benchmarks.studies.layout import geometric_mean, print_beside
from benchmarks.suites import SUITES
from piecefit import datasets


def test_the_transcribed_training_errors_give_the_thesis_summaries():
    for tables, summary in [
        (list(SUITES["thesis"]), published.TABLE_5_6),
        (thesis.UNRESTRICTED_TABLES, published.TABLE_5_7),
    ]:
        means = geometric_mean(published.TRAINING.loc[tables, summary.columns])
        np.testing.assert_allclose(means, summary.loc["training, mean"], rtol=0.003)


def test_the_summary_ranks_only_the_thesis_methods():
    methods = ["M5D", "EMH", *thesis.DEFAULTS]
    index = pd.MultiIndex.from_product([["a", "b"], methods], names=["table", "method"])
    errors = [1, 2, 0.5, 0.5, 9, 3, 2, 2]
    lines = thesis.summary(pd.DataFrame({"training": errors, "test": errors, "pieces": 2}, index))
    assert list(lines["M5D"]) == pytest.approx([3, 1.5, 1.75, 3, 1.5, 1.75, 2])
    assert np.isnan(lines.loc["test, rank", "our default"])


def test_published_figures_stand_in_brackets(capsys):
    ours = pd.DataFrame({"A": [0.000123456], "B": [54321.0]}, ["t"])
    print_beside("Errors", ours, pd.DataFrame({"A": [0.0002]}, ["t"]))
    assert "| t   | 0.0001235 (0.0002) | 54320 |" in capsys.readouterr().out


def test_finished_folds_are_not_fitted_again(tmp_path, monkeypatch):
    study = runs.Runs(tmp_path, tmp_path)
    scores = study.crossed(["model2"], {"line": "ols"})
    assert 0 < scores.loc[("model2", "line"), "training"] < scores["test"].item()
    monkeypatch.setattr(runs, "find_method", None)
    pd.testing.assert_frame_equal(study.crossed(["model2"], {"line": "ols"}), scores)


@pytest.mark.parametrize(
    ("study", "table", "cell"),
    [
        ("table-5.2", "model1", "(0.8849)"),
        ("table-5.4", "diabetes", "(0.3815)"),
        ("table-5.5", "diabetes", "(0.7164)"),
        ("table-5.6", "diabetes", "(1.36)"),
        ("table-5.7", "diabetes", "(4.09)"),
        ("figure-5.1", "machine", "learning-curves.png"),
        ("quadratic", "diabetes", "| geometric mean | 1 "),
        ("slides", "cloud", "(0.61)"),
        ("regender", "cloud", "(3.13)"),
    ],
)
def test_each_study_runs(study, table, cell, shared, tmp_path, monkeypatch, capsys):
    def constant(X, y):
        return Fitted(lambda new: np.full(len(new), y.mean()), 1, 1)

    monkeypatch.setattr(runs, "find_method", lambda label: constant)
    monkeypatch.setattr(learning_curves, "SIZES", (1, 2))
    folders = ["--data-dir", str(shared / "data"), "--work-dir", str(tmp_path)]
    command.main([study, "--tables", table, *folders])
    assert cell in capsys.readouterr().out


def test_intervals_cover_about_their_level(tmp_path):
    X, y = datasets.make_planes(3000)
    X.assign(y=y).to_csv(path := tmp_path / "planes.csv", index=False)
    assert intervals.coverage(path, "m5", 0.8, 2)["covered %"] == pytest.approx(80, abs=5)
