import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import piecefit
from piecefit.fitting.estimator import Regressor
from piecefit.fitting.finishing.assembly import assemble
from piecefit.model.pieces import Piece
from tests.model.examples import constant

X, Y = [[1.0], [2.0]], [1.0, 100.0]


class Mean(Regressor):
    def __init__(self, during=lambda: None, extrapolation="clip", log_target=False):
        self.during, self.extrapolation, self.log_target = during, extrapolation, log_target

    def _learner(self):
        def learn(training):
            self.during()
            return assemble(training, [Piece((), constant(training.y.mean()))])

        return learn


def blas_threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_a_log_target_predicts_in_its_own_units():
    assert Mean(log_target=True).fit(X, Y).predict(X) == pytest.approx([10, 10])


def test_feature_names_follow_the_latest_fit():
    estimator = Mean().fit(pd.DataFrame(X, columns=["a"]), Y)
    assert (estimator.n_features_in_, list(estimator.feature_names_in_)) == (1, ["a"])
    assert not hasattr(estimator.fit(X, Y), "feature_names_in_")


def test_a_failed_fit_gives_the_threads_back():
    with threadpool_limits(2):
        before = blas_threads()
        with pytest.raises(ZeroDivisionError):
            Mean(lambda: 1 / 0).fit(X, Y)
        assert blas_threads() == before


def test_a_fit_uses_one_blas_thread():
    seen = set()
    with threadpool_limits(2):
        Mean(lambda: seen.update(blas_threads())).fit(X, Y)
    assert seen <= {1}


def test_the_folds_of_a_calibration_keep_the_link_that_the_whole_fit_chose(monkeypatch):
    X, y = piecefit.datasets.make_houses(400)
    fitted, links, fit = (
        piecefit.PiecewiseRegressor().fit(X, y),
        [],
        piecefit.PiecewiseRegressor.fit,
    )
    monkeypatch.setattr(
        piecefit.PiecewiseRegressor,
        "fit",
        lambda self, *rows, **more: (links.append(self.link), fit(self, *rows, **more))[1],
    )
    assert fitted.calibrate(X, y, cv=2).link == "auto"
    assert links == [fitted.model_.link] * 2
