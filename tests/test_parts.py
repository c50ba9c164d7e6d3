"""Building a model by hand, and the published schema of its file."""

import json
import math
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

import piecefit
from piecefit.errors import ModelError
from piecefit.model.json_schema import json_schema
from piecefit.model.storage import to_document
from piecefit.parts import Column, Piece, Schema, Sum, Target, Term, Threshold, Value, build
from tests.model.examples import MODELS, example_rows

ROOT = Path(__file__).parents[1]
SCHEMA = Schema([Column("load")], Target("stretch"))
ELASTIC = Piece([Threshold("load", op="<", value=10)], Sum([Term(2, [Value("load")])]))
YIELDED = Piece([], Sum([Term(np.float32(20))]))


def test_lists_and_whole_numbers_build_a_model(tmp_path):
    model = build(SCHEMA, [ELASTIC, YIELDED])
    assert model.predict(pd.DataFrame({"load": [3, 10]})).tolist() == [6, 20]
    assert "stretch = 2*load" in str(model)
    model.save(tmp_path / "m.json")
    assert piecefit.load(tmp_path / "m.json") == model
    assert model.to_frame()["below: load"].tolist() == [10, math.inf]


@pytest.mark.parametrize(
    ("piece", "message"),
    [
        (
            replace(ELASTIC, function=Sum([Term(math.nan)])),
            r"terms\[0\].coefficient must be a finite",
        ),
        (replace(ELASTIC, function=Sum([Term("2")])), "coefficient must be a finite number"),
        (replace(ELASTIC, function=Term(2)), r"pieces\[0\].function must be .*Sum or Formula"),
        (replace(ELASTIC, function=Sum([Term(2, ["load"])])), r"factors\[0\] must be .*Value"),
        (replace(ELASTIC, region=ELASTIC.region[0]), "region must be a list"),
        (replace(ELASTIC, region=[Threshold("load", op="<=", value=1)]), "one of '<', '>='"),
        (replace(ELASTIC, region=[Threshold("laod", op="<", value=1)]), "Did you mean 'load'"),
    ],
)
def test_a_mistake_is_named(piece, message):
    with pytest.raises(ModelError, match=message):
        build(SCHEMA, [piece, YIELDED])


def test_the_published_schema_is_current():
    assert json.loads((ROOT / "docs" / "model.schema.json").read_text()) == json_schema()


def test_the_schema_accepts_every_saved_model():
    validator = jsonschema.Draft202012Validator(json_schema())
    validator.check_schema(json_schema())
    calibrated = MODELS["first"].calibrated(example_rows(), np.arange(400.0))
    samples = (ROOT / "tests" / "model" / "samples").glob("v*.json")
    for document in [to_document(calibrated), *(json.loads(p.read_bytes()) for p in samples)]:
        assert validator.is_valid(document)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"op": "<"', '"op": "<="'),
        ('"coefficient"', '"slope"'),
        ('"type": "sum", ', ""),
        ("10.0", '"10"'),
    ],
)
def test_the_schema_and_the_loader_refuse_alike(old, new, tmp_path):
    text = json.dumps(
        {"$schema": "model.schema.json"} | to_document(build(SCHEMA, [ELASTIC, YIELDED]))
    )
    validator, path = jsonschema.Draft202012Validator(json_schema()), tmp_path / "m.json"
    path.write_text(text)
    assert validator.is_valid(json.loads(text))
    assert len(piecefit.load(path).pieces) == 2
    path.write_text(text := text.replace(old, new))
    assert not validator.is_valid(json.loads(text))
    with pytest.raises(ModelError, match=r"model\.pieces\[0\]"):
        piecefit.load(path)
