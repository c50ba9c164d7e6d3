"""The README and the benchmarks' page quote the results file, and must not drift from it."""

import pandas as pd
import pytest

from benchmarks import pages, results


@pytest.mark.parametrize("page", pages.PAGES)
def test_a_pages_figures_are_those_of_the_results_file(page):
    text = (pages.ROOT / page).read_text(encoding="utf-8")
    assert "<!-- results: " in text
    assert text == pages.filled(page), "Run python -m benchmarks.pages"


def test_recording_replaces_only_the_methods_that_were_run(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "PATH", tmp_path / "results.json")
    results.record("study", pd.DataFrame({"method": ["a", "b"], "loss": [1 / 3, 2.0]}))
    results.record("study", pd.DataFrame({"method": ["b"], "loss": [None], "tables": [7]}))
    assert results.recorded() == {"study": {"a": {"loss": 0.33333}, "b": {"tables": 7}}}
