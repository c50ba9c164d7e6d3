from itertools import combinations

import pandas as pd
import pytest

from benchmarks.summary import summarise

RESULTS = pd.DataFrame(
    [
        ("auto", 0.93, 65),
        ("m5", 0.999, 287),
        ("functional-tree", 0.978, 277),
        ("cubist", 1.0, 328),
        ("m5p (stored)", 0.997, 376),
        ("ols", 1.33, 17),
    ],
    columns=["method", "rmse", "parameters"],
).assign(table="a", rrmse=1.0, pieces=1, fit_cpu_seconds=1.0, fit_wall_seconds=1.0)


@pytest.fixture
def frontier():
    pytest.importorskip("matplotlib")
    from benchmarks import frontier

    return frontier


def test_close_labels_stay_apart(frontier):
    figure = frontier.plot(summarise(RESULTS))
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) == len(RESULTS)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_a_peer_is_a_peer_whether_run_or_stored(frontier):
    groups = frontier.plot(summarise(RESULTS)).axes[0].lines
    parameters = {group.get_label(): list(group.get_xdata()) for group in groups}
    assert parameters == {"piecefit": [65, 287, 277], "peers": [328, 376, 17]}


def test_it_writes_a_picture_and_needs_cubist(frontier, tmp_path, capsys):
    results, picture = tmp_path / "results.csv", tmp_path / "frontier.png"
    RESULTS.to_csv(results, index=False)
    frontier.main([str(results), "-o", str(picture)])
    assert picture.read_bytes().startswith(b"\x89PNG")
    RESULTS.query("method != 'cubist'").to_csv(results, index=False)
    with pytest.raises(SystemExit):
        frontier.main([str(results), "-o", str(picture)])
    assert "must include cubist" in capsys.readouterr().err
