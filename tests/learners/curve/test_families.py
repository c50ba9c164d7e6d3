import numpy as np
import pytest
from scipy.special import expit

from tests.learners.curve.twins import fitted

X = np.linspace(0.5, 12, 90)
# Each is a member of its family for any level at its start.
PIECES = {
    "constant": lambda x, start, level: level + 0 * x,
    "linear": lambda x, start, level: level - 0.3 * (x - start),
    "quadratic": lambda x, start, level: level + 2 * (x - start) - 0.25 * (x - start) ** 2,
    "cubic": lambda x, start, level: level + (x - start) * (x - start - 3) ** 2 / 8,
    "exponential": lambda x, start, level: level * np.exp(0.25 * (x - start)),
    "decay": lambda x, start, level: level * (0.4 + 0.6 * np.exp(-0.9 * (x - start))),
    "power": lambda x, start, level: level * (x / start) ** -0.7,
    "logistic": lambda x, start, level: level + 3 * (expit(3 * (x - start - 2)) - expit(-6)),
    "a*x/(k + x)": lambda x, start, level: level * x / (2 + x) * (2 + start) / start,
    "c + a*sin(w*x)": lambda x, start, level: level + np.sin(1.3 * x) - np.sin(1.3 * start),
}
MIXES = [
    ("exponential", "constant", "linear"),
    ("exponential", "constant", "decay"),
    ("logistic", "decay"),
    ("decay", "logistic", "linear"),
    ("quadratic", "exponential"),
    ("power", "cubic"),
    ("a*x/(k + x)", "power"),
    ("linear", "c + a*sin(w*x)"),
]


def known(pieces, jump=0.0, x=X):
    breaks = {1: [], 2: [5.3], 3: [4.1, 8.2]}[len(pieces)]
    y, start, level = np.empty(len(x)), 0.5, 4.0
    for piece, end in zip(pieces, [*breaks, 12], strict=True):
        y[x >= start] = PIECES[piece](x[x >= start], start, level)
        start, level = end, PIECES[piece](end, start, level) + jump
    return y, breaks


@pytest.mark.parametrize("piece", PIECES)
@pytest.mark.parametrize("scale", [1e-9, -1e9])
def test_a_single_piece_is_recovered(piece, scale):
    y = scale * known([piece])[0]
    assert fitted(X, y, n_breaks=0, pieces=piece).predict(X) == pytest.approx(y, rel=1e-7, abs=0)


@pytest.mark.parametrize("pieces", MIXES, ids=str)
@pytest.mark.parametrize("jump", [0, 1.5])
@pytest.mark.slow
def test_mixed_pieces_are_recovered(pieces, jump):
    y, breaks = known(pieces, jump)
    curve = fitted(X, y, pieces=pieces, continuous=not jump)
    assert curve.predict(X) == pytest.approx(y, abs=1e-6)
    assert curve.breakpoints_ == pytest.approx(breaks, abs=0.13 if jump else 1e-5)


@pytest.mark.parametrize("pieces", MIXES[1:3], ids=str)
@pytest.mark.parametrize(
    ("shift", "stretch", "scale", "jump"), [(1.7e9, 60, 1e-9, 0), (0, 1e-9, 1e9, 1.5)]
)
@pytest.mark.slow
def test_units_do_not_matter(pieces, shift, stretch, scale, jump):
    y = known(pieces, jump)[0] + np.random.default_rng(0).normal(0, 0.05, len(X))
    plain = fitted(X, y, pieces=pieces, continuous=not jump)
    moved = fitted(shift + stretch * X, scale * y, pieces=pieces, continuous=not jump)
    assert moved.predict(shift + stretch * X) / scale == pytest.approx(plain.predict(X), abs=1e-4)
    assert plain.sse_ < 0.05**2 * len(X)


def test_a_join_and_a_jump_in_one_curve():
    y = known(MIXES[0])[0] - 2 * (X > 8.2)
    curve = fitted(X, y, pieces=MIXES[0], continuous=[True, False])
    assert curve.predict(X) == pytest.approx(y, abs=1e-6)


def test_the_number_of_curved_pieces_is_chosen():
    y = np.exp(0.4 * np.minimum(X, 5.3) - 0.3 * np.maximum(X - 5.3, 0))
    curve = fitted(
        X, y + np.random.default_rng(0).normal(0, 0.05, len(X)), pieces="exponential", max_breaks=2
    )
    assert curve.breakpoints_ == pytest.approx([5.3], abs=0.05)


def blend(x):
    """The thesis's growth curve: exponential, flat and falling phases."""
    later = 6 + expit((x - 8) / 0.3) * (-0.9 * (x - 8.5))
    return later + expit((4 - x) / 0.3) * (np.exp(0.4 * x) - later)


@pytest.mark.parametrize("width", [0.3, None])
@pytest.mark.parametrize(("shift", "stretch", "scale"), [(0, 1, 1), (1.7e9, 3600, 1e-9)])
def test_a_smooth_curve_is_recovered(width, shift, stretch, scale):
    x = shift + stretch * X
    options = {"transitions": "smooth", "width": width and width * stretch, "continuous": False}
    curve = fitted(x, scale * blend(X), pieces=MIXES[0], **options)
    assert curve.predict(x) / scale == pytest.approx(blend(X), abs=1e-5)
    assert (curve.breakpoints_ - shift) / stretch == pytest.approx([4, 8], abs=1e-3)


@pytest.mark.parametrize("width", [0.6, None])
def test_smooth_lines_meet_at_their_break(width):
    y = 1 + 0.5 * X - 2 * (X - 7) * expit((X - 7) / 0.6)
    curve = fitted(X, y, n_breaks=1, transitions="smooth", width=width)
    assert curve.predict(X) == pytest.approx(y, abs=1e-7)
    assert curve.breakpoints_ == pytest.approx([7])


@pytest.mark.parametrize("jump", [0, 1.5])
def test_a_covariate_is_told_from_curved_pieces(jump):
    other = X / 3 + np.random.default_rng(0).normal(size=len(X))
    y, table = known(MIXES[1], jump)[0] + 5 * other, np.column_stack([X, other])
    curve = fitted(table, y, pieces=MIXES[1], continuous=not jump)
    assert curve.predict(table) == pytest.approx(y, abs=1e-6)


@pytest.mark.parametrize(
    ("pieces", "jump"),
    [
        (MIXES[1], 0),
        (("quadratic", "cubic", "quadratic"), 1.5),
        (("linear", "constant", "linear"), 1.5),
    ],
    ids=str,
)
def test_many_points_fit_as_well_as_at_the_true_breaks(pieces, jump):
    generator = np.random.default_rng(0)
    x = np.sort(generator.uniform(0.5, 12, 6000))
    y, breaks = known(pieces, jump, x)
    y += generator.normal(0, 0.2, len(x))
    curve = fitted(x, y, pieces=pieces, continuous=not jump)
    told = fitted(x, y, pieces=pieces, continuous=not jump, breaks_at=breaks)
    assert curve.sse_ <= told.sse_ * (1 + 1e-9)
    assert curve.breakpoints_ == pytest.approx(breaks, abs=0.03)
    assert not curve.is_optimal_
