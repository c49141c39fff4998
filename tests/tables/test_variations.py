"""The faults of public files as other programs write them: other marks, codes and words."""

import gzip
import io
import sqlite3
import zipfile
from contextlib import closing

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import ReadOptions, read_dataset

HEAD = "gene,label,a,b\n"
LINES = [f"g{n},{int(n % 3 == 0)},{n * 7 % 11}.5,{n * 5 % 13}\n" for n in range(30)]
BODY = "".join(LINES)
MEASURED = [f"{n * 7 % 31}.25" for n in range(30)]
FRAME = pd.read_csv(io.StringIO(HEAD + BODY))


@pytest.fixture
def is_clean(read):
    clean = read(HEAD + BODY, id_column="gene").digests()
    return lambda content: read(content, id_column="gene").digests() == clean


@pytest.mark.parametrize("mark", ["#", "%", "//", "-- ", "; ", "* "])
def test_long_comments_above_the_header(is_clean, mark):
    assert is_clean(f"{mark}by us, on a Monday; twice\n" * 250 + HEAD + BODY)


@pytest.mark.parametrize("comment", ["#batch two", "% batch two", "// batch two, later"])
def test_a_comment_between_rows(is_clean, comment):
    assert is_clean("".join([HEAD, *LINES[:9], comment + "\n", *LINES[9:]]))


def test_a_stray_quote_in_a_comment(is_clean):
    assert is_clean('# pots, "large\n' + HEAD + BODY)


@pytest.mark.parametrize(
    "footer",
    [
        "Total (n=30),10,160,180\n",
        "Mean,0.33,5,6\nStd. Dev.,0.4,3,4\n",
        "Everyone,,5,6\n",
        "Source: ours, 2020\n",
        "* p<0.05, ** p<0.01\n",
        "(30 rows)\n",
    ],
)
def test_footers(is_clean, footer):
    assert is_clean(HEAD + BODY + footer)


def test_a_named_row_of_numbers_below_the_header(is_clean):
    assert is_clean(HEAD + "nm,,450,550\n" + BODY)


def test_a_last_row_with_a_word_for_its_id_is_data(read):
    assert read(HEAD + BODY + "INS,0,5,6\n", id_column="gene").ids[-1] == "INS"


def test_an_odd_label_at_an_end_may_be_a_total(read):
    with pytest.raises(InputError, match=r"row 32 .* a heading or a total, remove it"):
        read(HEAD + BODY + "TRAILER,30,1,1\n")


@pytest.mark.parametrize(
    "codes", [["-1", "-1"], ["-9999"], ["999", "999", "888"], ["-999", "-999", "-998"]]
)
def test_each_code_is_warned_of(read_column, codes):
    [warning] = read_column([*codes, *MEASURED]).warnings
    assert all(f" {code} in 'x'" in warning for code in codes)


def test_a_scale_from_minus_one_has_no_code(read_column):
    assert not read_column([n % 12 - 1 for n in range(30)]).warnings


@pytest.mark.parametrize("missing", ["-99", -99, [-99]])
def test_a_code_may_be_given_bare_or_as_a_number(read_column, missing):
    values = read_column(["-99", "9", "8"], missing=missing).values[:, 0]
    np.testing.assert_array_equal(values, [np.nan, 9, 8])


@pytest.mark.parametrize(
    ("headings", "kept"), [("V1", ()), ("_c0", ()), ("X.1,X", ()), ("V1,V2", ("V1", "V2"))]
)
def test_an_index_under_a_made_up_heading(read, headings, kept):
    count = headings.count(",") + 1
    rows = "".join(f"{n * 37 % 101}," * count + line for n, line in enumerate(LINES))
    assert read(f"{headings},{HEAD}{rows}").schema.names == (*kept, "a", "b")


@pytest.mark.parametrize(
    "form",
    ["2020-01-01 10:{}:00 Europe/Paris", "Mon Jan 6 10:{}:00 UTC 2020", "PT{}M", "1h{}m", "120/{}"],
)
def test_unread_measurements_are_named(read_column, form):
    [warning] = read_column([form.format(n) for n in range(10, 40)]).warnings
    assert "look like measurements" in warning


@pytest.mark.parametrize("word", ["not_available", "-nan"])
def test_other_words_for_gaps(read_column, word):
    assert read_column([word, 1, 2] * 5).digests() == read_column(["", 1, 2] * 5).digests()


@pytest.mark.parametrize("first", ["1 3:1", "-1", "1\t2:1 3:1"])
def test_svmlight_is_named_whatever_its_first_row(read, first):
    with pytest.raises(InputError, match="svmlight"):
        read(first + "\n-1 2:1 4:1\n", label="1")


def test_a_heading_like_a_format_mark(read):
    assert read("FEA1,label\n1.5,1\n2.5,0\n").schema.names == ("FEA1",)


def test_json_keyed_by_row(is_clean):
    assert is_clean(FRAME.to_json(orient="index"))


def test_a_gzipped_table_in_a_zip(is_clean):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("t.csv.gz", gzip.compress((HEAD + BODY).encode()))
    assert is_clean(file.getvalue())


def test_a_sas_transport_file_that_is_cut_short(read, tmp_path):
    pyreadstat.write_xport(FRAME, str(path := tmp_path / "t.xpt"))
    with pytest.raises(InputError, match="cut short"):
        read(path.read_bytes()[:-250])


@pytest.mark.parametrize("query", ["ATTACH '{}' AS other", "VACUUM INTO '{}'"])
def test_a_query_creates_no_file(tmp_path, query):
    with closing(sqlite3.connect(path := tmp_path / "lab.db")) as connection:
        FRAME.to_sql("genes", connection)
    reading = ReadOptions(query=query.format(tmp_path / "new.db"))
    with pytest.raises(InputError, match="SELECT"):
        read_dataset(path, label="label", reading=reading)
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("listed", "warning"),
    [
        ("g0 g3 g6\n", ""),
        ("gene,score\ng0,1\ng3,2\ng6,0\n", ""),
        ("gene,known\ng0,1\ng3,0\ng6,1\n", "a column of yes and no"),
        ("g0,g1\ng3,g4\ng6\n", "Several columns"),
    ],
)
def test_a_list_says_what_it_ignores(save, listed, warning):
    known = save(listed, "known.txt")
    dataset = read_dataset(save(HEAD + BODY), known=known, id_column="gene", drop=["label"])
    assert np.flatnonzero(dataset.labelled).tolist() == [0, 3, 6]
    assert [warning in line for line in dataset.warnings] == [True] * bool(warning)
