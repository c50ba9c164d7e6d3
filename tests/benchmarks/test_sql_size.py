import piecefit
from benchmarks.sql_size import sizes


def test_the_default_model_of_houses_is_short_in_every_dialect():
    found = sizes(piecefit.PiecewiseRegressor().fit(*piecefit.datasets.make_houses()).model_)
    assert len(found) == 9
    assert (found["levels aside"] < found["characters"]).all()
    assert found["characters"].max() < 10_000
