"""Small tables, trees placed on them by hand, and measures of a model."""

import numpy as np
import pandas as pd

from piecefit import PiecewiseRegressor
from piecefit.fitting.training import training_set
from piecefit.learners.piecewise.gates import Gate
from piecefit.learners.piecewise.roles import Roles
from piecefit.learners.piecewise.sample import Sample, saturation
from piecefit.learners.piecewise.settings import Settings
from piecefit.learners.piecewise.sharp import SharpFit
from piecefit.learners.piecewise.smooth import SmoothFit
from piecefit.model.functions import Value


def uniform(n_rows, names="abc", seed=0):
    """Return columns that run from 0 to 10, and standard normal noise."""
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.uniform(0, 10, (n_rows, len(names))), columns=list(names))
    return X, generator.normal(size=n_rows)


def begun(training, **options):
    settings = Settings.of(PiecewiseRegressor(**options).get_params())
    roles = Roles.of(settings, training.schema)
    sample = Sample.of(training, roles, saturation(training), settings.smooth)
    return (SmoothFit if settings.smooth else SharpFit)(sample, settings)


def weighted_table(n_rows):
    X, noise = uniform(n_rows)
    y = np.where(X.a + X.b > 10, 2 * X.a, -X.b) + X.c + noise
    return training_set(X, y, np.random.default_rng(1).integers(1, 6, n_rows))


def three_leaves(training, **options):
    """The constant and `a` differ by leaf, and `b` and `c` are shared."""
    fit = begun(training, **options)
    fit.local = np.array([0, 1])
    fit.divide(0, Gate(slopes=np.array([0.2, 1.0, 0.7, 0.0])))
    fit.divide(1, Gate(slopes=np.array([-0.1, 0.0, 0.5, -1.0])))
    fit.solve()
    return fit


def slopes(piece):
    firsts = ((term.factors[0], term.coefficient) for term in piece.function.terms if term.factors)
    return {factor.column: slope for factor, slope in firsts if isinstance(factor, Value)}


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))
