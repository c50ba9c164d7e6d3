import pytest

import piecefit

SECO = ("fit", "data.csv", "--method", "seco")


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("--head median", {"head": "median"}),
        ("--head linear", {"head": "linear"}),
        ("--max-rules 2", {"max_rules": 2}),
        ("--max-conditions 1", {"max_conditions": 1}),
        ("--min-coverage 20", {"min_coverage": 20}),
        ("--min-coverage 0.2", {"min_coverage": 0.2}),
        ("--no-prune", {"prune": False}),
        ("--heuristic wra", {"heuristic": "wra"}),
        ("--alpha 0", {"alpha": 0}),
        ("--n-splitpoints 2", {"n_splitpoints": 2}),
        ("--no-prune --n-splitpoints all", {"prune": False, "n_splitpoints": "all"}),
        ("--left-out 0.9", {"left_out": 0.9}),
        ("--no-prune --beam-width 3", {"prune": False, "beam_width": 3}),
        ("--log-target", {"log_target": True}),
    ],
)
@pytest.mark.slow
def test_each_flag_gives_the_model_of_its_option(cli, table, flags, options):
    done = cli(*SECO, *flags.split(), "-o", "m.json")
    X, y = table[["x", "shop"]], table["y"]
    expected = piecefit.SeCoRegressor(**options).fit(X, y).model_
    assert piecefit.load("m.json") == expected != piecefit.SeCoRegressor().fit(X, y).model_
    assert done.out.startswith(str(expected))


def test_the_list_says_that_the_first_match_wins(cli, table):
    assert "the first piece that it matches" in cli(*SECO).out


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--alpha 2", "--alpha must be a number from 0 to 1"),
        ("--alpha 0.5 --heuristic wra", "--alpha applies only to --heuristic cost"),
        ("--n-splitpoints many", "--n-splitpoints must be 'all' or a whole number"),
        ("--min-coverage 2.5", "--min-coverage must be a share"),
        ("--min-coverage 0", "--min-coverage must be a share"),
        ("--head lineer", "linear"),
        ("--n-regimes 2", "--n-regimes does not apply to --method seco"),
    ],
)
def test_a_bad_flag_is_refused_by_name(refusal, table, flags, message):
    assert message in refusal(*SECO, *flags.split())
