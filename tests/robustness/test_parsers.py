"""Seeded and short versions of what fuzz.py does at length."""

import json
import random
import sys
from pathlib import Path

import pytest

import piecefit
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from tests.robustness import exercises
from tests.robustness.exercises import exercise_arff, exercise_formula, exercise_model

_WORDS = [b"", b"\xff", b"1e999", b"9" * 30, b"null", b"\\u", *(bytes([n]) for n in range(128))]
_CODE = [
    "__import__('pathlib').Path('ran').touch()",
    "open('ran', 'w')",
    "exec(`open('ran', 'w')`)",
    "x.__class__",
    "(lambda: x)()",
    "[x for x in x]",
    "x if x else x",
    "exp(x)(x)",
    "exp(*x)",
    "exp(**x)",
    "(y := x)",
]


def _mutants(content, count):
    generator = random.Random(0)
    for _ in range(count):
        mutant = bytearray(content)
        for _ in range(generator.randint(1, 2)):
            start, other = (generator.randrange(len(mutant)) for _ in range(2))
            word = generator.choice([generator.choice(_WORDS), content[other : other + 5]])
            mutant[start : start + generator.randint(0, 4)] = word
        yield bytes(mutant)


def test_arff(tmp_path):
    accepted = [exercise_arff(m, tmp_path) for m in _mutants(exercises.ARFF.encode(), 400)]
    assert 10 < sum(accepted) < 390


def test_formulas():
    mutants = _mutants(exercises.FORMULA.encode(), 1000)
    assert 50 < sum(exercise_formula(m.decode(errors="surrogateescape")) for m in mutants) < 950


def test_models_with_changed_bytes(tmp_path):
    mutants = _mutants(exercises.edited_model(b"\0"), 300)
    assert 0 < sum(exercise_model(mutant, tmp_path) for mutant in mutants) < 100


def test_models_with_changed_fields(tmp_path):
    generator = random.Random(0)
    edited = [exercises.edited_model(generator.randbytes(5)) for _ in range(120)]
    assert 10 < sum(exercise_model(content, tmp_path) for content in edited) < 110


@pytest.mark.parametrize("code", _CODE)
def test_code_is_no_formula(folder, code):
    document = json.loads(Path("model.json").read_text())
    document["pieces"][0]["function"] = {"type": "formula", "text": code}
    assert not exercise_formula(code)
    assert not exercise_model(json.dumps(document).encode(), folder)
    assert not Path("ran").exists()


@pytest.mark.parametrize("wrapping", ["{}", "')+{}+('", '")+{}+("', '"""\n{}\n"""', "\n{}\n#"])
def test_code_in_a_name_stays_a_name(folder, wrapping):
    name = wrapping.format(_CODE[0])
    assert names_in(parse(f"`{name}`")) == (name,)
    document = json.loads(Path("model.json").read_text())
    document["schema"] = {"columns": [{"name": name}], "target": {"name": name + "!"}}
    document["pieces"][0]["function"] = {"type": "formula", "text": f"2*`{name}`"}
    assert exercise_model(json.dumps(document).encode(), folder)
    exported = {"__name__": "exported"}
    exec(piecefit.export(piecefit.load("model.json"), "python"), exported)
    assert exported["predict"]({name: 4}) == 8
    assert not Path("ran").exists()


def test_a_type_in_a_model_file_imports_nothing(folder):
    content = Path("model.json").read_bytes().replace(b'"sum"', b'"this.s"')
    assert not exercise_model(content, folder)
    assert "this" not in sys.modules
