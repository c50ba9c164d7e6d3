import numpy as np
import pytest

from piecefit.fitting.training import training_set
from piecefit.learners.piecewise.hinges import Hinges
from piecefit.model.functions import Hinge
from tests.learners.piecewise.fits import begun, uniform


def sample_of(target, seed=0, **options):
    """Whole numbers have a bin each, so that binning loses nothing."""
    X, noise = uniform(600, seed=seed)
    X, weights = X.round(), np.random.default_rng(seed).integers(1, 4, 600)
    return begun(training_set(X, target(X) + 0.1 * noise, weights), **options).sample


def residuals(sample, y, *columns):
    X, roots = np.column_stack([np.ones(len(y)), *columns]), np.sqrt(sample.data.weights)
    return y - X @ np.linalg.lstsq(X * roots[:, None], y * roots)[0]


def pulls(sample):
    rows = sample.data.training.rows
    return sample.data.weights * residuals(sample, sample.data.y, *(rows[n] for n in "abc"))


def gain(sample, name, knots):
    """Return what the last knot adds to the column's line and the other knots."""
    values, weights = sample.data.training.rows[name], sample.data.weights
    columns = [values, *(np.maximum(values - knot, 0) for knot in knots)]
    before, after = (
        weights @ residuals(sample, pulls(sample) / weights, *own) ** 2
        for own in (columns[:-1], columns)
    )
    return before - after


@pytest.mark.parametrize("seed", range(3))
def test_each_hinge_and_its_gain_match_refitting_every_knot(seed):
    sample = sample_of(lambda X: np.sin(X.b / 2 + seed) * 3, seed, equation_columns=["b"])
    hinges, knots = Hinges(sample), []
    for _ in range(3):
        gains = {knot: gain(sample, "b", [*knots, knot]) for knot in range(1, 10)}
        knots.append(max(gains, key=gains.get))
        assert hinges.best(pulls(sample), 1.001 * gains[knots[-1]], 1) == []
        (found,) = hinges.best(pulls(sample), 0.999 * gains[knots[-1]], 1)
        assert (found.column, found.knot) == ("b", knots[-1])


def test_hinges_face_the_fewer_rows_and_a_much_weaker_one_waits():
    sample = sample_of(lambda X: 1.3 * abs(X.a - 7) + abs(X.b - 3) + 0.2 * abs(X.c - 5))
    expected = [Hinge("a", 7, "above"), Hinge("b", 3, "below")]
    for count in range(4):
        assert Hinges(sample).best(pulls(sample), 0, count) == expected[:count]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"positive_slopes": ["a"]}, ["b"]),
        ({"equation_columns": ["b"]}, ["b"]),
        ({"split_columns": ["c"]}, ["a", "b"]),
        ({"max_terms": 0}, []),
    ],
)
def test_only_free_columns_of_the_equations_bend(options, expected):
    sample = sample_of(lambda X: 1.3 * abs(X.a - 7) + abs(X.b - 3), **options)
    assert [hinge.column for hinge in Hinges(sample).best(pulls(sample), 10, 3)] == expected
