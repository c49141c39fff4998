"""Without ids, a check finds its row by content or is refused. It never lands on another row."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autopu_optuna.errors import InputError
from autopu_optuna.project.changes import next_rows
from autopu_optuna.tables import Dataset, read_dataset
from autopu_optuna.tables.check_history import Check, CheckHistory
from autopu_optuna.tables.row_keys import earlier_rows
from tests.project.desk import TABLE, Desk, history, in_force, read

SHUFFLED = TABLE.sample(frac=1, random_state=0)


def names_checked(desk, table):
    """By the name that the project never saw."""
    checks = desk.project.checks.dropna(subset="id")
    return dict(zip(table.name.iloc[checks.id - 1], checks.result, strict=True))


def fill_in(desk):
    rows = read(file := desk.out / "to_check.csv")
    rows.assign(result=np.where(rows.row.astype(int) <= 45, "yes", "no")).to_csv(file, index=False)
    return file, {TABLE.name[int(row) - 1]: int(row) <= 45 for row in rows.row}


def test_a_fingerprint_finds_its_row_after_an_update_and_in_a_new_project(fitted, tmp_path):
    desk = fitted(has_ids=False)
    file, expected = fill_in(desk)
    with_a_column = SHUFFLED.assign(extra=SHUFFLED.x0**2)
    desk.submit(with_a_column, "--update", "--checked", file)
    assert names_checked(desk, SHUFFLED) == expected

    (tmp_path / "new").mkdir()
    other = Desk(desk.command, tmp_path / "new")
    other.has_ids, changed = False, next(iter(expected))
    corrected = SHUFFLED.assign(x0=SHUFFLED.x0.mask(SHUFFLED.name == changed, 9))
    assert "row 2: no row of the table is certainly" in other.refusal(corrected, "--checked", file)
    other.submit(SHUFFLED, "--checked", file)
    assert names_checked(other, SHUFFLED) == expected


def test_a_damaged_fingerprint_does_not_fall_back_on_the_number(desk):
    desk.has_ids = False
    (file := desk.folder / "checked.csv").write_text("row,fingerprint,result\n30,r12ab,yes\n")
    assert "no row of the table is certainly" in desk.refusal(TABLE, "--checked", file)


def test_a_bare_number_serves_until_its_row_moves(desk):
    desk.has_ids = False
    desk.submit(TABLE, *desk.checked({31: "yes", 101: "no"}, column="row"))
    desk.submit(shorter := TABLE.drop(index=50), "--update")
    desk.submit(shorter, *desk.checked({32: "yes"}, "above.csv", "row"))
    desk.project.record({33: True})
    below = desk.checked({102: "no"}, "below.csv", "row")
    assert "row 102 is not the same row" in desk.refusal(shorter, *below)
    with pytest.raises(InputError, match=r"row 102 is not the same row.*fingerprint"):
        desk.project.record({102: False})
    desk.submit(shorter, *desk.checked({100: ""}, column="row"))  # The number that G100 has now.
    assert names_checked(desk, shorter) == {"G030": True, "G100": False, "G031": True, "G032": True}

    desk.project.record({desk.project.checks.fingerprint[1]: None})
    assert in_force(desk.project) == {31: True, 32: True, 33: True}


def test_a_file_of_bare_numbers_is_not_asked_for_again_after_an_update(fitted):
    desk = fitted(has_ids=False)
    file, _ = fill_in(desk)
    read(file).drop(columns="fingerprint").to_csv(file, index=False)
    desk.submit(TABLE, "--checked", file)
    assert "lacks" not in desk.fit(SHUFFLED, "--update")


def test_the_check_of_a_corrected_row_waits_for_it(desk):
    desk.has_ids = False
    desk.submit(TABLE)
    desk.project.record({31: True})
    desk.submit(TABLE.assign(x0=TABLE.x0.mask(TABLE.index == 30, 9)), "--update")
    assert desk.project.checks.id.isna().tolist() == [True]
    desk.submit(SHUFFLED, "--update")
    assert (names_checked(desk, SHUFFLED), len(history(desk.project))) == ({"G030": True}, 1)


def test_checks_follow_a_table_that_gains_ids(desk):
    desk.has_ids = False
    desk.submit(TABLE)
    desk.project.record({31: True})
    desk.has_ids = True
    desk.submit(SHUFFLED, "--update")
    assert in_force(desk.project) == {"G030": True}


@pytest.fixture
def matches(tmp_path):
    """For each row of the new table, the old one's that it is taken for, or -1."""

    def run(old, new, index=False, **roles):
        tables = []
        for table in (new, old):
            table.to_csv(tmp_path / "table.csv", index=index)
            tables.append(read_dataset(tmp_path / "table.csv", label="known", **roles))
        return earlier_rows(*tables).tolist()

    return run


