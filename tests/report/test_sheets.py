import pytest
from openpyxl import load_workbook

from autopu_optuna.report.sheets import write_table
from autopu_optuna.tables import writing

FORMULA, PLAIN = {"id": ["=1+1", "b"]}, {"id": ["a", "b"]}


def test_a_twin_holds_the_exact_text_and_goes_when_it_is_out_of_date(tmp_path):
    for ids in (["-1"], ["=1+1"]):
        write_table(tmp_path / "list.csv", {"id": ids})
    assert load_workbook(tmp_path / "list.xlsx").active["A2"].value == "=1+1"
    assert write_table(tmp_path / "list.csv", PLAIN) == []
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["list.csv"]


@pytest.mark.parametrize("columns", [FORMULA, PLAIN])
def test_a_workbook_that_the_user_saved_is_never_replaced(tmp_path, columns):
    write_table(tmp_path / "list.csv", FORMULA)
    book = load_workbook(twin := tmp_path / "list.xlsx")
    book.active["B2"] = "confirmed in the lab"
    book.save(twin)
    saved = twin.read_bytes()
    warnings = write_table(tmp_path / "list.csv", columns)
    assert twin.read_bytes() == saved
    assert ("The new one is list-2.xlsx" in " ".join(warnings)) == (columns is FORMULA)


def test_a_list_too_long_for_a_workbook_is_still_written(tmp_path, monkeypatch):
    monkeypatch.setattr(writing, "XLSX_MAX_ROWS", 1)
    assert "too large for a workbook" in write_table(tmp_path / "list.csv", FORMULA)[-1]
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["list.csv"]


def test_ids_that_excel_would_garble_get_a_twin(tmp_path):
    assert "'Zürich'" in write_table(tmp_path / "list.csv", {"id": ["a", "Zürich"]})[0]
    assert load_workbook(tmp_path / "list.xlsx").active["A3"].value == "Zürich"


def scored(probability):
    return {"id": ["a"], "probability": [probability], "predicted": [0]}


@pytest.mark.parametrize("name", ["p.csv", "p.xlsx"])
def test_a_scheduled_prediction_keeps_its_name_from_before_there_were_records(tmp_path, name):
    write = writing.write_csv if name == "p.csv" else writing.write_xlsx
    write(path := tmp_path / name, scored(0.1))
    first = path.read_bytes()
    assert "is now p-old" in write_table(path, scored(0.2))[0]
    second = path.read_bytes()
    assert write_table(path, scored(0.3)) == []
    assert path.read_bytes() not in (first, second)
    assert [file.read_bytes() for file in tmp_path.glob("p-*")] == [first]


def test_predictions_leave_a_list_to_check_and_a_workbook_of_predictions_alone(tmp_path):
    (path := tmp_path / "to_check.csv").write_text(typed := "id,rank,probability,result\na,1,1,no")
    write_table(tmp_path / "to_check.xlsx", scored(0.1))
    assert "The new one is to_check-2.csv" in write_table(path, scored(0.2))[0]
    assert path.read_text() == typed
    assert (tmp_path / "to_check.xlsx").exists()
