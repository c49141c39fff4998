from pathlib import Path

import pytest

from autopu_optuna.errors import InputError
from autopu_optuna.evaluation.records import COLUMNS, Records

RESULTS = Path(__file__).parents[2] / "studies/results"


@pytest.mark.parametrize("committed", sorted(RESULTS.glob("*.csv")), ids=lambda path: path.name)
def test_the_committed_results_load(committed, tmp_path):
    (copy := tmp_path / committed.name).write_bytes(committed.read_bytes())
    assert any(not row["error"] for row in Records(copy).rows().values())


def test_a_file_without_the_later_columns_gets_them_and_keeps_its_rows(tmp_path):
    earlier = [name for name in COLUMNS if name not in ("known", "known_negatives", "figures")]
    old = {"key": "old", "tp": "7", "table": "abc"}
    lines = [earlier, [old.get(name, "") for name in earlier]]
    (path := tmp_path / "results.csv").write_text("".join(",".join(n) + "\n" for n in lines))
    other = Records(path)
    before = dict(other.rows())
    Records(path).append({"key": "new", "known": 3})
    assert (other.rows()["old"], other.rows()["new"]["known"]) == (before["old"], 3)
    assert (before["old"]["tp"], before["old"]["table"]) == (7, "abc")


def test_a_file_with_other_columns_is_refused_and_left_alone(tmp_path):
    header = ",".join(name for name in COLUMNS if name != "auc") + "\n"
    (path := tmp_path / "results.csv").write_text(header)
    with pytest.raises(InputError, match="name another one"):
        Records(path).append({"key": "k"})
    assert path.read_text() == header
