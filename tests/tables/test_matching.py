"""What a model knows of its columns helps to read a file for it."""

import pytest

from piecefit.errors import DataError
from piecefit.parts import Column
from piecefit.tables.options import ReadOptions
from piecefit.tables.reading import open_table

PERCENT = Column("x", fill=40, bounds=(0, 100))
FRACTION = Column("x", fill=0.4, bounds=(0, 1))
THOUSANDS = Column("x", fill=2000, bounds=(1000, 5000))


@pytest.fixture
def read_as(tmp_path):
    def read_as(text, known):
        (path := tmp_path / "new.csv").write_text(text, "utf-8")
        return list(open_table(path, ReadOptions(known=[known])).read_as(known.name, known))

    return read_as


def test_a_percent_sign_is_refused_if_the_model_knows_whole_percentages(read_as):
    with pytest.raises(DataError, match=r"'35%' in row 2.*from 0 to 100.*without the % sign"):
        read_as("x\n35%\n60%\n", PERCENT)


@pytest.mark.parametrize(
    ("cells", "known", "values"),
    [("35\n60", FRACTION, [35, 60]), ("1.200\n3.400", THOUSANDS, [1.2, 3.4])],
)
def test_another_scale_is_pointed_out(read_as, caplog, cells, known, values):
    assert read_as(f"x\n{cells}\n", known) == values
    assert "Check that it is on the same scale" in caplog.text


@pytest.mark.parametrize(
    ("cells", "known", "values"),
    [
        ("35%\n60%", FRACTION, [0.35, 0.6]),
        ("35%\n60%", Column("x"), [0.35, 0.6]),
        ("0.35\n0.6", PERCENT, [0.35, 0.6]),
        ("0\n0", THOUSANDS, [0, 0]),
        ("9000\n700", THOUSANDS, [9000, 700]),
    ],
)
def test_the_same_scale_passes(read_as, caplog, cells, known, values):
    assert read_as(f"x\n{cells}\n", known) == values
    assert "scale" not in caplog.text


def test_a_models_level_is_no_total(read_as):
    brand = Column("brand", "category", ("Esso", "Shell", "Total"))
    assert read_as("brand,y\nEsso,1\nShell,2\nTotal,3\n", brand) == ["Esso", "Shell", "Total"]


def test_a_level_is_found_however_it_was_typed(read_as):
    town = Column("town", "category", ("Bath", "St. John's"))
    assert read_as("town,y\nbath.,1\nSt. John\u2019s,5\n", town) == list(town.levels)


def test_a_models_names_choose_among_rows_of_names(read_as):
    assert read_as("Operator,Kim\nx,effect\n1,2\n3,5\n", PERCENT) == [1, 3]


def test_commas_in_a_lone_input_are_decimal(read_as):
    assert read_as("x\n1,5\n2,25\n", PERCENT) == [1.5, 2.25]
