import csv

import numpy as np
import pytest
from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from autopu_optuna.errors import InputError
from autopu_optuna.tables import atomic_path, write_csv, write_xlsx, writing

FORMULAS = ["=1+1", "+a", "-2+3", "@b", "\tc", "\rd"]


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def test_csv_keeps_text_and_numbers_exactly(tmp_path):
    columns = {"id": ["007", 'é,"\r=1'], "p": np.array([-0.1 - 0.2, np.nan]), "n": range(2)}
    assert write_csv(tmp_path / "t.csv", columns) == []
    expected = [["007", "-0.30000000000000004", "0"], ['é,"\r=1', "", "1"]]
    assert rows_of(tmp_path / "t.csv")[1:] == expected


def test_csv_defuses_formulas_and_says_so(tmp_path):
    (warning,) = write_csv(tmp_path / "t.csv", {"=id": FORMULAS})
    assert rows_of(tmp_path / "t.csv") == [["'" + cell] for cell in ["=id", *FORMULAS]]
    assert "7 text cells" in warning


def test_a_negative_number_that_is_kept_as_text_stays_a_number(tmp_path):
    longitudes = ["-2", "-0.1276", "-1e-05"]
    assert write_csv(tmp_path / "t.csv", {"longitude": longitudes}) == []
    assert [row[0] for row in rows_of(tmp_path / "t.csv")[1:]] == longitudes


def test_xlsx_holds_exact_text_and_no_formula(tmp_path):
    cells = [*FORMULAS, "007", "#N/A", "a\x1bb"]
    write_xlsx(tmp_path / "t.xlsx", {"=id": cells, "rank": np.arange(len(cells))})
    sheet = load_workbook(tmp_path / "t.xlsx").active
    assert [unescape(cell.value) for cell in sheet["A"]] == ["=id", *cells]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert sheet["B3"].value == 1


def test_xlsx_refuses_more_rows_than_a_sheet_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "XLSX_MAX_ROWS", 1)
    with pytest.raises(InputError, match="csv"):
        write_xlsx(tmp_path / "t.xlsx", {"n": [1, 2]})


def test_a_failed_write_keeps_the_earlier_file_and_leaves_nothing(tmp_path):
    path = tmp_path / "t.csv"
    with atomic_path(path) as temporary:
        temporary.write_text("earlier")
        assert not path.exists()
    with pytest.raises(ValueError, match="shorter"):
        write_csv(path, {"a": [1, 2], "b": [1]})
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]
