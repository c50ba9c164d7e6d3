import math

import numpy as np
import pandas as pd
import pytest

from benchmarks import synthetic, tabular
from benchmarks.methods import find_method
from benchmarks.peers import target_scale
from benchmarks.scoring import rmse
from benchmarks.stored import stored_results
from benchmarks.suites import SUITES, find_table
from benchmarks.summary import summarise
from piecefit.errors import OptionError


@pytest.mark.parametrize("method", ["ols", "cubist"])
@pytest.mark.slow
def test_peers_reproduce_their_stored_results(shared, tmp_path, method):
    if method == "cubist":
        pytest.importorskip("cubist")
    output = tmp_path / "results.csv"
    options = ["--tables", "auto93", "machine", "--methods", method, "--stored", method]
    tabular.main([*options, "--data-dir", str(shared / "data"), "-o", str(output)])
    results = pd.read_csv(output, index_col="method")
    figures = ["folds", "rmse", "rmse_sd", "rrmse", "pieces", "parameters"]
    run, stored = results.loc[method, figures], results.loc[f"{method} (stored)", figures]
    np.testing.assert_allclose(run, stored, rtol=1e-5)


def test_every_table_of_every_suite_is_there(shared):
    paths = {find_table(shared / "data", name) for suite in SUITES.values() for name in suite}
    assert len(paths) == 26 + 13


def test_rescaled_rows_replace_plain_ones_and_unfinished_rows_are_dropped(tmp_path):
    path = tmp_path / "peers.csv"
    path.write_text(
        "dataset,method,version,folds,rmse\n"
        "a,cubist-rescaled,1,10,1\na,cubist,1,10,2\nb,cubist,1,10,3\nc,cubist,1,4,4\nb,ols,1,10,5\n"
    )
    rows = stored_results(path, ["cubist"])
    assert rows[["table", "rmse"]].to_numpy().tolist() == [["a", 1], ["b", 3]]
    with pytest.raises(OptionError, match="Did you mean 'ols'"):
        stored_results(path, ["osl"])


def test_summary_takes_geometric_means_and_leaves_partial_ratios_blank():
    results = pd.DataFrame(
        [
            ("a", "ours", 2.0, 3),
            ("b", "ours", 1.0, 5),
            ("a", "ols", 1.0, 1),
            ("b", "ols", 8.0, 1),
            ("a", "m5p (stored)", 1.0, 9),
        ],
        columns=["table", "method", "rmse", "pieces"],
    ).assign(rrmse=1.0, parameters=1, fit_cpu_seconds=1.0, fit_wall_seconds=1.0)
    ours = summarise(results).iloc[0]
    assert ours["RMSE / ols"] == pytest.approx(0.5)
    assert (ours["worst / ols"], ours["mean pieces"]) == ("2.000 (a)", 4)
    assert math.isnan(ours["RMSE / m5p"])


def test_a_missing_prediction_spoils_the_score():
    assert math.isnan(rmse(pd.Series([1.0, math.nan])))


@pytest.mark.parametrize(("spread", "scale"), [(0.0003, 1e4), (0.0067, 1e3), (0.02, 1), (0, 1)])
def test_only_tiny_targets_are_rescaled(spread, scale):
    assert target_scale(pd.Series([-spread, 0, spread])) == scale


def test_a_label_carries_options():
    method = find_method("emprr:n_regimes=4,solver=thesis,scales=[1,0.1]")
    assert method.keywords == {"n_regimes": 4, "solver": "thesis", "scales": [1, 0.1]}


def test_synthetic_reports_each_model(capsys):
    synthetic.main(["--methods", "ols", "--seeds", "2", "--fresh-rows", "100"])
    printed = capsys.readouterr().out
    assert [printed.count(f"## model{n}") for n in range(1, 5)] == [1, 1, 1, 1]
    assert "| ols    | 9.328 " in printed
