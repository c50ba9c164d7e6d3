"""Guarantee 9: columns and levels may be called anything."""

import pytest

import piecefit
from tests.guarantees.subject import assert_same_fit
from tests.guarantees.tables import mixed

NAMES = {
    "reserved": ["y", "class", "lambda", "exp"],
    "punctuated": ['a "b", c', "it's `x`", "{0}%s\\", "a*b + [c]\n"],
    "scripts": ["温度", "расход", "نوع", "📅"],
    "lookalikes": ["x1", "x0", "month(day)", "day"],
    "headings": ["weight", "error", "region", "intercept"],
    "blank": ["", " ", "1", "price"],
}
# In the same order as the levels that they replace, since order may break a tie.
LEVELS = ["'); --", "if {x},\t\\", "Ωμέγα"]


@pytest.mark.parametrize("kind", NAMES)
def test_names_change_nothing_else(subject, kind, tmp_path):
    X, y = mixed()
    levels = dict(zip(sorted(X["class"].dropna().unique()), LEVELS, strict=True))
    renamed = X.replace({"class": levels}).set_axis(NAMES[kind], axis=1)
    model = subject.fit(renamed, y)
    assert_same_fit(model, renamed, subject.model_of(mixed), X, y, share=0)
    assert [column.name for column in model.schema.inputs] == NAMES[kind]

    model.save(tmp_path / "model.json")
    assert piecefit.load(tmp_path / "model.json") == model
    assert all(line.isprintable() for line in str(model).split("\n"))
    assert model.to_frame().shape == subject.model_of(mixed).to_frame().shape
