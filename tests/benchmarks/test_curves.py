import numpy as np
import pytest

from benchmarks import curve_inference, curves, nist


def test_a_seeded_curve_is_repeatable():
    x, y = curves.seeded_curve(3, 2, 30)
    np.testing.assert_array_equal(curves.seeded_curve(3, 2, 30), (x, y))
    line = np.polyfit(x, y, 1, full=True)[1][0]
    assert curves.ours(x, y, 0)[0] == pytest.approx(line)
    assert curves.ours(x, y, 2)[0] < line


def test_our_error_is_not_above_pwlfs():
    pytest.importorskip("pwlf")
    table = curves.errors(2, jobs=1)
    assert table[["breaks", "curves", "ours above"]].to_numpy().tolist() == [[1, 1, 0], [2, 1, 0]]


def test_optima_are_relative_to_the_stored_error(tmp_path):
    (tmp_path / "reference").mkdir()
    (tmp_path / "data" / "curves").mkdir(parents=True)
    (tmp_path / "data" / "curves" / "zigzag.csv").write_text("x,y\n0,1\n1,-1\n2,-1\n3,1\n")
    (tmp_path / "reference" / "curve_peers.csv").write_text(
        "dataset,x,y,subset,n_breaks,method,sse\nzigzag,x,y,,0,exhaustive,3.2\nzigzag,x,y,,0,pwlf,9\n"
    )
    assert list(curves.optima(tmp_path / "data")["relative excess"]) == pytest.approx([0.25])


@pytest.mark.slow
def test_speed_is_printed_for_each_size(capsys, monkeypatch):
    monkeypatch.setattr(curves, "theirs", lambda *_: (1.0, 1.0))
    curves.main(["speed", "--points", "40", "--large", "300"])
    rows = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    assert [float(row.split("|")[1]) for row in rows[2:]] == [40, 30, 300]


def test_nist_problems_reach_their_certified_values(shared, tmp_path, capsys):
    (tmp_path / "nist").mkdir()
    for name in ("Misra1a.dat", "Nelson.dat"):
        (tmp_path / "nist" / name).write_bytes((shared / "data" / "nist" / name).read_bytes())
    nist.main(["--data-dir", str(tmp_path)])
    assert "2 of 2 have 4 digits" in capsys.readouterr().out


def test_simulations_find_a_strong_kink_and_none_in_noise():
    kink, noise = (
        curve_inference.measured(curve_inference.TRUTHS[name], 4)
        for name in ("strong kink", "noise, 20 points")
    )
    assert kink["right count %"] == kink["p < 0.05 %"] == noise["right count %"] == 100
    assert kink["covered %"] >= 75
    assert np.isnan(noise["covered %"])
