import numpy as np
import pandas as pd
import pytest

from benchmarks.curves import peer_rows
from benchmarks.nist import Problem
from tests.learners.curve.twins import Twin, fitted


def test_every_exhaustive_optimum_is_reached(shared):
    rows = list(peer_rows(shared / "data", "exhaustive"))
    assert len(rows) >= 20
    for row, x, y in rows:
        curve = fitted(x, y, n_breaks=row.n_breaks, min_points=2)
        assert curve.sse_ == pytest.approx(row.sse, rel=1e-6), row
        assert curve.is_optimal_


def test_strucchanges_breaks_are_never_better(shared):
    """In one row its error is below that of least squares at its own breaks."""
    unreachable = []
    for row, x, y in peer_rows(shared / "data", "strucchange"):
        degrees = [int(row.model != "constant")] * (row.n_breaks + 1)
        twin = Twin(x, y, degrees, [False] * row.n_breaks)
        theirs = twin.solved(np.array(row.breakpoints.split(";"), float) + 1e-9)[0]
        error = twin.fit().sse_
        assert error <= theirs * (1 + 1e-9), row
        if error > row.sse * (1 + 1e-8):
            unreachable.append((row.subset, row.model, row.n_breaks))
    assert unreachable == [("group=RKW", "discontinuous-linear", 2)]


@pytest.mark.parametrize(
    ("well", "breaks"), [("A1", [6.781, 9.239]), ("C1", [4.815, 19.999]), ("E5", [5.604, 7.76])]
)
def test_lysis_has_the_breaks_that_a_hundred_random_starts_find(shared, well, breaks):
    table = pd.read_csv(shared / "data" / "curves" / "phage_lysis.csv")
    table = table[table["well"] == well]
    curve = fitted(table[["time_h"]], table["od"], pieces=["exponential", "constant", "decay"])
    assert curve.breakpoints_ == pytest.approx(breaks, abs=0.005)


def test_a_rating_curve_has_the_error_that_many_random_starts_find(shared):
    table = pd.read_csv(shared / "data" / "curves" / "green_river_rating.csv")
    x, y, sigma = table[["stage_ft", "discharge_cfs", "discharge_sd"]].to_numpy().T
    curve = fitted(x, y, sigma=sigma, n_breaks=1, pieces="a*(x - e)**b")
    assert curve.sse_ == pytest.approx(24.91562046)


@pytest.mark.parametrize("name", ["Misra1a", "Nelson", "MGH10", "BoxBOD"])
def test_nists_certified_values_are_reached(shared, name):
    problem = Problem.read(shared / "data" / "nist" / f"{name}.dat")
    for start in (1, 2):
        parameters, errors = problem.digits(start)
        assert parameters >= 4
        assert errors >= 3