PLAIN = TABLE.drop(columns="name")
COARSE = TABLE.assign(**{f"x{at}": np.sign(TABLE[f"x{at}"]) for at in range(4)})  # All are copies.


def test_copies_are_told_apart_only_while_no_row_moves(matches):
    table = pd.concat([PLAIN, PLAIN[30:31]])
    assert matches(table, pd.concat([table, PLAIN[30:31]])) == [*range(121), -1]
    assert matches(table, table[1:]) == [*range(1, 30), -1, *range(31, 120), -1]
    assert matches(table, PLAIN)[30] == -1


def test_an_id_column_that_was_left_out_tells_copies_apart(matches):
    assert matches(COARSE, COARSE[::-1]) == [*range(120)][::-1]
    renamed = COARSE.assign(name=COARSE.name.replace("G030", "new"))
    assert matches(COARSE, renamed)[29:32] == [29, -1, 31]


def test_a_saved_index_that_only_counts_the_lines_is_no_content(matches):
    shuffled = PLAIN.loc[SHUFFLED.index[:100]]
    for new in (shuffled, shuffled.reset_index(drop=True)):
        assert matches(PLAIN, new, index=True) == shuffled.index.tolist()


def test_the_time_column_is_content(matches):
    old = PLAIN.assign(day=pd.date_range("2024-01-01", periods=120))
    new = old.assign(day=old.day.mask(old.index == 30, pd.Timestamp("2024-06-01")))
    assert matches(old, new, time="day")[29:32] == [29, -1, 31]


def test_a_code_that_has_become_a_gap_changes_no_row(matches):
    old = PLAIN.assign(x2=PLAIN.x2.mask(PLAIN.index == 30, -999))
    new = pd.concat([PLAIN[:20].assign(x2=-999), old])
    assert matches(old, new)[20:] == [*range(120)]


def test_a_blank_or_repeated_id_goes_by_content(matches):
    old = TABLE.assign(name=TABLE.name.replace({"G030": "", "G041": "G040"}))
    new = TABLE.assign(name=TABLE.name.replace({"G031": "", "G041": "G040"})).drop(index=[30, 40])
    found = dict(zip(new.index, matches(old, new, id_column="name"), strict=True))
    assert (found[31], found[41], found[42]) == (-1, 41, 42)


class StoredTable:
    """As much of a study as matching reads."""

    def __init__(self, table, rows):
        self.table, self.rows = lambda: table, lambda: rows


@given(st.integers(0, 2**32 - 1))
def test_a_key_stays_with_its_content_through_any_changes(seed):
    rng = np.random.default_rng(seed)
    cells = rng.integers(6, size=(20, 2))  # Some rows are copies.
    world = pd.DataFrame({"a": cells[:, 0] / 2, "b": np.array([*"uvwxyz"])[cells[:, 1]]})
    world.loc[rng.integers(20), "a"] = np.nan
    contents, is_copy = [*map(repr, world.to_numpy().tolist())], world.duplicated(keep=False)
    studies, checks, key_of_row, content_of_key = [], CheckHistory(), {}, {}
    for _ in range(5):
        rows = rng.permutation(20)[: rng.integers(14, 21)]
        frame = world.iloc[rows, rng.permutation(2)]
        table = Dataset.from_arrays(frame, np.arange(len(rows)) % 2)
        studies.append(StoredTable(table, known := next_rows(table, studies, checks)))
        keys = dict(zip(rows.tolist(), known.keys.tolist(), strict=True))
        assert len(set(keys.values())) == len(rows)
        for row, key in keys.items():
            assert content_of_key.setdefault(key, contents[row]) == contents[row]
            if is_copy[row]:
                continue
            assert key_of_row.setdefault(row, key) == key
        checks = checks.with_round(Check(keys[row], "", True, "") for row in rows[:3].tolist())
