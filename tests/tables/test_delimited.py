import csv
import gzip
import io

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from piecefit.errors import DataError
from piecefit.tables.delimited import DelimitedFile


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1,x\n3,y\n",
        "a;b\r\n1;x\r\n3;y",
        "a\tb\r1\tx\r3\ty\r",
        "a|b\r\n1|x\n3|y\r\n",
        '\ufeff"a","b"\n"1","x"\n"3","y"\n',
        "\n\n a , b\n 1 , x\n\n3, y \n\n",
        "a,b,\n1,x,\n3,y,\n",
        "a,b\n1,x\n  \n3,y\n ",
        "a,b\n1,x,\n3,y,\n",
    ],
)
def test_dialects(read, text):
    assert read(text).to_dict("list") == {"a": [1, 3], "b": ["x", "y"]}


@pytest.mark.parametrize("name", ["t.csv.gz", "t[1]*.csv", "it's.txt", "a=5"])
def test_a_name_changes_nothing(read, name):
    read("a,b\n8,9\n", "t1.csv")
    assert read("a,b\n1,2\n", name).to_dict("list") == {"a": [1], "b": [2]}


def test_no_row_is_taken_for_a_comment_or_a_quotation(read):
    assert read("a,b\n#1,1\n'x,2\ny',3\n")["a"].tolist() == ["#1", "'x", "y'"]


def test_what_comes_after_the_sniffed_sample_counts(read):
    table = read("a,b\n" + "x,2\n" * 30_000 + '"y,z",2.5\n')
    assert table.iloc[-1].tolist() == ["y,z", 2.5]


def test_a_blank_line_in_a_lone_column_is_a_missing_value(read):
    np.testing.assert_array_equal(read("a\n1\n\n3\n")["a"], [1, np.nan, 3])


def test_empty_rows_stay_inside_a_table_but_not_below_it(read, caplog):
    np.testing.assert_array_equal(read("a,b\n1,2\n,\n3,4\n,\n , \n")["a"], [1, np.nan, 3])
    assert "2 empty row(s)" in caplog.text


def test_a_quoted_cell_keeps_its_blank_line(read):
    assert read('a,b\n"x\n \ny",1\n')["a"].tolist() == ["x\n \ny"]


def test_plain_numbers_are_converted_in_bulk_and_exactly(tmp_path):
    generator = np.random.default_rng(0)
    values = generator.normal(size=200) * 10.0 ** generator.integers(-30, 30, 200)
    spelled = [*map(repr, values.tolist()), "+1", "2.", ".5", " -3E2 ", "NA", " ? ", ""]
    (tmp_path / "t.csv").write_text("a,b\n" + "".join(f"{text},1\n" for text in spelled))
    cells = DelimitedFile(tmp_path / "t.csv").cells("a")
    assert cells.storage == "f"
    np.testing.assert_array_equal(cells.values, [*values, 1, 2, 0.5, -300, *[np.nan] * 3])


def test_unnamed_row_labels_are_left_out_with_a_notice(read, caplog):
    assert list(read(",a,b\n0,1,2\n1,3,4\n")) == ["a", "b"]
    assert "row labels" in caplog.text


@pytest.mark.parametrize("header", ["0,1,2", "400,410,y"])
def test_some_names_may_be_numbers(read, header):
    assert read(f"{header}\n1,2,3\n").shape == (1, 3)


def test_a_level_called_total_is_data_if_other_rows_have_it(read):
    assert len(read("brand,y\nTotal,1\nEsso,2\nTotal,3\n")) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "It is empty"),
        (",\n,\n", "It is empty"),
        ("\na,b,c\n1,2,3\n4,5\n6,7,8\n", "Line 4 has fewer cells"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has more cells"),
        ("a,b\n" + "1,2\n" * 30_000 + "3,4,5\n", "Line 30002 has more cells"),
        ("Sales\na,b\n1,2\n", "one row of names"),
        ("Sales,\na,b\n1,2\n", "no title above it"),
        ('a,b\n"x,1\ny,2\n', "quote is closed"),
        ("a, a\n1,2\n", "More than one column is named 'a'"),
        ("1.5,x,2\n3,y,4\n", "first row looks like data"),
        ("NA,x,2\n3,y,4\n", "first row looks like data"),
        ("c,y\na,1\nb,2\nTotal,3\n", "row 3, looks like a summary"),
        ("x,y\n" + "1,2\n" * 6 + ",12\n", "row 7, looks like a summary"),
        ("a,b\n1,1e999\n", "infinity in row 1"),
        ("a,b\n1,2\n1,0x1F\n1,3\n", "row 2 holds '0x1F'"),
        ("@relation r\n", "must end in .arff"),
        (b"a,b\n\xe9,1\n", "not UTF-8"),
        ("a,b\n1,2\n".encode("utf-16-le"), "not UTF-8"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_refusals(read, content, message):
    with pytest.raises(DataError, match=message):
        read(content)


def test_a_gzip_file_that_was_cut_short_is_refused(read):
    packed = gzip.compress(b"a,b\n" + b"".join(b"%d,1\n" % n for n in range(5000)))
    with pytest.raises(DataError, match="not a complete gzip file"):
        read(packed[: len(packed) // 2], "t.csv.gz")


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.lists(st.text("x1 ,;|\t'\"#\\\n", max_size=5), min_size=3, max_size=3), max_size=5),
    st.sampled_from(",;|\t"),
)
def test_what_the_csv_module_writes_comes_back(tmp_path, rows, delimiter):
    rows = [[f"<{cell}>" for cell in row] for row in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([["a", "b", "c"], *rows])
    (tmp_path / "t.csv").write_bytes(text.getvalue().encode())
    source = DelimitedFile(tmp_path / "t.csv")
    columns = [source.cells(name, categorical=True).values for name in "abc"]
    assert [list(row) for row in zip(*columns, strict=True)] == rows
