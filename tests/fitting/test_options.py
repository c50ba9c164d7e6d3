import numpy as np
import pytest

from piecefit.errors import OptionError
from piecefit.fitting import options


@pytest.mark.parametrize(
    ("check", "value", "limits", "expected"),
    [
        (options.choice, "em", [("em", "thesis")], "em"),
        (options.flag, np.True_, [], True),
        (options.whole, np.int8(2), [2], 2),
        (options.number, 1, [0, 1], 1.0),
        (options.number, np.float32(0), [0, 1], 0.0),
        (options.numbers, 3, [], (3.0,)),
        (options.numbers, np.arange(2), [], (0.0, 1.0)),
    ],
)
def test_a_good_value_comes_back_plain(check, value, limits, expected):
    assert repr(check("size", value, *limits)) == repr(expected)


@pytest.mark.parametrize(
    ("check", "limits", "values"),
    [
        (options.choice, [("em",)], ["EM", None, ["em"], np.array(["em", "em"])]),
        (options.flag, [], [1, "False", None]),
        (options.whole, [1], [0, True, 2.0, "2", None]),
        (options.number, [0, 1], [-0.1, 1.1, np.nan, True, "1", 10**400]),
        (options.numbers, [], [[], "12", [1, np.nan], [np.inf], [[1], [2]], [1, [2]], True, None]),
    ],
)
def test_a_bad_value_is_refused_by_name(check, limits, values):
    for value in values:
        with pytest.raises(OptionError, match=r"^size "):
            check("size", value, *limits)


def test_messages_say_what_would_work():
    with pytest.raises(OptionError, match="Did you mean 'thesis'"):
        options.choice("solver", "theses", ("em", "thesis"))
    with pytest.raises(OptionError, match="must be None or a whole number of at least 0, not -1"):
        options.seed(-1)


def test_seeds():
    assert options.seed(7) == 7
    assert len({options.seed(None) for _ in range(4)}) > 1
    first, second = np.random.RandomState(0), np.random.RandomState(0)
    assert options.seed(first) == options.seed(second) != options.seed(first)
