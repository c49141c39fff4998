"""Files and vectors with the results of checking rows."""

import pandas as pd
import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.tables import write_csv, write_xlsx
from autopu_optuna.tables.checks import KnownRows, checks_from_vector, has_results, read_checks
from autopu_optuna.tables.row_keys import first_keys

IDS = ["known", "refuted", "=cmd", "007", "SEPT2", "Total", "twin", "twin", "12", "012", "é"]


@pytest.fixture
def dataset(read):
    labels = ["1", "no", *[""] * (len(IDS) - 2)]
    rows = [f"{name},{at / 3},{labels[at]}\n" for at, name in enumerate(IDS)]
    return read("gene,x,label\n" + "".join(rows), id_column="gene", negative=["no"])


def results(path, dataset):
    found = read_checks(path, KnownRows.of(dataset, first_keys(dataset), {}))
    return {row: result for row, result in found.items() if result is not None}


@pytest.mark.parametrize("write", [write_csv, write_xlsx])
def test_our_own_file_comes_back(dataset, tmp_path, write):
    columns = {"gene": ["=cmd", "007", "é", "12", "Total"], "rank": [1, 2, 3, 4, 5]}
    write(path := tmp_path / "to_check", columns | {"result": [None] * 5})
    assert (has_results(path), results(path, dataset)) == (False, {})
    write(path, columns | {"result": ["Yes", 0, "?", "TRUE", "n"]})
    assert has_results(path)
    assert results(path, dataset) == {2: True, 3: False, 5: False, 8: True}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_what_a_spreadsheet_did_is_undone(dataset, save, encoding):
    text = "Result;note;gene\r\nyes;;7\r\nno;;2-Sep\r\n1;é;é\r\nyes;;known\r\n;;1-Mar\r\n"
    assert results(save(text.encode(encoding)), dataset) == {0: True, 3: True, 4: False, 10: True}


def test_rows_go_by_number_without_an_id(read, save):
    dataset = read("x,label\n1.5,1\n2,0\n3,0\n")
    assert results(save("row,result\n3,1\n2,0\n", "c.csv"), dataset) == {1: False, 2: True}
    assert results(save("row,result\n", "c.csv"), dataset) == {}


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("absent,yes", "row 2: the table has no id 'absent'"),
        (",yes", "row 2: the table has no id ''"),
        ("total,yes", "only in case"),
        ("1.23457E+18,yes", "rounded"),
        ("12,yes", "may be '12' or '012'"),
        ("é,yes\né,", r"is repeated \(row 2, row 3\)"),
        ("007,yes\n7,yes", "row 3: the id '007' is repeated"),
        ("twin,no", "names 2 rows"),
        ("é,\nTotal,x", "row 3: cannot tell what the result 'x' means"),
    ],
)
def test_bad_checks(dataset, save, rows, message):
    with pytest.raises(InputError, match=rf"round\.csv'.*{message}"):
        results(save(f"gene,result\n{rows}\n", "round.csv"), dataset)


def test_a_file_needs_ids_and_results(dataset, save):
    assert results(save("gene,result\n'12,yes\n"), dataset) == {8: True}
    with pytest.raises(InputError, match="needs one column 'gene' and one column 'result'"):
        results(save("gene,verdict\n12,yes\n"), dataset)


@pytest.mark.parametrize(
    "content", ["id;result\na;?\n", "id,verdict\na,\n", "id,result\na,,note\n", b"\0\1\2\xff"]
)
def test_a_file_in_doubt_counts_as_filled_in(save, content):
    assert has_results(save(content))


@pytest.mark.parametrize("wrap", [list, pd.Series, lambda v: pd.array(v, dtype="boolean")])
def test_a_vector(wrap):
    assert checks_from_vector(wrap([None, 1, 0, None]), 4) == {1: True, 2: False}


def test_bad_vectors():
    for checked, message in [([1], "each of the 11"), ([2] * 11, "'2'")]:
        with pytest.raises(InputError, match=message):
            checks_from_vector(checked, 11)
