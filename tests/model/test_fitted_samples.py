"""samples/fitted holds a model from each learner, as a release saved it. Never edit one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit.learners.names import METHODS

FOLDER = Path(__file__).parent / "samples" / "fitted"
SAMPLES = sorted(path.stem for path in FOLDER.glob("v*.json"))
ROWS = pd.read_csv(FOLDER / "rows.csv")
EXPECTED = pd.read_csv(FOLDER / "predictions.csv")


def test_every_method_has_a_sample():
    assert {f"v1-{name}" for name in [*METHODS, "curve"]} <= set(SAMPLES)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_opens_whole_and_predicts_as_it_did(name, tmp_path):
    model = piecefit.load(FOLDER / f"{name}.json")
    np.testing.assert_allclose(model.predict(ROWS), EXPECTED[name], rtol=1e-12)
    model.save(tmp_path / "again.json")
    again, first = (
        json.loads(path.read_text(encoding="utf-8"))
        for path in (tmp_path / "again.json", FOLDER / f"{name}.json")
    )
    assert again == first
