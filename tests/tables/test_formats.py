import gzip

import pytest
from openpyxl import Workbook

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, limits, read_dataset

HEADER = "gene,a,b,label\n"
BODY = "g1,1,5,1\ng2,2,7,0\ng3,4,6,0\n"
VALUES = [[1, 5], [2, 7], [4, 6]]


@pytest.mark.parametrize(
    "text",
    [
        "Title,,,\n,,,\n" + HEADER + BODY,
        "# holds a, label\n" + HEADER + "# a comment\n" + BODY,
        "# " + HEADER + BODY,
        "sep=,\n" + HEADER + BODY,
        ",Measured,,\n" + HEADER + BODY,
        HEADER + ",mg,kg,\n" + BODY,
        HEADER + ",-,-,-\n" + BODY,
        HEADER + BODY + HEADER,
        HEADER + BODY + "Mean,2.3,6,\nSD,1,1,\n\nSource: the lab\n",
        "```\n" + HEADER + BODY + "```\n",
        HEADER + BODY.replace("\n", ",\n"),
        (HEADER + BODY).replace(",", "   "),
        ' Gene , "a", b ,LABEL\n' + BODY,
        HEADER + BODY.replace("g2", '"g\n2"') + "\x1a",
    ],
)
def test_what_surrounds_the_data_is_not_data(read, text):
    dataset = read(text, id_column="gene")
    assert dataset.schema.names == ("a", "b")
    assert dataset.values.tolist() == VALUES


@pytest.mark.parametrize("last", ["SD,9,9,0", "patient 9,,,"])
def test_a_last_row_that_resembles_a_footer_is_kept(read, last):
    dataset = read(HEADER + BODY.replace("g", "patient ") + last, id_column="gene")
    assert len(dataset.ids) == 4


def test_a_value_equal_to_the_labels_name_is_not_the_header(read):
    dataset = read(",a,cancer\nr1,1,cancer\nr2,2,no\n", "cancer", positive=["cancer"], drop=["1"])
    assert dataset.values.tolist() == [[1], [2]]


def test_numbers_can_be_column_names(read):
    assert read("400,410,label\n1,5,1\n2,7,0\n").schema.names == ("400", "410")


def test_a_file_without_a_header_keeps_its_first_row(read):
    assert read(BODY, "4", id_column="1").values.tolist() == VALUES


def test_words_that_recur_below_are_no_header(read):
    assert read("red,yes\nblue,no\nred,no\nblue,yes\n", "2").labelled.sum() == 2


def test_without_a_header_a_sparse_first_row_is_no_title(read):
    dataset = read("My screen\ng0,,,\n" + BODY, "4", id_column="1")
    assert dataset.ids == ("g0", "g1", "g2", "g3")


def test_a_doubtful_header_is_asked_about(read):
    text = "0,1,2\n1,5,1\n2,7,0\n"
    with pytest.raises(InputError, match="--header 1"):
        read(text, "3")
    assert len(read(text, "3", reading=ReadOptions(header=1)).values) == 2


def test_row_names_without_a_heading_do_not_shift_the_columns(read):
    dataset = read("a,b,label\n" + BODY, id_column="1")
    assert (dataset.schema.names, dataset.values.tolist()) == (("a", "b"), VALUES)


def test_a_short_row_draws_a_warning(read):
    assert "row 5" in read(HEADER + BODY + "g4,3").warnings[0]


def test_another_encoding_is_warned_of_and_can_be_named(read):
    content = (HEADER + BODY.replace("g1", "ген")).encode("cp1251")
    assert "--encoding" in read(content).warnings[0]
    assert read(content, id_column="gene", reading=ReadOptions(encoding="cp1251")).ids[0] == "ген"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (HEADER + BODY + "g4,1,5,2,0\n", "Row 5 has 5 cells"),
        (HEADER + 'g0,1,2,"0\n' + BODY, "Line 2 .* quote"),
        (bytes(range(256)), "not text"),
        (gzip.compress((HEADER + BODY).encode(), mtime=0)[:-12], "cut short"),
        (b"PK\x03\x04broken", "not a readable .xlsx"),
        (b"PAR1\x15broken", "not a readable Parquet"),
        (b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("@relation r\n@attribute a real\n@data\n1,2\n", "Line 4"),
    ],
)
def test_a_broken_file_gets_one_line(read, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read(content)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "no file"), ("", "folder")])
def test_a_path_that_is_no_file(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path / name, label="label")


@pytest.mark.parametrize("limit", ["MAX_ROWS", "MAX_COLUMNS", "MAX_CELLS", "MAX_TEXT_BYTES"])
def test_a_table_over_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 2)
    with pytest.raises(InputError, match="over the limit of 2 "):
        read(gzip.compress((HEADER + BODY).encode()))


def test_a_table_larger_than_memory_is_refused(read, monkeypatch):
    monkeypatch.setattr(limits, "_memory", lambda: 200)
    with pytest.raises(InputError, match="memory"):
        read(HEADER + BODY)


def test_sparse_arff_rows_are_filled_with_zeros(read):
    head = "@RELATION r\n@ATTRIBUTE a REAL\n@ATTRIBUTE b {p,'q, r'}\n@ATTRIBUTE label {0,1}\n"
    dataset = read(head + "@DATA\n{0 2.5, 2 1}\n{1 'q, r'}\n")
    assert dataset.values.tolist() == [[2.5, 0], [0, 1]]
    assert dataset.labelled.tolist() == [True, False]


@pytest.fixture
def book():
    book = Workbook()
    for row in [["gene", "a", "b", "label"], [7, 1, 5, 1], ["g2", 2, 7, 0], ["g3", 4, 6, 0]]:
        book.active.append(row)
    return book


@pytest.fixture
def read_book(book, tmp_path):
    def read_book(**reading):
        book.save(path := tmp_path / "book.xlsx")
        return read_dataset(path, label="label", id_column="gene", reading=ReadOptions(**reading))

    return read_book


class TestWorkbook:
    def test_the_sheet_with_the_label_is_chosen(self, book, read_book):
        book.create_sheet("Notes", 0).append(["About", "this file"])
        assert read_book().values.tolist() == VALUES

    def test_two_likely_sheets_are_asked_about(self, book, read_book):
        book.copy_worksheet(book.active)["B2"] = 9
        with pytest.raises(InputError, match="--sheet"):
            read_book()
        assert read_book(sheet="sheet copy").values[0, 0] == 9

    def test_an_id_keeps_the_zeros_of_its_format(self, book, read_book):
        book.active["A2"].number_format = "000"
        assert read_book().ids[0] == "007"

    def test_a_formula_without_a_result_is_not_a_gap(self, book, read_book):
        book.active["B3"] = "=1+1"
        with pytest.raises(InputError, match="B3"):
            read_book()

    def test_a_typed_number_is_never_thousands(self, book, read_book):
        book.active["B2"], book.active["C2"] = 1.234, "5,5"
        assert read_book().values[0].tolist() == [1.234, 5.5]


def test_merged_cells_share_their_value(book, read_book):
    book.active.merge_cells("B2:B3")
    assert read_book().values[:, 0].tolist() == [1, 1, 4]


def test_a_far_cell_is_refused_before_the_sheet_is_loaded(book, read_book):
    book.active["XFD900000"].number_format = "0.0"  # A format alone is no cell.
    assert read_book().values.tolist() == VALUES
    book.active["XFD900000"] = 1
    with pytest.raises(InputError, match="over the limit of 100,000,000 cells"):
        read_book()
