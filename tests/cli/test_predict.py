from dataclasses import replace
from pathlib import Path

import pytest

from piecefit.model.functions import Sum, Term, Value
from piecefit.model.model import Model
from piecefit.model.pieces import Piece
from piecefit.model.schema import Column, Schema


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("new.csv", "shop,note,x\n007,1,1\n7,oops,1\n4.0,3,1\n"),
        ("new.csv", "x;shop\n1;4\n1;7\n1;4\n"),
        (
            "new.arff",
            "@attribute note real\n@attribute shop real\n@attribute x {1}\n@data\n"
            "oops,007,1\n2,7,1\n3,4,1\n",
        ),
    ],
)
def test_cells_are_read_with_the_models_kinds(cli, model, name, text):
    Path(name).write_text(text)
    done = cli("predict", "model.json", name)
    assert (done.status, done.err) == (0, "")
    assert done.out == f"prediction\n100.0\n{1 / 3!r}\n100.0\n"


def test_unusual_rows_are_predicted_and_reported(cli, model):
    Path("new.csv").write_text("x,shop\n30,7\n6,new\n,7\n")
    done = cli("predict", "model.json", "new.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "prediction\n3.0\n2.0\n1.0\n"
    assert done.out == ""
    assert "1 of 3 rows had an input or a prediction clipped" in done.err
    assert "in 1 row, 'shop' has a level not seen" in done.err
    assert "in 1 row, 'x' is missing" in done.err


def test_a_file_without_rows_gives_only_the_header(cli, model):
    Path("new.csv").write_text("x,shop\n")
    assert cli("predict", "model.json", "new.csv").out == "prediction\n"


def test_a_constant_model_needs_no_column(cli, model):
    replace(model, pieces=(Piece((), Sum((Term(5.0),))),)).save("model.json")
    Path("new.csv").write_text("other\na\nb\n")
    assert cli("predict", "model.json", "new.csv").out == "prediction\n5.0\n5.0\n"


def test_a_model_without_names_reads_by_position(cli, refusal, model):
    replace(model, schema=replace(model.schema, named=False)).save("model.json")
    Path("new.csv").write_text("a,b,c\n0,6,7\n")
    assert cli("predict", "model.json", "new.csv").out == "prediction\n2.0\n"
    Path("new.csv").write_text("a,b\n0,6\n")
    assert "exactly its 3 inputs" in refusal("predict", "model.json", "new.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,Shops\n1,4\n", "needs: 'shop'. Did you mean 'Shops'?"),
        ("x,shop\n1,4\noops,4\n", "'x' holds 'oops' in row 3"),
    ],
)
def test_a_refusal_leaves_the_output_as_it_was(refusal, model, text, message):
    Path("new.csv").write_text(text)
    Path("out.csv").write_text("old")
    assert message in refusal("predict", "model.json", "new.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "old"


@pytest.mark.parametrize("output", ["model.json", "./data.csv", "link.csv"])
def test_an_input_is_never_overwritten(refusal, model, table, output):
    Path("link.csv").symlink_to("data.csv")
    assert "also an input" in refusal("predict", "model.json", "data.csv", "-o", output)


def test_a_files_own_x1_is_not_the_x1_of_a_model_without_names(cli, model):
    schema = Schema((Column("x0"), Column("x1")), named=False)
    Model(schema, (Piece((), Sum((Term(1.0, (Value("x1"),)),))),)).save("model.json")
    for text in ("x1,x2\n5,6\n", "x1,x0\n6,5\n", "x1\n6\n"):
        Path("new.csv").write_text(text)
        assert cli("predict", "model.json", "new.csv").out == "prediction\n6.0\n"
